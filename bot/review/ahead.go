package review

import (
	"context"
	"errors"
	"maps"
	"slices"

	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
)

// compileAhead fills the cache with the objects of the sources that the steps change. One step often has
// just one to compile, which would leave all other cores idle. No verdict comes from this.
func (s *session) compileAhead(ctx context.Context, before repo.Tree, steps []Step) error {
	batches, err := s.planAhead(ctx, before, steps)
	var broken *kbuild.BrokenError
	var byPatch *brokenAfter
	if err != nil && !errors.As(err, &broken) && !errors.As(err, &byPatch) { // what breaks Kbuild is reported in its turn
		return err
	}
	if len(batches) == 0 {
		return nil
	}
	return s.builder.CompileAhead(ctx, batches)
}

// planAhead returns the batches for as many steps as it can, even with an error.
func (s *session) planAhead(ctx context.Context, before repo.Tree, steps []Step) (batches []kbuild.Batch, err error) {
	// What one step leaves is usually what the next finds, so only an object's first step adds its earlier side.
	seen := map[nominee]bool{}
	for _, step := range steps {
		changes, _ := sortOut(before.Diff(step.Commit.Tree))
		if len(changes) == 0 {
			continue
		}
		c, err := s.newComparison(ctx, before, step.Commit.Tree)
		if err != nil {
			return batches, err
		}
		c.changes, before = changes, step.Commit.Tree
		c.prioritise()
		if err := c.nominateSources(ctx); err != nil {
			return batches, err
		}
		old, oldErr := c.before.units(ctx, slices.DeleteFunc(slices.Clone(c.pending), func(n nominee) bool { return seen[n] }))
		now, err := c.after.units(ctx, c.pending)
		if err := errors.Join(oldErr, err); err != nil {
			return batches, err
		}
		batches = append(batches, kbuild.Batch{Kernel: c.before.kernel, Units: old}, kbuild.Batch{Kernel: c.after.kernel, Units: now})
		maps.Copy(seen, c.nominated)
	}
	return batches, nil
}
