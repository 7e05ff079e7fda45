package review

import (
	"context"

	"kvet/objcheck"
	"kvet/rules"
)

// trampolines follows what a series adds and removes.
type trampolines struct {
	censuses []*rules.Census
	sides    map[objcheck.Addr]*side
}

func (t *trampolines) note(v *verdict, patch int) {
	if v.after == nil {
		return
	}
	if t.sides == nil {
		t.censuses = rules.NewCensuses()
		t.sides = map[objcheck.Addr]*side{}
	}
	for _, census := range t.censuses {
		for _, added := range census.Count(&v.before.pass, &v.after.pass, patch) {
			t.sides[added.At] = v.after
		}
	}
}

func (l *ledger) judgeTrampolines(ctx context.Context) error {
	for _, census := range l.trampolines.censuses {
		if !census.Grew() {
			continue
		}
		c, err := l.newComparison(ctx, l.change.Start, l.change.Start)
		if err != nil {
			return err
		}
		for range 2 {
			var requests []request
			for _, lookup := range census.Survey(&c.after.pass) {
				requests = append(requests, request{Answer: c.answer(lookup, "")})
			}
			if err := c.grant(ctx, requests, c.room.headers); err != nil {
				return err
			}
			if err := c.buildNominees(ctx); err != nil {
				return err
			}
		}
		for _, f := range census.Judge(&c.after.pass) {
			l.trampolines.sides[f.At].locate(&f)
			l.report.Findings = append(l.report.Findings, f)
		}
	}
	return nil
}
