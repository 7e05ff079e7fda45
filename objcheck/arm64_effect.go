package objcheck

// An a64Regs is a set of x0 to x30. Number 31, which is sp or zero, is in none.
type a64Regs uint32

const (
	x0           a64Regs = 1
	a64Arguments a64Regs = 1<<8 - 1
	a64Veneers   a64Regs = 1<<16 | 1<<17
	a64LR        a64Regs = 1 << 30
	a64Clobbered a64Regs = 1<<19 - 1 | a64LR // by a call
)

// reg returns the register that is named in the five bits from lowest on.
func (w a64) reg(lowest int) a64Regs { return 1 << w.bits(lowest, 5) &^ (1 << 31) }

func (w a64) rd() a64Regs { return w.reg(0) } // or rt
func (w a64) rn() a64Regs { return w.reg(5) }
func (w a64) ra() a64Regs { return w.reg(10) } // or rt2
func (w a64) rm() a64Regs { return w.reg(16) } // or rs

// An operation is what an instruction does with the general registers that it reads.
type operation uint8

const (
	opOther   operation = iota // they play no part in what it writes
	opMove                     // it writes one of them unchanged
	opAdd                      // it adds or subtracts two of them
	opCompute                  // it writes some other function of them
	opCompare                  // it sets only the flags
	opLoad                     // they make the address
	opStore                    // it writes them to memory or to a system register
)

type effect struct {
	op            operation
	read, written a64Regs
}

// effect is for an instruction of the kind Plain. It leaves out the update of a base register.
func (w a64) effect() effect {
	switch {
	case w.is(0x1c000000, 0x10000000):
		return w.immediateEffect()
	case w.is(0x0e000000, 0x0a000000):
		return w.registerEffect()
	case w.is(0x0e000000, 0x08000000):
		return w.memoryEffect()
	case w.is(0xffe00000, 0xd5200000): // mrs and sysl
		return effect{written: w.rd()}
	case w.is(0xfff00000, 0xd5100000): // msr
		return effect{op: opStore, read: w.rd()}
	case w.is(0xbfe0ec00, 0x0e002c00): // smov and umov
		return effect{written: w.rd()}
	case w.is(0x7f20fc00, 0x1e200000): // fmov, and conversions between integers and floating point
		if toFloat := w.bits(17, 2) == 0b01 || w.bits(16, 3) == 0b111; !toFloat {
			return effect{written: w.rd()}
		}
	}
	return effect{}
}

func (w a64) immediateEffect() effect {
	switch {
	case w.is(0x1f000000, 0x10000000): // adr and adrp
		return effect{written: w.rd()}
	case w.is(0x7f800000, 0x72800000): // movk
		return effect{opCompute, w.rd(), w.rd()}
	case w.is(0x1f800000, 0x12800000): // movz and movn
		return effect{written: w.rd()}
	case w.is(0x3f80001f, 0x3100001f), w.is(0x7f80001f, 0x7200001f): // cmp and cmn; tst
		return effect{op: opCompare, read: w.rn()}
	}
	return effect{opCompute, w.rn(), w.rd()}
}

func (w a64) registerEffect() effect {
	both := w.rn() | w.rm()
	switch {
	case w.is(0xffe0ffe0, 0xaa0003e0): // mov
		return effect{opMove, w.rm(), w.rd()}
	case w.is(0xffe00c00, 0x9a800000): // csel
		return effect{opMove, both, w.rd()}
	case w.is(0x3fe00800, 0x3a400800): // ccmp and ccmn with an immediate
		return effect{op: opCompare, read: w.rn()}
	case w.is(0x3fe00800, 0x3a400000), w.is(0x3f00001f, 0x2b00001f), w.is(0x7f00001f, 0x6a00001f): // ccmp, cmp, tst and their kin
		return effect{op: opCompare, read: both}
	case w.is(0x3fe00400, 0x3a000400), w.is(0x3fe00800, 0x3a000800): // rmif and setf
		return effect{op: opCompare, read: w.rn()}
	case w.is(0x1f000000, 0x0b000000):
		return effect{opAdd, both, w.rd()}
	case w.is(0x5fe00000, 0x5ac00000): // one source, as for rev
		return effect{opCompute, w.rn(), w.rd()}
	case w.is(0x1f000000, 0x1b000000): // three, as for madd
		return effect{opCompute, both | w.ra(), w.rd()}
	}
	return effect{opCompute, both, w.rd()}
}

func (w a64) memoryEffect() effect {
	loads := w.bits(22, 1) == 1
	data := w.rd()
	switch {
	case w.is(0xff000000, 0xd8000000), w.is(0xfec00000, 0xf8800000) && !w.isAtomic() && !w.isAuthenticatedLoad(): // prfm
		return effect{}
	case w.is(0x3b000000, 0x18000000): // a literal
		return effect{op: opLoad, written: data}
	case w.isAtomic():
		return effect{opStore, w.rm(), data}
	case w.is(0x3fa00000, 0x08a00000): // cas
		return effect{opStore, data, w.rm()}
	case w.is(0xbfa00000, 0x08200000): // casp, which names the first of each pair
		return effect{opStore, data | data<<1, w.rm() | w.rm()<<1}
	case w.is(0x3f800000, 0x08000000): // exclusive, with a status for a store
		if w.bits(21, 1) == 1 {
			data |= w.ra()
		}
		if !loads {
			return effect{opStore, data, w.rm()}
		}
	case w.is(0x3a000000, 0x28000000): // a pair
		data |= w.ra()
	case w.is(0x3a000000, 0x38000000), w.is(0x3f200c00, 0x19000000): // one register, which a load may extend
		loads = w.bits(22, 2) != 0 || w.isAuthenticatedLoad()
	}
	if loads {
		return effect{opLoad, w.rn(), data}
	}
	return effect{op: opStore, read: data}
}

func (w a64) isAtomic() bool            { return w.is(0x3f200c00, 0x38200000) }
func (w a64) isAuthenticatedLoad() bool { return w.is(0xff200400, 0xf8200400) }
