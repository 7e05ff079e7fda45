package scan

import (
	"cmp"
	"context"
	"errors"

	"kvet/bot/blame"
	"kvet/bot/git"
	"kvet/rules"
)

// A bisection looks for the commit that brought one fault, through the merges above it.
type bisection struct {
	*history
	probe    *blame.Probe
	suspects [][]string
}

var errUntestable = errors.New("the tree does not build")

func isInconclusive(err error) bool {
	return errors.Is(err, blame.ErrOlder) || errors.Is(err, errUntestable)
}

func (b *bisection) blame(ctx context.Context, f *rules.Finding) error {
	err := b.search(ctx, f)
	if isInconclusive(err) {
		f.Unblamed = "bisection failed: " + err.Error()
		return nil
	}
	return err
}

func (b *bisection) search(ctx context.Context, f *rules.Finding) error {
	var entry *git.Commit // the outermost merge on the way down
	for line := b.spine; ; {
		c, err := b.firstBad(ctx, line, nil)
		if err != nil {
			return err
		}
		sides, err := b.sides(c)
		if err != nil {
			return err
		}
		if len(sides) < 2 {
			f.Origin = b.describe(f, c, entry)
			return nil
		}
		guilty, allCleared, err := b.guiltySide(ctx, sides)
		switch {
		case err != nil:
			return err
		case allCleared:
			return b.blameMerge(ctx, f, c, sides, entry)
		case guilty == nil: // so only the new state can tell which commit it needs
			needed, _, err := b.needed(ctx, b.probe.Tree, sides[0], sides[1:])
			f.Origin = b.describe(f, cmp.Or(needed, c), cmp.Or(entry, c))
			return err
		}
		if line, err = b.branch(sides[0], guilty); err != nil {
			return err
		}
		entry = cmp.Or(entry, c)
	}
}

func (b *bisection) sides(c *git.Commit) ([]*git.Commit, error) {
	var parents []*git.Commit
	for _, hash := range c.Parents {
		parent, err := b.commit(hash)
		if err != nil {
			return nil, errUntestable // the edge of a shallow clone
		}
		parents = append(parents, parent)
	}
	return parents, nil
}

// branch returns the line of commits that tip has and other lacks.
func (b *bisection) branch(other, tip *git.Commit) ([]*git.Commit, error) {
	commits, err := b.repo.Between(other, tip, mostCommits)
	return git.FirstParents(commits, tip.Hash), err
}

// guiltySide returns the merged branch that has the fault alone, if any. allCleared means that no side has, and all compile.
func (b *bisection) guiltySide(ctx context.Context, sides []*git.Commit) (guilty *git.Commit, allCleared bool, err error) {
	allCleared = true
	for n, c := range sides {
		answer, err := b.probe.Test(ctx, c.Tree)
		if err != nil || n > 0 && answer == blame.Happened {
			return c, false, err
		}
		allCleared = allCleared && answer == blame.NotHappened
	}
	return nil, allCleared, nil
}

// blameMerge names, for a fault that no parent has alone, the commit on each side without which the
// merge would not have it either. If a side has none, the merge itself made the fault.
func (b *bisection) blameMerge(ctx context.Context, f *rules.Finding, merge *git.Commit, sides []*git.Commit, entry *git.Commit) error {
	f.Merge = merge.Hash.String()
	incoming, _, err := b.needed(ctx, merge.Tree, sides[0], sides[1:])
	if err != nil {
		return err
	}
	present, via, err := b.needed(ctx, merge.Tree, sides[1], sides[:1])
	if err != nil {
		return err
	}
	if entry == nil {
		entry = merge
	} else {
		via = entry
	}
	if incoming == nil {
		incoming = merge
	}
	f.Origin = b.describe(f, incoming, entry)
	if present != nil {
		f.Other = b.describe(f, present, via)
		f.OtherCommit = f.Other.Commit
	}
	return nil
}

// needed finds the commit of the branches that the tree needs for the fault, and the outermost merge above it.
func (b *bisection) needed(ctx context.Context, t git.Tree, other *git.Commit, tips []*git.Commit) (commit, via *git.Commit, err error) {
	for _, tip := range tips {
		line, err := b.branch(other, tip)
		if err != nil {
			return nil, nil, err
		}
		// The commits of the branch are seen through the tree into which its tip went.
		view := func(earlier git.Tree) git.Tree { return t.Rollback(tip.Tree, earlier) }
		c, err := b.firstBad(ctx, line, view)
		if isInconclusive(err) {
			continue
		}
		if err != nil || len(c.Parents) < 2 {
			return c, nil, err
		}
		sides, err := b.sides(c)
		if err != nil {
			return c, nil, nil //nolint:nilerr // the merge is as far as this clone can tell
		}
		inner, _, err := b.needed(ctx, view(c.Tree), sides[0], sides[1:])
		if inner == nil {
			inner = c
		}
		return inner, c, err
	}
	return nil, nil, nil
}

// firstBad finds, on a line whose last commit shows the fault, the one that brought it.
func (b *bisection) firstBad(ctx context.Context, commits []*git.Commit, view func(git.Tree) git.Tree) (*git.Commit, error) {
	if len(commits) == 0 || len(commits[0].Parents) == 0 {
		return nil, blame.ErrOlder
	}
	root, err := b.sides(commits[0])
	if err != nil {
		return nil, err
	}
	line := blame.Line{Trees: []git.Tree{root[0].Tree}, View: view, Suspects: b.suspects}
	for _, c := range commits {
		line.Trees = append(line.Trees, c.Tree)
	}
	step, certain, err := b.probe.Find(ctx, line)
	if err != nil || !certain {
		return nil, cmp.Or(err, errUntestable)
	}
	return commits[step-1], nil
}
