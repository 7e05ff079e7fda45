package blame

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/git"
)

// A Line is some trees in the order in which they came to be. Step n leads from tree n-1 to tree n.
type Line struct {
	Trees []git.Tree
	// View, if set, gives the tree to test in place of each, such as its effect on a later merge.
	View func(git.Tree) git.Tree
	// Suspects are lists of files, the likeliest first. The steps that touch them are tried before others.
	Suspects [][]string
	// CleanStart means that it is known not to have happened in the first tree.
	CleanStart bool
}

func (l Line) at(n int) git.Tree {
	if l.View == nil {
		return l.Trees[n]
	}
	return l.View(l.Trees[n])
}

// touches takes nil for all files.
func (l Line) touches(step int, files []string) bool {
	before, after := l.Trees[step-1], l.Trees[step]
	const few = 16
	if len(files) > few {
		return slices.ContainsFunc(before.Diff(after), func(change git.Change) bool { return slices.Contains(files, change.Path) })
	}
	return files == nil || slices.ContainsFunc(files, func(file string) bool { return before.Lookup(file) != after.Lookup(file) })
}

// ErrOlder means that it had happened in a line's first tree already.
var ErrOlder = errors.New("it is older than these commits: something that hid it in the old state is gone")

// Find returns the step of a line in which it happened. It must have in the last tree.
//
// It bisects, which with good suspects takes two builds however long the line. Where the trees do not compile, it
// takes each step out of the first that does: the culprit is the latest without which it does not happen.
// If it is not certain, it returns the latest step that it could not clear.
func (p *Probe) Find(ctx context.Context, l Line) (step int, certain bool, err error) {
	good, bad, err := p.bisect(ctx, l)
	if err != nil || good == bad-1 {
		return bad, true, err
	}
	var steps []int
	for _, files := range append(l.Suspects, nil) {
		for step := bad; step > max(good, 0); step-- {
			if !slices.Contains(steps, step) && l.touches(step, files) {
				steps = append(steps, step)
			}
		}
	}
	u := undoer{probe: p, tree: l.at(bad)}
	var uncleared []int
	for n, step := range steps {
		answer := Unknown
		if isLastLeft := n == len(steps)-1 && len(uncleared) == 0; !isLastLeft || good < 0 {
			answer, err = u.without(ctx, p.editsOf(l.Trees[step-1], l.Trees[step]))
		}
		if err != nil || answer == NotHappened {
			return step, true, err
		}
		if answer == Unknown {
			uncleared = append(uncleared, step)
		}
	}
	if len(uncleared) == 0 {
		return 0, false, ErrOlder
	}
	return uncleared[0], len(uncleared) == 1 && good >= 0, nil
}

// bisect returns the last tree in which it has not happened, or -1, and the next in which it has.
func (p *Probe) bisect(ctx context.Context, l Line) (good, bad int, err error) {
	good, bad = -1, len(l.Trees)-1
	if l.CleanStart {
		good = 0
	}
	for _, files := range append(l.Suspects, nil) {
		// Testing the trees before and after each suspect pins it exactly, if a suspect did it.
		var points []int
		for step := max(1, good+1); step <= bad && good < bad-1; step++ {
			if l.touches(step, files) {
				points = append(points, step-1, step)
			}
		}
		points = slices.Compact(points)
		for misses := 0; misses < mostTrials; {
			points = slices.DeleteFunc(points, func(n int) bool { return n <= good || n >= bad })
			if len(points) == 0 {
				break
			}
			middle := len(points) / 2
			answer, err := p.Test(ctx, l.at(points[middle]))
			switch {
			case err != nil:
				return 0, 0, err
			case answer == Happened:
				bad = points[middle]
			case answer == NotHappened:
				good = points[middle]
			default:
				points = slices.Delete(points, middle, middle+1)
				misses++
			}
		}
	}
	if bad == 0 {
		return 0, 0, ErrOlder
	}
	return good, bad, nil
}

// mostTrials bounds the trees that one search builds in vain, and those that it makes by taking edits out.
const mostTrials = 32

// An undoer tests a tree with edits taken out.
type undoer struct {
	probe  *Probe
	tree   git.Tree
	trials int
}

func (u *undoer) try(ctx context.Context, edits []edit, how undoing) (Answer, error) {
	if len(edits) == 0 {
		return Happened, nil
	}
	if u.trials == mostTrials {
		return Unknown, nil
	}
	t, ok := undo(u.tree, edits, how)
	if !ok {
		return Unknown, nil
	}
	u.trials++
	return u.probe.Test(ctx, t)
}

// without takes out ever smaller parts of the edits, as nothing compiles without the one that mends the build.
func (u *undoer) without(ctx context.Context, edits []edit) (Answer, error) {
	answer, err := u.try(ctx, edits, restore)
	if err != nil || answer != Unknown {
		return answer, err
	}
	parts := edits
	if len(edits) == 1 {
		parts = edits[0].split()
	}
	cleared := 0
	for _, part := range parts {
		answer, err := u.without(ctx, []edit{part})
		if err != nil || answer == NotHappened {
			return answer, err
		}
		if answer == Happened {
			cleared++
		}
	}
	if len(parts) > 0 && cleared == len(parts) {
		return Happened, nil
	}
	if len(edits) > 1 {
		return Unknown, nil
	}
	// An edit is also cleared if neither its old lines nor its new ones are needed.
	answer, err = u.try(ctx, edits, leaveOut)
	if answer != Happened {
		return Unknown, err
	}
	return Happened, nil
}
