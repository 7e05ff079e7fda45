package objcheck

import (
	"debug/elf"
	"iter"
)

// Defined reports whether this object gives the symbol a value, be it one that lies in no section.
func (s *Symbol) Defined() bool { return s.Section != nil || s.absolute }

// Undefined reports whether the link must find the symbol in another object.
func (s *Symbol) Undefined() bool { return !s.Defined() && s.Global() && s.Name != "" }

// Grouped reports whether the section is one of which the linker keeps a single copy.
func (s *Section) Grouped() bool { return s.Object.file.Sections[s.index].Flags&elf.SHF_GROUP != 0 }

// Relocations yields, from some sections, all that the linker fills in with the address of some symbols.
// Unlike References, that includes calls and jumps. Each function is asked once about each value.
func (o *Object) Relocations(from func(*Section) bool, to func(*Symbol) bool) iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		wanted := make([]bool, len(o.Symbols))
		for n := range o.Symbols {
			wanted[n] = to(&o.Symbols[n])
		}
		for _, s := range o.Sections {
			if len(s.relocs) == 0 || !from(s) {
				continue
			}
			for _, r := range s.relocs {
				if wanted[r.Symbol.index] && !yield(s.isa.relocation(s, r)) {
					return
				}
			}
		}
	}
}

// A Store is code that writes a constant address to a fixed place, as in "pv_ops.cpu.cpuid = xen_cpuid".
type Store struct{ Place, Value Target }

// Store reports whether the instruction is one.
func (i *Insn) Store() (Store, bool) {
	if i.table != 0 || i.opcode != 0xc7 {
		return Store{}, false
	}
	place, fixed := i.memoryOperand()
	value, isAddress := i.Immediate()
	return Store{place, value}, fixed && isAddress
}

// Slot returns the variable that an indirect call or jump reads its destination from, if it is a fixed one.
func (i *Insn) Slot() (Target, bool) { return i.memoryOperand() }
