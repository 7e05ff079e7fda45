package objcheck

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// A Symbol names an address. Its Section is nil if another object defines it.
type Symbol struct {
	Addr
	Name          string
	Size          int
	index         int32 // in its object's table
	kind, binding uint8
	absolute      bool
}

func (s *Symbol) is(kind elf.SymType) bool { return elf.SymType(s.kind) == kind }

// Global reports whether other objects can refer to the symbol.
func (s *Symbol) Global() bool { return elf.SymBind(s.binding) != elf.STB_LOCAL }

// Defined reports whether this object gives the symbol a value, be it one that lies in no section.
func (s *Symbol) Defined() bool { return s.Section != nil || s.absolute }

// Undefined reports whether the link must find the symbol in another object.
func (s *Symbol) Undefined() bool { return !s.Defined() && s.Global() && s.Name != "" }

// Weak reports whether a definition in another object overrides this one.
func (s *Symbol) Weak() bool { return elf.SymBind(s.binding) == elf.STB_WEAK }

// Cold reports whether the symbol is the unlikely part that gcc split off a function.
func (s *Symbol) Cold() bool { return strings.Contains(s.Name, ".cold") }

// Contains reports whether a lies inside the symbol.
func (s *Symbol) Contains(a Addr) bool {
	return a.Section == s.Section && a.Offset >= s.Offset && a.Offset < s.Offset+s.Size
}

func (o *Object) loadSymbols() error {
	n := slices.IndexFunc(o.file.Sections, func(s *elf.Section) bool { return s.Type == elf.SHT_SYMTAB })
	if n < 0 {
		return nil
	}
	if int(o.file.Sections[n].Link) >= len(o.Sections) {
		return errors.New("the symbol table has no names")
	}
	layout := layoutOf(o.file)
	size := layout.symbolSize()
	table := o.Sections[n].Data
	names := string(o.Sections[o.file.Sections[n].Link].Data)
	o.Symbols = make([]Symbol, len(table)/size)
	for i := range o.Symbols {
		e := layout.symbol(table[i*size:])
		section := elf.SectionIndex(e.Shndx)
		s := &o.Symbols[i]
		*s = Symbol{Name: symbolName(names, e.Name), index: int32(i), kind: e.Info & 0xf, binding: e.Info >> 4}
		switch {
		case section == elf.SHN_XINDEX:
			return errors.New("more than 65,279 sections")
		case section == elf.SHN_UNDEF || section >= elf.SHN_LORESERVE:
			s.absolute = section != elf.SHN_UNDEF
			continue
		case int(section) >= len(o.Sections):
			return fmt.Errorf("symbol %q lies in a section that does not exist", s.Name)
		}
		s.Addr = Addr{o.Sections[section], int(int64(e.Value))}
		s.Size = int(min(e.Size, MaxSize))
		if o.Machine == elf.EM_ARM && s.is(elf.STT_FUNC) {
			s.Offset &^= 1 // which marks Thumb code
		}
		inside := s.Offset >= 0 && s.Offset <= MaxSize
		switch {
		case !inside || s.Name == "":
		case !s.anonymous():
			s.Section.symbols = append(s.Section.symbols, s)
		case o.Machine == elf.EM_AARCH64 && s.mapping() != 0:
			s.Section.mappings = append(s.Section.mappings, s)
			// Code that runs from another mapping, as .idmap.text does, is not marked executable.
			s.Section.Code = s.Section.Code || s.mapping() == 'x'
		}
	}
	for _, s := range o.Sections {
		s.sortSymbols()
	}
	return nil
}

func symbolName(names string, at uint32) string {
	const longestName = 4096
	name := names[min(int(at), len(names)):]
	name, _, _ = strings.Cut(name[:min(len(name), longestName)], "\x00")
	return name
}

// anonymous reports whether the symbol is the assembler's own, and no name that the source has.
func (s *Symbol) anonymous() bool {
	if s.is(elf.STT_SECTION) || strings.HasPrefix(s.Name, ".L") {
		return true
	}
	return s.is(elf.STT_NOTYPE) && !s.Global() && (s.mapping() != 0 || strings.HasPrefix(s.Name, "L0\x01"))
}

// mapping returns the letter of a symbol such as $x or $d.1, which says whether code or data follows,
// and else zero. objcopy gives these a prefix along with all other symbols, as in __pi_$x.
func (s *Symbol) mapping() byte {
	prefix, rest, _ := strings.Cut(s.Name, "$")
	if rest == "" || prefix != "" && !strings.HasSuffix(prefix, "_") {
		return 0
	}
	return rest[0]
}

