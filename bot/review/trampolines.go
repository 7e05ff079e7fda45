package review

import (
	"context"
	"slices"

	"kvet/bot/review/csource"
	"kvet/bot/review/repo"
	"kvet/rules"
)

// trampolines follows the return trampolines that a series adds and removes.
type trampolines struct {
	added   []addedTrampoline
	removed int
}

type addedTrampoline struct {
	rules.Trampoline
	patch int
	side  *side
}

func (t *trampolines) note(v *verdict, patch int) {
	if v.after == nil {
		return
	}
	before, after := v.before.pass.FindTrampolines(), v.after.pass.FindTrampolines()
	has := func(all []rules.Trampoline, name string) bool {
		return slices.ContainsFunc(all, func(other rules.Trampoline) bool { return other.Name == name })
	}
	for _, old := range before {
		n := slices.IndexFunc(t.added, func(a addedTrampoline) bool { return a.Name == old.Name })
		switch {
		case has(after, old.Name):
		case n >= 0:
			t.added = slices.Delete(t.added, n, n+1)
		default:
			t.removed++
		}
	}
	for _, now := range after {
		if !has(before, now.Name) {
			t.added = append(t.added, addedTrampoline{now, patch, v.after})
		}
	}
}

// judgeTrampolines runs the rule on the series as a whole.
func (l *ledger) judgeTrampolines(ctx context.Context) error {
	t := &l.trampolines
	if len(t.added) <= t.removed {
		return nil
	}
	existing, err := l.existingTrampolines(ctx, l.change.Start)
	if err != nil {
		return err
	}
	// One more place that installs an old trampoline adds none.
	t.added = slices.DeleteFunc(t.added, func(a addedTrampoline) bool { return slices.Contains(existing, a.Name) })
	pass := rules.Pass{Trampolines: rules.TrampolineChange{Removed: t.removed, Existing: existing}}
	for _, a := range t.added {
		pass.Trampolines.Added = append(pass.Trampolines.Added, a.Trampoline)
	}
	for _, f := range pass.Run() {
		a := t.added[slices.IndexFunc(t.added, func(a addedTrampoline) bool { return a.At == f.At })]
		a.side.locate(&f)
		f.Patch = a.patch
		l.report.Findings = append(l.report.Findings, f)
	}
	return nil
}

// existingTrampolines builds the code that tells the unwinder that it has made a return address, and
// then what refers to the symbols that really do.
func (s *session) existingTrampolines(ctx context.Context, t repo.Tree) ([]string, error) {
	c, err := s.newComparison(ctx, t, t)
	if err != nil {
		return nil, err
	}
	build := func(a csource.Answer) error {
		if err := c.grant(ctx, []request{{Answer: a}}, c.room.headers); err != nil {
			return err
		}
		return c.buildNominees(ctx)
	}
	if err := build(csource.Answer{Sources: c.search.SourcesWith("UNWIND_HINT_FUNC", "ANNOTATE_NOENDBR")}); err != nil {
		return nil, err
	}
	var q csource.Question
	for _, o := range c.after.pass.Program.Objects {
		for n := range o.Symbols {
			if sym := &o.Symbols[n]; sym.Global() && sym.Kind() != 0 && sym.Size > 0 && rules.MakesReturnAddress(sym) {
				q.Names = append(q.Names, sym.Name)
			}
		}
	}
	users := c.search.Users(q)
	// Only code of the architecture knows where a return address is.
	users.Sources = slices.DeleteFunc(users.Sources, func(name string) bool { return csource.Nearness(name, "arch/x86/Makefile") < 2 })
	if err := build(users); err != nil {
		return nil, err
	}
	var names []string
	for _, found := range c.after.pass.FindTrampolines() {
		names = append(names, found.Name)
	}
	slices.Sort(names)
	return names, nil
}
