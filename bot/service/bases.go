package service

import (
	"context"
	"slices"

	"kvet/bot/git"
	"kvet/bot/review"
	"kvet/config"
	"kvet/mail"
)

// bases is all that a series could be built on.
type bases struct {
	// repo is the clone, together with the bot's own copies of trees.
	repo  *git.Repo
	hints review.Hints
	// namedFresh means that the tree which the subject names was fetched for this review.
	namedFresh bool
	// next is linux-next. nextErr says why it cannot be used, and nextCurrent that it is the newest.
	next        review.Tip
	nextErr     error
	nextCurrent bool
}

// gatherBases fetches what the series may need. The caller must close the repository.
func (s *Service) gatherBases(ctx context.Context, t *task) (*bases, error) {
	b := &bases{hints: review.Hints{Trees: t.review.Subject.Trees, Others: []*mail.Series{t.prerequisites}}}
	var mirrors []string
	if t.watched.Commit != "" {
		b.next = review.Tip(t.watched)
		b.nextCurrent = t.watchCurrent
		var m *mirror
		m, b.nextErr = s.mirrorWithDay(ctx, s.config.Watches[0], t.watched)
		if b.nextErr == nil {
			mirrors = append(mirrors, m.dir)
			b.hints.Next = b.next.Commit
		}
	}
	if len(s.config.Trees) > 0 {
		m, err := s.addKeptTrees(ctx, t, b)
		if err != nil {
			return nil, err
		}
		mirrors = append(mirrors, m.dir)
	}
	r, err := git.Open(s.config.Clone, mirrors...)
	if err != nil {
		return nil, err
	}
	b.repo = r
	if b.statedBase(t.series) != nil {
		b.hints.Others = s.fetchPrerequisites(ctx, t, b.hints.Others)
	}
	return b, nil
}

// addKeptTrees fetches the tree that the subject names and any that may have the stated base, and
// tells b of their tips.
func (s *Service) addKeptTrees(ctx context.Context, t *task, b *bases) (*mirror, error) {
	m, err := s.openMirror(ctx, keptTrees)
	if err != nil {
		return nil, err
	}
	named, isNamed := s.branchNamedBy(t.series.First().Subject.Tags)
	if isNamed {
		err := s.fetchBranch(ctx, named)
		if err != nil {
			s.log.Warn("fetching "+named.String(), "review", t.review.ID, "error", err)
		}
		b.namedFresh = err == nil
	}
	s.fetchUntilFound(ctx, m, t.series.Base().BaseCommit)
	if isNamed {
		b.hints.Named = m.tip(ctx, named)
	}
	for _, tree := range s.scheduledTrees() {
		s.offerTree(ctx, m, tree, t, b)
	}
	return m, nil
}

// offerTree makes a kept tree a base for the series, if it is mainline, linux-next or a subsystem's own.
func (s *Service) offerTree(ctx context.Context, m *mirror, tree config.Tree, t *task, b *bases) {
	tip := m.tip(ctx, usualBranch(tree))
	if tip.Commit == "" {
		return
	}
	if slices.Contains(b.hints.Trees, tree.Name) {
		b.hints.Subsystem = append(b.hints.Subsystem, tip)
	}
	if tree.Name == config.Mainline {
		b.hints.Mainline = tip
	}
	if tree.Name == config.LinuxNext && b.next.Commit == "" {
		b.next = tip
		b.nextCurrent = t.nextTreeCurrent
		b.hints.Next = tip.Commit
	}
}

// statedBase returns the commit that the base-commit trailer names, or nil.
func (b *bases) statedBase(series *mail.Series) *git.Commit {
	hash := series.Base().BaseCommit
	if !commitHash.MatchString(hash) {
		return nil
	}
	commit, err := b.repo.Resolve(hash)
	if err != nil {
		return nil
	}
	return commit
}

// sure reports whether the base that was chosen is the author's own: the stated one with all its
// prerequisites, or the named tree freshly fetched. That a patch applies proves nothing, as the header
// that it needs may be a week newer.
func (b *bases) sure(series *mail.Series, change *review.Change) bool {
	if change.Doubtful {
		return false
	}
	if stated := b.statedBase(series); stated != nil && stated.Hash == change.Base.Hash {
		return true
	}
	return b.namedFresh && b.hints.Named.Commit == change.Base.Hash.String()
}
