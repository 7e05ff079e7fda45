package service

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"kvet/bot/check"
	"kvet/bot/service/mirror"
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

// branchNamedBy returns the branch that one of a subject's tags names, and that tag, or "" if none does.
func (f *fetcher) branchNamedBy(tags []string) (branch, string) {
	for _, tag := range tags {
		for _, t := range f.env.config.Trees {
			if name, ok := t.BranchFor(tag); ok {
				return branch{tree: t.Name, url: t.URL, name: name}, tag
			}
		}
	}
	return branch{}, ""
}

// scheduledTrees leaves out those that have no branch until a subject names one.
func (f *fetcher) scheduledTrees() []config.Tree {
	return slices.DeleteFunc(slices.Clone(f.env.config.Trees), func(t config.Tree) bool { return !t.HasOneBranch() })
}

// A treeState lets one fetch from a tree run at a time. Other trees never wait for it.
type treeState struct {
	turn *semaphore.Weighted
	// silentAt is when its server was last found silent, in seconds since 1970.
	silentAt atomic.Int64
}

func (f *fetcher) stateOf(b branch) *treeState {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.trees[b.tree] == nil {
		f.trees[b.tree] = &treeState{turn: semaphore.NewWeighted(1)}
	}
	return f.trees[b.tree]
}

// fetchForReview does not ask a server that has just been silent, or each series that names it would hold up the others.
func (f *fetcher) fetchForReview(ctx context.Context, b branch) error {
	silentAt := time.Unix(f.stateOf(b).silentAt.Load(), 0)
	if f.env.Now().Sub(silentAt) < searchPause {
		return fmt.Errorf("%w, as of %s", mirror.ErrSilent, silentAt.Format(timeWithZone))
	}
	return f.fetchBranch(ctx, b)
}

// fetchBranch brings the copy of a branch up to date.
func (f *fetcher) fetchBranch(ctx context.Context, b branch) error {
	m, err := f.openMirror(ctx, keptTrees)
	if err != nil {
		return err
	}
	state := f.stateOf(b)
	if err := state.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer state.turn.Release(1)
	err = m.FetchInto(ctx, b.url, "refs/heads/"+b.name, b.ref())
	if errors.Is(err, mirror.ErrSilent) {
		state.silentAt.Store(f.env.Now().Unix())
	} else {
		state.silentAt.Store(0)
	}
	return errors.Join(err, f.noteFetch(ctx, b, err))
}

// noteFetch tells kvet status how the fetch of a tree's usual branch has ended.
func (f *fetcher) noteFetch(ctx context.Context, b branch, failure error) error {
	n := slices.IndexFunc(f.env.config.Trees, func(t config.Tree) bool { return usualBranch(t) == b })
	if n < 0 {
		return nil
	}
	return f.env.store.Do(ctx, func(tx *store.Tx) {
		cursor := treeCursor(tx, f.env.config.Trees[n])
		cursor.Note(f.env.Now(), failure)
		tx.Cursors().Save(cursor)
	})
}

func (f *fetcher) pollTree(ctx context.Context, t config.Tree) error {
	return f.fetchBranch(ctx, usualBranch(t))
}

func treeCursor(tx *store.Tx, t config.Tree) *store.Cursor {
	return tx.Cursors().Get("branch " + usualBranch(t).String())
}

// keepTrees fetches each tree on its schedule, until ctx ends.
func (f *fetcher) keepTrees(ctx context.Context, group *sync.WaitGroup) {
	for _, t := range f.scheduledTrees() {
		poll := func(ctx context.Context) error { return f.pollTree(ctx, t) }
		group.Go(func() { f.env.repeat(ctx, "fetching "+t.Name, t.Poll.Duration, poll) })
	}
}

// tipOf returns the branch as it was last fetched, or a zero tip if it never was.
func tipOf(ctx context.Context, m *mirror.Mirror, b branch) check.Tip {
	if commit := m.Commit(ctx, b.ref()); commit != "" {
		return check.Tip{Name: b.String(), Commit: commit}
	}
	return check.Tip{}
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

// searchPause keeps series whose bases were never published from having all trees fetched all day.
const searchPause = 10 * time.Minute

// fetchUntilFound fetches one tree after the other while the commit is missing. Only the worker calls it.
func (f *fetcher) fetchUntilFound(ctx context.Context, m *mirror.Mirror, commit string) {
	if !commitHash.MatchString(commit) || m.Has(ctx, commit) || f.env.Now().Sub(f.lastVainSearch) < searchPause {
		return
	}
	for _, t := range f.scheduledTrees() {
		if err := f.fetchForReview(ctx, usualBranch(t)); err != nil {
			f.env.log.Warn("fetching "+t.Name, "error", err)
		}
		if m.Has(ctx, commit) {
			return
		}
	}
	f.lastVainSearch = f.env.Now()
}
