// Package locate names the sources whose objects may tell two kernels apart, from the text and from what an
// earlier build has shown. It only names candidates: the compiler clears them, and what it cannot name is a gap.
package locate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/summaries"
	"kvet/rules"
)

// A Locator makes the wants of one comparison.
type Locator struct {
	// Broken are the sources that have turned out not to compile in the earlier kernel.
	Broken []string

	before, after *kbuild.Kernel
	// search is that of the later tree.
	search     *csource.Search
	remembered *remembered
	limits     plan.Limits
	// changes are those in the scope.
	changes []git.Change
	units   map[sourceIn][]*kbuild.Unit
	// plain has the answers of IsPlainlyProvided.
	plain map[rules.Question]bool
}

type sourceIn struct {
	kernel *kbuild.Kernel
	file   string
}

// New returns one for two kernels of one target. The index may be nil.
func New(before, after *kbuild.Kernel, search *csource.Search, index *summaries.Index, limits plan.Limits) *Locator {
	l := &Locator{before: before, after: after, search: search, limits: limits, units: map[sourceIn][]*kbuild.Unit{}}
	l.plain = map[rules.Question]bool{}
	l.remembered = newRemembered(index, before, after)
	return l
}

// A Scope is the part of a change that a target is built for.
type Scope struct {
	// Files are the changed ones for which all that they affect is wanted.
	Files []string
	// Sources has, for other files, all that is wanted on their behalf.
	Sources map[string][]string
	// Configured means that the target's configuration was made for those. It may differ between the trees in
	// much else, which is not followed up.
	Configured bool
	// Checker, if set, is run on the Sources in place of the compiler.
	Checker *kbuild.Checker
}

// ForChanges returns the wants for what is built from the changed files, what is built in another way, and what
// uses the changed parts of headers. With them comes what has to be seen of each header.
func (l *Locator) ForChanges(ctx context.Context, scope Scope) ([]*plan.Want, *Headers, error) {
	wants, err := l.ForSources(ctx, scope)
	headers := &Headers{locator: l}
	if err != nil || len(l.changes) == 0 {
		return wants, headers, err
	}
	generated, err := l.before.GeneratedChanges(l.after)
	if err != nil {
		return nil, nil, err
	}
	rebuilt, err := l.forRebuilt(ctx, generated)
	return slices.Concat(wants, rebuilt, l.forOtherSteps(), headers.forUsers(generated)), headers, err
}

// ForSources returns only the first of those.
func (l *Locator) ForSources(ctx context.Context, scope Scope) ([]*plan.Want, error) {
	l.choose(scope.Files)
	var wants []*plan.Want
	var sources []string
	add := func(file string, from ...string) {
		w := &plan.Want{Limit: plan.Sources, Files: []string{file}, Sources: from, Relation: "include it"}
		w.Units = l.unitsFor(w, everyUnit)
		if kbuild.IsDeviceTree(file) {
			w.Limit = plan.Users
		}
		wants = append(wants, w)
		if scope.Checker != nil {
			checkInstead(w, scope.Checker)
			return
		}
		sources = append(sources, from...)
	}
	for _, c := range l.changes {
		if !kbuild.IsMakefile(c.Path) && !kbuild.IsKconfig(c.Path) && !kbuild.IsHeader(c.Path) {
			add(c.Path, c.Path)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(scope.Sources)) {
		add(file, scope.Sources[file]...)
	}
	// The Makefiles of many sources are read side by side.
	sources = sources[:min(len(sources), l.limits.Objects[plan.Sources])]
	for _, k := range []*kbuild.Kernel{l.before, l.after} {
		present := slices.DeleteFunc(slices.Clone(sources), func(source string) bool { return !k.Tree.Lookup(source).Exists() })
		if err := k.Makefiles.PlanAlong(ctx, present); err != nil {
			return nil, err
		}
	}
	return wants, nil
}

// checkInstead has a want run a checker on its sources.
func checkInstead(w *plan.Want, c *kbuild.Checker) {
	w.Relation = "are for " + c.Title + " to read"
	if !slices.Equal(w.Sources, w.Files) {
		w.Limit = plan.Users
	}
	w.Units = func(_ context.Context, subject string) ([]plan.Candidate, error) {
		dir, object := c.CheckUnit(subject)
		return []plan.Candidate{{Unit: plan.Unit{Dir: dir, Object: object}, Source: subject}}, nil
	}
}

// choose takes the changes to those files. First come those that the rules are most likely to find fault with:
// assembly, then inline assembly, and of each the architecture's own.
func (l *Locator) choose(files []string) {
	const assembly, inlineAssembly, other = 0, 2, 4
	rank := map[string]int{}
	for _, file := range files {
		switch {
		case csource.IsAssembly(file):
			rank[file] = assembly
		case l.search.HasAsm(file):
			rank[file] = inlineAssembly
		default:
			rank[file] = other
		}
		if l.after.Target().Arch.Owns(file) {
			rank[file]--
		}
		l.changes = append(l.changes, git.Change{Path: file, Old: l.before.Tree.Lookup(file), New: l.after.Tree.Lookup(file)})
	}
	slices.SortFunc(l.changes, func(a, b git.Change) int { return cmp.Or(rank[a.Path]-rank[b.Path], strings.Compare(a.Path, b.Path)) })
}

// UnitOf returns the name of a unit.
func UnitOf(u *kbuild.Unit) plan.Unit { return plan.Unit{Dir: u.Dir.Path, Object: u.Object} }

func candidateOf(u *kbuild.Unit) plan.Candidate {
	return plan.Candidate{Unit: UnitOf(u), Source: u.Source}
}
