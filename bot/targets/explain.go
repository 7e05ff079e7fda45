package targets

import (
	"context"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/report"
	"kvet/bot/targets/reach"
	"kvet/rules"
)

// explain gives the new findings of a further target the commands that show them, and the settings behind them.
func (j *Job) explain(ctx context.Context, r *compare.Result) error {
	for n := range r.New {
		f := &r.New[n]
		if j.wanted.Clang && f.Check == "" {
			f.Check = rules.Clang
		}
		var err error
		if f.Commands, err = j.commands(r, *f); err != nil {
			return err
		}
		if f.Undefined() && !f.IsCompileError() {
			f.Advice += aboutTheLink(r, *f)
		}
		if j.small == nil || r.After == nil {
			continue
		}
		fault := reach.Fault{Finding: f, Tree: r.After.Kernel.Tree, DotConfig: j.dotConfig()}
		how := ""
		if out := r.After.Output(f.Object); out != nil {
			fault.Source, fault.InModule = out.Unit.Source, out.Unit.Module != ""
			how = path.Base(f.Object) + " built in"
			if fault.InModule {
				how = path.Base(f.Object) + " in a module"
			}
		}
		j.sourceOf[f.Object] = fault.Source
		if err := j.finder.Explain(ctx, j.small, j.schedule.span.Start, fault); err != nil {
			return err
		}
		f.Advice = strings.TrimSpace(f.Advice + showsWith(f.Settings, how))
	}
	return nil
}

// aboutTheLink says what to expect of the commands for an undefined symbol.
func aboutTheLink(r *compare.Result, f rules.Finding) string {
	text := ""
	if broken := stopTheLink(r); len(broken) > 0 {
		text += " make gets to the link only once " + broken[0] + " compiles, so the commands skip that."
	}
	isOfModpost := func(f rules.Finding) bool { return f.Undefined() && !f.IsCompileError() && !isOfLd(r, f) }
	const named = 10 // MAX_UNRESOLVED_REPORTS
	ofModpost := slices.DeleteFunc(slices.Clone(r.New), func(other rules.Finding) bool { return !isOfModpost(other) })
	if isOfModpost(f) && len(ofModpost) > named {
		text += " modpost names ten undefined symbols, and only counts the rest."
	}
	return text
}

// isOfLd reports whether the fault is an undefined symbol of an object that is built in.
func isOfLd(r *compare.Result, f rules.Finding) bool {
	if r.After == nil || !f.Undefined() {
		return false
	}
	out := r.After.Output(f.Object)
	return out != nil && out.Unit.Module == ""
}

// stopTheLink returns the sources of vmlinux or of a module that are known not to compile.
func stopTheLink(r *compare.Result) []string {
	if r.After == nil {
		return nil
	}
	var sources []string
	for _, out := range r.After.Failures() {
		if out.Unit.Linked && kbuild.IsCode(out.Unit.Source) { // a generated object has its Makefile or a script there
			sources = append(sources, out.Unit.Source)
		}
	}
	return plan.Distinct(sources)
}

func showsWith(settings []string, how string) string {
	all := slices.DeleteFunc(append(slices.Clone(settings), how), func(text string) bool { return text == "" })
	if len(all) == 0 {
		return ""
	}
	return " It shows with " + report.And(all) + "."
}

// commands returns those that configure the target, and then make what has the finding.
func (j *Job) commands(r *compare.Result, f rules.Finding) ([]string, error) {
	var goals, skip []string
	switch scope := f.Scope(); {
	case scope == rules.KconfigScope:
	case r.After == nil || f.Object == "":
		goals = []string{"prepare"}
		if r.Broken != nil && r.Broken.Dir != "" {
			goals = []string{r.Broken.Dir + "/"}
		}
	case f.IsCompileError() || scope == rules.CompilerScope:
		goals = r.After.Output(f.Object).Unit.Goals()
		if f.Check == rules.ExtraWarnings {
			goals = slices.Insert(goals, 0, "W=1")
		}
	default:
		goals, skip = linkGoals(r, f), stopTheLink(r)
	}
	return j.Target.Commands(j.dotConfig(), goals, skip...)
}

// linkGoals leaves the modules out where the fault is for ld to name. modpost runs first, and may stop at theirs.
func linkGoals(r *compare.Result, f rules.Finding) []string {
	if isOfLd(r, f) || !r.After.Kernel.Enabled("MODULES") {
		return []string{"-k", "vmlinux"}
	}
	return []string{"-k", "vmlinux", "modules"}
}
