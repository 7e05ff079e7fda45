package review

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// A pass takes a series through one target, patch by patch.
type pass struct {
	*workspace
	change *Change
	// request is nil for the default target, which is built for the whole change.
	request *request
	// beside, if set, is a further target that gets the cores which this one leaves idle.
	beside *workspace

	lines  *evidence.Ledger
	faults *tracker
	census *census
	kcfi   *followUp
	// compiledFor has the sources that were compiled because of each changed file.
	compiledFor map[string][]string
	// calls are those that the patches add.
	calls []newCall
}

func newPass(w *workspace, c *Change, lines *evidence.Ledger) *pass {
	return &pass{
		workspace:   w,
		change:      c,
		lines:       lines,
		faults:      newTracker(c),
		census:      newCensus(),
		kcfi:        newKCFI(w),
		compiledFor: map[string][]string{},
	}
}

// run takes the steps from Plan to Record.
func (p *pass) run(ctx context.Context) error {
	c := p.change
	lastBuilt := c.Start // the latest tree that Kbuild could prepare
	for n, step := range c.Steps {
		patch := step.Patch.Number
		if n%kbuild.KernelsKept == 0 && lastBuilt == c.treeBefore(n) {
			if err := p.compileAhead(ctx, lastBuilt, c.Steps[n:]); err != nil {
				return err
			}
		}
		// Every changed line starts as unchecked.
		p.lines.Open(patch, c.treeBefore(n), step.Commit.Tree)

		// Plan, compile, widen and judge.
		v, err := p.compare(ctx, p.comparison(lastBuilt, step.Commit.Tree))
		var broken *brokenByChange
		if errors.As(err, &broken) {
			p.faults.noteBrokenBuild(n, broken.finding())
			p.lines.Leave(patch, "not compiled, as the build breaks before it")
			continue
		}
		if err != nil {
			return err
		}
		lastBuilt = step.Commit.Tree

		// Blame, and record what was compiled.
		if err := p.faults.blame(ctx, p.workspace, n, v); err != nil {
			return err
		}
		if err := v.settle(ctx, p.lines, patch); err != nil {
			return err
		}
		p.census.count(v, patch)
		p.kcfi.add(n, patch, v, suspectCFI(v))
		p.noteSources(v)
		p.calls = append(p.calls, newCalls(v, patch)...)
	}
	return nil
}

func (p *pass) comparison(before, after git.Tree) comparison {
	c := comparison{before: before, after: after, watched: p.faults.watched(), lastGoodObjects: p.faults.lastGoodObjects()}
	if p.request != nil {
		c.only = p.request.selection(before.Diff(after), p.lines)
	}
	return c
}

// noteSources adds to compiledFor.
func (p *pass) noteSources(v *verdict) {
	if v.after == nil {
		return
	}
	for _, change := range v.before.Kernel.Tree.Diff(v.after.Kernel.Tree) {
		for _, object := range v.compiled.ChosenFor(change.Path) {
			out := v.after.Output(object)
			if out != nil && !slices.Contains(p.compiledFor[change.Path], out.Unit.Source) {
				p.compiledFor[change.Path] = append(p.compiledFor[change.Path], out.Unit.Source)
			}
		}
	}
}
