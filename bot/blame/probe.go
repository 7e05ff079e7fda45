// Package blame finds the patch or the commit that brought a finding, or that repaired it, by comparing other trees.
package blame

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/rules"
)

// An Answer is what a trial says.
type Answer uint8

// The answers.
const (
	Unknown Answer = iota // the trial does not compile
	Happened
	NotHappened
)

// A Probe tells whether a fault has come, or gone, in a tree as it has in another. It builds only the fault's own objects.
type Probe struct {
	Builder *compare.Builder
	// Tree is the one in which it has happened.
	Tree    git.Tree
	Finding rules.Finding
	Watch   compare.Watch
	// Repair means that what happened is that the fault went.
	Repair bool

	answers map[git.Tree]Answer
}

// Test builds a trial.
func (p *Probe) Test(ctx context.Context, trial git.Tree) (Answer, error) {
	if answer, known := p.answers[trial]; known {
		return answer, nil
	}
	r, err := p.Builder.Compare(ctx, compare.Request{Before: trial, After: p.Tree, Only: &locate.Scope{}, Watch: p.Watch})
	var broken *kbuild.BrokenError
	if err != nil && !errors.As(err, &broken) {
		return Unknown, err
	}
	answer := Unknown
	switch {
	case broken == nil:
		answer = p.read(r)
	case p.isAlike(compare.BrokenBuild(broken)):
		answer = Happened
	}
	if p.answers == nil {
		p.answers = map[git.Tree]Answer{}
	}
	p.answers[trial] = answer
	return answer, nil
}

func (p *Probe) isAlike(f rules.Finding) bool {
	return compare.IdentityOf(f) == compare.IdentityOf(p.Finding)
}

func (p *Probe) read(r *compare.Result) Answer {
	compiles := r.Before == nil || !slices.ContainsFunc(r.Before.Outputs, (*kbuild.Output).Failed)
	switch {
	case p.Repair && slices.ContainsFunc(r.Gone, p.isAlike):
		return NotHappened
	case !p.Repair && !compare.Includes(r.New, p.Finding) && (compiles || p.Finding.IsCompileError()):
		return Happened
	case !compiles:
		return Unknown
	case p.Repair:
		return Happened
	}
	return NotHappened
}
