package review

import (
	"context"
	"errors"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// A rebuild tests a fix for one target. A fix must pass that of each target that its patch was built for.
type rebuild struct {
	compare  func(context.Context, comparison) (*verdict, error)
	findings []*rules.Finding
	objects  []plan.Choice
}

// watch takes those of the faults that a patch brought, and that an edit may repair.
func (b *rebuild) watch(open []*fault, patch int) {
	for _, f := range open {
		if f.Patch == patch && f.Repair != rules.NoRepair {
			b.findings = append(b.findings, &f.Finding)
			b.objects = append(b.objects, f.objects...)
		}
	}
}

// rebuild returns the test of a fix for a step, or nil if the follow-up did not build that step.
func (fu *followUp) rebuild(step int) *rebuild {
	for _, r := range fu.rounds {
		if r.step == step && r.answered {
			b := &rebuild{compare: fu.compare, objects: r.watched}
			b.watch(fu.faults.open(), r.patch)
			return b
		}
	}
	return nil
}

// run returns the findings that the fixed tree lacks. It is not sound if that tree brings a new one.
func (b *rebuild) run(ctx context.Context, tree, fixed git.Tree) (gone []*rules.Finding, sound bool, err error) {
	v, err := b.compare(ctx, comparison{before: tree, after: fixed, watched: b.objects})
	var broken *kbuild.BrokenError
	var unbuilt *unbuiltError
	if errors.As(err, &broken) || errors.As(err, &unbuilt) {
		return nil, false, nil // the patch's own tree may be one that a later patch mends
	}
	if err != nil || len(v.introduced) > 0 {
		return nil, false, err
	}
	for _, f := range b.findings {
		if includes(v.gone, placeOf(*f)) {
			gone = append(gone, f)
		}
	}
	return gone, true, nil
}
