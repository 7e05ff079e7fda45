package targets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/report"
	"kvet/rules"
)

// Report says what the finished jobs have built and found, with the findings that need no build.
func (s *Schedule) Report(unbuilt ...rules.Finding) *report.Report {
	r := &report.Report{
		Findings:  append([]rules.Finding{}, slices.Concat(s.findings(), unbuilt)...), // in JSON an empty list, and not null
		Fixed:     s.fixed(),
		Evidence:  s.lines.Records(),
		Unchecked: append(s.lines.Unchecked(), s.skippedRules()...),
		Sampled:   s.sampled,
		Checks:    s.checksSoFar(),
	}
	slices.SortStableFunc(r.Findings, func(a, b rules.Finding) int { return cmp.Or(a.Patch-b.Patch, rules.Compare(a, b)) })
	rules.Identify(r.Findings)
	rules.Identify(r.Fixed)
	for _, t := range s.targets {
		s.describe(r, t)
	}
	for _, j := range s.done {
		if j.leader != nil && j.Kbuild != nil {
			r.Compiled += j.Kbuild.Compiled()
			r.Log += j.log.String()
		}
	}
	// The arguments are those that show the first finding.
	shown := s.targets[0]
	if n := slices.IndexFunc(s.done, func(j *Job) bool { return len(j.Findings) > 0 }); n >= 0 && s.done[n].IsOwn() {
		shown = cmp.Or(s.done[n].leader, s.done[n]).target
	}
	if r.Config != "" || len(r.Further) > 0 {
		r.Arguments = shown.Target.Flags()
	}
	return r
}

// checksSoFar lists those that have run or could not. The rules about a message need no tool, and always do.
func (s *Schedule) checksSoFar() []report.Check {
	var all []report.Check
	for _, name := range s.settings.Checks {
		own := slices.DeleteFunc(slices.Clone(s.checks), func(c report.Check) bool { return c.Name != name })
		slices.SortStableFunc(own, func(a, b report.Check) int { return len(b.Missing) - len(a.Missing) })
		if name == "fixes" || name == "signoff" {
			own = []report.Check{{Name: name}}
		}
		all = append(all, own[:min(len(own), 1)]...)
	}
	return all
}

// describe adds what was built for a target, and how.
func (s *Schedule) describe(r *report.Report, t *target) {
	isOwn := t.variant.Arch == nil
	if t.Kbuild == nil {
		return
	}
	r.Compiled += t.Kbuild.Compiled()
	r.Objects += len(t.checked)
	if t.latest != nil && (isOwn || s.settings.Further.names(t.variant)) {
		r.Unapplied = plan.Distinct(append(r.Unapplied, t.latest.Unapplied()...))
	}
	hasFinding := slices.ContainsFunc(r.Findings, func(f rules.Finding) bool { return !isOwn && f.Variant == t.variant.String() })
	switch {
	case isOwn && r.Config == "":
		r.Arch, r.Config, r.Compiler, r.DotConfig = t.Target.Arch.Name, t.Kbuild.ConfigName(), t.Kbuild.Compiler(), t.dotConfig()
	case isOwn:
		r.Config += fmt.Sprintf("; profile %s: %s", t.Target.Name, t.Kbuild.ConfigName())
		if !strings.Contains(r.Compiler, t.Kbuild.Compiler()) {
			r.Compiler += "; " + t.Kbuild.Compiler()
		}
	case t.log.Len() > 0 || t.hasEvidence || hasFinding: // or else it builds none of the files
		further := report.FurtherTarget{Variant: t.variant.String(), Name: t.name(), Compiler: t.Kbuild.Compiler(), Objects: len(t.checked)}
		further.Why = t.why
		r.Further = append(r.Further, further)
		r.Log += "# For " + t.builtFor() + "\n\n"
	}
	r.Log += t.log.String()
}

// skippedRules lists those that none of the user's own configurations lets run.
func (s *Schedule) skippedRules() []evidence.Unchecked {
	var all []evidence.Unchecked
	for _, rule := range s.targets[0].skipped {
		if !slices.ContainsFunc(s.own(), func(t *target) bool { return !slices.Contains(t.skipped, rule) }) {
			needed := strings.Join(rule.Needs.Mitigations.Names(), " or ")
			reason := "the configuration lacks the mitigation " + needed + ", so the rule " + rule.Name + " did not run"
			all = append(all, evidence.Unchecked{File: ".config", Reason: reason})
		}
	}
	return all
}
