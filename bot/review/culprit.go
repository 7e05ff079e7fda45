package review

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// A culpritSearch finds which of several steps did something that shows only after the last of them,
// because the code did not compile in between. It takes each step out of the last tree, which does
// compile, and builds that: the culprit is the latest step without which it does not happen.
type culpritSearch struct {
	workspace *workspace
	change    *Change
	last      int
	// trials are the trees that were built for it.
	trials map[git.Hash]bool
}

// mostUndone bounds those trees, for all the findings of one step.
const mostUndone = 32

// An answer is what a trial says.
type answer uint8

const (
	unknown answer = iota // the trial does not compile
	stillHappens
	doesNotHappen
)

// A test builds a tree, and says whether the thing in question happens in it.
type test func(ctx context.Context, t git.Tree) (answer, error)

func (s *culpritSearch) tree() git.Tree { return s.change.Steps[s.last].Commit.Tree }

// whoBrought returns the step, from first on, that brought a finding, and whether that is certain.
func (s *culpritSearch) whoBrought(ctx context.Context, f rules.Finding, objects []plan.Choice, first int) (step int, certain bool, err error) {
	if first == s.last {
		return s.last, true, nil
	}
	shows, err := s.testFor(ctx, f, objects)
	if err != nil {
		return 0, false, err
	}
	step, certain, err = s.find(ctx, first, shows)
	if err != nil || certain {
		return step, certain, err
	}
	// Whoever wrote the line is the likeliest, but a macro or a label elsewhere may be the cause.
	if author, ok := s.change.authorOf(f.File, f.Line, first, s.last); ok {
		step = author
	}
	return step, false, nil
}

// testFor returns the test of whether a finding of the last tree is in another too.
func (s *culpritSearch) testFor(ctx context.Context, f rules.Finding, objects []plan.Choice) (test, error) {
	last, err := s.workspace.buildOnly(ctx, s.tree(), objects)
	if err != nil {
		return nil, err
	}
	inLast := last.findings()
	return func(ctx context.Context, t git.Tree) (answer, error) {
		trial, err := s.build(ctx, t, objects)
		if trial == nil {
			return unknown, err
		}
		absent := includes(subtract(trial.findings(), inLast, last.defines).introduced, placeOf(f))
		switch {
		case !absent:
			return stillHappens, nil
		case len(trial.failures) > 0:
			return unknown, nil
		}
		return doesNotHappen, nil
	}, nil
}

// whoRepaired returns the step, from first on, that repaired a fault.
func (s *culpritSearch) whoRepaired(ctx context.Context, f *fault, first int) (int, error) {
	// It was not repaired before it was brought.
	brought := slices.IndexFunc(s.change.Steps, func(step Step) bool { return step.Patch.Number == f.Patch })
	first = max(first, brought+1)
	if first >= s.last {
		return s.last, nil
	}
	step, certain, err := s.find(ctx, first, func(ctx context.Context, t git.Tree) (answer, error) {
		trial, err := s.build(ctx, t, f.objects)
		if trial == nil || len(trial.failures) > 0 {
			return unknown, err
		}
		last, err := s.workspace.buildOnly(ctx, s.tree(), f.objects)
		if err != nil {
			return unknown, err
		}
		comesBack := subtract(trial.findings(), last.findings(), last.defines).gone
		if slices.ContainsFunc(comesBack, func(g rules.Finding) bool { return identityOf(g) == identityOf(f.latest) }) {
			return doesNotHappen, nil
		}
		return stillHappens, nil
	})
	if !certain {
		step = s.last // by which it is repaired, if no sooner
	}
	return step, err
}

// showsWithout reports whether a fault is still there with some patches taken out.
func (s *culpritSearch) showsWithout(ctx context.Context, f *fault, patches []int) (bool, error) {
	shows, err := s.testFor(ctx, f.latest, f.objects)
	if err != nil {
		return false, err
	}
	t := s.tree()
	for n, step := range slices.Backward(s.change.Steps[:s.last]) {
		if !slices.Contains(patches, step.Patch.Number) {
			continue
		}
		var ok bool
		t, ok = undo(t, s.editsOf(n), restore)
		if !ok {
			return false, nil
		}
	}
	result, err := shows(ctx, t)
	return result == stillHappens, err
}

// build returns nil, with no error, for a tree that Kbuild fails on or that is one too many.
func (s *culpritSearch) build(ctx context.Context, t git.Tree, objects []plan.Choice) (*build, error) {
	if s.trials == nil {
		s.trials = map[git.Hash]bool{}
	}
	if !s.trials[t.Hash] && len(s.trials) == mostUndone {
		return nil, nil
	}
	s.trials[t.Hash] = true
	b, err := s.workspace.buildOnly(ctx, t, objects)
	var broken *kbuild.BrokenError
	if errors.As(err, &broken) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (s *culpritSearch) editsOf(step int) []edit {
	before := s.change.treeBefore(step)
	return editsOf(before.Repo, s.workspace.codeChanges(before, s.change.Steps[step].Commit.Tree))
}

// find goes back from the last step. If it is not certain, it returns the latest that it could not clear.
func (s *culpritSearch) find(ctx context.Context, first int, happens test) (step int, certain bool, err error) {
	var uncleared []int
	for step := s.last; step >= first; step-- {
		if step == first && len(uncleared) == 0 {
			break
		}
		result, err := s.without(ctx, s.editsOf(step), happens)
		if err != nil {
			return 0, false, err
		}
		switch result {
		case doesNotHappen:
			return step, true, nil
		case unknown:
			uncleared = append(uncleared, step)
		}
	}
	switch len(uncleared) {
	case 0:
		return first, true, nil
	case 1: // all others are cleared
		return uncleared[0], true, nil
	}
	return uncleared[0], false, nil
}

// without tests the last tree with some edits taken out. Without the edit that mends the build nothing
// compiles, so it then takes out ever smaller parts of them.
func (s *culpritSearch) without(ctx context.Context, edits []edit, happens test) (answer, error) {
	try := func(how undoing) (answer, error) {
		t, ok := undo(s.tree(), edits, how)
		if !ok {
			return unknown, nil
		}
		return happens(ctx, t)
	}
	result, err := try(restore)
	if err != nil || result != unknown {
		return result, err
	}
	parts := edits
	if len(edits) == 1 {
		parts = edits[0].split()
	}
	cleared := 0
	for _, part := range parts {
		result, err := s.without(ctx, []edit{part}, happens)
		if err != nil || result == doesNotHappen {
			return result, err
		}
		if result == stillHappens {
			cleared++
		}
	}
	if len(parts) > 0 && cleared == len(parts) {
		return stillHappens, nil
	}
	if len(edits) > 1 {
		return unknown, nil
	}
	// An edit is also cleared if neither its old lines nor its new ones are needed.
	result, err = try(leaveOut)
	if result != stillHappens {
		return unknown, err
	}
	return stillHappens, nil
}
