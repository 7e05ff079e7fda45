package check

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"kvet/bot/check/fix"
	"kvet/bot/compare"
	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A repair looks for one diff, on top of a patch, that removes as many of its findings as it can.
type repair struct {
	before, tree git.Tree
	findings     []*rules.Finding
	rebuilds     []*rebuild
	// withKCFI means that one of the rebuilds is with kCFI.
	withKCFI bool
	// sourceOf has the main source of each object that lacks an import.
	sourceOf map[string]string
	trials   int

	edits   []fix.Edit
	chosen  map[objectPlace]fix.Proposal
	cleared map[*rules.Finding]bool
}

// Each trial is a rebuild.
const mostTrials, proposalsPerFault = 12, 4

// offerFixes adds a tested fix, where it finds one, to the faults that the series leaves open.
func offerFixes(ctx context.Context, c *Change, passes []*pass) error {
	for n, step := range c.Steps {
		r := repair{before: c.treeBefore(n), tree: step.Commit.Tree, chosen: map[objectPlace]fix.Proposal{}}
		for _, p := range passes {
			if withKCFI := p.withKCFI[step.Patch.Number]; withKCFI || !p.job.IsFollower() {
				r.rebuilds = append(r.rebuilds, p.rebuild(step.Patch.Number))
				r.withKCFI = r.withKCFI || withKCFI
			}
		}
		for _, b := range r.rebuilds {
			r.findings = append(r.findings, b.findings...)
		}
		if err := r.findSources(ctx); err != nil {
			return err
		}
		if err := r.search(ctx); err != nil {
			return err
		}
		r.offer()
	}
	return nil
}

// findSources fills in sourceOf.
func (r *repair) findSources(ctx context.Context) error {
	r.sourceOf = map[string]string{}
	for _, f := range r.findings {
		objects := r.rebuilds[0].watch.Units
		n := slices.IndexFunc(objects, func(u plan.Unit) bool { return u.Object == f.Object })
		if f.Repair != rules.ImportNamespace || n < 0 {
			continue
		}
		k, err := r.rebuilds[0].job.Prepare(ctx, r.tree)
		var u *kbuild.Unit
		if err == nil {
			u, err = k.Makefiles.Unit(ctx, objects[n].Dir, f.Object)
		}
		var broken *kbuild.BrokenError
		if err != nil && !errors.As(err, &broken) {
			return err
		}
		if u != nil {
			r.sourceOf[f.Object] = u.Source
		}
	}
	return nil
}

// search tries proposals until each fault is cleared, or has none left.
func (r *repair) search(ctx context.Context) error {
	proposals := map[objectPlace][]fix.Proposal{}
	var faults []*rules.Finding // one finding for each cause
	var firstGuesses []fix.Edit
	for _, f := range r.findings {
		_, seen := proposals[causeOf(f)]
		if seen || len(faults) == mostTrials {
			continue
		}
		all := r.propose(f)
		proposals[causeOf(f)] = all
		if len(all) > 0 {
			faults = append(faults, f)
			r.chosen[causeOf(f)] = all[0]
			firstGuesses, _ = fix.Merge(firstGuesses, all[0].Edits)
		}
	}
	// The first guesses are nearly always right, and one rebuild tests them all.
	if _, err := r.try(ctx, firstGuesses, faults...); err != nil {
		return err
	}
	for _, f := range faults {
		for _, p := range proposals[causeOf(f)] {
			if r.cleared[f] {
				break
			}
			kept, err := r.try(ctx, p.Edits, f)
			if err != nil {
				return err
			}
			if kept {
				r.chosen[causeOf(f)] = p
			}
		}
	}
	return nil
}

// offer gives the diff to the findings that it clears.
func (r *repair) offer() {
	diff := fix.Diff(r.edits, r.tree.Read)
	// No output passes control characters on, and with them replaced the diff would not apply.
	if strings.ContainsFunc(diff, func(c rune) bool { return c != '\n' && c != '\t' && !unicode.IsGraphic(c) }) {
		return
	}
	for f := range r.cleared {
		f.Fix = diff
		p, ok := r.chosen[causeOf(f)]
		if !ok || !r.made(p) { // another finding's edit has cleared it
			continue
		}
		f.FixNote = p.Note + r.caveat(f, p)
		// File-scope asm() has no line information, but the line whose change removes the fault is the one.
		if f.Line == 0 && p.Edits[0].File == f.File && f.Cause == f.At {
			f.Line = p.Edits[0].Line
			f.Source = compare.SourceLine(r.tree, f.File, f.Line)
		}
	}
}

// made reports whether the diff has all of a proposal's edits.
func (r *repair) made(p fix.Proposal) bool {
	return !slices.ContainsFunc(p.Edits, func(e fix.Edit) bool { return !slices.Contains(r.edits, e) })
}

