package compare

import (
	"context"
	"errors"

	"kvet/bot/git"
	"kvet/bot/locate/summaries"
)

// Remember summarises every object of a tree, and indexes them. It returns the number that compile.
// What has been done stays if it is interrupted.
func (b *Builder) Remember(ctx context.Context, t git.Tree) (int, error) {
	k, err := b.Prepare(ctx, t)
	if err != nil {
		return 0, err
	}
	m, err := b.newMemory(k, Request{Everything: true, Share: true})
	if err != nil {
		return 0, err
	}
	units, err := m.kernel.Makefiles.AllUnits(ctx)
	if err != nil {
		return 0, err
	}
	missing, err := m.lacking(ctx, namesOf(units))
	if err != nil {
		return 0, err
	}
	defer b.shared.Meter.Within("compiling every object", len(missing))()
	if err := m.learn(ctx, missing); err != nil {
		return 0, err
	}
	index := summaries.NewIndexer(t.Hash.String())
	for _, u := range units {
		e, err := m.entry(ctx, u)
		switch {
		case err != nil || ctx.Err() != nil:
			return 0, errors.Join(err, ctx.Err())
		case e == nil:
			index.Unsure = append(index.Unsure, u.Source)
		default:
			index.Add(u.Source, e)
		}
	}
	return len(index.Sources), m.cache.SaveIndex(b.Kbuild.Identity(), index)
}
