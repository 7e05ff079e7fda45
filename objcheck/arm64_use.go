package objcheck

// A Branch is an indirect one on arm64, with a place that it leads to.
type Branch struct {
	From Addr
	// Offset is how far that place lies from the address that was taken.
	Offset int
	Needs  Pad
}

// Branches returns those that arm64 code makes through the address that the reference takes.
func (r Reference) Branches() []Branch { return traceAddress(r).branches }

func (arm64) use(r Reference) Use          { return traceAddress(r).use() }
func (arm64) recipient(r Reference) string { return traceAddress(r).recipient }

// holders are the registers that have an address.
type holders struct {
	exact a64Regs
	// unused are those among them that nothing has read. Only these are taken for arguments of a call,
	// as the others may be left over from a comparison.
	unused a64Regs
	// aliased have it plus or minus another register, as when it is made physical.
	aliased a64Regs
}

func (h *holders) forget(regs a64Regs) {
	h.exact &^= regs
	h.unused &^= regs
	h.aliased &^= regs
}

// A trace is all that becomes of an address in the function that takes it.
type trace struct {
	Reference
	branches  []Branch
	recipient string
	// kept means that it is stored, passed on or lost sight of.
	kept                           bool
	compared, computed, returnedTo bool
}

func traceAddress(r Reference) *trace {
	t := &trace{Reference: r}
	if r.From.Kind() == 0 {
		t.kept = true
		return t
	}
	reg := a64At(r.From).rd()
	complete := explore(r.From.Add(a64Len), holders{exact: reg, unused: reg}, t.step)
	t.kept = t.kept || !complete
	return t
}

func (t *trace) use() Use {
	if len(t.branches) > 0 || t.kept {
		return Use{Called: len(t.branches) > 0}
	}
	return Use{Compared: t.compared, Computed: t.computed, ReturnedTo: t.returnedTo}
}

func (t *trace) step(i *Insn, h holders) (holders, bool) {
	w := a64At(i.Addr)
	switch i.Kind {
	case Plain:
		h = t.operate(i, h)
	case IndirectCall, IndirectJump:
		if (h.exact|h.aliased)&w.rn() != 0 {
			t.branch(i, h, 0)
			h.unused &^= w.rn()
		}
		t.kept = t.kept || h.unused&a64Arguments != 0
		h.forget(a64Clobbered)
	case Call:
		h = t.call(i, h)
	case Jump:
		if to := i.Destination().Local; to.Section == nil || len(to.Labels()) > 0 && to.Enclosing() != i.Enclosing() {
			t.call(i, h)
			return h, false
		}
	case Return:
		t.returnedTo = t.returnedTo || h.exact&w.rn() != 0
		t.kept = t.kept || h.unused&x0 != 0
	}
	return h, h.exact|h.aliased != 0
}

func (t *trace) call(i *Insn, h holders) holders {
	passed := h.unused & a64Arguments
	callee := i.Destination().Name()
	h.forget(a64Clobbered)
	switch {
	case passed == x0 && callee == "__phys_addr_symbol": // what __pa_symbol() is with CONFIG_DEBUG_VIRTUAL
		t.computed = true
		h.aliased |= x0
	case passed != 0:
		t.kept = true
		t.recipient = callee
	}
	return h
}

func (t *trace) operate(i *Insn, h holders) holders {
	w := a64At(i.Addr)
	e := w.effect()
	exact, aliased := h.exact&e.read != 0, h.aliased&e.read != 0
	h.unused &^= e.read
	h.forget(e.written)
	switch {
	case e.op == opMove && exact:
		h.exact |= e.written
		h.unused |= e.written
	case e.op == opMove && aliased, e.op == opAdd && (exact || aliased) && w.shift() == 0:
		t.computed = t.computed || exact
		h.aliased |= e.written
	case !exact:
	case e.op == opCompare:
		t.compared = true
	case e.op == opStore && w.setsReturnAddress():
		t.returnedTo = true
	case e.op == opStore:
		t.kept = true
	default:
		t.computed = true
		t.branchBack(i)
	}
	return h
}

// shift returns by how many bits an add or a sub of two registers shifts the second.
func (w a64) shift() int {
	if extended := w.bits(21, 1) == 1; extended {
		return int(w.bits(10, 3))
	}
	return int(w.bits(10, 6))
}

// setsReturnAddress reports whether the store is to x30 or pc of a struct pt_regs, or to the address
// that an exception returns to or is taken to.
func (w a64) setsReturnAddress() bool {
	const savedLR, savedPC = 30, 32
	const elr, vbar = 0xd5184020, 0xd518c000 // msr to those of EL1. The other levels differ in op1.
	if w.is(0xffc00000, 0xf9000000) {        // str Xt, [Xn, #offset]
		return w.bits(10, 12) == savedLR || w.bits(10, 12) == savedPC
	}
	return w.is(0xfff8ffe0, elr) || w.is(0xfff8ffe0, vbar)
}

func (t *trace) branch(i *Insn, h holders, offset int) {
	w := a64At(i.Addr)
	// An address plus a distance from a table is a switch, which does not lead to the address itself.
	if h.exact&w.rn() == 0 && t.To.Local.Section != nil && t.To.Local.Enclosing() == i.Enclosing() {
		return
	}
	needs := PadForJump
	switch {
	case i.Kind == IndirectCall:
		needs = PadForCall
	case w.rn()&a64Veneers != 0:
		needs = PadForVeneer
	}
	t.branches = append(t.branches, Branch{From: i.Addr, Offset: offset, Needs: needs})
}

// branchBack notes a jump into unrolled code, which counts back from its end:
//
//	adr x16, 1f;  sub x16, x16, x1, lsl #3;  br x16;  ...  1:
func (t *trace) branchBack(sub *Insn) {
	const longest = 1024
	w, br := a64At(sub.Addr), sub.Next()
	end := t.To.Local
	if !w.is(0xffe00000, 0xcb000000) || br.Kind != IndirectJump || a64At(br.Addr).rn() != w.rd() || end.Section != br.Section {
		return
	}
	length := end.Offset - br.End().Offset
	if w.shift() < 2 || w.shift() > 10 || length > longest {
		return
	}
	for back := 1 << w.shift(); back <= length; back += 1 << w.shift() {
		t.branch(&br, holders{exact: w.rd()}, -back)
	}
}
