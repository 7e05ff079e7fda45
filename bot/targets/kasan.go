package targets

import (
	"context"
	"slices"

	"kvet/bot/compare"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// kvet's configurations leave the sanitizers off. With KASAN an atomic operation becomes a call, and a plain inline
// function is no longer inlined, so noinstr code that is sound without it may not be.

// mayBeNoinstr reports whether a changed item is such code, or can be part of it.
func mayBeNoinstr(it csource.Item) bool {
	markers := []string{"noinstr", "__cpuidle", "__always_inline", "instrumentation_begin", "DEFINE_IDTENTRY_RAW", "DEFINE_IDTENTRY_RAW_ERRORCODE"}
	return it.Kind == csource.Macro || slices.ContainsFunc(markers, it.Mentions)
}

// noteNoinstr takes the objects with noinstr code that a changed file may alter.
func (s *Schedule) noteNoinstr(r *compare.Result, file string) {
	before, after := r.Before.Kernel, r.After.Kernel
	objects := slices.DeleteFunc(slices.Clone(r.Evidence.ChosenFor(file)), func(object string) bool {
		return !r.After.Compiled(object) || !r.After.Program.Linkage.HasNoinstr(object) || csource.IsAssembly(r.After.Output(object).Unit.Source)
	})
	if len(objects) == 0 || !after.Enabled("NOINSTR_VALIDATION") || after.Enabled("KASAN") {
		return
	}
	if slices.ContainsFunc(csource.Changed(before.Tree.Read(file), after.Tree.Read(file)).Items(), mayBeNoinstr) {
		for _, object := range objects {
			s.noinstr[file] = append(s.noinstr[file], r.After.Output(object).Unit.Source)
		}
	}
}

func (s *Schedule) forKASAN(context.Context) ([]*Job, error) {
	v := kbuild.Variant{Arch: kbuild.DefaultArch, Settings: []string{"CONFIG_KASAN=y"}}
	return []*Job{{wanted: v, scope: &locate.Scope{Sources: s.noinstr}, why: []string{"noinstr code"}, only: rules.Noinstr}}, nil
}
