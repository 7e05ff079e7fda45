package targets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/checkers"
	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/report"
	"kvet/rules"
)

// Checks names those that run beside the build. The zero value is none.
type Checks []string

// AllChecks lists them in the order in which a report does.
func AllChecks() Checks {
	all := Checks{rules.ExtraWarnings, rules.Clang}
	for _, c := range checkers.All() {
		all = append(all, c.Name)
	}
	for _, r := range rules.All {
		if r.Scope() == rules.MessageScope {
			all = append(all, r.Name)
		}
	}
	return all
}

// ParseChecks reads the list of --checks. One that only takes checks out, or is empty, starts from all.
func ParseChecks(words []string) (Checks, error) {
	var named, excluded Checks
	adds := false
	for _, word := range words {
		name, minus := strings.CutPrefix(strings.TrimSpace(word), "-")
		meant := slices.DeleteFunc(AllChecks(), func(check string) bool { return !strings.EqualFold(name, check) && !strings.EqualFold(name, "all") })
		switch {
		case name == "" && !minus:
		case len(meant) == 0 && !strings.EqualFold(word, noneWord):
			return nil, fmt.Errorf(`checks: there is no check %q; choose from %s, "all" and "none"`, name, strings.Join(AllChecks(), ", "))
		case minus:
			excluded = append(excluded, meant...)
		default:
			named = append(named, meant...)
			adds = true
		}
	}
	return slices.DeleteFunc(AllChecks(), func(check string) bool { return adds && !named.Has(check) || excluded.Has(check) }), nil
}

// Has reports whether the check is one of them.
func (c Checks) Has(check string) bool { return slices.Contains(c, check) }

// Chosen leaves out the findings of the others.
func (c Checks) Chosen(findings []rules.Finding) []rules.Finding {
	return slices.DeleteFunc(findings, func(f rules.Finding) bool { return !c.Has(f.Check) })
}

// buildOptions adds the checks to the options.
func (s Settings) buildOptions() compare.Options {
	options := s.Options
	options.Build.Checkers = checkers.All()
	options.Build.ExtraWarnings = s.Checks.Has(rules.ExtraWarnings)
	return options
}

// noteCheck records that a check has run, or why it could not.
func (s *Schedule) noteCheck(name, missing string) {
	if check := (report.Check{Name: name, Missing: missing}); !slices.Contains(s.checks, check) {
		s.checks = append(s.checks, check)
	}
}

// forCheckers gives a job for each checker, on each target that was the first to compile one of its files.
func (s *Schedule) forCheckers(ctx context.Context) ([]*Job, error) {
	var jobs []*Job
	for _, c := range s.checkers {
		if why := s.whyOff(c); why != "" {
			s.leaveUnread(c, s.lines.Files(), why)
			continue
		}
		for _, t := range s.targets {
			job := &Job{target: t, scope: &locate.Scope{Sources: s.subjectsOf(c, t), Checker: c}}
			if len(job.scope.Sources) == 0 {
				continue
			}
			why, err := s.whyNot(ctx, c, t)
			if err != nil {
				return nil, err
			}
			if why != "" {
				s.leaveUnread(c, job.files(), why)
				continue
			}
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

func (s *Schedule) leaveUnread(c *kbuild.Checker, files []string, why string) {
	for _, file := range files {
		s.lines.Unread(c, file, "not read by "+c.Title+", as "+why)
	}
}

func (s *Schedule) subjectsOf(c *kbuild.Checker, t *target) map[string][]string {
	subjects := map[string][]string{}
	for _, file := range s.lines.Files() {
		built := s.built[file]
		if built.target != t && (built.target != nil || t != s.targets[0]) {
			continue
		}
		if some := c.Subjects(kbuild.Change{Before: s.span.Start, After: s.span.Tip, File: file, Compiled: built.sources}); len(some) > 0 {
			subjects[file] = plan.Distinct(some)
		}
	}
	return subjects
}

// whyOff returns "" if the user wants the checker to run.
func (s *Schedule) whyOff(c *kbuild.Checker) string {
	switch {
	case !s.settings.Checks.Has(c.Name):
		return "that check is off"
	case s.settings.Quick && !c.Quick:
		return "a quick check leaves that out"
	}
	return ""
}

// whyNot returns "" if the checker can run on the target.
func (s *Schedule) whyNot(ctx context.Context, c *kbuild.Checker, t *target) (string, error) {
	if err := c.Missing(); err != nil {
		s.noteCheck(c.Name, err.Error())
		return err.Error(), nil
	}
	k, err := t.Prepare(ctx, s.span.Start)
	if broken := (*kbuild.BrokenError)(nil); errors.As(err, &broken) {
		s.noteCheck(c.Name, whyBroken(broken, s.span.Start))
		return whyBroken(broken, s.span.Start), nil
	}
	if err != nil {
		return "", err
	}
	why, err := c.Unusable(ctx, k)
	if why != "" {
		s.noteCheck(c.Name, why)
	}
	return why, err
}

// noteRead is the end of Compare for a checker's job.
func (j *Job) noteRead(patch int, r *compare.Result) {
	c, s := j.scope.Checker, j.schedule
	if r.After == nil {
		return
	}
	if len(r.After.Outputs) > 0 {
		s.noteCheck(c.Name, "")
	}
	for n := range r.New {
		f := &r.New[n]
		if kbuild.IsCheckDir(r.Watch(*f).Units[0].Dir) {
			f.Check = c.Name
		}
	}
	r.New = slices.DeleteFunc(r.New, func(f rules.Finding) bool { return f.Check != c.Name })
	for _, gap := range r.Evidence.Gaps {
		j.later = append(j.later, gap.Later...)
		for _, file := range j.filesFor(gap.File) {
			if !s.lines.Unread(c, file, gap.Reason) {
				s.lines.Note(patch, plan.Gap{File: file, Reason: c.Title + ": " + gap.Reason, LeftOut: gap.LeftOut, Rule: rules.RuleOfCheck(c.Name).Name})
			}
		}
	}
	s.lines.Read(c, patch, r.After.Results)
	for _, out := range r.After.Outputs {
		for _, file := range j.filesFor(out.Unit.Source) {
			if out.Failed() {
				s.lines.Unread(c, file, "does not build")
			}
		}
	}
}

// filesFor returns the changed files on whose behalf a subject is checked.
func (j *Job) filesFor(subject string) []string {
	var files []string
	for file, subjects := range j.scope.Sources {
		if file == subject || slices.Contains(subjects, subject) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return files
}

// forClang gives a job for the changed sources that no job has compiled with clang.
func (s *Schedule) forClang(ctx context.Context) ([]*Job, error) {
	var jobs []*Job
	for _, t := range s.targets {
		v := t.variant
		v.Arch, v.Clang = t.Target.Arch, true
		sources := map[string][]string{}
		for _, file := range s.lines.CodeFiles() {
			if built := s.built[file]; built.target == t && !built.byClang && strings.HasSuffix(file, ".c") {
				sources[file] = []string{file}
			}
		}
		if len(sources) == 0 || v.Rust || !v.Arch.HasClang() || !s.settings.Further.Auto {
			continue
		}
		if _, err := s.derive(ctx, v); err != nil {
			s.noteCheck(rules.Clang, err.Error())
			continue
		}
		jobs = append(jobs, &Job{wanted: v, scope: &locate.Scope{Sources: sources}, why: []string{"clang's warnings"}, only: rules.RuleOfCheck(rules.Clang)})
	}
	return jobs, nil
}
