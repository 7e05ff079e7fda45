package review

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/review/plan"
	"kvet/objcheck"
	"kvet/rules"
)

// A verdict is what a comparison found. The zero value is that of one with no code to compare.
type verdict struct {
	difference
	// old are all the findings of the earlier tree.
	old           []rules.Finding
	before, after *build
	compiled      evidence.Comparison
	// outOfRoom means that the rules asked for more objects than the limit allows.
	outOfRoom bool
}

// judge applies the rules to both builds, and keeps what differs.
func judge(c comparison, planner *plan.Planner, search *csource.Search, before, after *build) *verdict {
	v := &verdict{old: before.findings(), before: before, after: after, outOfRoom: planner.OutOfRoom()}
	v.difference = subtract(v.old, after.findings(), after.defines)
	for n := range v.introduced {
		f := &v.introduced[n]
		after.locate(f)
		for _, object := range f.Objects() {
			if c.brokenAlready(before, object) {
				f.Severity = rules.Warning
				f.Advice = strings.TrimSpace(f.Advice + " The object did not compile before the patch, so this fault may be older.")
				break
			}
		}
	}
	v.compiled = evidence.Comparison{
		Before:        before.Results,
		After:         after.Results,
		Search:        search,
		ChosenFor:     planner.ChosenFor,
		BrokenAlready: func(object string) bool { return c.brokenAlready(before, object) },
	}
	v.compiled.Shortfalls = slices.Concat(planner.Shortfalls(), blindSpots(c, before, after), v.unvalidated())
	return v
}

// brokenAlready reports whether the object did not compile in the earlier tree, through no patch of the series.
func (c comparison) brokenAlready(before *build, object string) bool {
	_, byEarlierPatch := c.lastGoodObjects[object]
	return before.Failed(object) && !byEarlierPatch
}

// settle records what the comparison compiled as evidence for the changed lines.
func (v *verdict) settle(ctx context.Context, lines *evidence.Ledger, patch int) error {
	if v.after == nil {
		return nil
	}
	return lines.Settle(ctx, patch, v.compiled)
}

// blindSpots lists what was chosen and could not be judged.
func blindSpots(c comparison, before, after *build) []plan.Shortfall {
	var all []plan.Shortfall
	for _, failure := range before.failures {
		if c.brokenAlready(before, failure.Object) && after.Failed(failure.Object) {
			_, _, message := rules.FirstError(failure.Log)
			all = append(all, plan.Shortfall{File: failure.Source, Reason: "does not compile even before the patch: " + message})
		}
	}
	for _, rule := range after.program.Skipped() {
		needed := strings.Join(rule.Needs.Mitigations.Names(), " or ")
		reason := "the configuration lacks the mitigation " + needed + ", so the rule " + rule.Name + " did not run"
		all = append(all, plan.Shortfall{File: ".config", Reason: reason})
	}
	for _, o := range after.program.Objects {
		// One is enough to say that the file is not fully checked.
		if gap, found := newGap(before.objects[o.Name], o); found {
			all = append(all, plan.Shortfall{File: after.Output(o.Name).Unit.Source, Reason: gap.String()})
		}
	}
	return all
}

// unvalidated lists the objects that objtool did not see to the end, unless a new finding says why.
func (v *verdict) unvalidated() []plan.Shortfall {
	rule := rules.InScope(rules.ObjtoolScope).Name
	var all []plan.Shortfall
	for _, o := range v.after.program.Objects {
		out := v.after.Output(o.Name)
		explained := slices.ContainsFunc(v.introduced, func(f rules.Finding) bool {
			return f.Object == o.Name && rules.Of(f).Scope() == rules.ObjtoolScope
		})
		if out.Validation.Trouble == "" || explained {
			continue
		}
		if !out.Validation.Ran {
			// That holds for every object.
			return []plan.Shortfall{{File: kbuild.ObjtoolDir, Reason: out.Validation.Trouble + ", so the rule objtool did not run", Rule: rule}}
		}
		all = append(all, plan.Shortfall{File: out.Unit.Source, Reason: out.Validation.Trouble, Rule: rule})
	}
	return all
}

// newGap returns code that cannot be decoded, unless the same bytes could not be before.
func newGap(old, now *objcheck.Object) (objcheck.Gap, bool) {
	content := func(g objcheck.Gap) string { return string(g.Section.Data[g.Offset:][:g.Size]) }
	known := map[string]int{}
	if old != nil {
		for _, gap := range old.Gaps {
			known[content(gap)]++
		}
	}
	for _, gap := range now.Gaps {
		if known[content(gap)] == 0 {
			return gap, true
		}
		known[content(gap)]--
	}
	return objcheck.Gap{}, false
}
