package review

import (
	"context"
	"time"

	"kvet/bot/git"
	"kvet/objcheck"
	"kvet/rules"
)

// A census runs the rules that judge a series as a whole, by what it adds and removes.
type census struct {
	rules []*rules.Census
	// builds has for each added item the build that showed it, which knows its place in the source.
	builds map[objcheck.Addr]*build
}

func newCensus() *census {
	return &census{rules: rules.NewCensuses(), builds: map[objcheck.Addr]*build{}}
}

func (c *census) count(v *verdict, patch int) {
	if v.after == nil {
		return
	}
	for _, rule := range c.rules {
		for _, added := range rule.Count(&v.before.program, &v.after.program, patch) {
			c.builds[added.At] = v.after
		}
	}
}

func (c *census) judge(ctx context.Context, w *workspace, start git.Tree) ([]rules.Finding, error) {
	var findings []rules.Finding
	for _, rule := range c.rules {
		if !rule.Grew() {
			continue
		}
		base, err := w.survey(ctx, start, rule)
		if err != nil {
			return nil, err
		}
		for _, f := range rule.Judge(&base.program) {
			c.builds[f.At].locate(&f)
			findings = append(findings, f)
		}
	}
	return findings, nil
}

// survey builds the objects of a tree that a rule asks for, until it asks for no more.
func (w *workspace) survey(ctx context.Context, t git.Tree, rule *rules.Census) (*build, error) {
	// No report says what a survey left out, so how far it gets must not depend on the machine's speed.
	limits := w.limits
	limits.SearchTime = 24 * time.Hour
	planner, b, _, err := w.newPlanner(ctx, t, t, limits)
	if err != nil {
		return nil, err
	}
	for {
		planner.Ask("", rule.Survey(&b.program))
		if err := planner.Widen(ctx, b.Results, b.Results); err != nil {
			return nil, err
		}
		chosen := planner.Take()
		if len(chosen) == 0 {
			return b, nil
		}
		if err := w.compile(ctx, b, chosen, nil); err != nil {
			return nil, err
		}
	}
}
