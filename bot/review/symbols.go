package review

import (
	"context"
	"maps"
	"path"
	"slices"

	"kvet/bot/review/csource"
	"kvet/objcheck"
	"kvet/rules"
)

// nominateBySymbols does what a link would: it brings in the objects at the other
// end of a reference.
func (c *comparison) nominateBySymbols(ctx context.Context) error {
	if c.full {
		return nil
	}
	var requests []request
	for _, o := range c.after.pass.Program.Objects {
		old := c.before.objects[o.Name]
		if o == old {
			continue
		}
		source := c.after.outputs[o.Name].Unit.Source
		for _, symbol := range c.unasked("tracing of ", hookedSymbols(old, o)) {
			requests = append(requests, request{csource.Answer{Sources: c.search.SourcesWith(symbol)}, source, "may be the other end of a traced tail call"})
		}
		if !c.after.pass.Mitigations.IBT {
			continue
		}
		taken, exposed := c.after.newlyTaken(old, o), newlyExposed(old, o)
		if c.far { // to see which faults have gone, too
			taken, exposed = append(taken, c.after.newlyTaken(o, old)...), append(exposed, newlyExposed(o, old)...)
		}
		const mostIncluders = 8
		var definers csource.Answer
		for _, symbol := range c.unasked("definers of ", taken) {
			for _, file := range c.search.Definers(symbol) {
				if path.Ext(file) != ".h" {
					definers.Sources = append(definers.Sources, file)
					continue
				}
				includers := c.search.Users(csource.Question{Headers: []string{file}, Origin: file})
				definers.Sources = append(definers.Sources, includers.Sources[:min(len(includers.Sources), mostIncluders)]...)
			}
		}
		requests = append(requests, request{definers, source, "may define code whose address it now takes"})
		if exposed = c.unasked("referrers of ", exposed); len(exposed) > 0 {
			referrers := c.search.Users(csource.Question{Symbols: exposed, Origin: source})
			requests = append(requests, request{referrers, source, "may refer to its code that has no ENDBR"})
		}
	}
	return c.grant(ctx, requests, c.room.symbols)
}

func (c *comparison) unasked(question string, symbols []string) []string {
	return slices.DeleteFunc(symbols, func(symbol string) bool {
		asked := c.asked[question+symbol]
		c.asked[question+symbol] = true
		return asked
	})
}

// newlyTaken returns the symbols of other objects whose address a part of o takes that did not before.
func (d *side) newlyTaken(old, o *objcheck.Object) []string {
	type use struct{ from, to string }
	count := map[use]int{}
	var symbols []string
	for _, side := range []struct {
		object *objcheck.Object
		weight int
	}{{old, -1}, {o, 1}} {
		if side.object == nil {
			continue
		}
		for ref := range d.pass.AddressesTaken(side.object) {
			to := ref.To.Symbol
			if to == nil || to.Section != nil && !to.Weak() {
				continue
			}
			from, _ := ref.From.Place()
			if count[use{from, to.Name}] += side.weight; count[use{from, to.Name}] == 1 {
				symbols = append(symbols, to.Name)
			}
		}
	}
	return symbols
}

// newlyExposed returns the global code labels of o that cannot be pointed at, and could be or did not exist before.
func newlyExposed(old, o *objcheck.Object) []string {
	known := map[string]bool{}
	for _, name := range exposed(old) {
		known[name] = true
	}
	names := slices.DeleteFunc(exposed(o), func(name string) bool { return known[name] })
	// Other objects can also point into a symbol, as in "sym+5".
	was, now := innerLandings(old), innerLandings(o)
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if still, defined := now[name]; defined && still < was[name] {
			names = append(names, name)
		}
	}
	return names
}

// innerLandings counts for each global symbol of code the places past its start that may be pointed at.
func innerLandings(o *objcheck.Object) map[string]int {
	landings := map[string]int{}
	for n := 0; o != nil && n < len(o.Symbols); n++ {
		s := &o.Symbols[n]
		if !s.Global() || s.Kind() == 0 {
			continue
		}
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
	if o == nil {
		return nil
	}
	var names []string
	for n := range o.Symbols {
		s := &o.Symbols[n]
		if !s.Global() || s.Kind() == 0 || s.Landing() || s.Padding() {
			continue
		}
		// The end of a range may be pointed at for as long as its start may.
		if before := s.Add(-1).Enclosing(); s.Size > 0 || before == nil || before.Add(before.Size) != s.Addr || !before.Landing() {
			names = append(names, s.Name)
		}
	}
	return names
}

// hookedSymbols returns, where exit hooks are in use, the functions of other objects that o tail-calls,
// and its own that are no longer traced.
func hookedSymbols(old, o *objcheck.Object) []string {
	var names []string
	if rules.UsesExitHooks(o) {
		names = rules.MarkedCallees(o)
	}
	if old != nil && rules.UsesExitHooks(old) {
		still := rules.HookedFunctions(o)
		names = append(names, slices.DeleteFunc(rules.HookedFunctions(old), func(name string) bool { return slices.Contains(still, name) })...)
	}
	return names
}
