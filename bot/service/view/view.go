// Package view is the store as the pages may show it, by the policy of the moment. Nothing in it differs
// between a private subsystem that has faults and one that has none. The pages read reviews only through it.
package view

import (
	"slices"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A View lasts for one transaction.
type View struct {
	Tx     *store.Tx
	Policy *policy.Policy
	// ShowPrivate is for pages that only the operator can reach.
	ShowPrivate bool
}

// A Review is what may be shown of one.
type Review struct {
	Summary
	// MessageID is that of its cover letter or first patch, and Successor that of the version that took its place.
	MessageID, Successor string
	// Day is the tag that a scan is of. Late marks one that has worked off the backlog.
	Day  string
	Late bool

	// The rest is set only if its result is shown.

	Report *report.Report
	// Mails has the held ones too, which may be a forger's work: they are counted, and never shown.
	Mails             []*store.Mail
	Invalid, Unproven []string
	Unmailed          []store.Unmailed
	BaseSure, Muted   bool
	// Config and Log are the keys of texts.
	Config, Log string

	// seesSecrets means that the reader is the operator, or that the operator has approved all of the review.
	seesSecrets bool
}

// Review returns one by its ID, or a zero one.
func (v View) Review(id int64) *Review { return v.show(v.Tx.Reviews().Peek(id)) }

func (v View) show(r *store.Review) *Review {
	shown := &Review{Summary: Summarise(v.Tx, r), Successor: r.Subject.Successor, Day: r.Subject.New.Name, Late: r.Subject.Late}
	shown.MessageID = r.Subject.Cover
	if shown.MessageID == "" && len(r.Subject.Patches) > 0 {
		shown.MessageID = r.Subject.Patches[0]
	}
	if r.ID == 0 {
		return shown
	}
	c := v.Tx.Reviews().Case(r)
	if !v.ShowPrivate && v.Policy.Withholds(c) && (c.Withheld || r.State != store.Skipped) {
		v.withhold(shown)
		return shown
	}
	hasSecrets := !v.ShowPrivate && r.Kind == store.Scan && (r.Subject.Screened || v.Policy.HasSecrets())
	// Until the decision on a reply, a report may still become private.
	if r.State != store.Clean && r.State != store.Faulty {
		shown.Rules, shown.Seconds = nil, 0
		if hasSecrets && shown.Reason != "" {
			shown.Reason = "kvet status has the reason, which may quote the build of a private subsystem"
		}
		return shown
	}
	v.addResult(shown, r)
	shown.seesSecrets = v.ShowPrivate || c.Approved
	if shown.Report == nil || v.ShowPrivate {
		return shown
	}
	if !shown.seesSecrets {
		MakeDiscreet(v.Policy, shown.Report)
	}
	hidden := func(f rules.Finding) bool { return v.Policy.Judge(c, f).Hidden }
	if hasSecrets || shown.Report.Scan != nil && slices.ContainsFunc(slices.Concat(shown.Report.Findings, shown.Report.Fixed), hidden) {
		v.screen(shown, c, hidden)
	}
	return shown
}

// withhold leaves of a review only what its own mail has told the list.
func (v View) withhold(r *Review) {
	all := r.Summary
	r.Summary = Summary{
		ID:      all.ID,
		Kind:    all.Kind,
		Title:   all.Title,
		Version: all.Version,
		Sender:  all.Sender,
		Arrived: all.Arrived,
		State:   Withheld,
		Result:  string(Withheld),
		Reason:  "a subsystem, list or author has asked for results to be private or held",
	}
	// The subsystems of a scan are those that have faults.
	if r.Kind != store.Scan {
		r.Subsystems = all.Subsystems
		// A request to review it again moves its time, and is likelier after a reply.
		r.Arrived = v.Tx.Messages().Get(r.MessageID).Received
	}
}

func (v View) addResult(shown *Review, r *store.Review) {
	shown.Report = v.Tx.Reviews().Report(r.ID)
	shown.Mails = slices.DeleteFunc(v.Tx.Outbox().OfReview(r.ID), func(m *store.Mail) bool { return !m.Public && !v.ShowPrivate })
	shown.Unproven = r.Subject.Unproven
	shown.Unmailed = r.Subject.Unmailed
	shown.BaseSure = r.Subject.BaseSure
	shown.Muted = v.Tx.Decisions().Muted(r)
	shown.Config = r.Subject.Config
	shown.Log = r.Subject.Log
	if shown.Report == nil {
		return
	}
	for _, f := range shown.Report.Findings {
		if v.Tx.Decisions().MarkedInvalid(r, f.ID) {
			shown.Invalid = append(shown.Invalid, f.ID)
		}
	}
}

// Readable returns the review's mails whose text may be shown.
func (v View) Readable(r *Review) []*store.Mail {
	return slices.DeleteFunc(slices.Clone(r.Mails), func(m *store.Mail) bool { return m.State == store.Held && !v.ShowPrivate })
}

// BacklogOf returns the scans that have worked off the backlog as of a day.
func (v View) BacklogOf(day *Review) []*Review {
	if day.Kind != store.Scan || day.Late {
		return nil
	}
	var all []*Review
	for _, r := range v.Tx.Scans().Late(v.Tx.Reviews().Peek(day.ID)) {
		all = append(all, v.show(r))
	}
	return all
}

// OfMail returns the review of a patch, or of the nearest one above a reply, or a zero one.
func (v View) OfMail(id string) *Review {
	found := &Review{}
	for _, ancestor := range v.Tx.Messages().Ancestry(id) {
		r := v.Review(v.Tx.Messages().ReviewOf(ancestor))
		// Anyone can work out the ID of the bot's reply, so one that may not be read is not found either.
		isReply := v.Tx.Messages().Get(ancestor).Review == 0
		readable := slices.ContainsFunc(v.Readable(r), func(m *store.Mail) bool { return m.MessageID == ancestor })
		switch {
		case r.ID == 0 || isReply && !readable:
		case r.Kind != store.Reply:
			return r
		case found.ID == 0:
			found = r // a suggestion, which will do if it is under no series
		}
	}
	return found
}
