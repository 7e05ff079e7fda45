// Package plan decides which of the objects that a comparison wants are compiled next, and says what its limits
// leave out. It takes plain values, and knows nothing of kernels.
package plan

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"
)

// A Unit is an object, and the directory whose Makefile builds it. It names the same thing in any tree.
type Unit struct{ Dir, Object string }

// A Candidate is a unit, and the source that it is compiled from.
type Candidate struct {
	Unit
	Source string
}

// A Want asks for the objects of some sources.
type Want struct {
	Limit Limit
	// Files are the changed ones on whose behalf it asks.
	Files []string
	// Sources have not had their turn yet. The likeliest come first.
	Sources []string
	// Stages add to those. Each runs once the sources before it are used up.
	Stages []func(context.Context) error
	// Units returns those of a source's objects that count.
	Units func(ctx context.Context, source string) ([]Candidate, error)
	// Gradual means that the first object often ends the want. So it gets one, and twice as many in each round after.
	Gradual bool
	// AtOnce, if set, is how many it gets in the next round instead.
	AtOnce int

	// Relation completes "files that ..." in a gap, and Symbol follows it. Without a relation there is no gap.
	Relation, Symbol string
	// Rule, if set, is the only one that a gap concerns.
	Rule string
	// Partial means that there are more sources, which cannot be named. Doubt says why all of them would not be enough.
	Partial bool
	Doubt   string
	// Cut are sources that will not get a turn.
	Cut []string

	// Objects are those that have been chosen for it.
	Objects []string
	rounds  int
}

// Complete reports whether every object that could matter to it has been chosen.
func (w *Want) Complete() bool {
	return w.exhausted() && len(w.Cut) == 0 && !w.Partial && w.Doubt == ""
}

func (w *Want) exhausted() bool { return len(w.Sources)+len(w.Stages) == 0 }

// A Plan holds the choices of one comparison.
type Plan struct {
	limits Limits
	used   [limitCount]use
	// searchEnd is when SearchTime is over, once references are being followed.
	searchEnd time.Time
	begun     time.Time

	chosen  map[Unit]bool
	pending []Unit
	// served has the sources that have had a turn for the change, and is true where their objects are all chosen.
	served    map[string]bool
	chosenFor map[string][]string
	// missed has the sources that gave no object. Finding that out again costs nothing.
	missed map[string]bool
}

// New starts with nothing chosen.
func New(limits Limits) *Plan {
	return &Plan{
		limits:    limits,
		begun:     time.Now(),
		chosen:    map[Unit]bool{},
		served:    map[string]bool{},
		chosenFor: map[string][]string{},
		missed:    map[string]bool{},
	}
}

// Add chooses units at no cost to any limit.
func (p *Plan) Add(units ...Unit) {
	for _, u := range units {
		if !p.chosen[u] {
			p.chosen[u] = true
			p.pending = append(p.pending, u)
		}
	}
}

// Next returns the units to compile next. The wants take turns, so that none starves. If there are none, the
// wants have all that they will get.
func (p *Plan) Next(ctx context.Context, wants []*Want) ([]Unit, error) {
	most := p.roundSize()
	taken := map[*Want]int{}
	for waiting := slices.Clone(wants); len(waiting) > 0 && len(p.pending) < most; {
		var again []*Want
		for _, w := range waiting {
			if !p.mayGoOn(w, taken[w]) || len(p.pending) >= most {
				continue
			}
			before := len(p.pending)
			if err := p.takeTurn(ctx, w); err != nil {
				return nil, err
			}
			taken[w] += len(p.pending) - before
			again = append(again, w)
		}
		waiting = again
	}
	for w, count := range taken {
		w.rounds += min(count, 1)
	}
	units := p.pending
	p.pending = nil
	return units, ctx.Err()
}

func (p *Plan) mayGoOn(w *Want, taken int) bool {
	if w.exhausted() || p.whySpent(w.Limit) != "" || p.hasHadFew(w) {
		return false
	}
	if !w.Gradual {
		return true
	}
	// What is about to be compiled may make the rest needless, even if another want has chosen it.
	isPending := func(u Unit) bool { return slices.Contains(w.Objects, u.Object) }
	if (taken == 0 || len(w.Sources) == 0) && slices.ContainsFunc(p.pending, isPending) {
		return false
	}
	const mostRounds = 6
	return taken < cmp.Or(w.AtOnce, 1<<min(w.rounds, mostRounds))
}

// takeTurn chooses the objects of the want's next source, or else runs its next stage.
func (p *Plan) takeTurn(ctx context.Context, w *Want) error {
	if w.Limit.followsReferences() && p.searchEnd.IsZero() && p.limits.SearchTime > 0 {
		p.searchEnd = time.Now().Add(p.limits.SearchTime)
	}
	if len(w.Sources) == 0 {
		stage := w.Stages[0]
		w.Stages = w.Stages[1:]
		return stage(ctx)
	}
	source := w.Sources[0]
	w.Sources = w.Sources[1:]
	candidates, err := w.Units(ctx, source)
	if len(candidates) == 0 && !p.missed[source] {
		p.missed[source] = true
		p.used[w.Limit].misses++
	}
	whole := len(candidates) > 0
	for n, c := range candidates {
		// A source that others include can have thousands.
		if n > 1 && !p.chosen[c.Unit] && p.whySpent(w.Limit) != "" {
			w.Cut = append(w.Cut, c.Source)
			whole = false
			continue
		}
		p.choose(w, c)
	}
	if !w.Limit.followsReferences() {
		p.served[source] = p.served[source] || whole
	}
	return err
}

func (p *Plan) choose(w *Want, c Candidate) {
	if !p.chosen[c.Unit] {
		p.used[w.Limit].charge(path.Ext(c.Source))
		p.Add(c.Unit)
	}
	if !slices.Contains(w.Objects, c.Object) {
		w.Objects = append(w.Objects, c.Object)
	}
	for _, file := range w.Files {
		if !w.Limit.followsReferences() && !slices.Contains(p.chosenFor[file], c.Object) {
			p.chosenFor[file] = append(p.chosenFor[file], c.Object)
		}
	}
}

// HadTurn reports whether the source was chosen for the change, or found not to be built.
func (p *Plan) HadTurn(source string) bool {
	_, had := p.served[source]
	return had
}

// ChosenFor returns the objects that were chosen because they are built from a changed file, or depend on it.
func (p *Plan) ChosenFor(file string) []string { return p.chosenFor[file] }
