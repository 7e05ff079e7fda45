package check

import (
	"context"
	"fmt"

	"kvet/bot/blame"
	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets"
	"kvet/rules"
)

// A pass takes a series through one job, patch by patch.
type pass struct {
	job    *targets.Job
	change *Change
	meter  *compare.Meter
	faults *blame.Tracker
	// added are the findings about the series as a whole.
	added []rules.Finding
	// withKCFI has the patches that it has built that way.
	withKCFI map[int]bool
}

func newPass(job *targets.Job, c *Change, meter *compare.Meter) *pass {
	series := blame.Series{Trees: []git.Tree{c.Start}, Patches: []int{-1}, Doubtful: c.Doubtful}
	for _, step := range c.Steps {
		series.Trees = append(series.Trees, step.Commit.Tree)
		series.Patches = append(series.Patches, step.Patch.Number)
	}
	return &pass{job: job, change: c, meter: meter, faults: blame.NewTracker(series, job.Builder), withKCFI: map[int]bool{}}
}

func (p *pass) run(ctx context.Context, beside *compare.Builder) error {
	c := p.change
	census := newCensus()
	for n, step := range c.Steps {
		if n%kbuild.KernelsKept == 0 {
			p.meter.For(p.job.Title())
			if err := p.compileAhead(ctx, n, beside); err != nil {
				return err
			}
		}
		if len(c.Steps) > 1 {
			p.meter.For(fmt.Sprintf("%s, patch %d of %d", p.job.Title(), n+1, len(c.Steps)))
		}
		patch := step.Patch.Number
		result, err := p.job.Compare(ctx, patch, c.treeBefore(n), p.faults.Request())
		if err != nil {
			return err
		}
		if err := p.faults.Blame(ctx, result); err != nil {
			return err
		}
		if result.After != nil {
			p.withKCFI[patch] = result.After.Kernel.HasKCFI()
			census.count(result, patch)
		}
	}
	var err error
	p.added, err = census.judge(ctx, p.job, c.Start)
	return err
}

func (p *pass) compileAhead(ctx context.Context, from int, beside *compare.Builder) error {
	var requests []compare.Request
	for n := from; n < min(len(p.change.Steps), from+kbuild.KernelsKept); n++ {
		step := p.change.Steps[n]
		requests = append(requests, p.job.Narrow(step.Patch.Number, compare.Request{Before: p.change.treeBefore(n), After: step.Commit.Tree}))
	}
	return p.job.CompileAhead(ctx, requests, beside)
}
