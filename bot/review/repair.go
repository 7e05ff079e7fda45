package review

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"kvet/bot/review/csource"
	"kvet/bot/review/fix"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/rules"
)

// A repair looks for one diff, on top of a patch, that removes as many of its findings as it can.
type repair struct {
	*session
	before, tree repo.Tree
	findings     []*rules.Finding
	nominees     []nominee
	trials       int

	edits   []fix.Edit
	chosen  map[*rules.Finding]fix.Proposal
	cleared map[*rules.Finding]bool
}

// Each trial is a rebuild.
const mostTrials, proposalsPerFault = 12, 4

// repairAll offers fixes for the findings that the series leaves open.
func (l *ledger) repairAll(ctx context.Context) error {
	before := l.change.Start
	for _, step := range l.change.Steps {
		r := repair{session: l.session, before: before, tree: step.Commit.Tree}
		before = r.tree
		for _, o := range l.open {
			if f := &l.report.Findings[o.index]; f.Patch == step.Patch.Number && f.Repair != rules.NoRepair {
				r.findings, r.nominees = append(r.findings, f), append(r.nominees, o.nominees...)
			}
		}
		if err := r.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *repair) run(ctx context.Context) error {
	r.chosen, r.cleared = map[*rules.Finding]fix.Proposal{}, map[*rules.Finding]bool{}
	proposals := map[objectPlace][]fix.Proposal{}
	var faults []*rules.Finding
	var first []fix.Edit
	for _, f := range r.findings {
		if _, seen := proposals[causeOf(f)]; !seen && len(faults) < mostTrials {
			all := r.propose(f)
			if proposals[causeOf(f)] = all; len(all) > 0 {
				faults, r.chosen[f] = append(faults, f), all[0]
				first, _ = fix.Merge(first, all[0].Edits)
			}
		}
	}
	// The first guesses are nearly always right, and one rebuild tests them all.
	if _, err := r.try(ctx, first, faults...); err != nil {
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
				r.chosen[f] = p
			}
		}
	}
	diff := fix.Diff(r.edits, r.tree.Read)
	for f := range r.cleared {
		f.Fix = diff
		// File-scope asm() has no line information, but the line whose change removes the fault is the one.
		if p, ok := r.chosen[f]; ok {
			if f.FixNote = p.Note; f.Line == 0 && p.Edits[0].File == f.File && f.Rule != "endbr" {
				f.Line = p.Edits[0].Line
				f.Source = sourceLine(r.tree, f.File, f.Line)
			}
		}
	}
	return nil
}

type objectPlace struct{ object, place string }

func causeOf(f *rules.Finding) objectPlace {
	return objectPlace{f.Cause.Section.Object.Name, f.Cause.String()}
}

func (r *repair) propose(f *rules.Finding) []fix.Proposal {
	// Of all the references to one label, the one that says most about its use decides.
	kind := f.Repair
	for _, other := range r.findings {
		if other.Rule == "endbr" && f.Rule == "endbr" && causeOf(other) == causeOf(f) {
			kind = max(kind, other.Repair)
		}
	}
	names := []string{f.TargetFile}
	if f.TargetFile == "" {
		names[0] = f.File
	}
	for _, c := range r.before.Diff(r.tree) {
		if c.New.IsFile() && (kbuild.IsCode(c.Path) || csource.IsAssembly(c.Path)) && c.Path != names[0] && csource.Searched(c.Path) {
			names = append(names, c.Path)
		}
	}
	const mostFiles = 50
	var sources []fix.Source
	for _, name := range names[:min(len(names), mostFiles)] {
		sources = append(sources, fix.Source{Name: name, Old: r.before.Read(name), New: r.tree.Read(name)})
	}
	all := fix.Propose(*f, kind, sources)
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
	v, err := r.compare(ctx, r.tree, fixed, r.nominees)
	var broken *brokenAfter
	if errors.As(err, &broken) || err == nil && len(v.introduced) > 0 {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	cleared := map[*rules.Finding]bool{}
	for _, f := range r.findings {
		if slices.ContainsFunc(v.gone, func(g rules.Finding) bool { return g.Identity() == f.Identity() && g.Offset == f.Offset }) {
			cleared[f] = true
		}
	}
	if slices.ContainsFunc(slices.AppendSeq(slices.Clone(wanted), maps.Keys(r.cleared)), func(f *rules.Finding) bool { return !cleared[f] }) {
		return false, nil
	}
	r.edits, r.cleared = edits, cleared
	return true, nil
}

// ApplyFix returns the tree with a finding's fix applied. It reports false if that does not apply.
func ApplyFix(t repo.Tree, diff string) (repo.Tree, bool) {
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err == nil {
		t, err = t.Apply(files)
	}
	return t, err == nil
}
