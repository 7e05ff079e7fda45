package review

import (
	"context"

	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
)

// Warm does ahead of time what any review on this base would: it checks the tree out, indexes it, and
// configures and prepares it. The report holds only what was built for.
func (rv Reviewer) Warm(ctx context.Context, base repo.Tree) (*Report, error) {
	if err := kbuild.CheckTree(base); err != nil {
		return nil, err
	}
	return rv.eachProfile(func(one Reviewer) (*Report, error) {
		s, r := one.newSession(base), &Report{}
		defer s.close()
		c, err := s.newComparison(ctx, base, base)
		if err != nil {
			return nil, err
		}
		if _, err := c.after.kernel.Along(ctx, "arch/x86/kernel"); err != nil {
			return nil, err
		}
		s.describeBuild(r)
		return r, base.Repo.Err()
	})
}
