package objcheck

import (
	"maps"
	"slices"
)

// An Exit is an instruction by which control leaves a function.
type Exit struct {
	Insn
	Tail bool   // a tail call, and not a return
	To   Target // for a direct tail call; zero for an indirect one
	// Known reports whether every path to the exit agrees on the stack.
	Known bool
	Depth int   // the bytes on the stack above those at entry
	Saved []Reg // the callee-saved registers that were saved and not restored
}

// Exits follows every path through the function, its cold part and its alternatives.
func (s *Symbol) Exits() []Exit { return Paths{}.Exits(s) }

// Paths selects some of the ways through a function.
type Paths struct {
	// Until, if set, ends a path at the first instruction for which it is true.
	Until func(*Insn) bool
	// IgnoreHints follows what the code does to the stack, whatever it claims.
	IgnoreHints bool
}

// Exits returns the exits that the paths lead to.
func (p Paths) Exits(s *Symbol) []Exit {
	o := s.Section.Object
	w := walk{Paths: p, fn: s, object: o, edges: o.edges, states: newStateTable(s), exits: map[Addr]Exit{}}
	defer spareTables.Put(w.states)
	w.reach(position{at: s.Addr}, entryStack)
	w.run()
	return slices.SortedFunc(maps.Values(w.exits), func(a, b Exit) int { return a.compare(b.Addr) })
}

type arrival struct {
	position
	state stack
}

// A walk computes the stack at each instruction of one function, up to a fixed point.
type walk struct {
	Paths
	fn         *Symbol
	object     *Object
	edges      *edges
	states     *stateTable
	exits      map[Addr]Exit
	pending    []position
	afterCalls []arrival
	remembered stack // at the last UNWIND_HINT_SAVE

	parts         []*Symbol // the function and the cold parts that paths have entered
	partsRead     int       // how many of them labels covers
	labels        ownLabels
	indirectJumps []position
	undecided     []undecidedJump
}

// run follows the edges that are certain before those that are not.
func (w *walk) run() {
	for {
		switch {
		case len(w.pending) > 0:
			last := len(w.pending) - 1
			p := w.pending[last]
			w.pending = w.pending[:last]
			w.visit(p)
		case len(w.afterCalls) > 0:
			w.returnFromCall()
		case len(w.undecided) > 0:
			w.decideJump()
		default:
			return
		}
	}
}

func (w *walk) reach(p position, state stack) {
	if p.alt != nil && p.at == p.alt.start.Add(p.alt.length) {
		p = position{at: p.alt.resume}
	}
	if p.at.Kind() == 0 {
		return
	}
	old := w.states.at(p)
	if old == nil {
		w.states.add(p, &state)
	} else {
		state.meet(old)
		if state == *old {
			return // nothing new is known
		}
		*old = state
	}
	w.pending = append(w.pending, p)
}

// returnFromCall continues after a call. Nothing says which callees never return, so these edges
// wait for all others, and one that contradicts the stack already found there is taken to be dead.
func (w *walk) returnFromCall() {
	next := w.afterCalls[0]
	w.afterCalls = w.afterCalls[1:]
	if old := w.states.at(next.position); old != nil {
		was, wasKnown := old.get(SP)
		is, known := next.state.get(SP)
		if known && wasKnown && is != was {
			return
		}
	}
	w.reach(next.position, next.state)
}

// skipPlain runs straight code up to the next instruction that matters, without recording each state.
func (w *walk) skipPlain(p position) (skipped bool) {
	state, at := *w.states.at(p), p.at
	for p.alt == nil && w.Until == nil && w.fn.Contains(at) && !at.special() {
		i, _ := at.Decode()
		if !i.Kind.straight() || !w.fn.Contains(i.End()) || i.End().Kind() == 0 {
			break
		}
		state.step(&i)
		at = i.End()
	}
	if at != p.at {
		w.reach(position{at: at}, state)
	}
	return at != p.at
}

func (w *walk) visit(p position) {
	if w.skipPlain(p) {
		return
	}
	i, ok := p.at.Decode()
	if !ok || w.Until != nil && w.Until(&i) {
		return
	}
	state := *w.states.at(p)
	w.enterPart(p.at)
	if p.at.special() {
		if !w.IgnoreHints {
			state = w.hinted(p.at, state)
		}
		w.followTables(p, &i, state)
	}
	state.step(&i)
	switch i.Kind {
	case Return:
		w.exit(Exit{Insn: i}, state)
	case Jump:
		w.jump(p, &i, state)
	case CondJump:
		w.jump(p, &i, state)
		w.fallThrough(p, &i, state)
	case IndirectJump:
		w.jumpIndirect(p, &i, state)
	case Call, IndirectCall:
		w.call(p, &i, state)
	case Stop, Int3:
		if w.resumes(&i) {
			w.call(p, &i, state)
		}
	default:
		w.fallThrough(p, &i, state)
	}
}

