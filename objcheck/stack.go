package objcheck

import "slices"

// calleeSaved are the registers that a function must hand back unchanged.
var calleeSaved = [...]Reg{BX, BP, R12, R13, R14, R15}

const callerSaved = 1<<AX | 1<<CX | 1<<DX | 1<<SI | 1<<DI | 1<<R8 | 1<<R9 | 1<<R10 | 1<<R11

// A stack is what is certain about the stack at an instruction. Addresses count from the stack
// pointer on entry to the function. The zero value knows nothing.
type stack struct {
	known uint16                  // the registers that hold a known stack address
	value [16]int32               // those addresses
	slot  [len(calleeSaved)]int32 // where each callee-saved register is saved: 0 if not, or unsure
}

// unsure marks a register that may or may not have been restored. Real slots are negative.
const unsure = 1

var entryStack = stack{known: 1 << SP}

func (s *stack) get(r Reg) (int32, bool) { return s.value[r], s.known&(1<<r) != 0 }

// atEntryDepth reports whether the stack pointer is certain to be as on entry.
func (s *stack) atEntryDepth() bool {
	sp, known := s.get(SP)
	return known && sp == 0
}

// atOtherDepth reports whether it is certain not to be.
func (s *stack) atOtherDepth() bool {
	sp, known := s.get(SP)
	return known && sp != 0
}

func (s *stack) set(r Reg, value int32, known bool) {
	s.known &^= 1 << r
	s.value[r] = 0
	if known {
		s.known |= 1 << r
		s.value[r] = value
	}
}

func (s *stack) forget(regs uint16) {
	for r := AX; s.known&regs != 0; r++ {
		if regs&(1<<r) != 0 {
			s.set(r, 0, false)
		}
	}
}

func (s *stack) grow(bytes int32) {
	sp, known := s.get(SP)
	s.set(SP, sp-bytes, known)
}

// meet keeps what both states agree on.
func (s *stack) meet(other *stack) {
	for r := range s.value {
		if value, known := other.get(Reg(r)); !known || value != s.value[r] {
			s.set(Reg(r), 0, false)
		}
	}
	for n := range s.slot {
		if s.slot[n] != other.slot[n] {
			s.slot[n] = unsure
		}
	}
}

func (s *stack) save(r Reg, at int32, known bool) {
	if n := slices.Index(calleeSaved[:], r); n >= 0 && known && at < 0 && s.slot[n] == 0 {
		s.slot[n] = at
	}
}

func (s *stack) restore(r Reg, from int32, known bool) {
	if n := slices.Index(calleeSaved[:], r); n >= 0 && s.slot[n] != 0 {
		if !known {
			s.slot[n] = unsure
		} else if s.slot[n] == from {
			s.slot[n] = 0
		}
	}
	s.set(r, 0, false)
}

func (s *stack) push(r Reg) {
	s.grow(8)
	sp, known := s.get(SP)
	s.save(r, sp, known)
}

func (s *stack) pop(r Reg) {
	sp, known := s.get(SP)
	s.grow(-8)
	s.restore(r, sp, known)
}

// address returns the stack address that the instruction's memory operand stands for.
func (s *stack) address(i *Insn) (int32, bool) {
	base, plain := i.base()
	value, known := s.get(base)
	return value + int32(i.disp()), plain && known
}

// step applies one instruction.
func (s *stack) step(i *Insn) {
	switch {
	case i.Kind == Call || i.Kind == IndirectCall:
		s.forget(callerSaved)
	case i.Kind != Plain:
	case s.stepPushPop(i):
	case i.table == 0 && i.wide() && s.stepMove(i):
	case i.table == 0 && i.opcode == 0xc9: // leave
		bp, known := s.get(BP)
		s.set(SP, bp, known)
		s.pop(BP)
	default:
		s.forget(i.written())
	}
}

func (s *stack) stepPushPop(i *Insn) bool {
	op := i.opcode
	oneByte := i.table == 0
	segment := i.table == 1 && !i.vector // where the pushes and pops of %fs and %gs are
	switch {
	case oneByte && op&0xf8 == 0x50:
		s.push(i.opcodeReg())
	case oneByte && op&0xf8 == 0x58:
		s.pop(i.opcodeReg())
	case oneByte && (op == 0x68 || op == 0x6a || op == 0x9c || op == 0xff && i.digit() == 6), segment && op&0xf7 == 0xa0:
		s.grow(8)
	case oneByte && op == 0x8f && i.direct():
		s.pop(i.rm())
	case oneByte && (op == 0x8f || op == 0x9d), segment && op&0xf7 == 0xa1:
		s.grow(-8)
	default:
		return false
	}
	if i.word {
		s.set(SP, 0, false)
	}
	return true
}

// stepMove follows 64-bit copies and additions. It reports false for any other instruction.
func (s *stack) stepMove(i *Insn) bool {
	switch op := i.opcode; {
	case op == 0x89 && i.direct():
		value, known := s.get(i.reg())
		s.set(i.rm(), value, known)
	case op == 0x8b && i.direct():
		value, known := s.get(i.rm())
		s.set(i.reg(), value, known)
	case op == 0x89:
		at, known := s.address(i)
		s.save(i.reg(), at, known)
	case op == 0x8b:
		from, known := s.address(i)
		if base, _ := i.base(); !known && base != SP && base != BP {
			return false
		}
		s.restore(i.reg(), from, known)
	case op == 0x8d:
		value, known := s.address(i)
		s.set(i.reg(), value, known)
	case (op == 0x81 || op == 0x83) && i.direct() && (i.digit() == 0 || i.digit() == 5):
		value, known := s.get(i.rm())
		delta := int32(i.imm())
		if i.digit() == 5 {
			delta = -delta
		}
		s.set(i.rm(), value+delta, known)
	default:
		return false
	}
	return true
}
