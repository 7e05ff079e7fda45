package review

import (
	"context"
	"fmt"
	"path"
	"slices"

	"kvet/bot/review/csource"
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
		lookups := c.after.pass.Widen(rules.Revision{Old: old, New: o})
		if c.far { // to see which faults have gone, too
			lookups = append(lookups, c.after.pass.Widen(rules.Revision{Old: o, New: old})...)
		}
		for _, l := range lookups {
			l.Symbols = c.unasked(fmt.Sprint(l.Kind), l.Symbols)
			if len(l.Symbols) > 0 {
				requests = append(requests, request{c.answer(l, source), source, l.Relation})
			}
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

func (c *comparison) answer(l rules.Lookup, source string) csource.Answer {
	var a csource.Answer
	switch l.Kind {
	case rules.Mentions:
		a.Sources = c.search.SourcesWith(l.Symbols[0], l.Symbols[1:]...)
	case rules.Referrers:
		a = c.search.Users(csource.Question{Symbols: l.Symbols, Origin: source})
	case rules.Definers:
		const mostIncluders = 8
		for _, symbol := range l.Symbols {
			for _, file := range c.search.Definers(symbol) {
				if path.Ext(file) != ".h" {
					a.Sources = append(a.Sources, file)
					continue
				}
				includers := c.search.Users(csource.Question{Headers: []string{file}, Origin: file})
				a.Sources = append(a.Sources, includers.Sources[:min(len(includers.Sources), mostIncluders)]...)
			}
		}
	}
	if l.ArchOnly {
		a.Sources = slices.DeleteFunc(a.Sources, func(name string) bool { return csource.Nearness(name, "arch/x86/Makefile") < 2 })
	}
	return a
}
