package objcheck

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// arm64 is the instruction set of AArch64. Every word of code is one instruction, so nothing is lost
// by one that kvet does not know. What matters to the rules is told from its bits: arm64asm has no
// BTI, pointer authentication, SB, LSE or SVE, and serves for the text alone.
type arm64 struct{}

// An a64 is one instruction. It is little-endian even where data is not.
type a64 uint32

const a64Len = 4

// a64At returns the word at a, or a permanently undefined instruction if there is none.
func a64At(a Addr) a64 {
	if a.Section == nil || a.Offset < 0 || a.Offset+a64Len > len(a.Section.Data) {
		return 0
	}
	return a64(binary.LittleEndian.Uint32(a.Section.Data[a.Offset:]))
}

func (w a64) is(mask, value uint32) bool    { return uint32(w)&mask == value }
func (w a64) bits(lowest, count int) uint32 { return bitsOf(uint32(w), lowest, count) }
func (w a64) signed(lowest, count int) int  { return int(signExtend(w.bits(lowest, count), count)) }

const (
	a64Nop = 0xd503201f
	a64ISB = 0xd5033fdf
	a64SB  = 0xd50330ff
)

func (w a64) kind() Kind {
	const branchesAndSystem = 0b101
	switch {
	case w>>16 == 0: // udf
		return Stop
	case w.bits(26, 3) != branchesAndSystem:
		return Plain
	case w.is(0xfc000000, 0x14000000):
		return Jump
	case w.is(0xfc000000, 0x94000000):
		return Call
	case w.is(0xff000000, 0x54000000), w.is(0x7c000000, 0x34000000): // b.cond and bc.cond; cbz, tbz and their opposites
		return CondJump
	case w.is(0xfe1f0000, 0xd61f0000):
		return w.registerBranchKind()
	case w.is(0xffe0001f, 0xd4200000), w.is(0xffe0001f, 0xd4400000): // brk and hlt
		return Stop
	case w == a64Nop:
		return Nop
	}
	return Plain
}

// registerBranchKind covers the forms that authenticate their pointer too.
func (w a64) registerBranchKind() Kind {
	switch w.bits(21, 4) {
	case 0b0000, 0b1000:
		return IndirectJump
	case 0b0001, 0b1001:
		return IndirectCall
	case 0b0010:
		return Return
	case 0b0100:
		return ExceptionReturn
	}
	return Stop
}

// distance returns how far a direct branch, an adr or the load of a literal points from itself.
func (w a64) distance() (bytes int, ok bool) {
	switch {
	case w.is(0x7c000000, 0x14000000):
		return a64Len * w.signed(0, 26), true
	case w.is(0x7e000000, 0x36000000):
		return a64Len * w.signed(5, 14), true
	case w.is(0xff000000, 0x54000000), w.is(0x7e000000, 0x34000000), w.is(0x3b000000, 0x18000000):
		return a64Len * w.signed(5, 19), true
	case w.isAdr():
		return a64Len*w.signed(5, 19) + int(w.bits(29, 2)), true
	}
	return 0, false
}

func (w a64) isAdr() bool        { return w.is(0x9f000000, 0x10000000) }
func (w a64) loadsPointer() bool { return w.is(0xff000000, 0x58000000) } // ldr Xt, literal

// sweep leaves out what the mapping symbols call data: literal pools, tables and kCFI types.
func (arm64) sweep(s *Section) []Gap {
	s.kinds = make([]byte, len(s.Data))
	s.special = make([]uint64, len(s.Data)/64+1)
	// Where both kinds mark one place, the data is empty.
	slices.SortFunc(s.mappings, func(a, b *Symbol) int {
		if a.Offset != b.Offset {
			return a.Offset - b.Offset
		}
		return int(a.mapping()) - int(b.mapping())
	})
	mappings, inCode := s.mappings, true
	for at := 0; at+a64Len <= len(s.Data); at += a64Len {
		for ; len(mappings) > 0 && mappings[0].Offset <= at; mappings = mappings[1:] {
			inCode = mappings[0].mapping() != 'd'
		}
		if inCode {
			s.kinds[at] = byte(a64At(Addr{s, at}).kind())
		}
	}
	return nil
}

func (arm64) decode(a Addr) (Insn, bool) {
	if a.Offset%a64Len != 0 || a.Offset+a64Len > len(a.Section.Data) {
		return Insn{Addr: a}, false
	}
	return Insn{Addr: a, Kind: a64At(a).kind(), encoding: encoding{length: a64Len}}, true
}

