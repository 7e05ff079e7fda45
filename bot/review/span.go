package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// A Span tells which of the trees between two Ends show a fault.
type Span struct {
	workspace *workspace
	probes    map[probe][]rules.Finding
}

type probe struct {
	tree    git.Hash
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
func (s *Span) Shows(ctx context.Context, t git.Tree, lead *Lead) (bool, error) {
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

func (s *Span) findings(ctx context.Context, t git.Tree, objects []plan.Choice) ([]rules.Finding, error) {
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
