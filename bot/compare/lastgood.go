package compare

import (
	"context"
	"errors"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// lastGood returns the version that stands in for a unit which does not compile in the earlier tree, or nil.
func (c *comparison) lastGood(ctx context.Context, u plan.Unit, now *version) (*version, error) {
	var trees []git.Tree
	if t, known := c.LastGood[u.Object]; known {
		trees = []git.Tree{t}
	} else if now != nil {
		trees = c.Ancestors
	}
	for _, t := range trees {
		v, failed, err := c.builder.versionIn(ctx, t, u, now)
		var broken *kbuild.BrokenError
		if err != nil && !errors.As(err, &broken) {
			return nil, err
		}
		if err == nil && !failed {
			c.before.LastGood[u.Object] = t
			return v, nil
		}
	}
	return nil, nil //nolint:nilnil // as documented
}

func (b *Builder) versionIn(ctx context.Context, t git.Tree, u plan.Unit, other *version) (v *version, failed bool, err error) {
	k, err := b.Prepare(ctx, t)
	if err != nil {
		return nil, false, err
	}
	build, err := b.newBuild(k, Request{})
	if err != nil {
		return nil, false, err
	}
	v, err = build.take(ctx, u, other)
	return v, build.Failed(u.Object), err
}

// brokenAlready reports whether an object did not compile in the earlier tree, nor in any that is known before that.
func (c *comparison) brokenAlready(object string) bool {
	_, known := c.before.LastGood[object]
	return c.before.Failed(object) && !known
}
