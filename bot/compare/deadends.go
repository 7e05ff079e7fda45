package compare

import (
	"context"
	"slices"

	"kvet/bot/kbuild"
	"kvet/objcheck"
	"kvet/rules"
)

// validateWithDeadEnds has objtool look again at each object that calls a function which never returns, with the
// two linked. That is the one thing above all that it sees in vmlinux.o, and not in an object alone.
func (b *Build) validateWithDeadEnds(ctx context.Context, deadEnds []*objcheck.Symbol) error {
	for _, o := range b.Program.Objects {
		callees := slices.DeleteFunc(slices.Clone(deadEnds), func(f *objcheck.Symbol) bool {
			together := b.Program.Module(f.Section.Object) == b.Program.Module(o)
			return !together || !slices.ContainsFunc(o.Symbols, func(s objcheck.Symbol) bool { return s.Section == nil && s.Name == f.Name })
		})
		caller := b.versions[o.Name]
		if len(callees) == 0 || !caller.unit.ValidatedLinked() {
			continue
		}
		outputs := []*kbuild.Output{caller.output}
		for _, f := range callees {
			outputs = append(outputs, b.versions[f.Section.Object.Name].output)
		}
		linked, err := b.Kernel.ValidateLinked(ctx, slices.Compact(outputs))
		if err != nil {
			return err
		}
		b.validations[o.Name] = rules.Validation{Object: o, Log: linked.Log, DeadEnds: callees}
	}
	return nil
}
