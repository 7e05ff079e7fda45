package objcheck

import "strings"

// A Program is a set of objects whose symbols resolve as the linker and module loader would have it.
// It need not be a whole kernel: what none of its objects defines stays unresolved.
type Program struct {
	Objects []*Object

	module      map[*Object]string
	definitions map[string][]*Symbol
	exported    map[string]bool
}

// Add puts an object into the named module, or into vmlinux if module is "".
func (p *Program) Add(o *Object, module string) {
	if p.module == nil {
		p.module = map[*Object]string{}
		p.definitions = map[string][]*Symbol{}
		p.exported = map[string]bool{}
	}
	p.Objects = append(p.Objects, o)
	p.module[o] = module
	for i := range o.Symbols {
		if s := &o.Symbols[i]; s.Global() && s.Section != nil {
			p.definitions[s.Name] = append(p.definitions[s.Name], s)
		}
	}
	for _, s := range o.Sections {
		if s.Exports() {
			for _, r := range s.relocs {
				p.exported[r.Symbol.Name] = true
			}
		}
	}
}

// Module returns the module that o is part of, or "" for vmlinux.
func (p *Program) Module(o *Object) string { return p.module[o] }

// Exports reports whether the section lists symbols that are exported to modules.
func (s *Section) Exports() bool {
	name := strings.TrimLeft(s.Name, "_")
	return name == ".export_symbol" || strings.HasPrefix(name, "ksymtab") && name != "ksymtab_strings"
}

// Resolve returns the address that a target stated in object from has after linking.
func (p *Program) Resolve(from *Object, t Target) (Addr, bool) {
	if t.Symbol == nil || t.Symbol.Section != nil && !t.Symbol.Weak() {
		return t.Local, true
	}
	var best *Symbol
	bestRank := 0
	for _, s := range p.definitions[t.Symbol.Name] {
		rank := p.rank(s, from)
		if rank > bestRank {
			best, bestRank = s, rank
		}
	}
	if best == nil {
		return Addr{}, false
	}
	return best.Add(t.Addend), true
}

// rank is higher for the definition that wins, and zero for one that the object cannot see.
func (p *Program) rank(definition *Symbol, from *Object) int {
	const inOtherModule, inVmlinux, inSameLink = 2, 4, 6
	own, other := p.module[from], p.module[definition.Section.Object]
	var rank int
	switch {
	case own == other:
		rank = inSameLink
	case other == "":
		rank = inVmlinux
	case own != "" && p.exported[definition.Name]:
		rank = inOtherModule
	default:
		return 0
	}
	if !definition.Weak() {
		rank++
	}
	return rank
}
