package scan

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/git"
	"kvet/bot/review"
)

// A bisection looks for where one fault came from. Each step builds only the fault's own objects.
type bisection struct {
	*history
	ctx  context.Context
	span *review.Span
	lead *review.Lead
}

// A view gives the tree to test for a commit: its own, or its effect on a later merge.
type view func(*git.Commit) git.Tree

func own(c *git.Commit) git.Tree { return c.Tree }

// merged views the commits of a branch through the tree into which its tip went.
func merged(into git.Tree, tip *git.Commit) view {
	return func(c *git.Commit) git.Tree { return into.Rollback(tip.Tree, c.Tree) }
}

var errOlder = errors.New("it is older than these commits: something that hid it in the old state is gone")

func (b *bisection) blame() error {
	err := b.search()
	if errors.Is(err, errOlder) || errors.Is(err, review.ErrUntestable) {
		b.lead.Unblamed = "bisection failed: " + err.Error()
		return nil
	}
	return err
}

func (b *bisection) search() error {
	f := &b.lead.Finding
	var entry *git.Commit // the outermost merge on the way down
	for line := b.spine; ; {
		c, err := b.firstBad(line, own)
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
		guilty, err := b.anyShows(sides[1:], own)
		if err != nil {
			return err
		}
		if guilty == nil {
			return b.blameMerge(c, sides, entry)
		}
		line, err = b.branch(sides[0], guilty)
		if err != nil {
			return err
		}
		if entry == nil {
			entry = c
		}
	}
}

func (b *bisection) sides(c *git.Commit) ([]*git.Commit, error) {
	var parents []*git.Commit
	for _, hash := range c.Parents {
		parent, err := b.commit(hash)
		if err != nil {
			return nil, review.ErrUntestable // the edge of a shallow clone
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

func (b *bisection) anyShows(commits []*git.Commit, v view) (*git.Commit, error) {
	for _, c := range commits {
		shows, err := b.span.Shows(b.ctx, v(c), b.lead)
		if shows || err != nil && !errors.Is(err, review.ErrUntestable) {
			return c, err
		}
	}
	return nil, nil
}

// blameMerge names, for a fault that no parent has alone, the commit on each side without which the
// merge would not have it either. If a side has none, the merge itself made the fault.
func (b *bisection) blameMerge(merge *git.Commit, sides []*git.Commit, entry *git.Commit) error {
	f := &b.lead.Finding
	f.Merge = merge.Hash.String()
	incoming, _, err := b.needed(merge.Tree, sides[0], sides[1:])
	if err != nil {
		return err
	}
	present, via, err := b.needed(merge.Tree, sides[1], sides[:1])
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
func (b *bisection) needed(t git.Tree, other *git.Commit, tips []*git.Commit) (commit, via *git.Commit, err error) {
	for _, tip := range tips {
		line, err := b.branch(other, tip)
		if err != nil {
			return nil, nil, err
		}
		v := merged(t, tip)
		c, err := b.firstBad(line, v)
		if errors.Is(err, errOlder) || errors.Is(err, review.ErrUntestable) {
			continue
		}
		if err != nil || len(c.Parents) < 2 {
			return c, nil, err
		}
		sides, err := b.sides(c)
		if err != nil {
			return c, nil, nil //nolint:nilerr // the merge is as far as this clone can tell
		}
		inner, _, err := b.needed(v(c), sides[0], sides[1:])
		if inner == nil {
			inner = c
		}
		return inner, c, err
	}
	return nil, nil, nil
}

// firstBad finds, on a line whose last commit shows the fault, one that does and whose parent does not.
// It first tries only the commits that touch the fault's own sources, then those that touch what went
// into its objects. That usually takes two builds, however long the line.
func (b *bisection) firstBad(line []*git.Commit, v view) (*git.Commit, error) {
	if len(line) == 0 || len(line[0].Parents) == 0 {
		return nil, errOlder
	}
	root, err := b.sides(line[0])
	if err != nil {
		return nil, err
	}
	line = append(root[:1:1], line...)
	good, bad := -1, len(line)-1
	for _, files := range [][]string{b.lead.Sources, b.lead.Read, nil} {
		// Testing each suspect and the commit before it pins the fault exactly, if a suspect brought it.
		var points []int
		for n := max(1, good+1); n <= bad; n++ {
			if files == nil || touches(line[n-1], line[n], files) {
				points = append(points, n-1, n)
			}
		}
		points = slices.Compact(points)
		for {
			points = slices.DeleteFunc(points, func(n int) bool { return n <= good || n >= bad })
			if len(points) == 0 {
				break
			}
			middle := len(points) / 2
			shows, err := b.span.Shows(b.ctx, v(line[points[middle]]), b.lead)
			switch {
			case errors.Is(err, review.ErrUntestable):
				points = slices.Delete(points, middle, middle+1)
			case err != nil:
				return nil, err
			case shows:
				bad = points[middle]
			default:
				good = points[middle]
			}
		}
		if bad == 0 {
			return nil, errOlder
		}
		if good == bad-1 {
			return line[bad], nil
		}
	}
	return nil, review.ErrUntestable
}

func touches(parent, c *git.Commit, files []string) bool {
	if len(files) > 16 {
		return slices.ContainsFunc(parent.Tree.Diff(c.Tree), func(change git.Change) bool { return slices.Contains(files, change.Path) })
	}
	return slices.ContainsFunc(files, func(file string) bool { return parent.Tree.Lookup(file) != c.Tree.Lookup(file) })
}
