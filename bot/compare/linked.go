package compare

import (
	"context"
	"slices"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/objcheck"
	"kvet/rules"
)

// validateLinked has objtool look again at each object that calls a function which never returns, or that
// another jumps into, with the two linked. Those are what it sees in vmlinux.o, and not in an object alone.
func (b *Build) validateLinked(ctx context.Context, deadEnds []*objcheck.Symbol) error {
	assembly := slices.DeleteFunc(slices.Clone(b.Program.Objects), (*objcheck.Object).FromC)
	for _, o := range b.Program.Objects {
		callees := slices.DeleteFunc(slices.Clone(deadEnds), func(f *objcheck.Symbol) bool {
			together := b.Program.Module(f.Section.Object) == b.Program.Module(o)
			return !together || !slices.ContainsFunc(o.Symbols, func(s objcheck.Symbol) bool { return s.Section == nil && s.Name == f.Name })
		})
		caller := b.versions[o.Name]
		if !caller.unit.ValidatedLinked() {
			continue
		}
		outputs := []*kbuild.Output{caller.output}
		for _, f := range callees {
			outputs = append(outputs, b.versions[f.Section.Object.Name].output)
		}
		for _, other := range assembly {
			output := b.versions[other.Name].output
			if b.Program.Module(other) == b.Program.Module(o) && !slices.Contains(outputs, output) && rules.JumpsInto(other, o) {
				outputs = append(outputs, output)
			}
		}
		if len(outputs) == 1 {
			continue
		}
		linked, err := kbuild.LinkerOf(b.Kernel).Validate(ctx, slices.Compact(outputs))
		if err != nil {
			return err
		}
		b.validations[o.Name] = rules.Validation{Object: o, Log: linked.Log, Linked: true, DeadEnds: callees}
	}
	return nil
}

// runTrials has the tree's tools judge what the summaries only suspect.
func (b *Build) runTrials(ctx context.Context) error {
	for _, t := range b.Program.Trials() {
		var outputs []*kbuild.Output
		for _, object := range t.Objects {
			outputs = append(outputs, b.versions[object].output)
		}
		verdict, err := kbuild.LinkerOf(b.Kernel).RunTrial(ctx, t, outputs)
		if err != nil {
			return err
		}
		b.Program.Logs.Trials[t.Name] = verdict.Log
		for _, object := range t.Objects {
			b.untried[object] = verdict.Trouble
		}
	}
	return nil
}

// linkImages has the vDSO, or the like, linked once one of its objects has changed.
func (c *comparison) linkImages(old, now *version) {
	if now != nil && now.unit.Image != "" && (old == nil || !slices.Equal(old.summary.Sections, now.summary.Sections)) {
		c.plan.Add(plan.Unit{Dir: now.unit.Dir.Path, Object: now.unit.Image})
	}
}
