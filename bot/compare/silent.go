package compare

import (
	"context"

	"kvet/bot/compare/plan"
)

// A checker has no symbols, so the earlier tree only serves to tell its old complaints from the new. Where it has none
// in the later tree, it need not run on the earlier.

// isOnlyForComplaints reports whether the request is for a checker, in one round, and asks for no fault that has gone.
func (c *comparison) isOnlyForComplaints() bool {
	isForChecker := c.Only != nil && c.Only.Checker != nil
	return isForChecker && !c.Fixes && len(c.Watch.Units) == 0 && c.Limits.Deadline.IsZero() && c.Limits.SearchTime == 0
}

// takeIfSilent adds the units to the later build alone, unless the checker has anything to say of one.
func (c *comparison) takeIfSilent(ctx context.Context, wanted []plan.Unit) (silent bool, err error) {
	m := c.after.memory
	units, err := unitsIn(ctx, m.kernel, wanted)
	if err != nil {
		return false, err
	}
	missing := m.recall(units)
	defer c.builder.shared.Meter.Within("checking", len(missing))()
	if err := m.learn(ctx, missing); err != nil {
		return false, err
	}
	for _, u := range units {
		if e, err := m.entry(ctx, u); e == nil || e.Warnings+e.Trouble != "" {
			return false, err
		}
	}
	for _, u := range wanted {
		now, err := c.after.take(ctx, u, nil)
		if err != nil {
			return false, err
		}
		c.after.add(u.Object, now)
	}
	return true, nil
}
