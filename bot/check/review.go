// Package check reviews a series: it finds the base, applies the patches, and has each judged against the one
// before on every target that the series calls for.
package check

import (
	"cmp"
	"context"

	"github.com/sourcegraph/conc"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/rules"
)

// A Reviewer holds the settings of reviews.
type Reviewer struct {
	targets.Settings
	// Early, if set, is shown the report on the user's own targets just before the first further one is built.
	Early func(*report.Report)
	// NoFixes spares the rebuilds that test a fix.
	NoFixes bool
}

// Review reports only what is new. With an error there is no report: a review that failed must not look clean.
func (rv Reviewer) Review(ctx context.Context, c *Change) (*report.Report, error) {
	limits := plan.ForPatch(rv.Budget)
	schedule := rv.NewSchedule(targets.Span{Trusted: c.Base.Tree, Start: c.Start, Tip: c.tip(), Limits: limits})
	defer schedule.Close()
	var r *report.Report
	err := compare.CatchBugs(func() (err error) {
		r, err = rv.review(ctx, c, schedule)
		return err
	})
	// What could not be read from the repository looked empty, and may be the cause of anything.
	if err := cmp.Or(c.Start.Repo.Err(), err); err != nil {
		return nil, err
	}
	return r, nil
}

func (rv Reviewer) review(ctx context.Context, c *Change, schedule *targets.Schedule) (*report.Report, error) {
	// These need nothing that is built.
	var ofMail []rules.Finding
	var reading conc.WaitGroup
	reading.Go(func() { ofMail = append(checkRecipients(c), rv.Checks.Chosen(checkMessages(ctx, c))...) })
	defer reading.Wait()
	soFar := func() *report.Report {
		reading.Wait()
		return c.describe(schedule.Report(ofMail...))
	}
	// A fix is tested with and without kCFI, so a pass waits for its follower.
	var passes []*pass
	for {
		job, err := schedule.Next(ctx)
		if job == nil {
			return soFar(), err
		}
		if !job.IsOwn() && rv.Early != nil {
			rv.Early(soFar())
			rv.Early = nil
		}
		p := newPass(job, c, schedule.Workspace.Meter)
		failure := p.run(ctx, schedule.Beside())
		if err := job.Finish(ctx, failure); err != nil {
			return nil, err
		}
		if failure == nil {
			passes = append(passes, p)
		}
		if job.HasFollower() {
			continue
		}
		if !rv.NoFixes {
			if err := offerFixes(ctx, c, passes); err != nil {
				return nil, err
			}
		}
		for _, p := range passes {
			p.job.Findings = append(p.faults.Findings(), p.added...)
		}
		passes = nil
	}
}

func (c *Change) describe(r *report.Report) *report.Report {
	r.Base = report.Base{Commit: c.Base.Hash.String(), Subject: c.Base.Title(), Why: c.Why, Dependencies: c.Below}
	r.Title = c.Title
	for _, step := range c.Steps {
		r.Patches = append(r.Patches, step.Patch)
	}
	return r
}
