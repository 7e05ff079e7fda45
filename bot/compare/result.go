package compare

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/rules"
)

// A Result is what a comparison found. The zero value is that of one with no code to compare.
type Result struct {
	// New are the findings of the later tree alone, and Gone those of the earlier. Both have their places.
	New, Gone []rules.Finding
	Kept      []Pair
	// Broken is set if Kbuild itself fails on the later tree. New then has only that, and there are no builds.
	Broken        *kbuild.BrokenError
	Before, After *Build
	// Evidence has what was compiled for each changed file, and the gaps.
	Evidence evidence.Comparison
	Samples  []locate.Sample
}

// BrokenBuild returns the finding for a failure of Kbuild itself.
func BrokenBuild(broken *kbuild.BrokenError) rules.Finding {
	f := rules.CheckFailure(rules.Failure{Log: broken.Log})[0]
	f.Kind = broken.Stage + ": " + f.Kind
	f.Source = SourceLine(broken.Tree, f.File, f.Line)
	f.Advice = "This breaks \"" + broken.Stage + "\", so no object can be built."
	return f
}

// Watch returns what it takes to see whether another tree has a finding.
func (r *Result) Watch(f rules.Finding) Watch {
	if r.Broken != nil {
		return Watch{Units: []plan.Unit{{Dir: cmp.Or(r.Broken.Dir, ".")}}}
	}
	var w Watch
	for _, object := range f.Objects() {
		if out := cmp.Or(r.After.Output(object), r.Before.Output(object)); out != nil { // Kconfig's findings have no object
			w.Units = append(w.Units, locate.UnitOf(out.Unit))
		}
	}
	for _, q := range f.Questions {
		w.Inquiries = append(w.Inquiries, rules.Inquiry{Question: q, Rule: f.Rule, Object: f.Object})
	}
	if len(w.Units) == 0 {
		w.Units = []plan.Unit{{Dir: "."}} // so that the tree is prepared
	}
	return w
}

// mostLoaded bounds the objects that the rules see whole, as all of them are in memory at once.
const mostLoaded = 1000

// judge loads the objects that the summaries point to, applies the rules to both builds, and keeps what differs.
func (c *comparison) judge(ctx context.Context, gaps []plan.Gap) (*Result, error) {
	before, after := c.before, c.after
	before.Program.Linkage.Answers = c.questions.Answers()
	after.Program.Linkage.Answers = before.Program.Linkage.Answers
	suspects := c.linkages().Suspects(c.watched())
	loaded := suspects[:min(len(suspects), mostLoaded)]
	for _, object := range suspects[len(loaded):] {
		if u := c.unitOf(object); u != nil {
			reason := "may have a fault, and the budget of objects that the rules look at closely ran out"
			gaps = append(gaps, plan.Gap{File: u.Source, Reason: reason, Later: []string{u.Source}})
		}
	}
	for _, side := range []*Build{before, after} {
		if err := side.load(ctx, loaded); err != nil {
			return nil, err
		}
	}
	d := subtract(c.heeded(before.findings()), c.heeded(after.findings()), after.defines)
	d.pairMovedErrors(func(object string) bool { return before.Output(object) == nil || after.Output(object) == nil })
	r := &Result{Gone: d.gone, Kept: d.kept, Before: before, After: after}
	if !c.Everything {
		r.Samples = c.headers.Samples(after.Results, c.plan.HadTurn)
	}
	for n := range r.Gone {
		before.Locate(&r.Gone[n])
		c.builder.shared.kconfigs.locate(&r.Gone[n], c.After, c.Before)
	}
	c.explain(r, d.introduced)
	r.Evidence = evidence.Comparison{
		Before:        before.Results,
		After:         after.Results,
		Search:        c.builder.search,
		ChosenFor:     c.plan.ChosenFor,
		BrokenAlready: c.brokenAlready,
		ConfiguredFor: c.isConfiguredFor,
		Gaps:          append(gaps, c.blindSpots(r.New)...),
	}
	return r, nil
}

// watched returns the objects of the request's watch, and those that answer its questions.
func (c *comparison) watched() []string {
	var objects []string
	for _, u := range c.Watch.Units {
		objects = append(objects, u.Object)
	}
	for _, in := range c.Watch.Inquiries {
		if in.Object == "" { // or else it is the summaries that answer
			objects = append(objects, c.questions.Want(in, nil).Objects...)
		}
	}
	return objects
}

// heeded keeps compile errors in any case, as they say what is hidden and speak against a fix.
func (c *comparison) heeded(findings []rules.Finding) []rules.Finding {
	return slices.DeleteFunc(findings, func(f rules.Finding) bool {
		return c.Rules != nil && !slices.Contains(c.Rules, rules.Of(f)) && !f.IsCompileError()
	})
}

// explain adds the new findings to the result, each on the line that brings it.
func (c *comparison) explain(r *Result, findings []rules.Finding) {
	edits := editedLines{c.Before, c.After, map[string][]linediff.Hunk{}}
	for _, f := range findings {
		c.after.Locate(&f)
		c.builder.shared.kconfigs.locate(&f, c.Before, c.After)
		if f.Scope() == rules.CompilerScope {
			edited := edits.moveToEdit(&f)
			rules.Shorten(&f)
			// make prepare repeats a warning whenever it has to compile that file again.
			if f.Object == "" && !edited && c.Before.Lookup(f.File) == c.After.Lookup(f.File) {
				continue
			}
		}
		if slices.ContainsFunc(f.Objects(), c.brokenAlready) {
			f.Severity = rules.Warning
			f.Advice = strings.TrimSpace(f.Advice + " The object did not compile before the patch, so this fault may be older.")
		}
		if r.OnlyRevealed(f) {
			f.Advice = strings.TrimSpace(f.Advice + " It may be older, as objtool stopped short of it before the patch.")
		}
		r.New = append(r.New, f)
	}
}
