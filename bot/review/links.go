package review

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// inquire hands the planner what the rules ask of two builds. For a build that is judged alone, both are the same.
func (w *workspace) inquire(planner *plan.Planner, before, after *build, extent extent) {
	asked := rules.Comparison{Before: &before.program, After: &after.program, Earlier: w.questions}.Ask()
	if before != after && len(w.questions) > 0 { // or what the change has repaired would not be seen to go
		asked = append(asked, rules.Comparison{Before: &before.program, After: &before.program, Earlier: w.questions}.Ask()...)
	}
	if extent == goneFaults {
		// An object that did not compile looks new in every symbol, or gone. Only what it needs can be settled.
		isMended := func(in rules.Inquiry) bool { return before.Failed(in.Object) }
		asked = slices.DeleteFunc(asked, func(in rules.Inquiry) bool { return isMended(in) && in.IsAboutOffer() })
		undoing := rules.Comparison{Before: &after.program, After: &before.program}.Ask()
		for _, in := range slices.DeleteFunc(undoing, isMended) {
			in.Undoing = true
			asked = append(asked, in)
		}
	}
	asked = slices.DeleteFunc(asked, w.leavesToOtherTarget)
	for _, inquiry := range asked {
		w.asked[inquiry.Question] = true
	}
	planner.Inquire(asked, func(object string) *kbuild.Unit {
		return cmp.Or(after.Output(object), before.Output(object)).Unit
	})
}

// leavesToOtherTarget spares a second search for users and rivals. What an object needs must be there in each target.
func (w *workspace) leavesToOtherTarget(in rules.Inquiry) bool {
	return w.askedElsewhere[in.Question] && in.Kind != rules.Providers && in.Kind != rules.EveryProvider
}

// rememberQuestions keeps those that findings rest on, so that every later build answers them too.
func (w *workspace) rememberQuestions(findings []rules.Finding) {
	for _, f := range findings {
		for _, q := range f.Questions {
			if !slices.Contains(w.questions, q) {
				w.questions = append(w.questions, q)
			}
		}
	}
}

// answerQuestions compiles what the rules ask for of two builds, until they ask for nothing that can be found.
func (w *workspace) answerQuestions(ctx context.Context, planner *plan.Planner, before, after *build) error {
	for {
		w.inquire(planner, before, after, newFaults)
		if err := planner.Widen(ctx, before.Results, after.Results); err != nil {
			return err
		}
		chosen := planner.Take()
		if len(chosen) == 0 {
			return nil
		}
		if err := w.compileBoth(ctx, before, after, chosen, nil); err != nil {
			return err
		}
	}
}

// answerAgain adds to a build of a few objects the others that earlier findings' questions call for in its tree.
func (w *workspace) answerAgain(ctx context.Context, b *build) error {
	b.program.Answers = map[rules.Question][]string{}
	if len(rules.Comparison{Before: &b.program, After: &b.program, Earlier: w.questions}.Ask()) == 0 {
		return nil
	}
	planner, _, _, err := w.newPlanner(ctx, b.Kernel.Tree, b.Kernel.Tree, w.limits)
	if err != nil {
		return err
	}
	err = w.answerQuestions(ctx, planner, b, b)
	b.program.Answers = planner.Answers()
	return err
}

// placeByWords gives a line to a finding in data or in an export, for which an object has none. One about a
// whole function in assembly goes to its name, and what is missing from a file belongs at its end.
func placeByWords(t git.Tree, f *rules.Finding) {
	aboutFunction := csource.IsAssembly(f.File) && slices.Equal(f.Words, []string{f.Symbol})
	if len(f.Words) == 0 || f.Line > 0 && !aboutFunction {
		return
	}
	src := t.Read(f.File)
	f.Line = cmp.Or(csource.LineOf(src, f.Words), f.Line)
	if f.Line == 0 && f.Symbol == "" {
		f.Line = bytes.Count(src, []byte("\n"))
	}
}