// caveat says what the rebuild of a proposal has not shown.
func (r *repair) caveat(f *rules.Finding, p fix.Proposal) string {
	switch {
	case p.Typed && r.withKCFI:
		return " A rebuild with kCFI shows that a type is there, and not that it is the one that callers expect."
	case p.Typed:
		return " It was not rebuilt with kCFI, so only the ENDBR is tested."
	case p.BareEndbr && f.Caller != "":
		return " The diff adds no kCFI type, which the function needs if C calls it through a pointer."
	}
	return ""
}

type objectPlace struct{ object, place string }

// causeOf is equal for the findings that one edit would remove.
func causeOf(f *rules.Finding) objectPlace {
	if f.Repair == rules.ImportNamespace {
		return objectPlace{f.Object, f.Namespace}
	}
	if f.Repair == rules.AddDependency {
		return objectPlace{f.Dependency.Entry, f.Dependency.Statement}
	}
	return objectPlace{f.Cause.Section.Object.Name, f.Cause.String()}
}

// kindFor returns the repair for a finding. Of all the references to one label, the one that says most
// about its use decides.
func (r *repair) kindFor(f *rules.Finding) rules.Repair {
	kind := f.Repair
	for _, other := range r.atSameLabel(f) {
		if other.Repair != rules.AddType {
			kind = max(kind, other.Repair)
		}
	}
	return kind
}

func (r *repair) atSameLabel(f *rules.Finding) []*rules.Finding {
	return slices.DeleteFunc(slices.Clone(r.findings), func(other *rules.Finding) bool {
		return !f.Repair.AtTarget() || !other.Repair.AtTarget() || causeOf(other) != causeOf(f)
	})
}

// needsType reports whether C calls the finding's target through a pointer. A build with kCFI has the last
// word, as a type that C does not declare would not link.
func (r *repair) needsType(f *rules.Finding) bool {
	guess := !r.withKCFI && r.kindFor(f) != rules.Annotate
	return slices.ContainsFunc(r.atSameLabel(f), func(other *rules.Finding) bool {
		return other.Repair == rules.AddType || guess && other.Caller != ""
	})
}

func (r *repair) source(name string) fix.Source {
	return fix.Source{Name: name, Old: r.before.Read(name), New: r.tree.Read(name)}
}

func (r *repair) propose(f *rules.Finding) []fix.Proposal {
	if f.Repair == rules.ImportNamespace {
		// The reference itself may be in a header, which other modules include too.
		return fix.Import(f.Namespace, r.source(r.sourceOf[f.Object]), r.tree.Read(fix.ModuleHeader))
	}
	if f.Repair == rules.AddDependency {
		return fix.Dependency(f.Dependency, r.source(f.Dependency.File))
	}
	names := []string{cmp.Or(f.TargetFile, f.File)}
	for _, c := range evidence.CodeChanges(r.rebuilds[0].job.Target.Arch, r.before, r.tree) {
		isSource := kbuild.IsCode(c.Path) || csource.IsAssembly(c.Path)
		if isSource && c.New.IsFile() && c.Path != names[0] {
			names = append(names, c.Path)
		}
	}
	const mostFiles = 50
	var sources []fix.Source
	for _, name := range names[:min(len(names), mostFiles)] {
		sources = append(sources, r.source(name))
	}
	var all []fix.Proposal
	if r.needsType(f) {
		all = fix.Propose(*f, rules.AddType, sources)
	}
	if kind := r.kindFor(f); kind != rules.AddType {
		all = append(all, fix.Propose(*f, kind, sources)...)
	}
	return all[:min(len(all), proposalsPerFault)]
}

// try rebuilds with more edits, and keeps them if they clear the findings wanted and all that were
// cleared before, and bring no new one. It builds the very diff that would be offered.
func (r *repair) try(ctx context.Context, more []fix.Edit, wanted ...*rules.Finding) (kept bool, err error) {
	edits, ok := fix.Merge(r.edits, more)
	if !ok || len(edits) == len(r.edits) || r.trials == mostTrials {
		return false, nil
	}
	r.trials++
	fixed, ok := ApplyFix(r.tree, fix.Diff(edits, r.tree.Read))
	if !ok {
		return false, nil
	}
	cleared := map[*rules.Finding]bool{}
	for _, b := range r.rebuilds {
		gone, sound, err := b.run(ctx, r.tree, fixed)
		if !sound {
			return false, err
		}
		for _, f := range gone {
			cleared[f] = true
		}
	}
	mustClear := slices.AppendSeq(slices.Clone(wanted), maps.Keys(r.cleared))
	if slices.ContainsFunc(mustClear, func(f *rules.Finding) bool { return !cleared[f] }) {
		return false, nil
	}
	r.edits = edits
	r.cleared = cleared
	return true, nil
}

// ApplyFix returns the tree with a finding's fix applied. It reports false if that does not apply.
func ApplyFix(t git.Tree, diff string) (git.Tree, bool) {
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err == nil {
		t, err = t.Apply(files)
	}
	return t, err == nil
}
