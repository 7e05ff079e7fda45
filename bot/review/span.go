package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kvet/bot/review/repo"
	"kvet/rules"
)

// DefaultSpanBudget is the number of objects compiled for the files that differ between two far trees.
const DefaultSpanBudget = 100

// A Span compares two trees that may be thousands of commits apart, and then tells which of the trees
// in between show a fault.
type Span struct {
	session *session
	probes  map[probe][]rules.Finding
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

	nominees []nominee
	// rank is its place among the findings of equal identity, older ones included.
	rank int
}

// Across compares two trees in each profile, and hands what is new to blame before the profile's
// builds end. Only the tree called trusted is: see kbuild.Builder.
func (rv Reviewer) Across(ctx context.Context, trusted, old, now repo.Tree, full bool, blame func(*Span, *Lead) error) (*Report, error) {
	return rv.eachProfile(func(one Reviewer) (*Report, error) {
		if one.Budget <= 0 {
			one.Budget = DefaultSpanBudget
		}
		s := one.newSession(trusted)
		defer s.close()
		s.room, s.far, s.full = budgets{sources: s.Budget, headers: (s.Budget + 1) / 2, symbols: s.Budget}, true, full
		span := &Span{s, map[probe][]rules.Finding{}}
		r, leads, err := span.compare(ctx, old, now)
		if err != nil {
			return nil, err
		}
		for _, lead := range leads {
			if err := blame(span, lead); err != nil {
				return nil, err
			}
			r.Findings = append(r.Findings, lead.Finding)
		}
		rules.Identify(r.Findings)
		rules.Identify(r.Fixed)
		s.describeBuild(r)
		return r, now.Repo.Err()
	})
}

func (s *Span) compare(ctx context.Context, old, now repo.Tree) (*Report, []*Lead, error) {
	r := &Report{Findings: []rules.Finding{}, Unchecked: []Unchecked{}}
	v, err := s.session.compare(ctx, old, now, nil)
	var broken *brokenAfter
	if errors.As(err, &broken) {
		f := broken.finding(now)
		r.Unchecked = append(r.Unchecked, Unchecked{File: ".", Reason: "nothing was compiled, as the build breaks before it"})
		return r, []*Lead{{Finding: f, Sources: []string{f.File}}}, nil
	}
	if err != nil {
		return nil, nil, err
	}
	r.Objects = len(s.session.checked)
	r.leaveUnchecked(v.unchecked...)
	for _, f := range v.gone {
		v.before.locate(&f)
		r.Fixed = append(r.Fixed, f)
	}
	var leads []*Lead
	for n, f := range v.introduced {
		lead := &Lead{Finding: f, Sources: []string{f.File, f.TargetFile}, nominees: v.involved(f)}
		lead.rank = count(v.old, f) + count(v.introduced[:n], f)
		for _, object := range objectsOf(f) {
			out := v.after.outputs[object]
			lead.Read = slices.Concat(lead.Read, out.Read(), out.Unit.Folder.Makefiles)
			lead.Sources = append(lead.Sources, out.Unit.Sources...)
		}
		leads = append(leads, lead)
	}
	return r, leads, nil
}

func count(findings []rules.Finding, like rules.Finding) int {
	n := 0
	for _, f := range findings {
		if f.Identity() == like.Identity() {
			n++
		}
	}
	return n
}

// ErrUntestable means that a tree does not build far enough to tell whether it has a fault.
var ErrUntestable = errors.New("the tree does not build")

// Shows builds only the lead's objects in the tree, and reports whether the fault is there.
func (s *Span) Shows(ctx context.Context, t repo.Tree, lead *Lead) (bool, error) {
	key := probe{t.Hash, fmt.Sprint(lead.nominees)}
	findings, known := s.probes[key]
	if !known {
		d, err := s.session.newSide(ctx, t, true)
		if err == nil {
			clear(s.session.standIns)
			err = d.build(ctx, lead.nominees)
		}
		var broken *brokenAfter
		switch {
		case errors.As(err, &broken):
			findings = []rules.Finding{broken.finding(t)}
		case err != nil:
			return false, err
		default:
			findings = d.findings()
		}
		s.probes[key] = findings
	}
	if count(findings, lead.Finding) > lead.rank {
		return true, nil
	}
	if slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Rule == "build" }) {
		return false, ErrUntestable
	}
	return false, nil
}
