package objcheck

// A Use is what code does with an address, within a few instructions of taking it.
type Use struct {
	Compared bool
	Called   bool // or jumped to
	Stored   bool // through a pointer
	// Direct means that the store goes to the very word that is pointed at, and not to a field of a structure.
	Direct bool
	// Computed means that it only serves to work out another number, such as a size or a physical address.
	Computed bool
	// ReturnedTo means that it is only put where a return, or an exception, takes its destination from.
	ReturnedTo bool
}

// NeverCalled reports whether the code shows that no call will go through the address.
func (u Use) NeverCalled() bool { return u.Compared || u.Computed || u.ReturnedTo }

// Use follows the address that the reference takes.
func (r Reference) Use() Use {
	if !r.From.Section.Code {
		return Use{}
	}
	return r.From.Section.isa.use(r)
}

func (x86) use(r Reference) Use {
	i, ok := r.From.Decode()
	if !ok || i.table != 0 {
		return Use{}
	}
	switch op := i.opcode; {
	case op == 0x3d, op == 0x2d, op == 0x81 && (i.digit() == 7 || i.digit() == 5):
		return Use{Compared: true}
	case op == 0xc7 && !i.direct():
		_, immediate := i.Immediate()
		return i.store(immediate)
	case op == 0xc7:
		return i.useOf(i.rm())
	case op == 0x8d:
		return i.useOf(i.reg())
	case op&0xf8 == 0xb8:
		return i.useOf(i.opcodeReg())
	}
	return Use{}
}

// useOf looks at the first instruction after i that reads the register.
func (i *Insn) useOf(r Reg) Use {
	const reach = 8
	next := *i
	for range reach {
		next = next.Next()
		named := next.hasModRM && (next.reg() == r || next.direct() && next.rm() == r)
		switch op := next.opcode; {
		case next.Kind == IndirectCall || next.Kind == IndirectJump:
			return Use{Called: next.direct() && next.rm() == r}
		case next.Kind == Call || next.Kind == Jump:
			return Use{Called: next.Destination().Name() == "__x86_indirect_thunk_"+r.String()[1:]}
		case next.Kind != Plain && next.Kind != Nop && next.Kind != CondJump:
			return Use{}
		case !named || next.table != 0:
		case op == 0x39 || op == 0x3b || op == 0x29 || op == 0x2b:
			return Use{Compared: true}
		case (op == 0x89 || op == 0x87) && !next.direct():
			return next.store(true)
		default:
			return Use{}
		}
	}
	return Use{}
}

func (i *Insn) store(ofAddress bool) Use {
	base, plain := i.base()
	if !ofAddress || !plain || !i.wide() {
		return Use{}
	}
	// A store into the function's own frame only keeps a local variable, unless it hits the return address.
	if base == SP && !i.atReturnAddress() || base == BP && i.disp() < 0 {
		return Use{}
	}
	return Use{Stored: true, Direct: i.disp() == 0 || base == SP}
}

// atReturnAddress reports whether straight code from the function's start leaves the operand at its return address.
func (i *Insn) atReturnAddress() bool {
	fn, state := i.Enclosing(), entryStack
	if fn == nil {
		return false
	}
	for earlier := range fn.Insns() {
		if earlier.Addr == i.Addr {
			break
		}
		if !earlier.Kind.straight() && earlier.Kind != Call {
			return false
		}
		state.step(&earlier)
	}
	at, known := state.address(i)
	return known && at == 0
}
