package objcheck

import (
	"debug/elf"
	"slices"
	"strings"
)

// x86 is the instruction set of x86-64. Its decoder is in decode.go.
type x86 struct{}

func (x86) decode(a Addr) (Insn, bool) {
	i := Insn{Addr: a}
	if !i.decode(a.Section.Data[a.Offset:]) {
		return i, false
	}
	i.Kind = i.kind()
	return i, true
}

func (r Reloc) pcRelative() bool {
	return elf.R_X86_64(r.kind) == elf.R_X86_64_PC32 || elf.R_X86_64(r.kind) == elf.R_X86_64_PLT32
}

func (x86) destination(i Insn) Target {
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

// A Store is code that writes a constant address to a fixed place, as in "pv_ops.cpu.cpuid = xen_cpuid".
type Store struct{ Place, Value Target }

// Store reports whether the instruction is one.
func (i *Insn) Store() (Store, bool) {
	if i.table != 0 || i.opcode != 0xc7 {
		return Store{}, false
	}
	place, fixed := i.memoryOperand()
	value, isAddress := i.Immediate()
	return Store{place, value}, fixed && isAddress
}

// Slot returns the variable that an indirect call or jump reads its destination from, if it is a fixed one.
func (i *Insn) Slot() (Target, bool) { return i.memoryOperand() }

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

func (x86) references(s *Section, yield func(Reference) bool) {
	for _, r := range s.relocs {
		if ref, ok := s.addressOperand(r); ok && !yield(ref) {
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

// addressOperand returns the address that an instruction takes through the relocation, if it takes one.
func (s *Section) addressOperand(r Reloc) (Reference, bool) {
	at := Addr{s, int(r.Offset)}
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

func (x86) relocation(s *Section, r Reloc) Reference {
	at := Addr{s, int(r.Offset)}
	i, inCode := at.covering()
	switch {
	case !inCode:
		return Reference{From: at, To: newTarget(r, 0)}
	case r.pcRelative():
		return Reference{From: i.Addr, To: newTarget(r, i.End().Offset-at.Offset)}
	}
	return Reference{From: i.Addr, To: newTarget(r, 0)}
}

// typed looks for a preamble that is named for the code.
func (x86) typed(a Addr) bool {
	before := upTo(a.Section.symbols, a.Offset-1)
	if len(before) == 0 {
		return false
	}
	for _, preamble := range before[len(before)-1].Labels() {
		name, ok := strings.CutPrefix(preamble.Name, preamblePrefix)
		if ok && slices.ContainsFunc(a.Labels(), func(s *Symbol) bool { return s.Name == name }) {
			return true
		}
	}
	return false
}

func (x86) returnsToCaller(code *Symbol) bool {
	return slices.ContainsFunc(Paths{}.Exits(code), func(e Exit) bool { return !e.Tail && e.Known && e.Depth == 0 })
}

// returnsElsewhere looks for a return through a word that the code has pushed itself.
func (x86) returnsElsewhere(code *Symbol) bool {
	exits := Paths{IgnoreHints: true}.Exits(code)
	return slices.ContainsFunc(exits, func(e Exit) bool { return !e.Tail && e.Known && e.Depth == 8 })
}
