package rules

import (
	"maps"
	"slices"

	"kvet/objcheck"
)

// widenEndbr does for the endbr rule what a link would: it asks for the objects at the other end of a reference.
func widenEndbr(p *Program, r Revision) []Lookup {
	return []Lookup{
		p.definersOfTaken(r),
		{Kind: Referrers, Symbols: newlyExposed(r), Relation: "may refer to its code that has no ENDBR"},
	}
}

func (p *Program) definersOfTaken(r Revision) Lookup {
	return Lookup{Kind: Definers, Symbols: p.newlyTaken(r), Relation: mayDefineTaken}
}

const mayDefineTaken = "may define code whose address it now takes"

// An addressUse is a function or variable that holds the address of another object's symbol.
type addressUse struct{ from, to string }

func (p *Program) addressUses(o *objcheck.Object) []addressUse {
	if o == nil {
		return nil
	}
	var uses []addressUse
	for ref := range p.addressesTaken(o) {
		to := ref.To.Symbol
		if to != nil && (to.Section == nil || to.Weak()) {
			from, _ := ref.From.Place()
			uses = append(uses, addressUse{from, to.Name})
		}
	}
	return uses
}

// newlyTaken returns the symbols of other objects whose address is taken in a place where it was not before.
func (p *Program) newlyTaken(r Revision) []string {
	known := map[addressUse]int{}
	for _, use := range p.addressUses(r.Old) {
		known[use]++
	}
	var symbols []string
	for _, use := range p.addressUses(r.New) {
		known[use]--
		if known[use] == -1 {
			symbols = append(symbols, use.to)
		}
	}
	return symbols
}

// newlyExposed returns the global code labels that must not be pointed at, and that either could be or
// did not exist before.
func newlyExposed(r Revision) []string {
	known := map[string]bool{}
	for _, name := range exposed(r.Old) {
		known[name] = true
	}
	names := slices.DeleteFunc(exposed(r.New), func(name string) bool { return known[name] })
	// Other objects can also point into a symbol, as in "sym+5".
	was := innerLandings(r.Old)
	now := innerLandings(r.New)
	for _, name := range slices.Sorted(maps.Keys(was)) {
		still, defined := now[name]
		if defined && still < was[name] {
			names = append(names, name)
		}
	}
	return names
}

// GlobalCode returns the object's global symbols that label an instruction. The object may be nil.
func GlobalCode(o *objcheck.Object) []*objcheck.Symbol {
	if o == nil {
		return nil
	}
	var symbols []*objcheck.Symbol
	for n := range o.Symbols {
		s := &o.Symbols[n]
		if s.Global() && s.Kind() != 0 {
			symbols = append(symbols, s)
		}
	}
	return symbols
}

// innerLandings counts for each global symbol of code the places past its start that may be pointed at.
func innerLandings(o *objcheck.Object) map[string]int {
	landings := map[string]int{}
	for _, s := range GlobalCode(o) {
		landings[s.Name] = 0
		for i := range s.Extent().Insns() {
			// A place with a global label of its own is pointed at by that name.
			if i.Landing() && !slices.ContainsFunc(i.Labels(), (*objcheck.Symbol).Global) {
				landings[s.Name]++
			}
		}
	}
	return landings
}

func exposed(o *objcheck.Object) []string {
	var names []string
	for _, s := range GlobalCode(o) {
		if s.Landing() || s.Padding() {
			continue
		}
		// The end of a range may be pointed at for as long as its start may.
		if s.Size > 0 || !endsRange(s.Addr) {
			names = append(names, s.Name)
		}
	}
	return names
}
