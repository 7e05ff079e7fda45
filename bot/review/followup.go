package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// A followUp builds a few objects for one more target, to answer what the main target's objects can only
// ask. It costs nothing until there is a question, and what it cannot answer is listed as unchecked.
type followUp struct {
	main *workspace
	// name completes "built with ...", and target derives that from the main one, or says why it cannot.
	name   string
	target func(kbuild.Target, context.Context) (kbuild.Target, error)
	// fits reports whether a kernel that is configured for the target came out as meant.
	fits func(*kbuild.Kernel) bool

	rounds []round
	// rules are those that the questions are for. The others have had their say on the main target.
	rules     []*rules.Rule
	workspace *workspace // nil until it is needed
	faults    *tracker
	// left takes the questions that could not be answered.
	left Report
}

// A question is what the main target's objects leave open about one file.
type question struct {
	rule *rules.Rule
	file string
	// text completes "cannot tell whether ...".
	text    string
	objects []plan.Choice
}

// A round is one comparison of the main target, with the questions that it raised.
type round struct {
	step, patch int
	// The comparison's watched objects are those of the questions.
	comparison
	questions []question
	answered  bool
}

// add takes every comparison, as one that raises no question may repair what an earlier one brought.
func (fu *followUp) add(step, patch int, v *verdict, questions []question) {
	if v.after == nil {
		return
	}
	r := round{step: step, patch: patch, questions: questions}
	r.before = v.before.Kernel.Tree
	r.after = v.after.Kernel.Tree
	for _, q := range questions {
		r.watched = append(r.watched, q.objects...)
		if !slices.Contains(fu.rules, q.rule) {
			fu.rules = append(fu.rules, q.rule)
		}
	}
	fu.rounds = append(fu.rounds, r)
}

// review takes the series through the target, and pins what it finds to the patches.
func (fu *followUp) review(ctx context.Context, c *Change) error {
	fu.faults = newTracker(c)
	for n := range fu.rounds {
		r := &fu.rounds[n]
		r.watched = append(r.watched, fu.faults.watched()...)
		r.lastGoodObjects = fu.faults.lastGoodObjects()
		v, err := fu.answer(ctx, r)
		if err != nil {
			return err
		}
		if v == nil {
			continue
		}
		if err := fu.faults.blame(ctx, fu.workspace, r.step, v); err != nil {
			return err
		}
	}
	return nil
}

