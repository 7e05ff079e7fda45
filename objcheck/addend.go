package objcheck

import (
	"debug/elf"
	"encoding/binary"
)

// i386, arm and 32-bit mips keep a relocation's addend in the field that it fills. Where that is a branch, the
// addend also makes up for how far the program counter is ahead, which is taken out again here.

func i386Addend(kind uint16, field []byte, order binary.ByteOrder) int64 {
	if len(field) < 4 {
		return 0
	}
	addend := int64(int32(order.Uint32(field)))
	switch elf.R_386(kind) {
	case elf.R_386_32:
		return addend
	case elf.R_386_PC32, elf.R_386_PLT32:
		return addend + 4 // as modpost does, though a distance in a table has no such bias
	}
	return 0
}

func armAddend(kind uint16, field []byte, order binary.ByteOrder) int64 {
	if len(field) < 4 {
		return 0
	}
	insn := order.Uint32(field)
	// A Thumb-2 instruction is two halves.
	first, second := uint32(order.Uint16(field)), uint32(order.Uint16(field[2:]))
	switch elf.R_ARM(kind) {
	case elf.R_ARM_ABS32, elf.R_ARM_REL32:
		return signExtend(insn, 32)
	case elf.R_ARM_PC24, elf.R_ARM_CALL, elf.R_ARM_JUMP24:
		return signExtend(insn, 24)*4 + 8
	case elf.R_ARM_MOVW_ABS_NC, elf.R_ARM_MOVT_ABS:
		return signExtend(bitsOf(insn, 16, 4)<<12|bitsOf(insn, 0, 12), 16)
	case elf.R_ARM_THM_MOVW_ABS_NC, elf.R_ARM_THM_MOVT_ABS:
		return signExtend(bitsOf(first, 0, 4)<<12|bitsOf(first, 10, 1)<<11|bitsOf(second, 12, 3)<<8|bitsOf(second, 0, 8), 16)
	case elf.R_ARM_THM_PC22, elf.R_ARM_THM_JUMP24:
		sign := bitsOf(first, 10, 1)
		top := sign<<2 | (bitsOf(second, 13, 1)^sign^1)<<1 | (bitsOf(second, 11, 1) ^ sign ^ 1)
		return signExtend(top<<21|bitsOf(first, 0, 10)<<11|bitsOf(second, 0, 11), 24)*2 + 4
	}
	return 0
}

func mipsAddend(kind uint16, field []byte, order binary.ByteOrder) int64 {
	if len(field) < 4 {
		return 0
	}
	switch insn := order.Uint32(field); elf.R_MIPS(kind) {
	case elf.R_MIPS_32:
		return signExtend(insn, 32)
	case elf.R_MIPS_LO16:
		return signExtend(insn, 16)
	case elf.R_MIPS_26:
		return int64(bitsOf(insn, 0, 26)) * 4
	}
	return 0
}

// bitsOf returns the count bits of a word that start at the bit lowest.
func bitsOf(word uint32, lowest, count int) uint32 { return word >> lowest & (1<<count - 1) }

// signExtend reads the lowest bits of a word as a signed number.
func signExtend(word uint32, bits int) int64 { return int64(int32(word<<(32-bits)) >> (32 - bits)) }
