package scan

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/rules"
)

// A part is the comparison of one commit with the new state: the day, or a part of the backlog.
type part struct {
	*report.Report
	run     *run
	history *history
	// reported names the faults that have been told already.
	reported []string
	left     report.Leftover
	// unbuildable means that the build of the new state breaks before any object.
	unbuildable bool
}

// compare finds and blames what is new since a commit: in the whole tree, or in some files of the backlog.
func (s *run) compare(ctx context.Context, since *git.Commit, only *report.Leftover, reported []string) (*part, error) {
	start := time.Now()
	h, err := newHistory(s.Scan, since)
	if err != nil {
		return nil, err
	}
	var ofCommits []rules.Finding
	if only == nil {
		s.stats.Commits = len(h.commits)
		if ofCommits, s.stats.Withdrawn, err = h.missingAcks(); err != nil {
			return nil, err
		}
		faulty, withdrawn, err := h.faultyMessages(ctx)
		if err != nil {
			return nil, err
		}
		ofCommits = append(ofCommits, s.Settings.Checks.Chosen(faulty)...)
		s.stats.Withdrawn = append(s.stats.Withdrawn, withdrawn...)
	}
	s.stats.GitSeconds += time.Since(start).Seconds()

	const largeDay = 1000 // files
	if s.Full || len(since.Tree.Diff(s.New.Tree)) > largeDay {
		// Go lets the heap grow to twice what is in use. Half as much garbage costs seconds, beside hours of compiling.
		defer debug.SetGCPercent(debug.SetGCPercent(50))
	}
	span := targets.Span{Trusted: cmp.Or(s.Trusted, s.start).Tree, Start: since.Tree, Tip: s.New.Tree, Limits: s.limits(only != nil), Only: only}
	schedule := s.Settings.NewSchedule(span)
	defer schedule.Close()
	p := &part{run: s, history: h, reported: reported}
	err = compare.CatchBugs(func() error { return p.scanTargets(ctx, schedule, s.Full && only == nil) })
	if err := cmp.Or(s.New.Tree.Repo.Err(), err); err != nil {
		return nil, err
	}
	p.Report = schedule.Report()
	p.Findings = append(p.Findings, ofCommits...)
	if only == nil && s.Settings.Checks.Has("duplicate") {
		p.Checks = append(p.Checks, report.Check{Name: "duplicate"})
	}
	if !p.unbuildable { // which must not look clean, however long it lasts
		p.Findings = slices.DeleteFunc(p.Findings, p.wasReported)
	}
	p.left = schedule.Left()
	if p.unbuildable && only != nil {
		p.left = *only
	}
	p.left.Since = since.Hash.String()
	return p, nil
}

func (p *part) wasReported(f rules.Finding) bool { return IsAmong(f, p.reported) }

// A scan's lines and findings belong to no patch.
const noPatch = 0

func (p *part) scanTargets(ctx context.Context, schedule *targets.Schedule, everything bool) error {
	h := p.history
	request := compare.Request{Before: h.old.Tree, After: h.new.Tree, Everything: everything, Fixes: true, Share: true}
	ancestors := h.ancestors()
	for _, c := range ancestors {
		request.Ancestors = append(request.Ancestors, c.Tree)
	}
	for !p.unbuildable {
		job, err := schedule.Next(ctx)
		if job == nil {
			return err
		}
		schedule.Workspace.Meter.For(job.Title())
		result, err := job.Compare(ctx, noPatch, request.Before, request)
		if err == nil {
			p.unbuildable = result.Broken != nil && job.IsOwn() && !job.IsFollower()
			sortOut(job, result)
			err = p.blameAll(ctx, schedule.Workspace.Meter, job, result, ancestors)
		}
		if err := job.Finish(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// sortOut gives the job the findings that are certain to have come or gone.
func sortOut(job *targets.Job, r *compare.Result) {
	for _, f := range firstErrors(r.Gone) {
		if !r.After.MayHide(f, r.Before) && (f.IsCompileError() || !r.Before.AnyFailed(f)) {
			job.Fixed = append(job.Fixed, f)
		}
	}
	for _, pair := range r.Kept {
		job.Kept = append(job.Kept, pair.Old)
	}
	for _, f := range slices.DeleteFunc(firstErrors(r.New), compare.RepeatedWarning()) {
		if f.IsCompileError() || r.Broken != nil || !r.After.AnyFailed(f) {
			job.Findings = append(job.Findings, f)
			continue
		}
		reason := fmt.Sprintf("cannot be judged while an object does not compile on which this rests: %.200s", f.Message)
		job.Leave(noPatch, plan.Gap{File: f.File, Reason: reason, Rule: f.Rule})
	}
}

// firstErrors leaves each object one compile error.
func firstErrors(findings []rules.Finding) []rules.Finding {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool {
		if !f.IsCompileError() || seen[f.Object] {
			return f.IsCompileError()
		}
		seen[f.Object] = true
		return false
	})
}
