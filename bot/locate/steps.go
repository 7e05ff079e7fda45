package locate

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// forOtherSteps wants what the build makes of the changed files besides objects: the tests of headers, and the
// linker script.
func (l *Locator) forOtherSteps() []*plan.Want {
	var wants []*plan.Want
	script := &plan.Want{Limit: plan.Sources, Units: l.scriptUnit}
	for _, c := range l.changes {
		switch {
		case kbuild.IsLinkerScript(c.Path):
			script.Files = append(script.Files, c.Path)
			script.Sources = []string{c.Path}
		case kbuild.IsHeader(c.Path) && (l.after.Target().Arch.Owns(c.Path) || strings.Contains(c.Path, "asm-generic/")):
			script.Sources = []string{c.Path} // the script takes its constants from these
		}
		if kbuild.IsHeader(c.Path) {
			wants = append(wants, l.forHeaderTests(c))
		}
	}
	return append(wants, script)
}

func (l *Locator) scriptUnit(ctx context.Context, _ string) ([]plan.Candidate, error) {
	script, err := l.after.Makefiles.Script(ctx)
	if script == nil {
		return nil, err
	}
	return []plan.Candidate{candidateOf(script)}, nil
}

// forHeaderTests wants those of a header, even if only a comment has changed. Other exported headers may lean on
// what an exported one brings.
func (l *Locator) forHeaderTests(c git.Change) *plan.Want {
	w := &plan.Want{Limit: plan.Includers, Files: []string{c.Path}, Sources: []string{c.Path}, Relation: "include it in user space"}
	w.Units = func(ctx context.Context, header string) ([]plan.Candidate, error) {
		tests, err := l.after.Makefiles.HeaderTests(ctx, header)
		var all []plan.Candidate
		for _, u := range tests {
			all = append(all, candidateOf(u))
		}
		return all, err
	}
	isExported := func(file string) bool { return kbuild.UAPIOf(l.after).ExportedAs(file) != "" }
	if !isExported(c.Path) || !l.after.Enabled("UAPI_HEADER_TEST") || len(csource.Changed(l.before.Tree.Read(c.Path), l.after.Tree.Read(c.Path)).Items()) == 0 {
		return w
	}
	for n := 0; n < len(w.Sources); n++ {
		for _, includer := range l.search.Includes.DirectIncluders(w.Sources[n]) {
			if isExported(includer) && !slices.Contains(w.Sources, includer) {
				w.Sources = append(w.Sources, includer)
			}
		}
	}
	return w
}