func (arm64) destination(i Insn) Target {
	if relocs := i.relocsIn(1); len(relocs) > 0 {
		return newTarget(relocs[0], 0)
	}
	distance, _ := a64At(i.Addr).distance()
	return Target{Local: i.Add(distance)}
}

// A relocation fills in part of a whole instruction, and counts from the start of that.
func (arm64) relocation(s *Section, r Reloc) Reference { return s.plainReference(r) }

// completesAddress reports whether a relocation is that of the last instruction that builds an address.
// adrp gives only a page, and a load or store with the rest of an address keeps none.
func completesAddress(r Reloc) bool {
	switch elf.R_AARCH64(r.kind) {
	case elf.R_AARCH64_ADD_ABS_LO12_NC, elf.R_AARCH64_ADR_PREL_LO21, elf.R_AARCH64_LD64_GOT_LO12_NC, elf.R_AARCH64_GOT_LD_PREL19,
		elf.R_AARCH64_MOVW_UABS_G0, elf.R_AARCH64_MOVW_UABS_G0_NC, elf.R_AARCH64_MOVW_SABS_G0:
		return true
	}
	return false
}

func (isa arm64) references(s *Section, yield func(Reference) bool) {
	// A pointer in a literal pool is taken by the instructions that load it.
	loaded := map[Addr]bool{}
	for at := 0; at < len(s.kinds); at += a64Len {
		from := Addr{s, at}
		w := a64At(from)
		if !w.isAdr() && !w.loadsPointer() || from.Kind() == 0 || len(from.relocsIn(1)) > 0 {
			continue
		}
		ref := Reference{From: from, To: isa.destination(Insn{Addr: from}), Resolved: true}
		if w.loadsPointer() {
			literal := ref.To.Local
			relocs := literal.relocsIn(1)
			if len(relocs) == 0 {
				continue
			}
			loaded[literal] = true
			ref = Reference{From: from, To: newTarget(relocs[0], 0)}
		}
		if !yield(ref) {
			return
		}
	}
	for _, r := range s.relocs {
		ref := s.plainReference(r)
		pointer := elf.R_AARCH64(r.kind) == elf.R_AARCH64_ABS64 && !loaded[ref.From]
		if (pointer || completesAddress(r)) && !yield(ref) {
			return
		}
	}
}

// typed looks at the word before the code, and before the nops that ftrace may keep there.
func (arm64) typed(a Addr) bool {
	hash := a.Add(-a64Len)
	for hash.Kind() == Nop {
		hash = hash.Add(-a64Len)
	}
	if hash.Offset < 0 || hash.Kind() != 0 {
		return false
	}
	if relocs := hash.relocsIn(1); len(relocs) > 0 {
		return strings.Contains(relocs[0].Symbol.Name, typeIDPrefix) // objcopy may have put a prefix before it
	}
	// The compiler writes the number itself. In assembly, such a word is the end of some table.
	return a.Function() != nil && a.Section.Object.FromC()
}

// callsUnchecked knows a kCFI check by its trap, whose number names the registers that were compared.
func (arm64) callsUnchecked(s *Symbol) bool {
	calls := false
	for i := range s.Insns(IndirectCall, IndirectJump, Stop) {
		if a64At(i.Addr).is(0xffff801f, 0xd4300000) { // brk #0x8000 to #0x83ff
			return false
		}
		calls = calls || i.Kind != Stop
	}
	return calls
}

// StopsSpeculation reports whether sb, or dsb and then isb, come right after the arm64 instruction,
// whichever alternatives are patched in.
func (i *Insn) StopsSpeculation() bool {
	for _, first := range a64Successors(i.Addr) {
		if a64At(first) == a64SB {
			continue
		}
		isDSB := a64At(first).is(0xfffff0ff, 0xd503309f) && a64At(first).bits(8, 2) != 0 // the rest are ssbb and pssbb
		if !isDSB || slices.ContainsFunc(a64Successors(first), func(second Addr) bool { return a64At(second) != a64ISB }) {
			return false
		}
	}
	return true
}

// a64Successors returns the arm64 instructions that may come to lie after the one at a.
func a64Successors(a Addr) []Addr {
	edges := a.Section.Object.edges
	next := a.Add(a64Len)
	for _, alt := range edges.alternatives[a.Origin()] {
		if a != a.Origin() && next == alt.start.Add(alt.length) {
			next = alt.resume
		}
	}
	all := []Addr{next}
	for _, alt := range edges.alternatives[next] {
		if alt.length > 0 { // else a callback writes the code
			all = append(all, alt.start)
		}
	}
	return all
}
