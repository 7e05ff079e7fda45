package web

import (
	"slices"

	"kvet/bot/service"
	"kvet/bot/service/store"
)

// This file decides what the pages may tell. Nothing that they show may differ between a private
// series that is clean and one that is not. The other files read reviews and mail only through it.

// withheld takes the place of a private or held review's state.
const withheld store.State = "withheld"

func (s *site) view() store.View { return store.View(s.config.Web.ShowPrivate) }

func (s *site) hides(r *store.Review) bool { return r.Subject.Withheld && s.view() == store.Public }

// shows waits for the decision on a reply, which may still make the report private.
func (s *site) shows(r *store.Review) bool {
	return !s.hides(r) && (r.State == store.Clean || r.State == store.Faulty)
}

// summary gives of a withheld review only what its own mail has told the list.
func (s *site) summary(tx *store.Tx, r *store.Review) service.Summary {
	if !s.hides(r) {
		summary := service.Summarise(tx, r)
		if !s.shows(r) {
			summary.Rules = nil
			summary.Seconds = 0
		}
		return summary
	}
	summary := service.Summary{
		ID:      r.ID,
		Kind:    r.Kind,
		Title:   r.Title,
		Version: r.Subject.Version,
		Sender:  r.Sender,
		Arrived: r.Arrived,
		State:   withheld,
		Result:  string(withheld),
		Reason:  "a subsystem, list or author has asked for results to be private or held",
	}
	// The subsystems of a scan are those that have faults.
	if r.Kind != store.Scan {
		summary.Subsystems = r.Subsystems
		// A request to review it again moves its time, and is likelier after a reply.
		summary.Arrived = tx.Message(firstMessage(r)).Received
	}
	return summary
}

// watchedTrees leaves out why a chore failed, which may quote the build of any subsystem.
func (s *site) watchedTrees(tx *store.Tx) []service.Watched {
	trees := s.service.WatchedTrees(tx)
	for n := range trees {
		trees[n].Problem = ""
	}
	return trees
}

// firstMessage returns the ID of a review's cover letter or first patch, or "".
func firstMessage(r *store.Review) string {
	if r.Subject.Cover == "" && len(r.Subject.Patches) > 0 {
		return r.Subject.Patches[0]
	}
	return r.Subject.Cover
}

// mails returns those of a review that may be read. A held one may be a forger's work.
func (s *site) mails(tx *store.Tx, r *store.Review) []*store.Mail {
	if !s.shows(r) {
		return nil
	}
	return slices.DeleteFunc(tx.MailsOf(r.ID), func(m *store.Mail) bool {
		return s.view() == store.Public && (m.State == store.Held || !m.Public)
	})
}

// reviewOfMail returns the review of a patch or of a reply, or a zero one. Anyone can work out the
// ID that a reply would have, so one that may not be read is not found either.
func (s *site) reviewOfMail(tx *store.Tx, id string) *store.Review {
	if received := tx.Message(id); received.Review != 0 {
		return tx.Peek(received.Review)
	}
	r := tx.Peek(tx.MailWithID(id).Review)
	if slices.ContainsFunc(s.mails(tx, r), func(m *store.Mail) bool { return m.MessageID == id }) {
		return r
	}
	return &store.Review{}
}
