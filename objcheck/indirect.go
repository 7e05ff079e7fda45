package objcheck

import "slices"

// An indirect jump is a switch, a computed goto or a tail call, and the instruction does not say which.
// It is taken for a tail call only if it can lead to none of the function's own labels.

// enterPart notes the function or cold part that holds at. Its labels may be those of earlier jumps.
func (w *walk) enterPart(at Addr) {
	if slices.ContainsFunc(w.parts, func(part *Symbol) bool { return part.Contains(at) }) {
		return
	}
	if part := at.Function(); part != nil {
		w.parts = append(w.parts, part)
		w.pending = append(w.pending, w.indirectJumps...)
	}
}

// readLabels waits for the first indirect jump, as most functions have none.
func (w *walk) readLabels() {
	for _, part := range w.parts[w.partsRead:] {
		w.labels.add(part)
	}
	w.partsRead = len(w.parts)
}

func (w *walk) jumpIndirect(p position, i *Insn, state stack) {
	if !slices.Contains(w.indirectJumps, p) {
		w.indirectJumps = append(w.indirectJumps, p)
	}
	w.readLabels()
	// An earlier visit knew fewer labels, or another stack.
	delete(w.exits, i.Addr)
	w.undecided = slices.DeleteFunc(w.undecided, func(j undecidedJump) bool { return j.insn.Addr == i.Addr })

	for _, to := range w.labels.cases {
		w.reach(position{at: to}, state)
	}
	if state.atEntryDepth() {
		w.undecided = append(w.undecided, undecidedJump{*i, state})
		return
	}
	for _, to := range w.labels.taken {
		w.reach(position{at: to}, state)
	}
	if len(w.labels.cases) == 0 && len(w.labels.taken) == 0 {
		w.exit(Exit{Insn: *i, Tail: true}, state)
	}
}

// An undecidedJump is an indirect jump with no frame on the stack, as a sound tail call has.
type undecidedJump struct {
	insn  Insn
	state stack
}

// decideJump runs once all other paths are known. Code also takes its own address just to report it,
// as _THIS_IP_ does, and a label that runs with a frame on the stack cannot be where this jump leads.
func (w *walk) decideJump() {
	jump := w.undecided[0]
	w.undecided = w.undecided[1:]
	staysInside := len(w.labels.cases) > 0
	for _, to := range w.labels.taken {
		label := position{at: to}
		switch there, reached := w.stackAt(to); {
		case !reached:
			// It may as well be an address for iret to return to, so its stack is unknown.
			w.reach(label, stack{})
		case there.atOtherDepth():
			continue
		default:
			w.reach(label, jump.state)
		}
		staysInside = true
	}
	if !staysInside {
		w.exit(Exit{Insn: jump.insn, Tail: true}, jump.state)
	}
}

// stackAt returns the stack at an instruction that a path has reached. In straight code that is
// recorded only at the start.
func (w *walk) stackAt(at Addr) (state stack, reached bool) {
	var skipped []Insn
	for w.states.at(position{at: at}) == nil {
		i, ok := at.Previous()
		if !ok || !i.Kind.straight() || !w.fn.Contains(i.Addr) {
			return stack{}, false
		}
		skipped = append(skipped, i)
		at = i.Addr
	}
	state = *w.states.at(position{at: at})
	for _, i := range slices.Backward(skipped) {
		state.step(&i)
	}
	return state, true
}
