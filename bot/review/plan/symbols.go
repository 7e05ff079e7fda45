package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A symbolSearch does what a link would: it brings in the objects at the other end of a reference.
// One symbol can have thousands, so it ends at a count or at a time, whichever comes first.
type symbolSearch struct {
	budget   budget
	deadline time.Time // zero until it starts
	asked    map[question]bool
	lookups  []lookup
	requests []*request
	found    int // sources, in all requests

	inquiryBudget budget
	inquiries     []*inquiry
	sourceOf      map[Choice]string // of the objects that they chose
	byQuestion    map[rules.Question]*inquiry
}

type question struct {
	kind   rules.LookupKind
	symbol string
}

// A lookup is a rule's, about the object of a source.
type lookup struct {
	rules.Lookup
	source string
}

// Ask queues the lookups that the rules have made about the object of a source.
func (p *Planner) Ask(source string, lookups []rules.Lookup) {
	s := &p.symbols
	for _, l := range lookups {
		if l.Kind == rules.Mentions { // whose words are one question
			if !s.isNew(l.Kind, strings.Join(l.Symbols, " ")) {
				continue
			}
		} else {
			l.Symbols = slices.DeleteFunc(slices.Clone(l.Symbols), func(symbol string) bool { return !s.isNew(l.Kind, symbol) })
		}
		if len(l.Symbols) > 0 {
			s.lookups = append(s.lookups, lookup{l, source})
		}
	}
}

func (s *symbolSearch) isNew(kind rules.LookupKind, symbol string) bool {
	q := question{kind, symbol}
	known := s.asked[q]
	s.asked[q] = true
	return !known
}

// OutOfRoom reports whether the objects at the other ends of references have reached their limit.
func (p *Planner) OutOfRoom() bool {
	return p.symbols.budget.spent() || p.symbols.inquiryBudget.spent()
}

// Stage says how far the search for the other ends of references has come, or "" if there is none.
func (p *Planner) Stage() string {
	s := &p.symbols
	found, done := s.found, s.found
	for _, r := range s.requests {
		done -= len(r.Sources)
	}
	for _, in := range s.inquiries {
		if in.open {
			found += len(in.seen)
			done += len(in.seen) - len(in.candidates.Sources)
		}
	}
	if found == 0 {
		return ""
	}
	left := max(0, time.Until(s.deadline)).Round(time.Second)
	return fmt.Sprintf("following references, %d of %d files, at most %v more", done, found, left)
}

// addBySymbols chooses the next batch, or if there is to be none reports what is left.
func (p *Planner) addBySymbols(ctx context.Context) error {
	s := &p.symbols
	if len(s.lookups)+len(s.requests) == 0 && !s.anyOpen() {
		return nil
	}
	if s.deadline.IsZero() {
		s.deadline = time.Now().Add(p.limits.SearchTime)
	}
	timed, cancel := context.WithDeadline(ctx, s.deadline)
	defer cancel()
	for n, l := range s.lookups {
		p.after.Progress("looking for the other ends of references in "+l.source, n+1, len(s.lookups))
		r := &request{Answer: p.answer(timed, l), source: l.source, relation: l.Relation, rule: l.Rule}
		s.requests = append(s.requests, r)
		s.found += len(r.Sources)
	}
	s.lookups = nil
	if err := ctx.Err(); err != nil {
		return err
	}
	if timed.Err() == nil {
		if err := p.serve(ctx, s.requests, &s.budget, p.limits.Batch); err != nil {
			return err
		}
	}
	if err := p.serveInquiries(ctx, timed); err != nil {
		return err
	}
	why := outOfObjects
	if timed.Err() != nil {
		why = fmt.Sprintf("the time budget of %v ran out", p.limits.SearchTime)
	}
	if len(p.pending) == 0 {
		p.reportOpenInquiries(why)
		for _, r := range s.requests {
			p.reportLeftOut(r, why)
		}
		s.requests = nil
	}
	return nil
}

func (p *Planner) answer(ctx context.Context, l lookup) csource.Answer {
	var a csource.Answer
	switch l.Kind {
	case rules.Mentions:
		a.Sources = p.search.SourcesWith(l.Symbols[0], l.Symbols[1:]...)
	case rules.Referrers:
		a, _ = p.referrers(l.Symbols, func() csource.Answer {
			return p.search.Users(ctx, csource.Question{Symbols: l.Symbols, Near: l.source})
		})
	case rules.Namers:
		a, _ = p.referrers(l.Symbols, func() csource.Answer {
			return p.search.Users(ctx, csource.Question{Linked: l.Symbols, Near: l.source})
		})
	case rules.Definers:
		a = p.definers(ctx, l.Symbols)
	}
	if l.ArchOnly {
		arch := p.after.Target().Arch
		a.Sources = slices.DeleteFunc(a.Sources, func(source string) bool { return !arch.Owns(source) })
	}
	return a
}

// exportersOf returns the sources without which one module would not reach another's assembly.
func (p *Planner) exportersOf(symbol string) []string {
	var sources []string
	for _, offer := range p.search.Offers(symbol) {
		if offer.Exports && !offer.Defines {
			sources = append(sources, offer.Source)
		}
	}
	return sources
}

func (p *Planner) definers(ctx context.Context, symbols []string) csource.Answer {
	var a csource.Answer
	for _, symbol := range symbols {
		if ctx.Err() != nil {
			a.Partial = true
			break
		}
		files := p.search.Definers(symbol)
		if len(files) > 0 {
			files = append(files, p.exportersOf(symbol)...)
		}
		for _, file := range files {
			if !kbuild.IsHeader(file) {
				a.Sources = append(a.Sources, file)
				continue
			}
			// A header that really defines a global symbol cannot have many includers.
			includers := p.search.Includers(file).Sources
			a.Sources = append(a.Sources, includers[:min(len(includers), fewIncluders)]...)
		}
	}
	return a
}
