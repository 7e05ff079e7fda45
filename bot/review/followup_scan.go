package review

import (
	"context"

	"kvet/rules"
)

// across is review for a scan, which has one comparison. It adds to the report what is new and what is gone.
func (fu *followUp) across(ctx context.Context, r *Report, blame func(*Span, *Lead) error) error {
	defer fu.describe(r)
	if len(fu.rounds) == 0 {
		return nil
	}
	v, err := fu.answer(ctx, &fu.rounds[0])
	if v == nil {
		return err
	}
	for _, f := range v.gone {
		if fu.reports(f) {
			v.before.locate(&f)
			fu.sign(&f)
			r.Fixed = append(r.Fixed, f)
		}
	}
	span := &Span{fu.workspace, map[probe][]rules.Finding{}}
	for _, f := range v.introduced {
		if !fu.reports(f) || v.after.anyFailed(f) {
			continue
		}
		lead := newLead(f, v)
		if err := blame(span, lead); err != nil {
			return err
		}
		fu.sign(&lead.Finding)
		r.Findings = append(r.Findings, lead.Finding)
	}
	return nil
}
