package objcheck

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
)

// An architecture holds all that differs between the objects of two ELF machines.
type architecture struct {
	code instructionSet
	// words are the relocations that DWARF uses, by type.
	words map[uint16]word
	// addend is for machines whose relocations have none. It reads it from the field that is relocated.
	addend func(kind uint16, field []byte, order binary.ByteOrder) int64
}

// An instructionSet answers what only the machine code can tell. Instructions go in and out by
// value, as a pointer that passes through an interface would put each of them on the heap.
type instructionSet interface {
	// sweep marks where the instructions of a code section start.
	sweep(*Section) []Gap
	decode(Addr) (Insn, bool)
	text(Insn) string
	destination(Insn) Target
	// relocation says which instruction or datum a relocation belongs to, and what it means there.
	relocation(*Section, Reloc) Reference
	// references yields the addresses that a code section takes.
	references(s *Section, yield func(Reference) bool)
	use(Reference) Use
	recipient(Reference) string
	// typed reports whether a kCFI type comes before the code.
	typed(Addr) bool
	callsUnchecked(*Symbol) bool
	returnsToCaller(*Symbol) bool
	returnsElsewhere(*Symbol) bool
}

// A word is a relocation that writes a plain number of some bytes.
type word struct {
	size int
	// sign is 1 if it adds to the number that is there, and -1 if it subtracts. With 0 it replaces it.
	sign int64
}

func addresses[R ~int](of32, of64 R) map[uint16]word {
	return map[uint16]word{uint16(of32): {size: 4}, uint16(of64): {size: 8}}
}

// plainWords is for the 32-bit machines whose relocations have no names in package elf.
func plainWords(kinds ...uint16) map[uint16]word {
	words := map[uint16]word{}
	for _, kind := range kinds {
		words[kind] = word{size: 4}
	}
	return words
}

// withDifferences is for machines whose linker shortens code. Only it knows the distance between two
// labels, so it adds one and subtracts the other. Each list has the types for 1, 2, 4 and 8 bytes.
func withDifferences[R ~int](words map[uint16]word, add, subtract [4]R) map[uint16]word {
	for n := range add {
		words[uint16(add[n])] = word{size: 1 << n, sign: 1}
		words[uint16(subtract[n])] = word{size: 1 << n, sign: -1}
	}
	return words
}

var architectures = map[elf.Machine]*architecture{
	elf.EM_X86_64:  {code: x86{}, words: addresses(elf.R_X86_64_32, elf.R_X86_64_64)},
	elf.EM_AARCH64: {code: arm64{}, words: addresses(elf.R_AARCH64_ABS32, elf.R_AARCH64_ABS64)},
	elf.EM_386:     {code: undecoded{}, words: map[uint16]word{uint16(elf.R_386_32): {size: 4}}, addend: i386Addend},
	elf.EM_ARM:     {code: undecoded{}, words: map[uint16]word{uint16(elf.R_ARM_ABS32): {size: 4}}, addend: armAddend},
	elf.EM_PPC:     {code: undecoded{}, words: map[uint16]word{uint16(elf.R_PPC_ADDR32): {size: 4}}},
	elf.EM_PPC64:   {code: undecoded{}, words: addresses(elf.R_PPC64_ADDR32, elf.R_PPC64_ADDR64)},
	elf.EM_S390:    {code: undecoded{}, words: addresses(elf.R_390_32, elf.R_390_64)},
	elf.EM_MIPS:    {code: undecoded{}, words: addresses(elf.R_MIPS_32, elf.R_MIPS_64), addend: mipsAddend},
	elf.EM_SPARCV9: {code: undecoded{}, words: map[uint16]word{
		uint16(elf.R_SPARC_32): {size: 4}, uint16(elf.R_SPARC_UA32): {size: 4}, uint16(elf.R_SPARC_64): {size: 8}, uint16(elf.R_SPARC_UA64): {size: 8},
	}},
	elf.EM_ALPHA:        {code: undecoded{}, words: addresses(elf.R_ALPHA_REFLONG, elf.R_ALPHA_REFQUAD)},
	elf.EM_68K:          {code: undecoded{}, words: plainWords(1)},
	elf.EM_PARISC:       {code: undecoded{}, words: plainWords(1, 41)}, // DIR32 and SECREL32
	elf.EM_SH:           {code: undecoded{}, words: plainWords(1)},
	elf.EM_ARC_COMPACT2: {code: undecoded{}, words: plainWords(4)},
	elf.EM_OPENRISC:     {code: undecoded{}, words: plainWords(1)},
	elf.EM_RISCV: {code: undecoded{}, words: withDifferences(addresses(elf.R_RISCV_32, elf.R_RISCV_64),
		[4]elf.R_RISCV{elf.R_RISCV_ADD8, elf.R_RISCV_ADD16, elf.R_RISCV_ADD32, elf.R_RISCV_ADD64},
		[4]elf.R_RISCV{elf.R_RISCV_SUB8, elf.R_RISCV_SUB16, elf.R_RISCV_SUB32, elf.R_RISCV_SUB64})},
	elf.EM_LOONGARCH: {code: undecoded{}, words: withDifferences(addresses(elf.R_LARCH_32, elf.R_LARCH_64),
		[4]elf.R_LARCH{elf.R_LARCH_ADD8, elf.R_LARCH_ADD16, elf.R_LARCH_ADD32, elf.R_LARCH_ADD64},
		[4]elf.R_LARCH{elf.R_LARCH_SUB8, elf.R_LARCH_SUB16, elf.R_LARCH_SUB32, elf.R_LARCH_SUB64})},
}

func architectureOf(f *elf.File) (*architecture, error) {
	arch := architectures[f.Machine]
	// No kernel is built for x32, and x86 has one byte order.
	oddX86 := f.Machine == elf.EM_X86_64 && (f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB)
	if arch == nil || oddX86 {
		return nil, fmt.Errorf("not an object of an architecture that kvet knows (%v, %v)", f.Machine, f.Class)
	}
	return arch, nil
}

// undecoded is the instruction set of a machine of which only symbols and relocations are read.
type undecoded struct{}

func (undecoded) sweep(*Section) []Gap                      { return nil }
func (undecoded) decode(a Addr) (Insn, bool)                { return Insn{Addr: a}, false }
func (undecoded) text(Insn) string                          { return "" }
func (undecoded) destination(Insn) Target                   { return Target{} }
func (undecoded) references(*Section, func(Reference) bool) {}
func (undecoded) use(Reference) Use                         { return Use{} }
func (undecoded) recipient(Reference) string                { return "" }
func (undecoded) callsUnchecked(*Symbol) bool               { return false }
func (undecoded) returnsToCaller(*Symbol) bool              { return false }
func (undecoded) returnsElsewhere(*Symbol) bool             { return false }
func (undecoded) typed(Addr) bool                           { return false }

func (undecoded) relocation(s *Section, r Reloc) Reference { return s.plainReference(r) }
