package service

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"kvet/bot/check"
	"kvet/bot/service/store"
	"kvet/config"
)

// keptTrees is the name of the mirror that holds the branch of each [[tree]]. Every machine that does
// reviews has its own.
const keptTrees = "branches.git"

// A branch is one of a configured tree.
type branch struct {
	tree, url, name string
}

func (b branch) String() string { return b.tree + "/" + b.name }

// ref is flat, as a branch's name may be the directory of another's.
func (b branch) ref() string { return "refs/trees/" + url.PathEscape(b.String()) }

func usualBranch(t config.Tree) branch { return branch{tree: t.Name, url: t.URL, name: t.Branch} }

// branchNamedBy returns the branch that one of a subject's tags names, if any does.
func (f *fetcher) branchNamedBy(tags []string) (branch, bool) {
	for _, tag := range tags {
		for _, t := range f.env.config.Trees {
			if name, ok := t.BranchFor(tag); ok {
				return branch{tree: t.Name, url: t.URL, name: name}, true
			}
		}
	}
	return branch{}, false
}

// scheduledTrees leaves out those that have no branch until a subject names one.
func (f *fetcher) scheduledTrees() []config.Tree {
	return slices.DeleteFunc(slices.Clone(f.env.config.Trees), func(t config.Tree) bool { return !t.HasOneBranch() })
}

// fetchBranch brings the copy of a branch up to date.
func (f *fetcher) fetchBranch(ctx context.Context, b branch) error {
	m, err := f.openMirror(ctx, keptTrees)
	if err != nil {
		return err
	}
	if err := f.fetching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.fetching.Release(1)
	return m.fetchInto(ctx, b.url, "refs/heads/"+b.name, b.ref())
}

// pollTree is the fetch on schedule, whose outcome kvet status shows.
func (f *fetcher) pollTree(ctx context.Context, t config.Tree) error {
	fetchErr := f.fetchBranch(ctx, usualBranch(t))
	storeErr := f.env.store.Do(ctx, func(tx *store.Tx) {
		cursor := treeCursor(tx, t)
		cursor.Note(f.env.Now(), fetchErr)
		tx.SaveCursor(cursor)
	})
	return errors.Join(fetchErr, storeErr)
}

func treeCursor(tx *store.Tx, t config.Tree) *store.Cursor {
	return tx.Cursor("branch " + usualBranch(t).String())
}

// keepTrees fetches each tree on its schedule, until ctx ends.
func (f *fetcher) keepTrees(ctx context.Context, group *sync.WaitGroup) {
	for _, t := range f.scheduledTrees() {
		poll := func(ctx context.Context) error { return f.pollTree(ctx, t) }
		group.Go(func() { f.env.repeat(ctx, "fetching "+t.Name, t.Poll.Duration, poll) })
	}
}

// tip returns the branch as it was last fetched, or a zero tip if it never was.
func (m *mirror) tip(ctx context.Context, b branch) check.Tip {
	commit, err := m.git(ctx, "rev-parse", "-q", "--verify", b.ref()+"^{commit}")
	if err != nil {
		return check.Tip{}
	}
	return check.Tip{Name: b.String(), Commit: commit}
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

// searchPause keeps series whose bases were never published from having all trees fetched all day.
const searchPause = 10 * time.Minute

// fetchUntilFound fetches one tree after the other while the commit is missing. Only the worker calls it.
func (f *fetcher) fetchUntilFound(ctx context.Context, m *mirror, commit string) {
	if !commitHash.MatchString(commit) || m.has(ctx, commit) || f.env.Now().Sub(f.lastVainSearch) < searchPause {
		return
	}
	for _, t := range f.scheduledTrees() {
		if err := f.fetchBranch(ctx, usualBranch(t)); err != nil {
			f.env.log.Warn("fetching "+t.Name, "error", err)
		}
		if m.has(ctx, commit) {
			return
		}
	}
	f.lastVainSearch = f.env.Now()
}
