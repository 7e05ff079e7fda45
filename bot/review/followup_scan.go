package review

import (
	"context"

	"kvet/rules"
)

// across is review for a scan, whose comparisons are all of the same two trees. It adds to the report what
// is gone, and what is new and has not been reported.
func (fu *followUp) across(ctx context.Context, r *Report, reported []string, blame func(*Span, *Lead) error) error {
	defer fu.describe(r)
	seen := map[place]bool{}
	for n := range fu.rounds {
		v, err := fu.answer(ctx, &fu.rounds[n])
		if err != nil {
			return err
		}
		if v == nil {
			continue
		}
		v.dropSeen(seen)
		for _, f := range v.gone {
			if fu.reports(f) {
				v.before.locate(&f)
				fu.sign(&f)
				r.Fixed = append(r.Fixed, f)
			}
		}
		span := &Span{fu.workspace, map[probe][]rules.Finding{}}
		for _, f := range v.introduced {
			if !fu.reports(f) || v.after.anyFailed(f) || IsAmong(f, reported) {
				continue
			}
			lead := newLead(f, v)
			if err := blame(span, lead); err != nil {
				return err
			}
			fu.sign(&lead.Finding)
			r.Findings = append(r.Findings, lead.Finding)
		}
	}
	return nil
}
