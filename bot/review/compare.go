package review

import (
	"context"
	"errors"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/objcheck"
	"kvet/rules"
)

// A comparison asks what is wrong with one tree and not with another.
type comparison struct {
	before, after git.Tree
	// watched are built whatever has changed, to see what becomes of earlier findings.
	watched []plan.Choice
	// lastGoodObjects has a key for each object that an earlier patch broke, with its version from
	// before that. That is nil for one which has never compiled.
	lastGoodObjects map[string]*objcheck.Object
	extent          extent
	// only, if set, is the part of the change that is looked at.
	only *plan.Selection
}

// An extent says how much a comparison looks for.
type extent uint8

const (
	newFaults  extent = iota
	goneFaults        // those too, wherever they were
)

// compare plans, compiles and widens until nothing is added, and then judges. If Kbuild itself fails on
// the later tree alone, the error is a brokenByChange.
func (w *workspace) compare(ctx context.Context, c comparison) (*verdict, error) {
	if w.hasNothingToBuild(c) {
		return &verdict{}, nil
	}
	return w.compareBuilds(ctx, c)
}

// compareBuilds prepares both trees even if no object is chosen.
func (w *workspace) compareBuilds(ctx context.Context, c comparison) (*verdict, error) {
	planner, before, after, err := w.newPlanner(ctx, c.before, c.after, w.limits)
	if err != nil {
		return nil, w.attribute(ctx, c, err)
	}
	if c.only != nil {
		planner.Select(*c.only)
	}
	planner.Add(c.watched...)
	if err := w.compileChanges(ctx, c, planner, before, after); err != nil {
		return nil, w.attribute(ctx, c, err)
	}
	after.program.Answers = planner.Answers()
	before.program.Answers = after.program.Answers
	v := judge(c, planner, w.search, before, after)
	w.rememberQuestions(v.introduced)
	return v, nil
}

func (w *workspace) hasNothingToBuild(c comparison) bool {
	if c.only != nil && len(c.only.Files)+len(c.only.Sources)+len(c.watched) == 0 {
		return true
	}
	return len(w.codeChanges(c.before, c.after)) == 0
}

func (w *workspace) compileChanges(ctx context.Context, c comparison, planner *plan.Planner, before, after *build) error {
	if err := planner.AddChanges(ctx); err != nil {
		return err
	}
	defer func() { w.builder.Stage = "" }()
	chosen := planner.Take()
	for {
		if err := w.compileBoth(ctx, before, after, chosen, c.lastGoodObjects); err != nil {
			return err
		}
		for _, choice := range chosen {
			askRules(planner, before, after, choice.Object, c.extent)
		}
		w.inquire(planner, before, after, c.extent)
		if err := planner.Widen(ctx, before.Results, after.Results); err != nil {
			return err
		}
		chosen = planner.Take()
		if len(chosen) == 0 {
			return nil
		}
		w.builder.Stage = planner.Stage()
	}
}

func (w *workspace) compileBoth(ctx context.Context, before, after *build, chosen []plan.Choice, lastGood map[string]*objcheck.Object) error {
	if err := w.compile(ctx, before, chosen, lastGood); err != nil {
		return err
	}
	return w.compile(ctx, after, chosen, before.objects)
}

// askRules hands the planner what the rules need besides an object, if that has changed.
func askRules(planner *plan.Planner, before, after *build, object string, extent extent) {
	old, now := before.objects[object], after.objects[object]
	if old == now {
		return
	}
	out := after.Output(object)
	if out == nil {
		out = before.Output(object)
	}
	if out.Unit.Prelinked { // it is judged alone
		return
	}
	planner.Ask(out.Unit.Source, after.program.Widen(rules.Revision{Old: old, New: now}))
	if extent == goneFaults {
		planner.Ask(out.Unit.Source, after.program.Widen(rules.Revision{Old: now, New: old}))
	}
}

// brokenByChange is a failure of Kbuild itself that the change brought about.
type brokenByChange struct{ *kbuild.BrokenError }

func (b *brokenByChange) Unwrap() error { return b.BrokenError }

// attribute makes a failure of Kbuild the change's doing, if the earlier tree gets past the same point.
func (w *workspace) attribute(ctx context.Context, c comparison, err error) error {
	var broken *kbuild.BrokenError
	if !errors.As(err, &broken) || broken.Tree.Hash != c.after.Hash {
		return err
	}
	k, err := w.kernel(ctx, c.before)
	if err == nil && broken.Dir != "" {
		_, err = k.Along(ctx, broken.Dir)
	}
	if err != nil {
		return err
	}
	return &brokenByChange{broken}
}

func (b *brokenByChange) finding() rules.Finding {
	f := rules.CheckFailure(rules.Failure{Log: b.Log})[0]
	f.Kind = b.Stage + ": " + f.Kind
	f.Source = sourceLine(b.Tree, f.File, f.Line)
	f.Advice = "This breaks \"" + b.Stage + "\", so no object can be built."
	return f
}
