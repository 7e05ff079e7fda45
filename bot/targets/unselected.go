package targets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/targets/reach"
)

// allmodconfig builds nearly everything, so it cannot show that a new call lacks a "select" or a "depends on".
// Where Kconfig seems to allow the caller without the callee, that configuration is built for the caller's
// object, and the rule link judges it like any other.

// A newCall is a symbol that an object leaves to others, and did not before the patch.
type newCall struct {
	reach.Call
	patch int
	// file is the changed one for which the object was compiled.
	file string
}

// newCalls starts with one that has no symbol, which says that the source has been compiled.
func newCalls(r *compare.Result, object string, patch int, file string) []newCall {
	call := reach.Call{Arch: r.After.Kernel.Target().Arch, Source: r.After.Output(object).Unit.Source}
	calls := []newCall{{Call: call}}
	for _, call.Symbol = range r.After.Program.Linkage.NewlyRequired(object, r.Before.Program.Linkage) {
		calls = append(calls, newCall{call, patch, file})
	}
	return calls
}

// addCalls takes those in the sources that no earlier job has compiled.
func (s *Schedule) addCalls(calls []newCall) {
	seen := map[string]bool{}
	for _, call := range s.calls {
		seen[call.Source] = true
	}
	s.calls = append(s.calls, slices.DeleteFunc(calls, func(call newCall) bool { return seen[call.Source] })...)
}

// forCalls goes by the Kconfig files as the whole change leaves them.
func (s *configSearch) forCalls(ctx context.Context) ([]*Job, error) {
	// There is nothing to add about a symbol that is known to be missing.
	skipped := map[string]bool{"": true}
	for _, f := range s.findings() {
		if f.Undefined() && f.FixedBy == 0 {
			skipped[f.Target] = true
		}
	}
	var calls []reach.Call
	seen := map[reach.Call]bool{}
	for _, call := range s.calls {
		if !seen[call.Call] && !skipped[call.Symbol] {
			calls = append(calls, call.Call)
		}
		seen[call.Call] = true
	}
	proposed, leftOut, err := s.finder.Unselected(ctx, s.span.Tip, calls, s.span.Limits.Configs)
	for _, call := range s.calls {
		if slices.Contains(leftOut, call.Call) {
			reason := "Kconfig may allow " + call.Source + " without " + call.Symbol + ", and " + reach.NoMoreTargets
			s.lines.Note(call.patch, plan.Gap{File: call.file, Reason: reason, Rule: "link"})
			s.left.Add("", call.file)
		}
	}
	var jobs []*Job
	for _, u := range proposed {
		jobs = append(jobs, s.jobFor(u))
	}
	return jobs, err
}

func (s *configSearch) jobFor(u reach.Unselected) *Job {
	sources := map[string][]string{}
	j := &Job{wanted: u.Variant, scope: &locate.Scope{Sources: sources}, callees: map[string]reach.Callee{}}
	for _, call := range s.calls {
		if callee, wanted := u.Callees[call.Call]; wanted {
			sources[call.file] = plan.Distinct(append(sources[call.file], call.Source))
			j.callees[call.Symbol] = callee
		}
	}
	return j
}

// missingDependency says which symbols Kconfig has left off.
func missingDependency(k *kbuild.Kernel, callee reach.Callee) string {
	var values []string
	for _, symbol := range callee.Symbols {
		switch {
		case !k.Selects(symbol):
			values = append(values, "CONFIG_"+symbol+"=n")
		case !k.Enabled(symbol):
			values = append(values, "CONFIG_"+symbol+"=m")
		}
	}
	if len(values) == 0 {
		return ""
	}
	const most = 3
	return fmt.Sprintf(` Kconfig allows the caller with %s, on which the definition in %s depends. `+
		`A "select" or a "depends on" may be missing.`, strings.Join(values[:min(len(values), most)], " and "), callee.Source)
}
