package review

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
)

// compileAhead fills the cache with the objects of the sources that the next steps change. One step often
// has just one to compile, which would leave all other cores idle. No verdict comes from this.
func (p *pass) compileAhead(ctx context.Context, start git.Tree, steps []Step) error {
	steps = steps[:min(len(steps), kbuild.KernelsKept)]
	before := start
	var batches []kbuild.Batch
	seen := map[plan.Choice]bool{}
	for _, step := range steps {
		more, err := p.planAhead(ctx, p.comparison(before, step.Commit.Tree), seen)
		var broken *kbuild.BrokenError
		if errors.As(err, &broken) {
			break // which is reported in its turn
		}
		if err != nil {
			return err
		}
		batches = append(batches, more...)
		before = step.Commit.Tree
	}
	if len(batches) == 0 {
		return nil
	}
	return p.builder.CompileAhead(ctx, batches, func() []kbuild.Batch { return p.planBeside(ctx, start, steps) })
}

// planBeside returns the units of the changed sources for the target that is built beside this one. It stops
// at a tree that would have to be prepared, as the findings of this target must not wait for that.
// Any error comes up again in that target's own turn.
func (p *pass) planBeside(ctx context.Context, before git.Tree, steps []Step) []kbuild.Batch {
	w := p.beside
	if w == nil || !w.hasPrepared(ctx, w.base) {
		return nil
	}
	if _, err := w.kernel(ctx, w.base); err != nil {
		return nil
	}
	var batches []kbuild.Batch
	seen := map[plan.Choice]bool{}
	for _, step := range steps {
		c := comparison{before: before, after: step.Commit.Tree, only: &plan.Selection{}}
		if !w.hasPrepared(ctx, c.before) || !w.hasPrepared(ctx, c.after) {
			break
		}
		for _, change := range w.codeChanges(c.before, c.after) {
			c.only.Files = append(c.only.Files, change.Path)
		}
		more, err := w.planAhead(ctx, c, seen)
		if err != nil {
			break
		}
		batches = append(batches, more...)
		before = c.after
	}
	return batches
}

func (w *workspace) hasPrepared(ctx context.Context, t git.Tree) bool {
	if w.builder == nil {
		builder, err := w.openBuilder(ctx)
		if err != nil {
			return false
		}
		w.builder = builder
	}
	return w.builder.HasPrepared(t)
}

// planAhead returns the units of one step's sources, and adds them to seen.
func (w *workspace) planAhead(ctx context.Context, c comparison, seen map[plan.Choice]bool) ([]kbuild.Batch, error) {
	if w.hasNothingToBuild(c) {
		return nil, nil
	}
	planner, before, after, err := w.newPlanner(ctx, c.before, c.after, w.limits)
	if err != nil {
		return nil, err
	}
	if c.only != nil {
		planner.Select(*c.only)
	}
	if err := planner.AddSources(ctx); err != nil {
		return nil, err
	}
	chosen := planner.Take()
	// What one step leaves is usually what the next finds, so only an object's first step adds its earlier side.
	fresh := slices.DeleteFunc(slices.Clone(chosen), func(c plan.Choice) bool { return seen[c] })
	for _, c := range fresh {
		seen[c] = true
	}
	oldUnits, err := before.units(ctx, fresh)
	if err != nil {
		return nil, err
	}
	newUnits, err := after.units(ctx, chosen)
	if err != nil {
		return nil, err
	}
	return []kbuild.Batch{{Kernel: before.Kernel, Units: oldUnits}, {Kernel: after.Kernel, Units: newUnits}}, nil
}
