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
		case c.brokenAlready(object) && c.Fixes && out.Unit.Check == "":
			const reason = "did not compile in the old state, so the users and rivals of its symbols were not looked for"
			all = append(all, plan.Gap{File: source, Reason: reason, Rule: "link"})
		}
		if trouble := c.after.untried[object]; trouble != "" {
			all = append(all, plan.Gap{File: source, Reason: trouble, Rule: "link"})
		}
		if now != nil && now.trouble != "" {
			all = append(all, plan.Gap{File: source, Reason: now.trouble})
		}
		if now != nil && now != old && now.modpostTrouble != "" {
			all = append(all, plan.Gap{File: source, Reason: now.modpostTrouble, Rule: "link"})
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
	return append(all, c.leftToWholeBuild(found)...)
}

// leftToWholeBuild lists the changes that only a step which kvet does not run can judge.
func (c *comparison) leftToWholeBuild(found []rules.Finding) []plan.Gap {
	var all []plan.Gap
	for _, gap := range c.linkages().Gaps() {
		u := c.unitOf(gap.Object)
		explains := func(f rules.Finding) bool { return f.Rule == gap.Rule && f.Object == gap.Object }
		if slices.ContainsFunc(found, explains) || c.brokenAlready(gap.Object) || c.after.Kernel.TestsAddresses(u.Source) {
			continue
		}
		files := []string{u.Source}
		if u.IsScript() {
			isUnchanged := func(file string) bool { return c.Before.Lookup(file) == c.After.Lookup(file) }
			files = slices.DeleteFunc(c.after.Read(gap.Object), isUnchanged)
			files = slices.DeleteFunc(files, kbuild.IsLinkerScript) // whose own lines are unchecked
		}
		for _, file := range files {
			all = append(all, plan.Gap{File: file, Reason: gap.Reason, Rule: gap.Rule})
		}
	}
	prototypes := c.builder.Target.Arch.Dir + "/include/asm/asm-prototypes.h"
	if c.after.Kernel.Enabled("MODVERSIONS") && c.Before.Lookup(prototypes) != c.After.Lookup(prototypes) {
		const reason = "gives the versions of what assembly exports, and only new exports are checked for one"
		all = append(all, plan.Gap{File: prototypes, Reason: reason, Rule: "link"})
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
