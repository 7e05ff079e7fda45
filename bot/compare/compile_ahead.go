package compare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
)

// CompileAhead fills the cache with the objects of the sources that some requests change. One patch often has just
// one to compile, which would leave all other cores idle. No verdict comes from this.
// Cores that are still idle go to the target beside, if there is one and it has the trees prepared.
func (b *Builder) CompileAhead(ctx context.Context, requests []Request, beside *Builder) error {
	patches, err := b.planAhead(ctx, requests)
	var broken *kbuild.BrokenError
	if err != nil && !errors.As(err, &broken) { // which is reported in its turn
		return err
	}
	if len(patches) == 0 {
		return nil
	}
	return b.Kbuild.CompileAhead(ctx, patches, func() []kbuild.Sides {
		if beside == nil || beside.open(ctx) != nil || !beside.Kbuild.HasPrepared(b.shared.base) {
			return nil
		}
		_, err := beside.Prepare(ctx, b.shared.base)
		ready := 0
		for err == nil && ready < len(requests) && beside.Kbuild.HasPrepared(requests[ready].Before) && beside.Kbuild.HasPrepared(requests[ready].After) {
			ready++
		}
		more, _ := beside.planAhead(ctx, requests[:ready]) // any error comes up again in that target's turn
		return more
	})
}

// planAhead returns those so far even with an error.
func (b *Builder) planAhead(ctx context.Context, requests []Request) ([]kbuild.Sides, error) {
	var patches []kbuild.Sides
	seen := map[plan.Unit]bool{}
	for _, r := range requests {
		scope, anything := b.scopeOf(r)
		if !anything {
			continue
		}
		before, after, locator, err := b.newLocator(ctx, r)
		if err != nil {
			return patches, err
		}
		wants, err := locator.ForSources(ctx, scope)
		if err != nil {
			return patches, err
		}
		chosen, err := plan.New(r.Limits).Next(ctx, wants)
		// What one patch leaves is usually what the next finds, so only an object's first patch adds its earlier side.
		// A checker seldom needs that.
		fresh := slices.DeleteFunc(slices.Clone(chosen), func(u plan.Unit) bool { return seen[u] || scope.Checker != nil })
		for _, u := range fresh {
			seen[u] = true
		}
		oldUnits, oldErr := unitsIn(ctx, before, fresh)
		newUnits, newErr := unitsIn(ctx, after, chosen)
		if err := cmp.Or(err, oldErr, newErr); err != nil {
			return patches, err
		}
		patches = append(patches, kbuild.Sides{Before: kbuild.Batch{Kernel: before, Units: oldUnits}, After: kbuild.Batch{Kernel: after, Units: newUnits}})
	}
	return patches, nil
}
