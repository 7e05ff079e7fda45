package objcheck

import (
	"debug/elf"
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
	if r.Symbol.Section != nil && (r.Symbol.is(elf.STT_SECTION) || strings.HasPrefix(r.Symbol.Name, ".L")) {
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
func (i *Insn) Destination() Target {
	if t, ok := i.operand(i.length - i.immLen); ok {
		return t
	}
	return Target{Local: i.End().Add(int(i.imm()))}
}

// Immediate returns the address that the instruction's immediate operand is, if it is one.
func (i *Insn) Immediate() (Target, bool) { return i.operand(i.length - i.immLen) }

// memoryOperand returns the address that the displacement of a memory operand names, if it names one.
func (i *Insn) memoryOperand() (Target, bool) {
	if i.dispLen == 0 {
		return Target{}, false
	}
	if t, ok := i.operand(i.dispAt); ok {
		return t, true
	}
	return Target{Local: i.End().Add(int(i.disp()))}, i.ripRelative()
}

func (i *Insn) isLea() bool { return i.table == 0 && i.opcode == 0x8d }

// operand returns the address that is relocated into the field at that position.
func (i *Insn) operand(at uint8) (Target, bool) {
	relocs := i.Add(int(at)).relocsIn(1)
	if len(relocs) == 0 || at >= i.length {
		return Target{}, false
	}
	if relocs[0].pcRelative() {
		return newTarget(relocs[0], int(i.length-at)), true
	}
	return newTarget(relocs[0], 0), true
}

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
		for _, r := range s.relocs {
			if ref, ok := s.reference(r); ok && !yield(ref) {
				return
			}
		}
		for opcode := range offsetsOf(s.Data[:len(s.kinds)], 1, 0x8d) {
			at := opcode - 1
			// Only the 64-bit form yields an address: REX.W, then the opcode, then ModRM.
			if Kind(s.kinds[at]) != Plain || s.Data[at]&0xf8 != 0x48 {
				continue
			}
			i, ok := Addr{s, at}.Decode()
			if !ok || !i.ripRelative() || len(i.relocsIn(i.Len())) > 0 {
				continue
			}
			if !yield(Reference{i.Addr, Target{Local: i.End().Add(int(i.disp()))}, true}) {
				return
			}
		}
	}
}

func (s *Section) reference(r Reloc) (Reference, bool) {
	at := Addr{s, int(r.Offset)}
	if !s.Code {
		return Reference{From: at, To: newTarget(r, 0)}, true
	}
	i, ok := at.covering()
	if !ok || i.Kind != Plain {
		return Reference{}, false
	}
	if !r.pcRelative() {
		return Reference{From: i.Addr, To: newTarget(r, 0)}, true
	}
	// With an immediate after it, the displacement belongs to a memory access and no address is kept.
	return Reference{From: i.Addr, To: newTarget(r, 4)}, at.Add(4) == i.End()
}