// resumes reports whether a trap returns to the next instruction, as that of WARN() does.
func (w *walk) resumes(i *Insn) bool {
	return i.Has(Reachable) || i.End().Has(Reachable) || w.edges.warnings[i.Addr]
}

func (w *walk) hinted(at Addr, state stack) stack {
	switch w.object.hints[at] {
	case HintFunc:
		return entryStack
	case HintSave:
		w.remembered = state
	case HintRestore:
		return w.remembered
	case HintIret, HintOther:
		return stack{}
	}
	return state
}

func (w *walk) followTables(p position, i *Insn, state stack) {
	if alts := w.edges.alternatives[p.at]; len(alts) > 0 && p.alt == nil {
		for n := range alts {
			if p.at.Has(IgnoreAlternatives) {
				w.reach(position{at: alts[n].resume}, state)
			} else {
				w.reach(position{alts[n].start, &alts[n]}, state)
			}
		}
	}
	if to, ok := w.edges.jumpLabels[p.at]; ok {
		w.fallThrough(p, i, state)
		if w.inside(to) {
			w.reach(position{at: to}, state)
		}
	}
	if to, ok := w.edges.fixups[p.at]; ok && w.inside(to) {
		// A fix-up for a call runs after it, and one for a push or pop may adjust the stack itself.
		after := state
		after.step(i)
		state.meet(&after)
		w.reach(position{at: to}, state)
	}
}

func (w *walk) inside(at Addr) bool {
	if w.fn.Contains(at) || at.outOfLine() {
		return true
	}
	f := at.Function()
	return f != nil && f.Cold()
}

// next returns the position after the instruction, unless the function or its cold part ends there.
func (w *walk) next(p position, i *Insn) (position, bool) {
	to := i.End()
	if w.fn.Contains(to) || to.outOfLine() {
		return position{to, p.alt}, true
	}
	sameColdPart := w.inside(to) && to.Function() == i.Function()
	return position{to, p.alt}, sameColdPart
}

func (w *walk) fallThrough(p position, i *Insn, state stack) {
	if to, ok := w.next(p, i); ok {
		w.reach(to, state)
	}
}

func (w *walk) call(p position, i *Insn, state stack) {
	if i.Kind == Call {
		to := i.Destination()
		if to.Symbol == nil && to.Local != w.fn.Addr && w.inside(to.Local) && len(to.Local.Labels()) == 0 {
			// A call to a label of the function itself is a push and a jump.
			state.grow(8)
			w.reach(w.within(p, to.Local), state)
			return
		}
	}
	if to, ok := w.next(p, i); ok && !i.End().Has(Unreachable) {
		w.afterCalls = append(w.afterCalls, arrival{to, state})
	}
}

// within keeps a jump inside the alternative that it starts in, if it lands there.
func (w *walk) within(from position, to Addr) position {
	if from.alt != nil && to.Section == from.at.Section {
		return position{to, from.alt}
	}
	return position{at: to}
}

func (w *walk) jump(p position, i *Insn, state stack) {
	to := i.Destination()
	switch local := to.Local; {
	case local.Section != nil && w.inside(local):
		w.reach(w.within(p, local), state)
	case to.ReturnThunk():
		w.exit(Exit{Insn: *i}, state)
	case to.IndirectThunk():
		w.jumpIndirect(p, i, state)
	case local.Section == nil || isFunctionEntry(local):
		w.exit(Exit{Insn: *i, Tail: true, To: to}, state)
	}
}

// isFunctionEntry reports whether a function starts at a, or just before it with an ENDBR.
func isFunctionEntry(a Addr) bool {
	f := a.Function()
	return f != nil && (f.Addr == a || f.Kind() == Endbr && f.Add(4) == a)
}

func (w *walk) exit(e Exit, state stack) {
	sp, known := state.get(SP)
	e.Known = known
	e.Depth = -int(sp)
	for n, at := range state.slot {
		if at < 0 {
			e.Saved = append(e.Saved, calleeSaved[n])
		}
	}
	w.exits[e.Addr] = e
}
