package view

import (
	"fmt"
	"slices"
	"strings"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A Total names a count over all reviews.
type Total string

// Total returns a count, which is a moment behind the reviews.
func (v View) Total(t Total) int { return int(v.Tx.Listings().Total(string(t))) }

// ReviewsIn counts the reviews in a state.
func ReviewsIn(state store.State) Total { return Total("reviews " + state) }

// MailsIn counts the mails in a state.
func MailsIn(state store.MailState) Total { return Total("mails " + state) }

// DoneWithin counts the reviews that took at most one of TimeLimits.
func DoneWithin(seconds float64) Total { return Total(fmt.Sprint("within ", seconds)) }

// TimeLimits are in seconds.
var TimeLimits = []float64{1, 5, 15, 60, 300, 1800}

// These count the reviews whose time is shown, what they took together, and their faults.
const (
	Timed         Total = "timed"
	Milliseconds  Total = "milliseconds"
	Reviews       Total = "reviews"
	Faults        Total = "faults"
	InvalidFaults Total = "invalid"
)

// Of narrows Reviews, Faults, InvalidFaults, ReviewsIn or MailsIn to one subsystem.
func (t Total) Of(subsystem string) Total { return t + Total(" of "+strings.ToLower(subsystem)) }

type counts []store.Count

func (c *counts) add(t Total, value int) {
	if value != 0 {
		*c = append(*c, store.Count{Total: string(t), Value: int64(value)})
	}
}

func (v View) countsOf(r *Review) counts {
	var c counts
	c.add(ReviewsIn(r.State), 1)
	for _, m := range r.Mails {
		c.add(MailsIn(m.State), 1)
	}
	if r.Seconds > 0 {
		c.add(Timed, 1)
		c.add(Milliseconds, int(1000*r.Seconds))
		for _, limit := range TimeLimits {
			if r.Seconds <= limit {
				c.add(DoneWithin(limit), 1)
			}
		}
	}
	for _, s := range v.Policy.Subsystems {
		if slices.ContainsFunc(r.Subsystems, func(name string) bool { return strings.EqualFold(name, s.Name) }) {
			c.addSubsystem(s, r)
		}
	}
	return c
}

func (c *counts) addSubsystem(s *policy.Subsystem, r *Review) {
	c.add(Reviews.Of(s.Name), 1)
	c.add(ReviewsIn(r.State).Of(s.Name), 1)
	if r.Report == nil {
		return
	}
	var own []report.Fault
	faults, invalid := 0, 0
	for _, f := range report.Faults(r.Report.Findings) {
		// A day of a tree has the faults of all subsystems.
		if r.Kind == store.Scan && !slices.ContainsFunc(policy.FilesOf(f.Findings()...), s.Covers) {
			continue
		}
		own = append(own, f)
		if f.Severity != rules.Note {
			faults++
		}
		if f.HasAny(r.Invalid) {
			invalid++
		}
	}
	c.add(Faults.Of(s.Name), faults)
	c.add(InvalidFaults.Of(s.Name), invalid)
	for _, m := range r.Mails {
		if r.Kind != store.Scan || slices.ContainsFunc(own, func(f report.Fault) bool { return f.HasAny(m.Findings) }) {
			c.add(MailsIn(m.State).Of(s.Name), 1)
		}
	}
}
