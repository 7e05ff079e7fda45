package objcheck

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// A Reloc asks the linker to write the address Symbol+Addend at Offset.
type Reloc struct {
	Symbol *Symbol
	Addend int64
	Offset int32
	kind   uint16
}

func (r Reloc) pcRelative() bool {
	return elf.R_X86_64(r.kind) == elf.R_X86_64_PC32 || elf.R_X86_64(r.kind) == elf.R_X86_64_PLT32
}

// addr is what a relocation in data points at. Its section is nil for an undefined symbol.
func (r Reloc) addr() Addr { return r.Symbol.Add(int(r.Addend)) }

// unread are the largest of the tables that objtool adds. They say nothing that the code does not.
var unread = []string{".orc_unwind_ip", ".call_sites", ".return_sites", ".retpoline_sites", ".ibt_endbr_seal", ".smp_locks", ".static_call_sites"}

func (o *Object) loadRelocs() error {
	for i, h := range o.file.Sections {
		if h.Type != elf.SHT_RELA {
			continue
		}
		if int(h.Info) >= len(o.Sections) {
			return fmt.Errorf("%q relocates a section that does not exist", h.Name)
		}
		s := o.Sections[h.Info]
		s.rela = o.Sections[i].Data
		// Line information is read only when a finding needs it.
		if strings.HasPrefix(s.Name, ".debug") || slices.Contains(unread, s.Name) {
			continue
		}
		relocs, err := s.parseRelocs()
		if err != nil {
			return err
		}
		s.relocs = relocs
		if s.Code {
			s.indexRelocs()
		}
	}
	return nil
}

const relocBlock = 256

func (s *Section) indexRelocs() {
	s.blocks = make([]int32, len(s.Data)/relocBlock+2)
	n := 0
	for block := range s.blocks {
		for n < len(s.relocs) && int(s.relocs[n].Offset) < block*relocBlock {
			n++
		}
		s.blocks[block] = int32(n)
	}
}

func (s *Section) parseRelocs() ([]Reloc, error) {
	const size = 24
	le := binary.LittleEndian
	relocs := make([]Reloc, 0, len(s.rela)/size)
	for b := s.rela; len(b) >= size; b = b[size:] {
		offset := le.Uint64(b)
		kind := le.Uint32(b[8:])
		symbol := le.Uint32(b[12:])
		addend := int64(le.Uint64(b[16:]))
		if elf.R_X86_64(kind) == elf.R_X86_64_NONE {
			continue
		}
		if int(symbol) >= len(s.Object.Symbols) || offset > MaxSize {
			return nil, fmt.Errorf("a relocation in %q is out of range", s.Name)
		}
		relocs = append(relocs, Reloc{Symbol: &s.Object.Symbols[symbol], Addend: addend, Offset: int32(offset), kind: uint16(kind)})
	}
	byOffset := func(a, b Reloc) int { return cmp.Compare(a.Offset, b.Offset) }
	if !slices.IsSortedFunc(relocs, byOffset) {
		slices.SortFunc(relocs, byOffset)
	}
	return relocs, nil
}

// relocsIn returns the relocations that start in the n bytes at a.
func (a Addr) relocsIn(n int) []Reloc {
	all := a.Section.relocs
	first, limit := 0, len(all)
	if block := a.Offset / relocBlock; block >= 0 && block+1 < len(a.Section.blocks) {
		first, limit = int(a.Section.blocks[block]), int(a.Section.blocks[block+1])
	}
	first += sort.Search(limit-first, func(n int) bool { return int(all[first+n].Offset) >= a.Offset })
	last := first
	for last < len(all) && int(all[last].Offset) < a.Offset+n {
		last++
	}
	return all[first:last]
}

// pointer returns the place in this object that the data at a points to.
func (a Addr) pointer() (Addr, bool) {
	if r := a.relocsIn(1); len(r) > 0 && r[0].Symbol.Section != nil {
		return r[0].addr(), true
	}
	return Addr{}, false
}
