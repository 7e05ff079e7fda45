package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// compileEverything builds both kernels whole, and then adds to the builds the few objects that take part
// in any finding. The cache keeps each object, so an interrupted run resumes.
func (w *workspace) compileEverything(ctx context.Context, planner *plan.Planner, before, after *build) error {
	// The planner only says which objects are the evidence for which file.
	if err := planner.Attribute(ctx); err != nil {
		return err
	}
	var suspects []plan.Choice
	var outlines [2]map[plan.Choice]rules.Outline
	for side, b := range []*build{before, after} {
		d, err := w.digestAll(ctx, b)
		if err != nil {
			return err
		}
		suspects = append(suspects, d.suspects...)
		outlines[side] = d.outlines
	}
	// An object that looks the same to the others brings no new fault to the link.
	for side := range outlines {
		for choice, outline := range outlines[side] {
			if outlines[1-side][choice] != outline {
				suspects = append(suspects, choice)
			}
		}
	}
	slices.SortFunc(suspects, func(a, b plan.Choice) int { return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Dir, b.Dir)) })
	if err := w.compileBoth(ctx, before, after, slices.Compact(suspects), nil); err != nil {
		return err
	}
	return w.answerQuestions(ctx, planner, before, after)
}

// A digest is the little that is kept of each object when every one of a kernel is built.
type digest struct {
	// suspects have a finding of their own, or do not compile.
	suspects []plan.Choice
	// warned are the compiler's warnings so far. One object is enough to show each.
	warned   map[string]bool
	outlines map[plan.Choice]rules.Outline
	// These hold objects by a symbol of code.
	defining  map[string][]plan.Choice
	exposing  map[string][]plan.Choice // it must not be pointed at, or not everywhere
	pointing  map[string][]plan.Choice
	depending map[string][]plan.Choice // on what its definition is like in any other way
}

func (w *workspace) digestAll(ctx context.Context, b *build) (*digest, error) {
	units, err := b.Kernel.AllUnits(ctx)
	if err != nil {
		return nil, err
	}
	d := digest{
		warned:    map[string]bool{},
		outlines:  map[plan.Choice]rules.Outline{},
		defining:  map[string][]plan.Choice{},
		exposing:  map[string][]plan.Choice{},
		pointing:  map[string][]plan.Choice{},
		depending: map[string][]plan.Choice{},
	}
	defer func() { w.builder.Stage = "" }()
	const batch = 64
	for done := 0; done < len(units); done += batch {
		w.builder.Stage = fmt.Sprintf("%d of %d objects", done, len(units))
		outputs, err := b.Kernel.Compile(ctx, units[done:min(len(units), done+batch)])
		if err != nil {
			return nil, err
		}
		for _, out := range outputs {
			b.Add(out)
			if err := w.digest(&d, b.Kernel, b.program, out); err != nil {
				return nil, err
			}
		}
	}
	for symbol, referrers := range d.pointing {
		if definers := d.exposing[symbol]; len(definers) > 0 {
			d.suspects = append(d.suspects, slices.Concat(definers, referrers)...)
		}
	}
	for symbol, users := range d.depending {
		d.suspects = append(d.suspects, slices.Concat(d.defining[symbol], users)...)
	}
	return &d, nil
}

func (d *digest) hasNewWarning(out *kbuild.Output) bool {
	known := len(d.warned)
	for _, f := range rules.CheckCompilations([]rules.Compilation{compilationOf(out)}) {
		d.warned[fmt.Sprintln(f.File, f.Line, f.Message, f.Listing)] = true
	}
	return len(d.warned) > known
}

// digest judges one object alone, in a copy of a program that has no objects yet.
func (w *workspace) digest(d *digest, k *kbuild.Kernel, alone rules.Program, out *kbuild.Output) error {
	choice := plan.ChoiceOf(out.Unit)
	if out.Failed() {
		d.suspects = append(d.suspects, choice)
		return nil
	}
	w.checked[choice.Object] = true
	if d.hasNewWarning(out) || out.Validation.Log != "" || out.Validation.Trouble != "" && out.Validation.Ran {
		d.suspects = append(d.suspects, choice)
	}
	if !out.Unit.Linked {
		return nil
	}
	o, err := w.parse(out)
	if err != nil {
		return err
	}
	alone.Add(o, out.Unit.Module)
	d.outlines[choice] = alone.Outline(o)
	if len(alone.Check()) > 0 || len(o.Gaps) > 0 || len(unlistedDeadEnds(k, out, o)) > 0 {
		d.suspects = append(d.suspects, choice)
	}
	bySymbol := map[rules.LookupKind]map[string][]plan.Choice{
		rules.Referrers: d.exposing,
		rules.Definers:  d.pointing,
		rules.Mentions:  d.depending,
	}
	for _, lookup := range alone.Widen(rules.Revision{New: o}) {
		objects := bySymbol[lookup.Kind]
		for _, symbol := range slices.Compact(slices.Sorted(slices.Values(lookup.Symbols))) {
			objects[symbol] = append(objects[symbol], choice)
		}
	}
	for _, symbol := range rules.GlobalCode(o) {
		d.defining[symbol.Name] = append(d.defining[symbol.Name], choice)
		// Others may point into the middle of assembly.
		if csource.IsAssembly(out.Unit.Source) {
			d.exposing[symbol.Name] = append(d.exposing[symbol.Name], choice)
		}
	}
	return nil
}
