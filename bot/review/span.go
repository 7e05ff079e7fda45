package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"kvet/bot/review/evidence"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/plan"
	"kvet/bot/review/repo"
	"kvet/rules"
)

// DefaultSpanBudget is the number of objects compiled for the files that differ between the ends of a Span.
const DefaultSpanBudget = 100

// Ends are two trees that may be thousands of commits apart.
type Ends struct {
	Old, New repo.Tree
	// Trusted is a tree that is known to be harmless. See kbuild.Builder.
	Trusted repo.Tree
	// Full builds every object of the configuration.
	Full bool
}

// A Span tells which of the trees between two Ends show a fault.
type Span struct {
	workspace *workspace
	probes    map[probe][]rules.Finding
}

type probe struct {
	tree    repo.Hash
	objects string
}

// A Lead is a new finding, with what it takes to look for it in another tree.
type Lead struct {
	rules.Finding
	// Sources are the files that it most likely stems from.
	Sources []string
	// Read are all that went into the objects involved.
	Read []string

	objects []plan.Choice
	// rank is its place among the findings of equal identity, older ones included.
	rank int
}

func (rv Reviewer) spanLimits() plan.Limits {
	budget := rv.Budget
	if budget <= 0 {
		budget = DefaultSpanBudget
	}
	half := (budget + 1) / 2
	// A day has the references of hundreds of patches, and nobody waits for it.
	return plan.Limits{Sources: budget, Users: half, Includers: half, Symbols: budget, SearchTime: 10 * rv.searchTime()}
}

// Across compares the ends for each target, and hands what is new to blame before that target's builds end.
func (rv Reviewer) Across(ctx context.Context, ends Ends, blame func(*Span, *Lead) error) (*Report, error) {
	return rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		w := rv.newWorkspace(target, ends.Trusted, rv.spanLimits())
		defer w.close()
		r := &Report{Findings: []rules.Finding{}, lines: evidence.NewLedger(target.Arch)}
		kcfi := newKCFI(w)
		leads, err := w.compareEnds(ctx, ends, r, kcfi)
		if err != nil {
			return nil, err
		}
		span := &Span{w, map[probe][]rules.Finding{}}
		for _, lead := range leads {
			if lead.Unblamed == "" {
				if err := blame(span, lead); err != nil {
					return nil, err
				}
			}
			r.Findings = append(r.Findings, lead.Finding)
		}
		w.describe(r)
		if err := kcfi.across(ctx, r, blame); err != nil {
			return nil, err
		}
		rules.Identify(r.Findings)
		rules.Identify(r.Fixed)
		return r, ends.New.Repo.Err()
	})
}

// compareEnds adds to the report the evidence and what was fixed, and returns what is new.
func (w *workspace) compareEnds(ctx context.Context, ends Ends, r *Report, kcfi *followUp) ([]*Lead, error) {
	const noPatch = 0
	r.lines.Open(noPatch, ends.Old, ends.New)
	c := comparison{before: ends.Old, after: ends.New, extent: goneFaults}
	if ends.Full {
		c.extent = everyObject
	}
	v, err := w.compare(ctx, c)
	var broken *brokenByChange
	if errors.As(err, &broken) {
		r.lines.Leave(noPatch, "not compiled, as the build breaks before it")
		f := broken.finding()
		w.kconfigs.locate(&f, ends.Old, ends.New)
		return []*Lead{{Finding: f, Sources: []string{f.File}}}, nil
	}
	if err != nil {
		return nil, err
	}
	r.Objects = len(w.checked)
	kcfi.add(0, noPatch, v, suspectCFI(v))
	if err := w.refine(ctx, v); err != nil {
		return nil, err
	}
	for _, f := range firstErrors(v.gone) {
		if !v.onlyHidden(f) {
			v.before.locate(&f)
			w.kconfigs.locate(&f, ends.New, ends.Old)
			r.Fixed = append(r.Fixed, f)
		}
	}
	var leads []*Lead
	introduced := slices.DeleteFunc(firstErrors(v.introduced), repeatedWarning())
	for n, f := range introduced {
		if isCompileError(f) || !v.after.anyFailed(f) {
			lead := newLead(f, v)
			lead.rank = count(v.old, f) + count(introduced[:n], f)
			if v.onlyRevealed(f) {
				// A bisection would end at the commit that repaired what hid it.
				lead.Unblamed = "it may be older, as objtool stopped short of it in the old state"
			}
			leads = append(leads, lead)
		}
	}
	return leads, v.settle(ctx, r.lines, noPatch)
}

// firstErrors leaves each object one compile error.
func firstErrors(findings []rules.Finding) []rules.Finding {
	var kept []rules.Finding
	seen := map[string]bool{}
	for _, f := range findings {
		if isCompileError(f) {
			if seen[f.Object] {
				continue
			}
			seen[f.Object] = true
		}
		kept = append(kept, f)
	}
	return kept
}

func newLead(f rules.Finding, v *verdict) *Lead {
	lead := &Lead{Finding: f, Sources: []string{f.File, f.TargetFile}, objects: v.after.involved(f)}
	for _, object := range f.Objects() {
		out := cmp.Or(v.after.Output(object), v.before.Output(object)) // a witness may be gone
		if out == nil {                                                // Kconfig's findings have no object
			continue
		}
		lead.Read = slices.Concat(lead.Read, out.Read(), out.Unit.Dir.Makefiles)
		lead.Sources = append(lead.Sources, out.Unit.Sources...)
	}
	return lead
}

func count(findings []rules.Finding, like rules.Finding) int {
	n := 0
	for _, f := range findings {
		if identityOf(f) == identityOf(like) {
			n++
		}
	}
	return n
}

// ErrUntestable means that a tree does not build far enough to tell whether it has a fault.
var ErrUntestable = errors.New("the tree does not build")

// Shows builds only the lead's objects in the tree, and reports whether the fault is there.
func (s *Span) Shows(ctx context.Context, t repo.Tree, lead *Lead) (bool, error) {
	findings, err := s.findings(ctx, t, lead.objects)
	switch {
	case err != nil:
		return false, err
	case count(findings, lead.Finding) > lead.rank:
		return true, nil
	case slices.ContainsFunc(findings, stopsTheBuild):
		return false, ErrUntestable
	}
	return false, nil
}

func stopsTheBuild(f rules.Finding) bool {
	return isCompileError(f) || isOfKconfig(f) && f.Severity == rules.Error
}

func (s *Span) findings(ctx context.Context, t repo.Tree, objects []plan.Choice) ([]rules.Finding, error) {
	key := probe{t.Hash, fmt.Sprint(objects)}
	if findings, known := s.probes[key]; known {
		return findings, nil
	}
	b, err := s.workspace.buildOnly(ctx, t, objects)
	var broken *kbuild.BrokenError
	switch {
	case errors.As(err, &broken):
		s.probes[key] = []rules.Finding{(&brokenByChange{broken}).finding()}
	case err != nil:
		return nil, err
	default:
		s.probes[key] = b.findings()
	}
	return s.probes[key], nil
}
