package objcheck

import (
	"maps"

	"golang.org/x/arch/x86/x86asm"
)

// A ValueKind says what sort of thing a register or stack slot holds.
type ValueKind uint8

// The kinds of value.
const (
	Unknown      ValueKind = iota
	Register               // what Reg held where the path began
	Constant               // Number
	Address                // Target
	StackAddress           // Number bytes from the stack pointer where the path began
	Flags
	StackSegment // the live %ss
	Unwritten    // a slot that the path made room for and left alone
	CallerStack  // a slot Number bytes above the stack pointer where the path began
)

// A Value is the symbolic content of a register or stack slot.
type Value struct {
	Kind   ValueKind
	Reg    Reg
	Number int64
	Target Target
}

// A Slot is a value on the stack, with the instruction that put it there.
type Slot struct {
	Value
	By Addr // zero if nothing did
}

func (s Slot) written() bool { return s.By.Section != nil }

// Selector reports whether the value is a stack segment selector: __KERNEL_DS, __USER_DS, null or %ss.
func (v Value) Selector() bool {
	n := uint16(v.Number)
	return v.Kind == StackSegment || v.Kind == Constant && (n == 0x18 || n == 0x2b || n <= 3)
}

// A machine runs instructions on symbolic values. What it cannot follow becomes Unknown.
type machine struct {
	regs   [16]Value
	memory map[int64]Slot
	stacks int64 // how often the stack pointer has been lost
	// stackOverwritten is set once a store may have hit the stack at an unknown place.
	stackOverwritten bool
}

// stackGap separates the addresses of stacks whose true distance is unknown.
const stackGap = 1 << 40

func newMachine() machine {
	m := machine{memory: map[int64]Slot{}}
	for r := range m.regs {
		m.regs[r] = Value{Kind: Register, Reg: Reg(r)}
	}
	m.regs[SP] = Value{Kind: StackAddress}
	return m
}

func (m *machine) clone() machine {
	c := *m
	c.memory = maps.Clone(m.memory)
	return c
}

func (m *machine) load(at int64) Slot {
	switch slot, ok := m.memory[at]; {
	case ok:
		return slot
	case m.stackOverwritten:
		return Slot{}
	case at >= 0:
		return Slot{Value: Value{Kind: CallerStack, Number: at}}
	}
	return Slot{Value: Value{Kind: Unwritten}}
}

func (m *machine) setReg(r Reg, v Value) {
	if r == SP && v.Kind != StackAddress {
		m.stacks++
		v = Value{Kind: StackAddress, Number: -m.stacks * stackGap}
	}
	m.regs[r] = v
}

func (m *machine) forget(regs uint16) {
	for r := AX; r <= R15; r++ {
		if regs&(1<<r) != 0 {
			m.setReg(r, Value{})
		}
	}
}

// afterCall drops the result. Helpers in entry code keep the other registers, or the frame would be
// of no use. A callee that was given a stack address may have written through it.
func (m *machine) afterCall() {
	if m.regs[DI].Kind == StackAddress || m.regs[SI].Kind == StackAddress {
		m.stackOverwritten = true
	}
	m.forget(1 << AX)
}

// general returns the 64-bit register that arg is part of, and the part's size in bytes.
func general(arg x86asm.Arg) (r Reg, size int) {
	switch x, _ := arg.(x86asm.Reg); {
	case x >= x86asm.RAX && x <= x86asm.R15:
		return Reg(x - x86asm.RAX), 8
	case x >= x86asm.EAX && x <= x86asm.R15L:
		return Reg(x - x86asm.EAX), 4
	case x >= x86asm.AX && x <= x86asm.R15W:
		return Reg(x - x86asm.AX), 2
	case x >= x86asm.AH && x <= x86asm.R15B:
		return Reg(x - x86asm.AH), 1
	case x >= x86asm.AL && x <= x86asm.BL:
		return Reg(x - x86asm.AL), 1
	}
	return 0, 0
}

// effective returns the address of a memory operand.
func (m *machine) effective(i *Insn, mem x86asm.Mem) Value {
	fixed := i.ripRelative() || mem.Base == 0 && mem.Index == 0
	if t, ok := i.memoryOperand(); ok && fixed {
		return Value{Kind: Address, Target: t}
	}
	if r, size := general(mem.Base); size == 8 && mem.Index == 0 && m.regs[r].Kind == StackAddress {
		return Value{Kind: StackAddress, Number: m.regs[r].Number + i.disp()}
	}
	return Value{}
}

