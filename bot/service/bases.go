package service

import (
	"context"
	"slices"

	"kvet/bot"
	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/mail"
)

// bases is all that a series could be built on.
type bases struct {
	// repo is the clone, together with the bot's own copies of trees.
	repo  *git.Repo
	hints check.Hints
	// namedFresh means that the tree which the subject names was fetched for this review.
	namedFresh bool
	// next is linux-next. nextErr says why it cannot be used, and nextCurrent that it is the newest.
	next        check.Tip
	nextErr     error
	nextCurrent bool
}

// gatherBases fetches what the series may need. The caller must close the repository.
func (w *worker) gatherBases(ctx context.Context, t *task) (*bases, error) {
	b := &bases{hints: check.Hints{Trees: t.review.Subject.Trees, Others: []*mail.Series{t.prerequisites}}}
	var mirrors []string
	if t.watched.Commit != "" {
		b.next = check.Tip(t.watched)
		b.nextCurrent = t.watchCurrent
		var m *mirror
		m, b.nextErr = w.fetcher.mirrorWithDay(ctx, w.env.config.Watches[0], t.watched)
		if b.nextErr == nil {
			mirrors = append(mirrors, m.dir)
			b.hints.Next = b.next.Commit
		}
	}
	if len(w.env.config.Trees) > 0 {
		m, err := w.addKeptTrees(ctx, t, b)
		if err != nil {
			return nil, err
		}
		mirrors = append(mirrors, m.dir)
	}
	r, err := git.Open(w.env.config.Clone, mirrors...)
	if err != nil {
		return nil, err
	}
	b.repo = r
	if b.statedBase(t.series) != nil {
		b.hints.Others = w.fetchPrerequisites(ctx, t, b.hints.Others)
	}
	return b, nil
}

// addKeptTrees fetches the tree that the subject names and any that may have the stated base, and
// tells b of their tips.
func (w *worker) addKeptTrees(ctx context.Context, t *task, b *bases) (*mirror, error) {
	m, err := w.fetcher.openMirror(ctx, keptTrees)
	if err != nil {
		return nil, err
	}
	named, isNamed := w.fetcher.branchNamedBy(t.series.First().Subject.Tags)
	if isNamed {
		err := w.fetcher.fetchBranch(ctx, named)
		if err != nil {
			w.env.log.Warn("fetching "+named.String(), "review", t.review.ID, "error", err)
		}
		b.namedFresh = err == nil
	}
	w.fetcher.fetchUntilFound(ctx, m, t.series.Base().BaseCommit)
	if isNamed {
		b.hints.Named = m.tip(ctx, named)
	}
	for _, tree := range w.fetcher.scheduledTrees() {
		w.offerTree(ctx, m, tree, t, b)
	}
	return m, nil
}

// offerTree makes a kept tree a base for the series, if it is mainline, linux-next or a subsystem's own.
func (w *worker) offerTree(ctx context.Context, m *mirror, tree config.Tree, t *task, b *bases) {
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
func (b *bases) sure(series *mail.Series, change *check.Change) bool {
	if change.Doubtful {
		return false
	}
	if stated := b.statedBase(series); stated != nil && stated.Hash == change.Base.Hash {
		return true
	}
	return b.namedFresh && b.hints.Named.Commit == change.Base.Hash.String()
}

// storedPrerequisites returns the patches that the series names by patch-id, as far as the store has them.
func storedPrerequisites(tx *store.Tx, series *mail.Series) *mail.Series {
	all := series.Base().Prerequisites
	found := &mail.Series{}
	for _, p := range all[:min(len(all), mail.MaxPatches)] {
		if p.Kind != mail.ByPatchID {
			continue
		}
		stored := tx.WithPatchID(p.ID)
		if m, err := loadMessage(tx, stored.Envelope.ID); err == nil {
			found.Patches = append(found.Patches, m)
		}
	}
	return found
}

// fetchPrerequisites adds to the series at hand those that the archive has.
func (w *worker) fetchPrerequisites(ctx context.Context, t *task, atHand []*mail.Series) []*mail.Series {
	const maxRequests = 20 // each brings a whole thread
	requests := 0
	_, missing := t.series.FindPrerequisites(atHand)
	for _, p := range t.series.Base().Prerequisites {
		if len(missing) == 0 || requests == maxRequests {
			break
		}
		if p.Find(atHand) != nil {
			continue
		}
		requests++
		messages, err := bot.Lore(w.env.config).Prerequisite(ctx, w.env.config.Bot.Archive, p)
		if err != nil {
			w.env.log.Warn("looking for a prerequisite", "review", t.review.ID, "error", err)
		}
		fetched, _ := mail.Assemble(messages)
		atHand = append(atHand, fetched...)
		_, missing = t.series.FindPrerequisites(atHand)
		if slices.Contains(missing, p) {
			break // the rest would be of no use
		}
	}
	return atHand
}
