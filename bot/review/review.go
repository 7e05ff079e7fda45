// Package review gives the whole-kernel verdict on a change from a handful of its objects, and pins
// each finding to a patch. docs/design.md describes its steps, and Reviewer.review takes them in order.
package review

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sourcegraph/conc"

	"kvet/bot/compare/evidence"
	"kvet/bot/kbuild"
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
	Targets []kbuild.Target
	// Further says which targets are built after those, for parts of a change. They derive from the first.
	Further TargetChoice
	// Early, if set, is shown the report on Targets just before the first further target is built.
	Early      func(*Report)
	Budget     int
	SearchTime time.Duration
	// Tables names further sections that describe code and never lead to it.
	Tables []string
	// NoFixes spares the rebuilds that test a fix.
	NoFixes bool
	// Exchange, if set, shares the compiling of a scan with other processes.
	Exchange Exchange
	// Progress, if set, is told how far a scan has come. Several goroutines call it, one at a time.
	Progress func(Progress)
}

// Review judges each step against the one before, and reports only what is new.
// With an error there is no report: a review that failed must not look clean.
func (rv Reviewer) Review(ctx context.Context, c *Change) (*Report, error) {
	if len(rv.Targets) == 0 {
		return nil, errNoTarget
	}
	first := rv.newWorkspace(rv.Targets[0], c.Base.Tree, rv.patchLimits())
	defer first.close()
	var passes []*pass
	report, err := rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		p := newPass(first.sibling(target), c, evidence.NewLedger(target.Arch))
		if len(passes) == 0 && rv.Further.chooses(kbuild.I386) {
			p.beside = first.sibling(target.Configured(kbuild.Variant{Arch: kbuild.I386}))
		}
		passes = append(passes, p)
		return rv.review(ctx, p)
	})
	if err == nil {
		// Build a few objects for the targets that the patches call for.
		err = catchingBugs(func() error { return rv.newFurther(passes[0], report).run(ctx) })
	}
	// What could not be read from the repository looked empty, and may be the cause of anything.
	if err := cmp.Or(c.Start.Repo.Err(), err); err != nil {
		return nil, err
	}
	report.readEvidence()
	return report, nil
}

// review takes a change, which has been applied, through the remaining steps for one of the user's targets.
func (rv Reviewer) review(ctx context.Context, p *pass) (*Report, error) {
	c := p.change
	// Reading MAINTAINERS needs nothing that is built.
	var missingCc []rules.Finding
	var reading conc.WaitGroup
	reading.Go(func() { missingCc = checkRecipients(c) })
	defer reading.Wait()

	// Plan, compile, widen, judge, blame and record, for each patch.
	if err := p.run(ctx); err != nil {
		return nil, err
	}
	objects := len(p.checked)

	// Ask clang what only a build with kCFI can tell.
	if err := p.kcfi.review(ctx, c); err != nil {
		return nil, err
	}

	// Judge the series as a whole, and try fixes.
	added, err := p.census.judge(ctx, p.workspace, c.Start)
	if err != nil {
		return nil, err
	}
	if !rv.NoFixes {
		if err := offerFixes(ctx, c, p.workspace, p.faults.open(), p.kcfi); err != nil {
			return nil, err
		}
	}

	// Report.
	reading.Wait()
	report := newReport(c, p.lines, p.faults.findings(), p.kcfi.findings(), added, missingCc)
	report.Objects = objects
	p.describe(report)
	p.kcfi.describe(report)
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
		Dirs:       plan.UsualDirs,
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
	for _, v := range rv.Further.Named {
		if _, err := rv.Targets[0].For(ctx, v); err != nil {
			return fmt.Errorf("the target %s: %w", v, err)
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