func (m *machine) read(i *Insn, arg x86asm.Arg) Value {
	switch arg := arg.(type) {
	case x86asm.Imm:
		if t, ok := i.Immediate(); ok {
			return Value{Kind: Address, Target: t}
		}
		return Value{Kind: Constant, Number: int64(arg)}
	case x86asm.Mem:
		if at := m.effective(i, arg); at.Kind == StackAddress && m.load(at.Number).written() {
			return m.load(at.Number).Value
		}
	case x86asm.Reg:
		if arg == x86asm.SS {
			return Value{Kind: StackSegment}
		}
		r, size := general(arg)
		maybeSelector := m.regs[r].Kind == Constant || m.regs[r].Kind == StackSegment
		if size == 8 || size >= 2 && maybeSelector {
			return m.regs[r]
		}
	}
	return Value{}
}

func (m *machine) write(i *Insn, arg x86asm.Arg, v Value) {
	if r, size := general(arg); size > 0 {
		if size == 1 {
			v = Value{}
		}
		m.setReg(r, v)
	}
	mem, ok := arg.(x86asm.Mem)
	if !ok {
		return
	}
	at := m.effective(i, mem)
	switch base, size := general(mem.Base); {
	case at.Kind == StackAddress && at.Number%8 == 0:
		m.memory[at.Number] = Slot{v, i.Addr}
	case at.Kind != StackAddress && size == 8 && m.regs[base].Kind == StackAddress:
		m.stackOverwritten = true
	}
}

func (m *machine) push(i *Insn, v Value) {
	m.regs[SP].Number -= 8
	m.memory[m.regs[SP].Number] = Slot{v, i.Addr}
}

func (m *machine) pop() Value {
	slot := m.load(m.regs[SP].Number)
	m.regs[SP].Number += 8
	if !slot.written() {
		return Value{}
	}
	return slot.Value
}

func (m *machine) step(i *Insn) {
	x, ok := i.operands()
	if !ok {
		return // system instructions such as clac, which x86asm does not know
	}
	dst, src := x.Args[0], x.Args[1]
	switch x.Op {
	case x86asm.PUSH:
		m.push(i, m.read(i, dst))
	case x86asm.PUSHFQ:
		m.push(i, Value{Kind: Flags})
	case x86asm.POP:
		m.write(i, dst, m.pop())
	case x86asm.POPFQ:
		m.pop()
	case x86asm.MOV, x86asm.MOVZX:
		m.write(i, dst, m.read(i, src))
	case x86asm.LEA:
		mem, _ := src.(x86asm.Mem)
		m.write(i, dst, m.effective(i, mem))
	case x86asm.XCHG:
		a, b := m.read(i, dst), m.read(i, src)
		m.write(i, dst, b)
		m.write(i, src, a)
	case x86asm.ADD, x86asm.SUB, x86asm.XOR, x86asm.AND, x86asm.OR:
		m.write(i, dst, compute(x.Op, m.read(i, dst), m.read(i, src), dst == src))
	case x86asm.LEAVE:
		m.setReg(SP, m.regs[BP])
		m.setReg(BP, m.pop())
	case x86asm.CMP, x86asm.TEST, x86asm.BT:
	case x86asm.MOVSB, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSD, x86asm.STOSQ:
		if m.regs[DI].Kind == StackAddress {
			m.stackOverwritten = true
		}
		m.forget(1<<CX | 1<<SI | 1<<DI)
	case x86asm.RDMSR, x86asm.RDTSC, x86asm.MUL, x86asm.DIV:
		m.forget(1<<AX | 1<<DX)
	default:
		m.write(i, dst, Value{})
	}
}

func compute(op x86asm.Op, a, b Value, sameOperand bool) Value {
	sum := b.Kind == Constant && (a.Kind == StackAddress || a.Kind == Constant)
	switch {
	case sameOperand && (op == x86asm.XOR || op == x86asm.SUB):
		return Value{Kind: Constant}
	case sum && op == x86asm.ADD:
		return Value{Kind: a.Kind, Number: a.Number + b.Number}
	case sum && op == x86asm.SUB:
		return Value{Kind: a.Kind, Number: a.Number - b.Number}
	case a.Kind == Flags && b.Kind == Constant:
		return a
	}
	return Value{}
}
