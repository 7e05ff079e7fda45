package check

import (
	"context"
	"errors"

	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets"
	"kvet/rules"
)

// A rebuild tests a fix for one job. A fix must pass that of each job that its patch was built for.
type rebuild struct {
	job      *targets.Job
	patch    int
	findings []*rules.Finding
	watch    compare.Watch
}

// rebuild takes those of the open faults that a patch brought, that an edit may repair, and that no earlier job has.
func (p *pass) rebuild(patch int) *rebuild {
	b := &rebuild{job: p.job, patch: patch}
	for _, f := range p.faults.Open() {
		if f.Patch == patch && f.Repair != rules.NoRepair && !p.job.IsRepeat(f.Finding) {
			b.findings = append(b.findings, &f.Finding)
			b.watch = b.watch.And(f.Watch)
		}
	}
	return b
}

// run returns the findings that the fixed tree lacks. It is not sound if that tree brings a new one.
func (b *rebuild) run(ctx context.Context, tree, fixed git.Tree) (gone []*rules.Finding, sound bool, err error) {
	request := b.job.Narrow(b.patch, compare.Request{Before: tree, After: fixed, Watch: b.watch})
	if only := request.Only; !b.job.IsFollower() && (only == nil || !only.Configured) {
		request.Only = nil // as the fix may be in any file
	}
	r, err := b.job.Builder.Compare(ctx, request)
	var broken *kbuild.BrokenError
	if errors.As(err, &broken) {
		return nil, false, nil // the patch's own tree may be one that a later patch mends
	}
	if err != nil || len(r.New) > 0 {
		return nil, false, err
	}
	for _, f := range b.findings {
		if compare.Includes(r.Gone, *f) {
			gone = append(gone, f)
		}
	}
	return gone, true, nil
}
