package review

import (
	"context"
	"slices"

	"kvet/bot/kbuild"
	"kvet/objcheck"
	"kvet/rules"
)

// What objtool says of an object alone and as part of vmlinux.o differs in one thing above all. In the
// link it sees which of the functions in other objects never return.

// unlistedDeadEnds returns those of an object's functions that objtool takes for dead ends only in a link.
func unlistedDeadEnds(k *kbuild.Kernel, out *kbuild.Output, o *objcheck.Object) []*objcheck.Symbol {
	if out.Failed() || !out.Unit.ValidatedLinked() {
		return nil
	}
	return slices.DeleteFunc(rules.DeadEnds(o), func(f *objcheck.Symbol) bool { return k.ListsNoReturn(f.Name) })
}

// deadEndsCalledBy returns those that the object refers to, and that are linked with it.
func (b *build) deadEndsCalledBy(o *objcheck.Object) []*objcheck.Symbol {
	return slices.DeleteFunc(slices.Clone(b.deadEnds), func(f *objcheck.Symbol) bool {
		together := b.program.Module(f.Section.Object) == b.program.Module(o)
		return !together || !slices.ContainsFunc(o.Symbols, func(s objcheck.Symbol) bool { return s.Section == nil && s.Name == f.Name })
	})
}

// validateWithDeadEnds has objtool look again at each object that calls one, with the two linked.
func (b *build) validateWithDeadEnds(ctx context.Context) error {
	for _, o := range b.program.Objects {
		caller := b.Output(o.Name)
		callees := b.deadEndsCalledBy(o)
		if len(callees) == len(b.validations[o.Name].DeadEnds) || caller.Failed() || !caller.Unit.ValidatedLinked() {
			continue
		}
		outputs := []*kbuild.Output{caller}
		for _, f := range callees {
			outputs = append(outputs, b.Output(f.Section.Object.Name))
		}
		linked, err := b.Kernel.ValidateLinked(ctx, slices.Compact(outputs))
		if err != nil {
			return err
		}
		b.validations[o.Name] = rules.Validation{Object: o, Log: linked.Log, DeadEnds: callees}
	}
	return nil
}

// silentOnceLinked reports whether a warning of objtool goes away when the object is linked with a function
// that it calls. The real build then does not print it.
func (w *workspace) silentOnceLinked(ctx context.Context, after *build, f rules.Finding) (bool, error) {
	callee, ok := rules.SuspectCallee(f)
	if !ok {
		return false, nil
	}
	unit := after.Output(f.Object).Unit
	if !unit.ValidatedLinked() {
		return false, nil
	}
	planner, b, _, err := w.newPlanner(ctx, after.Kernel.Tree, after.Kernel.Tree, w.limits)
	if err != nil {
		return false, err
	}
	question := rules.Question{Kind: rules.EveryProvider, Module: unit.Module, Symbol: callee}
	for chosen := after.involved(f); len(chosen) > 0; chosen = planner.Take() {
		if err := w.compile(ctx, b, chosen, nil); err != nil {
			return false, err
		}
		planner.Inquire([]rules.Inquiry{{Question: question, Object: f.Object}}, func(string) *kbuild.Unit { return unit })
		if err := planner.Widen(ctx, b.Results, b.Results); err != nil {
			return false, err
		}
		if len(b.validations[f.Object].DeadEnds) > 0 {
			break
		}
	}
	return !includes(rules.CheckValidation(b.validations[f.Object]), placeOf(f)), nil
}
