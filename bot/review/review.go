// Package review gives the whole-kernel verdict on a change from a handful of its objects, and pins
// each finding to a patch. docs/design.md describes its steps, and Reviewer.review takes them in order.
package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sourcegraph/conc"

	"kvet/bot/review/evidence"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// The default limits for one patch.
const (
	// DefaultBudget is the number of objects compiled for its changes to headers and flags.
	DefaultBudget = 32
	// DefaultSearchTime is how long its references are followed to other objects.
	DefaultSearchTime = 30 * time.Second
)

// A Reviewer holds the settings of reviews.
type Reviewer struct {
	Build kbuild.Options
	// Targets are each built in turn. There must be at least one.
	Targets    []kbuild.Target
	Budget     int
	SearchTime time.Duration
	// Tables names further sections that describe code and never lead to it.
	Tables []string
	// NoFixes spares the rebuilds that test a fix.
	NoFixes bool
}

// Review judges each step against the one before, and reports only what is new.
// With an error there is no report: a review that failed must not look clean.
func (rv Reviewer) Review(ctx context.Context, c *Change) (*Report, error) {
	return rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		w := rv.newWorkspace(target, c.Base.Tree, rv.patchLimits())
		defer w.close()
		report, err := rv.review(ctx, w, c)
		// What could not be read from the repository looked empty, and may be the cause of anything.
		if damage := c.Start.Repo.Err(); damage != nil {
			return nil, damage
		}
		return report, err
	})
}

// review takes a change, which has been applied, through the remaining steps for one target.
func (rv Reviewer) review(ctx context.Context, w *workspace, c *Change) (*Report, error) {
	// Reading MAINTAINERS needs nothing that is built.
	var missingCc []rules.Finding
	var reading conc.WaitGroup
	reading.Go(func() { missingCc = checkRecipients(c) })
	defer reading.Wait()

	lines := evidence.NewLedger(w.target.Arch)
	faults := newTracker(c)
	census := newCensus()
	kcfi := newKCFI(w)
	lastBuilt := c.Start // the latest tree that Kbuild could prepare
	for n, step := range c.Steps {
		patch := step.Patch.Number
		if n%kbuild.KernelsKept == 0 && lastBuilt == c.treeBefore(n) {
			if err := w.compileAhead(ctx, lastBuilt, c.Steps[n:]); err != nil {
				return nil, err
			}
		}
		// Every changed line starts as unchecked.
		lines.Open(patch, c.treeBefore(n), step.Commit.Tree)

		// Plan, compile, widen and judge.
		v, err := w.compare(ctx, comparison{
			before:          lastBuilt,
			after:           step.Commit.Tree,
			watched:         faults.watched(),
			lastGoodObjects: faults.lastGoodObjects(),
		})
		var broken *brokenByChange
		if errors.As(err, &broken) {
			faults.noteBrokenBuild(n, broken.finding())
			lines.Leave(patch, "not compiled, as the build breaks before it")
			continue
		}
		if err != nil {
			return nil, err
		}
		lastBuilt = step.Commit.Tree

		// Blame, and record what was compiled.
		if err := faults.blame(ctx, w, n, v); err != nil {
			return nil, err
		}
		if err := v.settle(ctx, lines, patch); err != nil {
			return nil, err
		}
		census.count(v, patch)
		kcfi.add(n, patch, v, suspectCFI(v))
	}
	objects := len(w.checked)

	// Build a few objects for the targets that the patches call for.
	if err := kcfi.review(ctx, c); err != nil {
		return nil, err
	}

	// Judge the series as a whole, and try fixes.
	added, err := census.judge(ctx, w, c.Start)
	if err != nil {
		return nil, err
	}
	if !rv.NoFixes {
		if err := offerFixes(ctx, c, w, faults.open(), kcfi); err != nil {
			return nil, err
		}
	}

	// Report.
	reading.Wait()
	report := newReport(c, lines, faults.findings(), kcfi.findings(), added, missingCc)
	report.Objects = objects
	w.describe(report)
	kcfi.describe(report)
	return report, nil
}

func (rv Reviewer) patchLimits() plan.Limits {
	budget := rv.Budget
	if budget <= 0 {
		budget = DefaultBudget
	}
	return plan.Limits{
		Sources:    16 * budget,
		Users:      budget,
		Includers:  16 * budget,
		Symbols:    4 * budget,
		SearchTime: rv.searchTime(),
	}
}

func (rv Reviewer) searchTime() time.Duration {
	if rv.SearchTime <= 0 {
		return DefaultSearchTime
	}
	return rv.SearchTime
}

// CheckTools says what is wrong with the toolchains and configurations, if anything is.
func (rv Reviewer) CheckTools(ctx context.Context) error {
	for _, target := range rv.Targets {
		if err := target.Check(ctx); err != nil {
			return inTarget(target, err)
		}
	}
	return nil
}

func inTarget(target kbuild.Target, err error) error {
	if target.Name == "" {
		return err
	}
	return fmt.Errorf("profile %s: %w", target.Name, err)
}