// merit is higher for the better of two names for one address.
func merit(s *Symbol) int {
	m := 0
	if s.is(elf.STT_FUNC) {
		m += 4
	}
	if s.Size > 0 {
		m += 2
	}
	if elf.SymBind(s.binding) == elf.STB_GLOBAL {
		m++
	}
	return m
}

func (s *Section) sortSymbols() {
	slices.SortFunc(s.symbols, func(a, b *Symbol) int {
		if a.Offset != b.Offset {
			return a.Offset - b.Offset
		}
		return cmp.Or(merit(a)-merit(b), strings.Compare(b.Name, a.Name))
	})
	for i, sym := range s.symbols {
		best := i+1 == len(s.symbols) || s.symbols[i+1].Offset != sym.Offset
		if best && sym.is(elf.STT_FUNC) && sym.Size > 0 {
			s.funcs = append(s.funcs, sym)
		}
	}
}

// Functions returns the section's functions in address order, without their aliases.
func (s *Section) Functions() []*Symbol { return s.funcs }

// upTo returns the symbols that start at or before offset.
func upTo(symbols []*Symbol, offset int) []*Symbol {
	return symbols[:sort.Search(len(symbols), func(i int) bool { return symbols[i].Offset > offset })]
}

// nesting bounds the search for a symbol that encloses later ones.
const nesting = 64

func enclosing(symbols []*Symbol, a Addr, depth int) *Symbol {
	before := upTo(symbols, a.Offset)
	for i := len(before) - 1; i >= max(0, len(before)-depth); i-- {
		if before[i].Contains(a) {
			return before[i]
		}
	}
	return nil
}

// Function returns the function that a lies in, or nil.
func (a Addr) Function() *Symbol { return enclosing(a.Section.funcs, a, 2) }

// Enclosing returns the innermost symbol whose extent holds a, or nil.
func (a Addr) Enclosing() *Symbol { return enclosing(a.Section.symbols, a, nesting) }

// Labels returns the symbols that start exactly at a.
func (a Addr) Labels() []*Symbol {
	before := upTo(a.Section.symbols, a.Offset)
	return before[len(upTo(before, a.Offset-1)):]
}

// Place names a for people: the symbol it lies in, else the label before it, else its section.
func (a Addr) Place() (name string, offset int) {
	if s := a.Enclosing(); s != nil {
		return s.Name, a.Offset - s.Offset
	}
	if before := upTo(a.Section.symbols, a.Offset); len(before) > 0 {
		if label := before[len(before)-1]; label.Size == 0 {
			return label.Name, a.Offset - label.Offset
		}
	}
	return a.Section.Name, a.Offset
}

func (a Addr) String() string {
	name, offset := a.Place()
	return fmt.Sprintf("%s+%#x", name, offset)
}

// SameFunction reports whether a and b lie in one function, counting its cold part.
func SameFunction(a, b Addr) bool {
	f, g := a.Function(), b.Function()
	if f == nil || g == nil || f.Section.Object != g.Section.Object {
		return false
	}
	return f == g || f.coldPartOf(g) || g.coldPartOf(f)
}

func (s *Symbol) coldPartOf(f *Symbol) bool {
	name, _, cold := strings.Cut(s.Name, ".cold")
	return cold && slices.ContainsFunc(f.Labels(), func(alias *Symbol) bool { return alias.Name == name })
}

// Padding reports whether the symbol only names the bytes before a function, such as its CFI preamble.
func (s *Symbol) Padding() bool {
	return strings.HasPrefix(s.Name, "__cfi_") || strings.HasPrefix(s.Name, "__pfx_")
}

// Extent returns the symbol with a size: its own, or for a bare label the distance to the next symbol.
func (s *Symbol) Extent() *Symbol {
	if s.Size > 0 {
		return s
	}
	sized := *s
	sized.Size = len(s.Section.Data) - s.Offset
	if n := len(upTo(s.Section.symbols, s.Offset)); n < len(s.Section.symbols) {
		sized.Size = s.Section.symbols[n].Offset - s.Offset
	}
	return &sized
}

// ReturnsToCaller reports whether some path from the symbol returns as a function does.
func (s *Symbol) ReturnsToCaller() bool { return s.Section.isa.returnsToCaller(s.Extent()) }

// MakesReturnAddress reports whether the code returns to an address of its own making, as code must
// that was reached by a return.
func (s *Symbol) MakesReturnAddress() bool { return s.Section.isa.returnsElsewhere(s.Extent()) }
