package review

import (
	"cmp"
	"context"
	"slices"

	"kvet/bot/review/csource"
	"kvet/bot/review/repo"
	"kvet/rules"
)

// A comparison finds what is wrong with one tree and not with another.
type comparison struct {
	*session
	before, after *side
	search        *csource.Search
	changes       []repo.Change

	nominated map[nominee]bool
	pending   []nominee
	asked     map[string]bool // the symbols whose definers or referrers have been looked for
	unchecked []Unchecked
}

// A verdict is what a comparison found.
type verdict struct {
	difference
	old           []rules.Finding // all that the earlier tree has
	unchecked     []Unchecked
	before, after *side // nil if nothing was built
}

// compare builds the objects that can tell the trees apart, and those being watched, on both sides.
func (s *session) compare(ctx context.Context, before, after repo.Tree, watched []nominee) (*verdict, error) {
	changes, unchecked := sortOut(before.Diff(after))
	if len(changes) == 0 {
		return &verdict{unchecked: unchecked}, nil
	}
	c, err := s.newComparison(ctx, before, after)
	if err != nil {
		return nil, err
	}
	c.changes, c.unchecked = changes, unchecked
	c.nominate(watched...)
	c.prioritise()
	stages := []func(context.Context) error{
		c.nominateSources, c.nominateByBuildFiles, c.nominateHeaderUsers, c.buildNominees,
		c.nominateIncluders, c.buildNominees, c.noteCoverage,
	}
	if s.full {
		stages = []func(context.Context) error{c.nominateEverything, c.buildNominees, c.noteCoverage}
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return c.judge(), nil
}

func (s *session) newComparison(ctx context.Context, before, after repo.Tree) (c *comparison, err error) {
	c = &comparison{session: s, nominated: map[nominee]bool{}, asked: map[string]bool{}}
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	// Much of make prepare runs on one core, so a first review indexes the source meanwhile.
	indexed := make(chan error)
	go func() { indexed <- s.index.Open(ctx) }()
	c.before, err = s.newSide(ctx, before, false)
	if err := cmp.Or(err, <-indexed); err != nil {
		return nil, err
	}
	if c.after, err = s.newSide(ctx, after, true); err != nil {
		return nil, err
	}
	c.search, err = s.search(ctx, after)
	return c, err
}

func (c *comparison) nominate(nominees ...nominee) {
	for _, n := range nominees {
		if !c.nominated[n] {
			c.nominated[n], c.pending = true, append(c.pending, n)
		}
	}
}

// buildNominees compiles, and nominates more from what it finds, until nothing is added.
func (c *comparison) buildNominees(ctx context.Context) error {
	for len(c.pending) > 0 {
		batch := c.pending
		c.pending = nil
		if err := c.before.build(ctx, batch); err != nil {
			return err
		}
		for _, n := range batch {
			c.standIns[n.object] = c.before.objects[n.object]
		}
		if err := c.after.build(ctx, batch); err != nil {
			return err
		}
		for _, n := range batch {
			if !c.after.failed(n.object) {
				delete(c.standIns, n.object)
			}
		}
		if err := c.nominateBySymbols(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) judge() *verdict {
	old := c.before.findings()
	v := &verdict{subtract(old, c.after.findings(), c.after.defines), old, c.unchecked, c.before, c.after}
	// A stand-in keeps old faults from looking repaired, but is too stale to show new ones.
	v.introduced = slices.DeleteFunc(v.introduced, func(f rules.Finding) bool {
		return slices.ContainsFunc(objectsOf(f), c.after.failed) && f.Rule != "build"
	})
	for n := range v.introduced {
		f := &v.introduced[n]
		c.after.locate(f)
		if slices.ContainsFunc(objectsOf(*f), func(o string) bool { return c.before.failed(o) && c.before.objects[o] == nil }) {
			f.Severity = rules.Warning
			f.Advice += " The object did not compile before the patch, so this fault may be older."
		}
	}
	return v
}

func objectsOf(f rules.Finding) []string {
	if f.Cause.Section == nil {
		return []string{f.Object}
	}
	return []string{f.Object, f.Cause.Section.Object.Name}
}

// involved returns the objects that must be built to see whether the finding is still there.
func (v *verdict) involved(f rules.Finding) []nominee {
	var all []nominee
	for _, object := range objectsOf(f) {
		all = append(all, nomineeOf(v.after.outputs[object].Unit))
	}
	return all
}

func (v *verdict) used(file string) bool { return v.after != nil && v.after.used(file) }

// defines reports whether the side's object still has a symbol of that name.
func (d *side) defines(object, symbol string) bool {
	o := d.objects[object]
	if o == nil {
		return false
	}
	for n := range o.Symbols {
		if s := &o.Symbols[n]; s.Section != nil && rules.BaseName(s.Name) == rules.BaseName(symbol) {
			return true
		}
	}
	return false
}
