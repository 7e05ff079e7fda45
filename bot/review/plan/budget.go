package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// An assembly file compiles in a fraction of the time of a C file, so eight count as one.
const assemblyCost, objectCost = 1, 8

// A budget is what is left of one limit.
type budget struct {
	cost int
	// misses counts down the sources that turn out not to be built, as finding that out takes time too.
	misses   int
	deadline time.Time // or zero
	charged  bool
}

func newBudget(objects int) budget { return budget{cost: objects * objectCost, misses: objects*8 + 32} }

func (b budget) until(deadline time.Time) budget {
	b.deadline = deadline
	return b
}

// spent leaves room for one object however late it is, so that every scan gets somewhere.
func (b *budget) spent() bool { return b.cost <= 0 || b.misses <= 0 || b.charged && isPast(b.deadline) }

func isPast(deadline time.Time) bool { return !deadline.IsZero() && time.Now().After(deadline) }

// room is about the number of sources that it still allows.
func (b *budget) room() int { return max(0, b.cost/objectCost) }

func (b *budget) charge(u *kbuild.Unit) {
	b.charged = true
	if csource.IsAssembly(u.Source) {
		b.cost -= assemblyCost
	} else {
		b.cost -= objectCost
	}
}

// A Shortfall is what a limit left out of the check of a file.
type Shortfall struct {
	File   string
	Reason string
	// LeftOut are the sources that were not compiled, as far as they are known.
	LeftOut []string
	// Rule, if set, is the only one that falls short. The file's lines may have been compiled all the same.
	Rule string
	// Later are the files from which another planner can make up for it. See Resume.
	Later []string
}

const outOfObjects = "the object budget ran out"

func (p *Planner) whyLeftOut() string {
	if isPast(p.limits.Deadline) {
		return "the time budget ran out"
	}
	return outOfObjects
}

func (p *Planner) skip(file string) {
	if !p.skipped[file] {
		p.skipped[file] = true
		p.shortfalls = append(p.shortfalls, Shortfall{File: file, Reason: "not compiled, as " + p.whyLeftOut(), Later: []string{file}})
	}
}

// A request asks for the objects of some sources.
type request struct {
	csource.Answer
	// changed are the files whose evidence those objects are, and that are reported if some are left out.
	changed []string
	// source is reported in their place, for a request that comes from an object.
	source string
	// relation completes "files that ..." in that report. Without it there is no report.
	relation string
	rule     string // that alone asks, if any
}

// serve takes a source from each request in turn, so that none starves, until the budget is spent or
// most objects are waiting to be compiled.
func (p *Planner) serve(ctx context.Context, requests []*request, b *budget, most int) error {
	for waiting := true; waiting; {
		waiting = false
		for _, r := range requests {
			if b.spent() || len(p.pending) >= most {
				return nil
			}
			if len(r.Sources) == 0 {
				continue
			}
			waiting = true
			if _, err := p.serveOne(ctx, r, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// serveChosen takes out of a request the sources that are chosen already, which cost nothing.
func (p *Planner) serveChosen(ctx context.Context, r *request, b *budget) error {
	isServed := func(source string) bool { return p.served[source] }
	free := &request{changed: r.changed}
	for _, source := range r.Sources {
		if isServed(source) {
			free.Sources = append(free.Sources, source)
		}
	}
	r.Sources = slices.DeleteFunc(slices.Clone(r.Sources), isServed)
	for len(free.Sources) > 0 {
		if _, err := p.serveOne(ctx, free, b); err != nil {
			return err
		}
	}
	return nil
}

// serveOne takes the first source from a request, and returns its units.
func (p *Planner) serveOne(ctx context.Context, r *request, b *budget) ([]*kbuild.Unit, error) {
	source := r.Sources[0]
	r.Sources = r.Sources[1:]
	units, whole, err := p.unitsOf(ctx, p.after, source)
	if err != nil {
		return nil, err
	}
	r.Partial = r.Partial || !whole
	if len(units) == 0 {
		b.misses--
	}
	for _, u := range units {
		p.choose(u, b, r.changed)
	}
	p.served[source] = whole && len(units) > 0
	return units, nil
}

// reportLeftOut notes what remains of a request, if anything does.
func (p *Planner) reportLeftOut(r *request, why string) {
	if r.relation == "" || len(r.Sources) == 0 && !r.Partial {
		return
	}
	count := fmt.Sprint(len(r.Sources), " more")
	switch {
	case len(r.Sources) == 0:
		count = "more"
	case r.Partial:
		count = "at least " + count
	}
	files := r.changed
	later := p.sourcesIn(r.Sources)
	if r.source != "" {
		files = []string{r.source}
		later = files // only its own object tells what to look for in the others
	}
	for _, file := range files {
		reason := fmt.Sprintf("%s: %s files %s and were not compiled", why, count, r.relation)
		p.shortfalls = append(p.shortfalls, Shortfall{File: file, Reason: reason, LeftOut: r.Sources, Rule: r.rule, Later: later})
		later = nil
	}
}
