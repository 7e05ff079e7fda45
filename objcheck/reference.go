package objcheck

import (
	"iter"
	"strings"
)

// A Target is an address as one object states it, before linking.
type Target struct {
	Symbol *Symbol // nil if the assembler has already resolved it, or knew only the section
	Addend int     // from Symbol
	Local  Addr    // where it lies in this object; the section is nil if Symbol is undefined
}

func newTarget(r Reloc, bias int) Target {
	t := Target{Symbol: r.Symbol, Addend: int(r.Addend) + bias}
	t.Local = r.Symbol.Add(t.Addend)
	if r.Symbol.Section != nil && r.Symbol.anonymous() {
		return Target{Local: t.Local}
	}
	return t
}

// Place names the target as a symbol and an offset from it.
func (t Target) Place() (name string, offset int) {
	switch {
	case t.Symbol != nil && (t.Local.Section == nil || t.Addend == 0):
		return t.Symbol.Name, t.Addend
	case t.Local.Section != nil:
		return t.Local.Place()
	}
	return "", 0
}

// Name returns the symbol that the target is the very start of, or "".
func (t Target) Name() string {
	if name, offset := t.Place(); offset == 0 {
		return name
	}
	return ""
}

// ReturnThunk reports whether a jump to t is the compiler's way to return.
func (t Target) ReturnThunk() bool { return t.Name() == "__x86_return_thunk" }

// IndirectThunk reports whether a call or jump to t stands for an indirect one.
func (t Target) IndirectThunk() bool { return strings.HasPrefix(t.Name(), "__x86_indirect_") }

// Destination returns where a direct call or jump leads.
func (i *Insn) Destination() Target { return i.Section.isa.destination(*i) }

// A Reference is a place that takes an address without going there.
type Reference struct {
	From Addr // the instruction, or the pointer in data
	To   Target
	// Resolved marks a RIP-relative lea within one section, which needs no relocation.
	Resolved bool
}

// References yields the addresses that the section takes. Calls and jumps take none.
func (s *Section) References() iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		if s.Code {
			s.isa.references(s, yield)
			return
		}
		for _, r := range s.relocs {
			if !yield(s.plainReference(r)) {
				return
			}
		}
	}
}

// plainReference is for a relocation that is part of no instruction.
func (s *Section) plainReference(r Reloc) Reference {
	return Reference{From: Addr{s, int(r.Offset)}, To: newTarget(r, 0)}
}
