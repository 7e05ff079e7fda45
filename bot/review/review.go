// Package review gives the whole-kernel verdict on a change from a handful of its objects, and pins
// each finding to a patch.
package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/rules"
)

// DefaultBudget is the number of objects compiled for one patch's changes to headers and flags.
const DefaultBudget = 32

// A Reviewer holds the settings of reviews.
type Reviewer struct {
	Build  kbuild.Options
	Budget int
	// Tables names further sections that describe code and never lead to it.
	Tables []string
	// Profiles, if there are any, are each built in place of the configuration in Build.
	Profiles []Profile
	// NoFixes spares the rebuilds that test a fix.
	NoFixes bool
}

// Review judges each step against the one before, and reports only what is new.
// With an error there is no report: a review that failed must not look clean.
func (rv Reviewer) Review(ctx context.Context, c *Change) (*Report, error) {
	return rv.eachProfile(func(one Reviewer) (*Report, error) { return one.review(ctx, c) })
}

func (rv Reviewer) review(ctx context.Context, c *Change) (*Report, error) {
	s := rv.newSession(c.Base.Tree)
	defer s.close()
	l := ledger{session: s, change: c, good: c.Start, report: &Report{
		Base:     Base{c.Base.Hash.String(), c.Base.Title(), c.Why},
		Title:    c.Title,
		Findings: []rules.Finding{}, Unchecked: []Unchecked{},
	}}
	var uncopied []rules.Finding
	var reading sync.WaitGroup
	reading.Go(func() { uncopied = checkRecipients(c) })
	err := l.checkSteps(ctx)
	reading.Wait()
	l.report.Findings, l.report.Objects = append(l.report.Findings, uncopied...), len(s.checked)
	if err == nil {
		err = l.judgeTrampolines(ctx)
	}
	if err == nil && !rv.NoFixes {
		err = l.repairAll(ctx)
	}
	if err := cmp.Or(c.Start.Repo.Err(), err); err != nil {
		return nil, err
	}
	return l.close(), nil
}

// A ledger follows findings through a series: which patch brings each, and which takes it away.
type ledger struct {
	*session
	change *Change
	report *Report

	good    repo.Tree // the latest tree that Kbuild could prepare
	skipped []skippedStep
	open    []openFinding
	// repaired are faults of the base that a patch removed. If a later one puts them back, they are not new.
	repaired    []rules.Finding
	trampolines trampolines
}

type skippedStep struct {
	number  int
	changes []repo.Change
}

type openFinding struct {
	index    int            // in the report
	identity rules.Identity // as it is now, after any renames
	nominees []nominee
}

func (l *ledger) checkSteps(ctx context.Context) error {
	steps, previous := l.change.Steps, l.change.Start
	for n, step := range steps {
		if n%kbuild.KernelsKept == 0 && len(l.skipped) == 0 {
			if err := l.compileAhead(ctx, l.good, steps[n:min(len(steps), n+kbuild.KernelsKept)]); err != nil {
				return err
			}
		}
		l.report.Patches = append(l.report.Patches, step.Patch)
		if err := l.checkCode(ctx, step, previous.Diff(step.Commit.Tree)); err != nil {
			return err
		}
		previous = step.Commit.Tree
	}
	return nil
}

func (l *ledger) checkCode(ctx context.Context, step Step, changes []repo.Change) error {
	var watched []nominee
	for _, o := range l.open {
		watched = append(watched, o.nominees...)
	}
	v, err := l.compare(ctx, l.good, step.Commit.Tree, watched)
	var broken *brokenAfter
	if errors.As(err, &broken) {
		if len(l.skipped) == 0 {
			l.add(broken.finding(step.Commit.Tree), step.Patch.Number, nil)
		}
		l.skipped = append(l.skipped, skippedStep{step.Patch.Number, changes})
		return nil
	}
	if err != nil {
		return err
	}
	l.settle(v, step.Patch.Number)
	l.trampolines.note(v, step.Patch.Number)
	for _, f := range v.introduced {
		same := func(old rules.Finding) bool { return old.Identity() == f.Identity() }
		if n := slices.IndexFunc(l.repaired, same); n >= 0 {
			l.repaired = slices.Delete(l.repaired, n, n+1)
			continue
		}
		l.add(f, l.blame(f, step.Patch.Number, changes), v.involved(f))
	}
	l.report.Unchecked = slices.DeleteFunc(l.report.Unchecked, func(u Unchecked) bool { return u.unbuilt && v.used(u.File) })
	l.report.leaveUnchecked(v.unchecked...)
	l.good, l.skipped = step.Commit.Tree, nil
	return nil
}

// settle closes the open findings that this step repairs, and follows those that it moves.
func (l *ledger) settle(v *verdict, number int) {
	find := func(f rules.Finding) int {
		return slices.IndexFunc(l.open, func(o openFinding) bool { return o.identity == f.Identity() })
	}
	for _, m := range v.moved {
		if n := find(m.from); n >= 0 {
			l.open[n].identity, l.open[n].nominees = m.to.Identity(), v.involved(m.to)
		}
	}
	for _, f := range v.gone {
		if n := find(f); n >= 0 {
			l.report.Findings[l.open[n].index].FixedBy = number
			l.open = slices.Delete(l.open, n, n+1)
		} else if f.Rule != "build" {
			l.repaired = append(l.repaired, f)
		}
	}
	// A finding with no objects is about Kbuild itself, which has just worked.
	l.open = slices.DeleteFunc(l.open, func(o openFinding) bool {
		if o.nominees == nil {
			l.report.Findings[o.index].FixedBy = number
		}
		return o.nominees == nil
	})
}

// blame looks among the steps that could not be built for the one that touched the finding's file.
func (l *ledger) blame(f rules.Finding, number int, changes []repo.Change) int {
	for _, step := range slices.Backward(append(l.skipped, skippedStep{number, changes})) {
		if slices.ContainsFunc(step.changes, func(c repo.Change) bool { return c.Path == f.File || c.Path == f.TargetFile }) {
			return step.number
		}
	}
	return number
}

func (l *ledger) add(f rules.Finding, number int, nominees []nominee) {
	if f.Patch = number; f.Rule == "build" && l.change.Doubtful {
		f.Severity, f.Advice = rules.Warning, "A prerequisite of the series was not at hand, which may be the cause."
	}
	l.open = append(l.open, openFinding{len(l.report.Findings), f.Identity(), nominees})
	l.report.Findings = append(l.report.Findings, f)
}

func (l *ledger) close() *Report {
	r := l.report
	for _, step := range l.skipped {
		for _, c := range step.changes {
			if !Prose(c.Path) {
				r.leaveUnchecked(Unchecked{File: c.Path, Reason: "not compiled, as the build breaks before it"})
			}
		}
	}
	for n := range r.Findings {
		// Repaired within the series, a fault hurts only bisection.
		if f := &r.Findings[n]; f.FixedBy != 0 && f.Severity == rules.Error {
			f.Severity = rules.Warning
		}
	}
	order := func(f rules.Finding) int {
		return slices.IndexFunc(rules.All, func(rule *rules.Rule) bool { return rule.Name == f.Rule })
	}
	slices.SortStableFunc(r.Findings, func(a, b rules.Finding) int { return cmp.Or(a.Patch-b.Patch, order(a)-order(b)) })
	rules.Identify(r.Findings)
	l.describeBuild(r)
	return r
}
