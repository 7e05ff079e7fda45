package check

import (
	"context"
	"slices"

	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/targets"
	"kvet/objcheck"
	"kvet/rules"
)

// A census runs the rules that judge a series as a whole, by what it adds and removes.
type census struct {
	rules []*rules.Census
	// builds has for each added item the build that showed it, which knows its place in the source.
	builds map[objcheck.Addr]*compare.Build
}

func newCensus() *census {
	return &census{rules: rules.NewCensuses(), builds: map[objcheck.Addr]*compare.Build{}}
}

func (c *census) count(r *compare.Result, patch int) {
	for _, rule := range c.rules {
		for _, added := range rule.Count(&r.Before.Program, &r.After.Program, patch) {
			c.builds[added.At] = r.After
		}
	}
}

func (c *census) judge(ctx context.Context, job *targets.Job, start git.Tree) ([]rules.Finding, error) {
	var findings []rules.Finding
	for _, rule := range c.rules {
		if !rule.Grew() || !job.IsOwn() || job.IsFollower() {
			continue
		}
		base, err := survey(ctx, job.Builder, start, rule)
		if err != nil {
			return nil, err
		}
		for _, f := range rule.Judge(base) {
			c.builds[f.At].Locate(&f)
			findings = append(findings, f)
		}
	}
	return findings, nil
}

// survey builds the objects of a tree that a rule asks for, until it asks for no more.
func survey(ctx context.Context, b *compare.Builder, t git.Tree, rule *rules.Census) (*rules.Program, error) {
	program := &rules.Program{}
	var asked []rules.Question
	var watch compare.Watch
	for {
		known := len(asked)
		for _, q := range rule.Survey(program) {
			if !slices.Contains(asked, q) {
				asked = append(asked, q)
				watch.Inquiries = append(watch.Inquiries, rules.Inquiry{Question: q})
			}
		}
		if len(asked) == known {
			return program, nil
		}
		r, err := b.Compare(ctx, compare.Request{Before: t, After: t, Watch: watch})
		if err != nil {
			return nil, err
		}
		program = &r.After.Program
	}
}
