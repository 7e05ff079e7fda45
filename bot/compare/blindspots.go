package compare

import (
	"cmp"
	"slices"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/objcheck"
	"kvet/rules"
)

// blindSpots lists what was chosen and could not be judged, unless a new finding says why.
func (c *comparison) blindSpots(found []rules.Finding) []plan.Gap {
	var all []plan.Gap
	objtool := rules.InScope(rules.ObjtoolScope).Name
	for _, out := range c.after.Outputs {
		object, source := out.Unit.Object, out.Unit.Source
		explained := func(rule string) bool {
			return slices.ContainsFunc(found, func(f rules.Finding) bool { return f.Rule == rule && slices.Contains(f.Objects(), object) })
		}
		old, now := c.before.versions[object], c.after.versions[object]
		switch {
		case c.brokenAlready(object) && out.Failed():
			_, _, message := rules.FirstError(c.before.Output(object).Failure)
			all = append(all, plan.Gap{File: source, Reason: "does not compile even before the patch: " + message})
		case c.brokenAlready(object) && c.Fixes:
			const reason = "did not compile in the old state, so the users and rivals of its symbols were not looked for"
			all = append(all, plan.Gap{File: source, Reason: reason, Rule: "link"})
		}
		switch {
		case now == nil || now == old:
			continue
		case now.objtool.Trouble == "" || explained(objtool):
		case now.objtool.Ran:
			all = append(all, plan.Gap{File: source, Reason: now.objtool.Trouble, Rule: objtool})
		default: // which holds for every object
			all = append(all, plan.Gap{File: kbuild.ObjtoolDir, Reason: now.objtool.Trouble + ", so the rule objtool did not run", Rule: objtool})
		}
		if now.object == nil {
			continue
		}
		old = cmp.Or(old, &version{})
		// One is enough to say that the file is not fully checked.
		if gap, isNew := newGap(old.object, now.object); isNew {
			all = append(all, plan.Gap{File: source, Reason: gap.String()})
		}
		for _, doubt := range c.after.Program.Doubts(old.object, now.object) {
			if !explained(doubt.Rule) {
				all = append(all, plan.Gap{File: source, Reason: doubt.Reason, Rule: doubt.Rule})
			}
		}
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
