package rules

import (
	"slices"

	"kvet/objcheck"
)

// widenObjtool asks for the callers of a function that has ceased to return, or begun to. In a linked
// object, objtool sees that from the function's code, and judges what follows each call by it.
func widenObjtool(_ *Program, r Revision) []Lookup {
	if r.Old == nil || r.New == nil {
		return nil
	}
	var lookups []Lookup
	for _, sides := range [][2]*objcheck.Object{{r.Old, r.New}, {r.New, r.Old}} {
		for _, deadEnd := range DeadEnds(sides[0]) {
			other := ownSymbol(sides[1], deadEnd.Name)
			if other != nil && returns(other) {
				relation := "may call " + deadEnd.Name + "(), which returns on only one side of the patch"
				lookups = append(lookups, Lookup{Kind: Namers, Symbols: []string{deadEnd.Name}, Relation: relation})
			}
		}
	}
	return lookups
}

// SuspectCallee returns the function of another object that objtool's warning would be explained by, if
// that never returned. It is called last in a function, or just before the warning's place.
func SuspectCallee(f Finding) (name string, ok bool) {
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

// DeadEnds returns the functions that other objects can call, and that never return.
func DeadEnds(o *objcheck.Object) []*objcheck.Symbol {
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