// answer returns nil for a round in which there is nothing to build, or that cannot be built.
func (fu *followUp) answer(ctx context.Context, r *round) (*verdict, error) {
	if len(r.watched) == 0 {
		return nil, nil
	}
	v, err := fu.compare(ctx, r.comparison)
	var unbuilt *unbuiltError
	if errors.As(err, &unbuilt) {
		for _, q := range r.questions {
			fu.leave(q, r.patch, unbuilt.why)
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.answered = true
	for _, q := range r.questions {
		if why := whyUnanswered(q, v.after); why != "" {
			fu.leave(q, r.patch, why)
		}
	}
	for _, s := range v.compiled.Shortfalls {
		for _, rule := range fu.rules {
			fu.left.leaveUnsettled(Unchecked{File: s.File, Reason: "with " + fu.name + ", " + s.Reason, Rule: rule.Name, Patches: []int{r.patch}})
		}
	}
	return v, nil
}

func whyUnanswered(q question, b *build) string {
	for _, c := range q.objects {
		out := b.Output(c.Object)
		if out == nil {
			return "that configuration does not build " + c.Object
		}
		if out.Failed() {
			_, _, message := rules.FirstError(out.Failure)
			return c.Object + " does not compile that way: " + message
		}
	}
	return ""
}

func (fu *followUp) leave(q question, patch int, why string) {
	reason := fmt.Sprintf("it takes a build with %s to tell whether %s, and %s", fu.name, q.text, why)
	fu.left.leaveUnsettled(Unchecked{File: q.file, Reason: reason, Rule: q.rule.Name, Patches: []int{patch}})
}

// An unbuiltError says why nothing can be built for the target. That does not fail the review.
type unbuiltError struct{ why string }

func (e *unbuiltError) Error() string { return e.why }

// open makes the workspace. It shares the main one's checkout and index, and ends with it.
func (fu *followUp) open(ctx context.Context) error {
	if fu.workspace != nil {
		return nil
	}
	target, err := fu.target(fu.main.target, ctx)
	if err != nil {
		return &unbuiltError{err.Error()}
	}
	fu.workspace = fu.main.sibling(target)
	return nil
}

// compare builds the watched objects in both trees, and those that the follow-up's rules ask for.
func (fu *followUp) compare(ctx context.Context, c comparison) (*verdict, error) {
	if err := fu.open(ctx); err != nil {
		return nil, err
	}
	v, err := fu.compareFew(ctx, c)
	var broken *kbuild.BrokenError
	if errors.As(err, &broken) {
		_, _, message := rules.FirstError(broken.Log)
		return nil, &unbuiltError{fmt.Sprintf("%s fails that way: %.200s", broken.Stage, message)}
	}
	return v, err
}

func (fu *followUp) compareFew(ctx context.Context, c comparison) (*verdict, error) {
	w := fu.workspace
	planner, before, after, err := w.newPlanner(ctx, c.before, c.after, w.limits)
	if err != nil {
		return nil, err
	}
	if !fu.fits(after.Kernel) {
		return nil, &unbuiltError{"Kconfig does not allow that with " + w.builder.Compiler()}
	}
	planner.Add(c.watched...)
	for chosen := planner.Take(); len(chosen) > 0; chosen = planner.Take() {
		if err := w.compileBoth(ctx, before, after, chosen, c.lastGoodObjects); err != nil {
			return nil, err
		}
		for _, choice := range chosen {
			revision := rules.Revision{Old: before.objects[choice.Object], New: after.objects[choice.Object]}
			if revision.New != nil && revision.New != revision.Old {
				planner.Ask(after.Output(choice.Object).Unit.Source, after.program.WidenFor(fu.rules, revision))
			}
		}
		if err := planner.Widen(ctx, before.Results, after.Results); err != nil {
			return nil, err
		}
	}
	v := judge(c, planner, w.search, before, after)
	v.compiled.Shortfalls = planner.Shortfalls()
	// Compile errors stay, as they say what is hidden and speak against a fix.
	foreign := func(f rules.Finding) bool { return !fu.reports(f) && !isCompileError(f) }
	v.introduced = slices.DeleteFunc(v.introduced, foreign)
	v.gone = slices.DeleteFunc(v.gone, foreign)
	return v, nil
}

func (fu *followUp) reports(f rules.Finding) bool { return slices.Contains(fu.rules, rules.Of(f)) }

// findings returns what is to be reported, with the target named.
func (fu *followUp) findings() []rules.Finding {
	var found []rules.Finding
	for _, f := range fu.faults.findings() {
		if fu.reports(f) {
			fu.sign(&f)
			found = append(found, f)
		}
	}
	return found
}

func (fu *followUp) sign(f *rules.Finding) {
	f.BuiltFor = fu.workspace.builtFor()
	f.Advice += fmt.Sprintf(" It shows in a build with %s (%s), which kvet adds by itself where that compiler is installed.", fu.name, f.BuiltFor)
}

// describe adds to the main target's report what else was built, and what could not be.
func (fu *followUp) describe(r *Report) {
	r.unsettled = append(r.unsettled, fu.left.unsettled...)
	if w := fu.workspace; w != nil && w.builder != nil {
		r.Compiled += w.builder.Compiled()
		r.Log += w.log.String()
	}
}

// leaveUnsettled lists a file as unchecked, once for each reason. Patch 0 is none, as in a scan.
func (r *Report) leaveUnsettled(left Unchecked) {
	n := slices.IndexFunc(r.unsettled, func(u Unchecked) bool { return u.File == left.File && u.Reason == left.Reason })
	if n < 0 {
		n = len(r.unsettled)
		r.unsettled = append(r.unsettled, Unchecked{File: left.File, Reason: left.Reason, Rule: left.Rule})
	}
	u := &r.unsettled[n]
	for _, patch := range left.Patches {
		if patch != 0 && !slices.Contains(u.Patches, patch) {
			u.Patches = append(u.Patches, patch)
		}
	}
}
