package targets

import (
	"context"
	"slices"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/targets/reach"
	"kvet/rules"
)

// allmodconfig has nearly everything on, so it cannot show what breaks with something off. Package reach works out
// the few small configurations in which a change can, and each is a job like any other.

// newCalls returns the symbols that an object leaves to others, and did not before the patch. It starts with one
// that has no symbol, which says that the source has been compiled.
func newCalls(r *compare.Result, object, file string) []reach.Call {
	call := reach.Call{Arch: r.After.Kernel.Target().Arch, Source: r.After.Output(object).Unit.Source, File: file}
	calls := []reach.Call{call}
	for _, call.Symbol = range r.After.Program.Linkage.NewlyRequired(object, r.Before.Program.Linkage) {
		calls = append(calls, call)
	}
	return calls
}

// losses returns the symbols whose users the link or modpost may now object to. chosenFor has the changed file of each object.
func losses(r *compare.Result, chosenFor map[string]string) []reach.Loss {
	var all []reach.Loss
	for _, in := range (rules.Comparison{Before: r.Before.Program.Linkage, After: r.After.Program.Linkage}).Ask() {
		isForUsers := in.Kind == rules.Users || in.Kind == rules.UsersInModules
		if old := r.Before.Output(in.Object); old != nil && isForUsers && (in.Rule == "link" || in.Rule == "section") {
			all = append(all, reach.Loss{File: chosenFor[in.Object], Source: old.Unit.Source, Symbol: in.Symbol})
		}
	}
	return all
}

// addCalls takes those in the sources that no earlier job has compiled.
func (s *Schedule) addCalls(calls []reach.Call) {
	seen := map[string]bool{}
	for _, call := range s.calls {
		seen[call.Source] = true
	}
	s.calls = append(s.calls, slices.DeleteFunc(calls, func(call reach.Call) bool { return seen[call.Source] })...)
}

// change is the whole one, from the first tree to the last. It leaves out what is known to be broken.
func (s *configSearch) change() reach.Change {
	limits := s.span.Limits
	c := reach.Change{Old: s.span.Start, New: s.span.Tip, MostConfigs: limits.Small, MostSources: limits.Reconfigured}
	c.BuiltFor, c.Elsewhere = map[string]*kbuild.Arch{}, map[string]*kbuild.Arch{}
	c.Usual = map[string][]*kbuild.Arch{}
	for file, built := range s.built {
		c.Usual[file] = built.usual
		c.BuiltFor[file] = built.target.Target.Arch
		if s.portable != nil && !built.beyondX86 {
			c.Elsewhere[file] = s.portable
		}
	}
	missing := map[string]bool{"": true}
	for _, f := range s.findings() {
		if f.Undefined() && f.FixedBy == 0 {
			missing[f.Target] = true
		}
	}
	c.Calls = slices.DeleteFunc(slices.Clone(s.calls), func(call reach.Call) bool { return missing[call.Symbol] })
	c.Losses = slices.DeleteFunc(plan.Distinct(s.losses), func(loss reach.Loss) bool { return missing[loss.Symbol] })
	if !s.settings.Quick {
		c.Files = s.lines.CodeFiles()
	}
	return c
}

func (s *configSearch) forRisks(ctx context.Context) ([]*Job, error) {
	s.learn()
	configs, gaps, err := s.finder.Small(ctx, s.change())
	for _, gap := range gaps {
		s.noteForFile(gap)
		s.left.Add("", gap.Later...)
	}
	var jobs []*Job
	for _, small := range configs {
		jobs = append(jobs, s.jobFor(small))
	}
	return jobs, err
}

func (s *configSearch) jobFor(small *reach.Small) *Job {
	scope := &locate.Scope{Sources: small.Sources(), Configured: true}
	return &Job{wanted: small.Variant(), scope: scope, why: small.Why(), small: small, finder: s.finder, sourceOf: map[string]string{}}
}

// forFewerSettings builds again what has a finding in a configuration that many files share, without the others.
// Nobody could read the hundreds of settings that a day of linux-next comes to.
func (s *configSearch) forFewerSettings(ctx context.Context) ([]*Job, error) {
	const readable, mostJobs = 40, 16
	var jobs []*Job
	for _, shared := range s.done {
		if shared.small == nil || len(shared.wanted.Settings) <= readable {
			continue
		}
		for _, source := range shared.faultySources() {
			configs, err := s.finder.Fewer(ctx, s.change(), shared.small, source)
			if err != nil {
				return nil, err
			}
			for _, small := range configs {
				if len(small.Variant().Settings) < len(shared.wanted.Settings) && len(jobs) < mostJobs {
					jobs = append(jobs, s.jobFor(small))
				}
			}
		}
	}
	return jobs, nil
}

// faultySources returns those with a finding that no other job has. That of Kconfig has "".
func (j *Job) faultySources() []string {
	var sources []string
	for _, f := range j.Findings {
		if source := j.sourceOf[f.Object]; !j.IsRepeat(f) && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// noteUnmet lists what a small configuration was made for, and does not have once Kconfig has settled it.
func (j *Job) noteUnmet() {
	if j.small == nil || j.latest == nil || j.latest.Tree != j.schedule.span.Tip {
		return
	}
	for _, gap := range j.finder.Unmet(j.small, j.latest.Tree, j.dotConfig()) {
		j.schedule.noteForFile(gap)
	}
}

// noteForFile lists a gap for each patch that changes its file.
func (s *Schedule) noteForFile(gap plan.Gap) {
	for _, patch := range s.lines.PatchesOf(gap.File) {
		s.lines.Note(patch, gap)
	}
}
