package objcheck

// The decoder finds an instruction's length and fields, and nothing else. x86asm cannot do this
// for kernel code: it gives vzeroupper the next byte too, and has no length for endbr64, clac,
// most virtualisation instructions and more.

// What follows each opcode, sixteen opcodes to a line:
//
//	.  nothing         m  ModRM            r  ModRM, always a register
//	b  imm8            B  ModRM and imm8   g  ModRM, and imm8 for TEST
//	z  imm16 or imm32  Z  ModRM and z      G  ModRM, and z for TEST
//	w  imm16           e  imm16 and imm8   v  imm16, imm32 or imm64
//	j  rel32           D  ModRM and imm32  o  a full address
//	p  a prefix        f  z and imm16      x  invalid, or an escape that is handled before the table
//
// The far jump, f, is invalid in 64-bit mode. It is how the kernel's few runs of 32-bit code enter that
// mode, so what follows it is ordinary code.
const (
	oneByteForms = "" +
		"mmmmbzxxmmmmbzxx" + "mmmmbzxxmmmmbzxx" + "mmmmbzpxmmmmbzpx" + "mmmmbzpxmmmmbzpx" +
		"pppppppppppppppp" + "................" + "xxxmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZxBmmmmmmmmmmmm" + "..........x....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.xxBZe.w..bx." + "mmmmxx..mmmmmmmm" + "bbbbbbbbjjfb...." + "p.pp..gG......mm"
	twoByteForms = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "rrrrxxxxmmmmmmmm" + "......x.xxxxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"jjjjjjjjjjjjjjjj" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

const (
	maxInsnLen = 15

	rexB, rexX, rexR, rexW = 1, 2, 4, 8
)

// An encoding is an instruction split into its fields.
type encoding struct {
	length   uint8
	table    uint8 // 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A, and so on
	opcode   uint8
	rex      uint8
	modrm    uint8
	sib      uint8
	repeat   uint8 // the F2 or F3 prefix
	dispAt   uint8
	dispLen  uint8
	immLen   uint8 // the immediate ends the instruction
	hasModRM bool
	word     bool // the 66 prefix
	addr32   bool // the 67 prefix
	vector   bool // VEX, EVEX or XOP
}

// decode reads the instruction that code starts with. It reports false if there is none.
func (e *encoding) decode(code []byte) bool {
	*e = encoding{}
	// Padding spares a bounds check at each step; the length is checked once, at the end.
	const lookahead = 32
	b := code
	if len(b) < lookahead {
		var padded [lookahead]byte
		copy(padded[:], code)
		b = padded[:]
	}
	at := e.readPrefixes(b)
	at, form := e.readOpcode(b, at)
	switch form {
	case 'x', 'p':
		return false
	case 'm', 'r', 'B', 'Z', 'g', 'G', 'D':
		at = e.readModRM(b, at, form == 'r')
	}
	e.immLen = e.immediateLen(form)
	at += int(e.immLen)
	e.length = uint8(at)
	return at <= maxInsnLen && at <= len(code)
}

func (e *encoding) readPrefixes(b []byte) int {
	at := 0
	for ; at < maxInsnLen && oneByteForms[b[at]] == 'p'; at++ {
		e.rex = 0 // REX counts only as the last prefix
		switch p := b[at]; {
		case p&0xf0 == 0x40:
			e.rex = p
		case p == 0x66:
			e.word = true
		case p == 0x67:
			e.addr32 = true
		case p == 0xf2 || p == 0xf3:
			e.repeat = p
		}
	}
	return at
}

// readEscape reads the bytes before the opcode that choose its table, and returns how many there are.
func (e *encoding) readEscape(first, second byte) int {
	switch {
	case first == 0x0f && second == 0x38:
		e.table = 2
		return 2
	case first == 0x0f && second == 0x3a:
		e.table = 3
		return 2
	case first == 0x0f:
		e.table = 1
		return 1
	case first == 0xc5: // VEX in two bytes
		e.setVector(1, ^second>>5&rexR)
		return 2
	case first == 0xc4, first == 0x8f && second&0x1f >= 8: // VEX in three, and XOP
		e.setVector(second&0x1f, ^second>>5)
		return 3
	case first == 0x62: // EVEX
		e.setVector(second&7, ^second>>5)
		return 4
	}
	return 0
}

func (e *encoding) setVector(table, rex uint8) {
	e.vector = true
	e.table = table
	e.rex = rex
}

func (e *encoding) readOpcode(b []byte, at int) (next int, form byte) {
	at += e.readEscape(b[at], b[at+1])
	e.opcode = b[at]
	switch e.table {
	case 0:
		form = oneByteForms[e.opcode]
		if e.vector {
			form = 'x'
		}
	case 1:
		form = twoByteForms[e.opcode]
		if e.vector && form != 'B' && e.opcode != 0x77 {
			form = 'm'
		}
	case 2, 5, 6, 9:
		form = 'm'
	case 3, 8:
		form = 'B'
	case 7, 10:
		form = 'D'
	default:
		form = 'x'
	}
	return at + 1, form
}

func (e *encoding) readModRM(b []byte, at int, registerOnly bool) int {
	e.hasModRM = true
	e.modrm = b[at]
	at++
	if registerOnly {
		e.modrm |= 0xc0
	}
	mod, base := e.modrm>>6, e.modrm&7
	if mod == 3 {
		return at
	}
	if base == 4 {
		e.sib = b[at]
		base = e.sib & 7
		at++
	}
	switch {
	case mod == 1:
		e.dispLen = 1
	case mod == 2 || base == 5:
		e.dispLen = 4
	}
	e.dispAt = uint8(at)
	return at + int(e.dispLen)
}

func (e *encoding) immediateLen(form byte) uint8 {
	switch form {
	case 'b', 'B':
		return 1
	case 'w':
		return 2
	case 'e':
		return 3
	case 'j', 'D':
		return 4
	case 'z', 'Z':
		return e.operandLen()
	case 'f':
		return e.operandLen() + 2
	case 'g':
		if e.digit() < 2 {
			return 1
		}
	case 'G':
		if e.digit() < 2 {
			return e.operandLen()
		}
	case 'v':
		if e.wide() {
			return 8
		}
		return e.operandLen()
	case 'o':
		if e.addr32 {
			return 4
		}
		return 8
	case 'm':
		if e.opcode == 0x78 && e.table == 1 && !e.vector && (e.word || e.repeat == 0xf2) {
			return 2 // extrq and insertq share their opcode with vmread
		}
	}
	return 0
}

func (e *encoding) operandLen() uint8 {
	if e.word && !e.wide() {
		return 2
	}
	return 4
}

func (e *encoding) wide() bool { return e.rex&rexW != 0 }

// digit is the middle field of ModRM, where it extends the opcode.
func (e *encoding) digit() uint8 { return e.modrm >> 3 & 7 }

func (e *encoding) reg() Reg       { return Reg(e.digit() | e.rex&rexR<<1) }
func (e *encoding) rm() Reg        { return Reg(e.modrm&7 | e.rex&rexB<<3) }
func (e *encoding) opcodeReg() Reg { return Reg(e.opcode&7 | e.rex&rexB<<3) }

// direct reports whether ModRM names a register and not memory.
func (e *encoding) direct() bool { return e.modrm>>6 == 3 }

func (e *encoding) ripRelative() bool { return e.hasModRM && e.modrm&0xc7 == 5 }

// base returns the register of a memory operand of the plain form disp(%reg).
func (e *encoding) base() (Reg, bool) {
	switch {
	case !e.hasModRM || e.direct() || e.ripRelative() || e.addr32:
		return 0, false
	case e.modrm&7 != 4:
		return e.rm(), true
	}
	indexed := e.sib>>3&7 != 4 || e.rex&rexX != 0
	absolute := e.modrm>>6 == 0 && e.sib&7 == 5
	return Reg(e.sib&7 | e.rex&rexB<<3), !indexed && !absolute
}
