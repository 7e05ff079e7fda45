package objcheck

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// A Kind is what an instruction does to the flow of control.
type Kind uint8

// The kinds of instruction. The zero Kind means that no instruction starts at an address.
const (
	Plain Kind = iota + 1
	Nop
	Endbr
	Int3
	Return
	Call
	IndirectCall
	Jump
	CondJump
	IndirectJump
	ExceptionReturn // arm64's eret
	Stop            // ud2, udb, iret, sysret, far jumps and returns, brk and udf: the next instruction does not follow
)

// straight reports whether such an instruction always leads to the next, and nowhere else.
func (k Kind) straight() bool { return k == Plain || k == Nop || k == Endbr }

// A Reg is a general register, numbered as in machine code.
type Reg uint8

// The general registers.
const (
	AX Reg = iota
	CX
	DX
	BX
	SP
	BP
	SI
	DI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

func (r Reg) String() string {
	return "%r" + [...]string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "8", "9", "10", "11", "12", "13", "14", "15"}[r]
}

// An Insn is one decoded instruction.
type Insn struct {
	Addr
	Kind Kind
	encoding
}

// Len is the instruction's length in bytes.
func (i *Insn) Len() int { return int(i.length) }

// End is the address after the instruction.
func (i *Insn) End() Addr { return i.Add(i.Len()) }

func (i *Insn) bytes() []byte { return i.Section.Data[i.Offset:][:i.length] }
func (i *Insn) imm() int64    { return signed(i.bytes()[i.length-i.immLen:]) }
func (i *Insn) disp() int64   { return signed(i.bytes()[i.dispAt:][:i.dispLen]) }

func signed(b []byte) int64 {
	switch len(b) {
	case 1:
		return int64(int8(b[0]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(b)))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(b)))
	case 8:
		return int64(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (e *encoding) kind() Kind {
	op := e.opcode
	switch {
	case e.vector || e.table > 1:
		return Plain
	case e.table == 1:
		return e.twoByteKind()
	case op&0xf0 == 0x70, op&0xfc == 0xe0:
		return CondJump
	}
	switch op {
	case 0x90:
		if e.rex&rexB == 0 && e.repeat == 0 {
			return Nop
		}
	case 0xc2, 0xc3:
		return Return
	case 0xcc:
		return Int3
	case 0xe8:
		return Call
	case 0xe9, 0xeb:
		return Jump
	case 0xca, 0xcb, 0xcf, 0xd6, 0xea:
		return Stop
	case 0xff:
		return [8]Kind{Plain, Plain, IndirectCall, Plain, IndirectJump, Stop, Plain, Plain}[e.digit()]
	}
	return Plain
}

func (e *encoding) twoByteKind() Kind {
	switch op := e.opcode; {
	case op&0xf0 == 0x80:
		return CondJump
	case op == 0x1e && e.repeat == 0xf3 && e.modrm == 0xfa:
		return Endbr
	case op == 0x1f:
		return Nop
	case op == 0x07, op == 0x35, op == 0x0b, op == 0xb9, op == 0xff:
		return Stop
	case op == 0x01 && e.repeat != 0 && e.modrm == 0xca: // erets and eretu
		return Stop
	}
	return Plain
}

// Kind returns the kind of the instruction that starts at a, or zero if none does.
func (a Addr) Kind() Kind {
	if a.Section == nil || a.Offset < 0 || a.Offset >= len(a.Section.kinds) {
		return 0
	}
	return Kind(a.Section.kinds[a.Offset])
}

// Decode reads the bytes at a as an instruction, in any section.
func (a Addr) Decode() (Insn, bool) {
	if a.Section == nil || a.Offset < 0 || a.Offset >= len(a.Section.Data) {
		return Insn{Addr: a}, false
	}
	return a.Section.isa.decode(a)
}

// Previous returns the instruction that ends at a.
func (a Addr) Previous() (Insn, bool) {
	i, ok := a.Add(-1).covering()
	return i, ok && i.End() == a
}

// covering returns the instruction that holds the byte at a.
func (a Addr) covering() (Insn, bool) {
	for back := range maxInsnLen {
		if start := a.Add(-back); start.Kind() != 0 {
			i, ok := start.Decode()
			return i, ok && i.Len() > back
		}
	}
	return Insn{}, false
}

// Decoded reports whether kvet knows the object's instructions. If not, it has none, and no gaps either.
func (o *Object) Decoded() bool { return o.arch.code != undecoded{} }

// Insns yields the object's instructions of the given kinds, or all of them, in address order.
func (o *Object) Insns(kinds ...Kind) iter.Seq[Insn] {
	return func(yield func(Insn) bool) {
		for _, s := range o.Sections {
			if !s.scan(0, len(s.kinds), kinds, yield) {
				return
			}
		}
	}
}

// Insns yields the section's instructions of the given kinds, or all of them.
func (s *Section) Insns(kinds ...Kind) iter.Seq[Insn] {
	return func(yield func(Insn) bool) { s.scan(0, len(s.kinds), kinds, yield) }
}

// Insns yields the instructions inside the symbol that are of the given kinds, or all of them.
func (s *Symbol) Insns(kinds ...Kind) iter.Seq[Insn] {
	return func(yield func(Insn) bool) {
		s.Section.scan(s.Offset, min(s.Offset+s.Size, len(s.Section.kinds)), kinds, yield)
	}
}

func (s *Section) scan(from, to int, kinds []Kind, yield func(Insn) bool) bool {
	var wanted [256]bool
	for k := Plain; k <= Stop; k++ {
		wanted[k] = len(kinds) == 0 || slices.Contains(kinds, k)
	}
	for at := from; at < to; at++ {
		if wanted[s.kinds[at]] {
			if i, ok := (Addr{s, at}).Decode(); ok && !yield(i) {
				return false
			}
		}
	}
	return true
}

// Next returns the instruction after this one. Its kind is zero if there is none.
func (i *Insn) Next() Insn {
	if i.Kind == 0 || i.End().Kind() == 0 {
		return Insn{}
	}
	next, _ := i.End().Decode()
	return next
}

// Pushed returns the address that the instruction pushes as an immediate, if it does.
func (i *Insn) Pushed() (Target, bool) {
	if i.table != 0 || i.opcode != 0x68 {
		return Target{}, false
	}
	return i.Immediate()
}

// Returns reports whether the instruction is a ret, or the jump to a thunk that stands for one.
func (i *Insn) Returns() bool {
	return i.Kind == Return || i.Kind == Jump && i.Destination().ReturnThunk()
}

// offsetsOf yields each offset from first at which data has the byte.
func offsetsOf(data []byte, first int, b byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := first; at < len(data); at++ {
			n := bytes.IndexByte(data[at:], b)
			if n < 0 {
				return
			}
			at += n
			if !yield(at) {
				return
			}
		}
	}
}
