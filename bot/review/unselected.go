package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/targets/reach"
	"kvet/objcheck"
	"kvet/rules"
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

func newCalls(v *verdict, patch int) []newCall {
	if v.after == nil {
		return nil
	}
	var calls []newCall
	seen := map[string]bool{}
	for _, change := range v.before.Kernel.Tree.Diff(v.after.Kernel.Tree) {
		for _, object := range v.compiled.ChosenFor(change.Path) {
			old, now := v.before.objects[object], v.after.objects[object]
			if seen[object] || old == now || !v.after.Compiled(object) || v.after.Output(object).Unit.Prelinked {
				continue
			}
			seen[object] = true
			had := undefinedIn(old)
			for _, symbol := range undefinedIn(now) {
				if !slices.Contains(had, symbol) {
					call := reach.Call{Arch: v.after.Kernel.Target().Arch, Source: v.after.Output(object).Unit.Source, Symbol: symbol}
					calls = append(calls, newCall{Call: call, patch: patch, file: change.Path})
				}
			}
		}
	}
	return calls
}

// undefinedIn returns the symbols that an object cannot be linked without. The object may be nil.
func undefinedIn(o *objcheck.Object) []string {
	if o == nil {
		return nil
	}
	var names []string
	for n := range o.Symbols {
		if s := &o.Symbols[n]; s.Undefined() && !s.Weak() {
			names = append(names, s.Name)
		}
	}
	return names
}

// noteCalls takes a further target's calls in the sources that no earlier target has compiled.
func (f *further) noteCalls(p *pass) {
	for _, call := range p.calls {
		if !slices.Contains(f.seenSources, call.Source) {
			f.calls = append(f.calls, call)
		}
	}
	for _, sources := range p.compiledFor {
		f.seenSources = append(f.seenSources, sources...)
	}
}

// tryCalls goes by the Kconfig files as the whole series leaves them.
func (s *configSearch) tryCalls(ctx context.Context) error {
	var calls []reach.Call
	for _, call := range s.calls {
		if !slices.Contains(calls, call.Call) && !s.alreadyFails(call.Symbol) {
			calls = append(calls, call.Call)
		}
	}
	proposed, leftOut, err := s.finder.Unselected(ctx, s.change.tip(), calls, s.mostConfigs())
	if err != nil {
		return err
	}
	for _, u := range proposed {
		if err := s.build(ctx, s.requestFor(u)); err != nil {
			return err
		}
		s.nameCallees(u)
	}
	for _, call := range s.calls {
		if slices.Contains(leftOut, call.Call) {
			reason := "Kconfig may allow " + call.Source + " without " + call.Symbol + ", and the budget allows no more targets"
			s.report.leaveUnsettled(Unchecked{File: call.file, Reason: reason, Patches: []int{call.patch}, Rule: linkRule})
		}
	}
	return nil
}

const linkRule = "link"

// alreadyFails reports whether the default target has shown that the symbol cannot be linked.
func (s *configSearch) alreadyFails(symbol string) bool {
	return slices.ContainsFunc(s.report.Findings, func(f rules.Finding) bool {
		return f.Undefined() && f.Target == symbol && f.FixedBy == 0
	})
}

func (s *configSearch) requestFor(u reach.Unselected) request {
	r := request{variant: u.Variant, sources: map[string][]string{}}
	for _, call := range s.calls {
		if _, wanted := u.Callees[call.Call]; wanted && !slices.Contains(r.sources[call.file], call.Source) {
			r.sources[call.file] = append(r.sources[call.file], call.Source)
		}
	}
	return r
}

// nameCallees adds to the findings of a target which symbols Kconfig has left off there.
func (s *configSearch) nameCallees(u reach.Unselected) {
	n := slices.IndexFunc(s.opened, func(t *furtherTarget) bool { return t.variant.String() == u.Variant.String() })
	if n < 0 || s.opened[n].latest == nil {
		return
	}
	callees := map[string]reach.Callee{}
	for call, callee := range u.Callees {
		callees[call.Symbol] = callee
	}
	for i := range s.found {
		f := &s.found[i]
		if callee, known := callees[f.Target]; known && f.Undefined() && f.Variant == u.Variant.String() {
			f.Advice += missingDependency(s.opened[n].latest, callee)
		}
	}
}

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
