package rules

import (
	"slices"

	"kvet/objcheck"
)

// calleeReturns is what objtool takes for granted of another object's function. Only in a link does it see
// from the code that one never returns, and it then judges what follows each call by that.
var calleeReturns = &demand{
	made: func(_ *Program, c Compiled) []remark {
		if c.LinkedDeadEnd == nil {
			return nil
		}
		var all []remark
		for n := range c.Object.Symbols {
			if s := &c.Object.Symbols[n]; s.Undefined() {
				all = append(all, remark{symbol: s.Name})
			}
		}
		for _, f := range objtoolWarnings(c.Validation) {
			if callee, ok := suspectCallee(f); ok {
				all = append(all, remark{callee, BaseName(f.Symbol) + ": " + f.Kind})
			}
		}
		return all
	},
	unmet: func(_ *Program, c Compiled) []remark {
		return symbolsWhere(c.DeadEnds(), func(*objcheck.Symbol) bool { return true })
	},
	users:     []QuestionKind{Users},
	eitherWay: true,
}

// DeadEnds returns the functions of the object that objtool takes for such only in a link.
func (c Compiled) DeadEnds() []*objcheck.Symbol {
	if c.LinkedDeadEnd == nil {
		return nil
	}
	return slices.DeleteFunc(deadEnds(c.Object), func(f *objcheck.Symbol) bool { return !c.LinkedDeadEnd(f.Name) })
}

// suspectCallee returns the function of another object that objtool's warning would be explained by, if
// that never returned. It is called last in a function, or just before the warning's place.
func suspectCallee(f Finding) (name string, ok bool) {
	if f.At.Section == nil || f.Cause != f.At {
		return "", false
	}
	call, ok := f.At.Previous()
	if runsOffTheEnd(f.Message) {
		call, ok = f.At.Decode()
	}
	if !ok || call.Kind != objcheck.Call {
		return "", false
	}
	to := call.Destination()
	return to.Name(), to.Local.Section == nil && to.Name() != ""
}

// deadEnds returns the functions that other objects can call, and that never return.
func deadEnds(o *objcheck.Object) []*objcheck.Symbol {
	var found []*objcheck.Symbol
	for _, section := range o.Sections {
		for _, f := range section.Functions() {
			if f.Global() && !f.Weak() && !f.Padding() && !returns(f) {
				found = append(found, f)
			}
		}
	}
	return found
}

func returns(f *objcheck.Symbol) bool { return leadsToReturn(f, map[*objcheck.Symbol]bool{}) }

// leadsToReturn reports whether the function has a return, or goes on to code that may have one.
func leadsToReturn(f *objcheck.Symbol, seen map[*objcheck.Symbol]bool) bool {
	if seen[f] {
		return false
	}
	seen[f] = true
	for i := range f.Insns(objcheck.Return, objcheck.Jump, objcheck.CondJump, objcheck.IndirectJump) {
		if i.Returns() || i.Kind == objcheck.IndirectJump {
			return true
		}
		to := i.Destination().Local
		if to.Section == nil {
			return true
		}
		if next := to.Function(); next != nil && leadsToReturn(next, seen) {
			return true
		}
	}
	last := lastInstruction(f)
	ends := []objcheck.Kind{objcheck.Call, objcheck.IndirectCall, objcheck.Jump, objcheck.Stop, objcheck.Int3, objcheck.Nop}
	return !slices.Contains(ends, last.Kind()) // else it falls through
}

// lastInstruction returns the address of the function's last, or its start if it has none.
func lastInstruction(f *objcheck.Symbol) objcheck.Addr {
	last := f.Addr
	for i := range f.Insns() {
		last = i.Addr
	}
	return last
}
