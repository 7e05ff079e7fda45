package objcheck

// On arm64 nothing marks an address as one that is only compared or returned to. So the code is followed,
// along all its paths, to see what becomes of the registers that hold it.

// explore visits the instructions that can run from start on, each once for each state. step returns the
// state after an instruction, and whether to go on. Calls are stepped over, and jumps are followed
// within the object. It reports false if it gave up.
func explore[S comparable](start Addr, first S, step func(*Insn, S) (S, bool)) (complete bool) {
	const mostSteps = 4096
	type visit struct {
		at    Addr
		state S
	}
	seen := map[visit]bool{}
	for pending := []visit{{start, first}}; len(pending) > 0 && len(seen) < mostSteps; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if v.at.Kind() == 0 || seen[v] {
			continue
		}
		seen[v] = true
		i, _ := v.at.Decode()
		state, goOn := step(&i, v.state)
		if !goOn {
			continue
		}
		switch i.Kind {
		case Plain, Nop:
			pending = append(pending, visit{i.End(), state})
		case Call, IndirectCall:
			if i.End().Enclosing() == i.Enclosing() { // else the callee never returns
				pending = append(pending, visit{i.End(), state})
			}
		case CondJump:
			pending = append(pending, visit{i.End(), state}, visit{i.Destination().Local, state})
		case Jump:
			pending = append(pending, visit{i.Destination().Local, state})
		}
	}
	return len(seen) < mostSteps
}

// A returnAddress says where the one that arm64 code was called with is now.
type returnAddress struct {
	in a64Regs
	// saved means that it is in memory, so that any load may bring it back.
	saved bool
}

// returnsOf reports whether some path returns to the caller, and whether some path returns to another place.
func returnsOf(code *Symbol) (toCaller, elsewhere bool) {
	explore(code.Addr, returnAddress{in: a64LR}, func(i *Insn, ra returnAddress) (returnAddress, bool) {
		w := a64At(i.Addr)
		switch i.Kind {
		case Return:
			through := w.rn()
			if through == 0 { // retaa and retab
				through = a64LR
			}
			toCaller = toCaller || ra.in&through != 0
			elsewhere = elsewhere || ra.in&through == 0
		case Call, IndirectCall:
			ra.in &^= a64Clobbered
		case Jump:
			// Into the middle of other code is no tail call. A return there belongs to that code.
			to := i.Destination().Local
			if to.Section != nil && !code.Contains(to) && to.Enclosing() != nil && to.Enclosing().Addr != to {
				return ra, i.Enclosing() == to.Enclosing()
			}
		case Plain:
			e := w.effect()
			read := ra.in&e.read != 0
			ra.saved = ra.saved || read && e.op == opStore
			ra.in &^= e.written
			if read && e.op != opLoad && e.op != opStore || ra.saved && e.op == opLoad {
				ra.in |= e.written
			}
		}
		return ra, !toCaller
	})
	return toCaller, elsewhere
}

func (arm64) returnsToCaller(code *Symbol) bool {
	toCaller, _ := returnsOf(code)
	return toCaller
}

func (arm64) returnsElsewhere(code *Symbol) bool {
	toCaller, elsewhere := returnsOf(code)
	return elsewhere && !toCaller
}
