package objcheck

// written returns the general registers that the instruction may write. It errs towards too many:
// every caller-saved register counts, as so many instructions write one without naming it.
func (e *encoding) written() uint16 {
	reg, rm := uint16(1)<<e.reg(), uint16(0)
	if e.direct() {
		rm = 1 << e.rm()
	}
	const implicit = 1<<AX | 1<<CX | 1<<DX | 1<<SI | 1<<DI
	op := e.opcode
	switch {
	case e.table > 1 && op >= 0xf0: // movbe, crc32, adx and bmi, some with a third operand
		return ^uint16(1<<SP) | reg
	case e.table > 1:
		return implicit | rm&^(1<<SP) // pextr; the other operands are vector registers
	case e.table == 1:
		return implicit | e.writtenTwoByte(reg, rm)
	case op < 0x40 && op&0x38 == 0x38, op == 0x84, op == 0x85, op&0xfc == 0x80 && e.digit() == 7, op&0xf8 == 0xd8:
		return implicit // cmp, test and x87
	case op&0xfe == 0xf6 && e.digit() < 2:
		return 0
	case e.rex == 0 && hasByteOperand(op):
		return implicit | 1<<BX // byte registers: without REX, number 4 is %ah and not %rsp
	case op < 0x40 && op&6 == 2, op == 0x63, op == 0x69, op == 0x6b, op == 0x8a, op == 0x8b, op == 0x8d:
		return implicit | reg
	case op == 0x86 || op == 0x87:
		return reg | rm
	case op&0xf8 == 0x90 || op&0xf0 == 0xb0:
		return implicit | 1<<e.opcodeReg()
	case op == 0xc8: // enter
		return 1<<SP | 1<<BP
	}
	return implicit | rm
}

// hasByteOperand goes by the lowest bit of a one-byte opcode, which in most rows gives the operand's size.
func hasByteOperand(op uint8) bool {
	const movImmediateByte, movFromSegment, enter = 0xb0, 0x8c, 0xc8
	switch {
	case op&0xf8 == movImmediateByte:
		return true
	case op&1 != 0 || op == movFromSegment || op == enter:
		return false
	}
	return op < 0x40 || op&0xf0 == 0x80 || op >= 0xc0
}

func (e *encoding) writtenTwoByte(reg, rm uint16) uint16 {
	switch op := e.opcode; {
	case op == 0xa2 || op == 0x05 || op == 0x01: // cpuid, syscall and hypercalls
		return ^uint16(1<<SP | 1<<BP)
	case op&0xf8 == 0xc8:
		return 1 << e.opcodeReg()
	case !e.vector && (op&0xf0 == 0x40 || op == 0xaf || op&0xf0 == 0xb0 && op != 0xba):
		return reg | rm&^(1<<SP)
	}
	return (reg | rm) &^ (1 << SP)
}
