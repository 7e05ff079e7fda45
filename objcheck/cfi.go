package objcheck

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// With kCFI, a function's type is a hash in the preamble before it. For a function that C only declares
// and takes the address of, the compiler states the hash as a weak symbol, for assembly to use.
const (
	preamblePrefix = "__cfi_"
	typeIDPrefix   = "__kcfi_typeid_"
)

// Typed reports whether the code at a follows a kCFI type.
func (a Addr) Typed() bool { return a.Section.isa.typed(a) }

// TypeIDs returns the functions for which the compiler has stated a kCFI type. Without kCFI there are none.
func (o *Object) TypeIDs() map[string]bool {
	names := map[string]bool{}
	for n := range o.Symbols {
		s := &o.Symbols[n]
		if s.Weak() && strings.HasPrefix(s.Name, typeIDPrefix) {
			names[s.Name[len(typeIDPrefix):]] = true
		}
	}
	return names
}

// FromC reports whether the object was compiled from C.
func (o *Object) FromC() bool {
	return slices.ContainsFunc(o.Symbols, func(s Symbol) bool { return s.is(elf.STT_FILE) && strings.HasSuffix(s.Name, ".c") })
}

// HandWritten reports whether the code at a is from an assembly file, or from asm() outside any function.
// It tells the second kind by the lack of line information, so the object must have some.
func (a Addr) HandWritten() bool {
	if !a.Section.Object.FromC() {
		return true
	}
	_, _, compiled := a.Line()
	// gcc's first line may come after the nops that it leaves for ftrace.
	if f := a.Function(); f != nil && !compiled {
		_, _, compiled = f.Add(f.Size - 1).Line()
	}
	return !compiled
}

// NoCFI reports whether the function carries ANNOTATE_NOCFI_SYM, which admits to calls that kCFI does not check.
func (s *Symbol) NoCFI() bool {
	const noCFIType = 9
	for _, table := range s.Section.Object.Sections {
		if table.Name != annotationTable {
			continue
		}
		for _, r := range table.relocs {
			whole := int(r.Offset)+8 <= len(table.Data)
			if whole && s.Contains(r.addr()) && binary.LittleEndian.Uint32(table.Data[r.Offset+4:]) == noCFIType {
				return true
			}
		}
	}
	return false
}

// CallsUnchecked reports whether the function calls through a register and has no kCFI check, as with __nocfi.
func (s *Symbol) CallsUnchecked() bool { return s.Section.isa.callsUnchecked(s) }

func (x86) callsUnchecked(s *Symbol) bool {
	if slices.ContainsFunc(s.Section.Object.Pointers(".kcfi_traps"), s.Contains) {
		return false
	}
	for i := range s.Insns(Call, Jump, IndirectCall, IndirectJump) {
		if i.Kind == IndirectCall || i.Kind == IndirectJump {
			if i.direct() {
				return true
			}
		} else if i.Destination().IndirectThunk() {
			return true
		}
	}
	return false
}

// Recipient names the variable in which the address is put, or else the function that is called next,
// and so may be given it. It returns "" if neither is in sight.
func (r Reference) Recipient() string {
	if !r.From.Section.Code {
		name, _ := r.From.Place()
		return name
	}
	return r.From.Section.isa.recipient(r)
}

func (x86) recipient(r Reference) string {
	first, ok := r.From.Decode()
	if !ok || first.table != 0 {
		return ""
	}
	switch op := first.opcode; {
	case op == 0xc7 && !first.direct():
		return first.variable()
	case op == 0xc7:
		return first.recipientOf(first.rm())
	case op == 0x8d:
		return first.recipientOf(first.reg())
	case op&0xf8 == 0xb8:
		return first.recipientOf(first.opcodeReg())
	}
	return ""
}

// recipientOf follows the code after i, through jumps, to a store of the register or to a call.
func (i *Insn) recipientOf(r Reg) string {
	const reach = 24
	next := i.Next()
	for range reach {
		switch next.Kind {
		case Plain, Nop, CondJump:
			if next.table == 0 && next.opcode == 0x89 && !next.direct() && next.reg() == r {
				return next.variable()
			}
			next = next.Next()
		case Call, Jump:
			to := next.Destination()
			if next.Kind == Call || to.Local.Section == nil || !SameFunction(next.Addr, to.Local) {
				return to.Name()
			}
			next, _ = to.Local.Decode()
		default:
			return ""
		}
	}
	return ""
}

// variable returns the symbol that the instruction's memory operand lies in, or "".
func (i *Insn) variable() string {
	to, ok := i.memoryOperand()
	if !ok {
		return ""
	}
	name, _ := to.Place()
	return name
}

// Patched reports whether an alternative replaces the instruction at a, or the instruction is a replacement.
func (a Addr) Patched() bool {
	edges := a.Section.Object.edges
	return len(edges.alternatives[a]) > 0 || a.Origin() != a
}
