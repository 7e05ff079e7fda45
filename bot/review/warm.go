package review

import (
	"context"

	"kvet/bot/review/evidence"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
)

// Warm does ahead of time what any review on this base would: it checks the tree out, indexes it, and
// configures and prepares it. The report holds only what was built for.
func (rv Reviewer) Warm(ctx context.Context, base repo.Tree) (*Report, error) {
	if err := kbuild.CheckTree(base); err != nil {
		return nil, err
	}
	return rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		w := rv.newWorkspace(target, base, rv.patchLimits())
		defer w.close()
		b, err := w.newBuild(ctx, base)
		if err != nil {
			return nil, err
		}
		if _, err := b.Kernel.Along(ctx, target.Arch.Dir+"/kernel"); err != nil {
			return nil, err
		}
		r := &Report{lines: evidence.NewLedger(target.Arch)}
		w.describe(r)
		return r, base.Repo.Err()
	})
}
