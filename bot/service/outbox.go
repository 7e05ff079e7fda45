package service

import (
	"fmt"
	"slices"
	"strings"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// maxRecipients is the most that a mail goes to without the operator's approval, however well known they are.
const maxRecipients = 100

// A letter is a mail about findings, as it would be written now.
type letter struct {
	draft    *mail.Draft
	decision *policy.Decision
	findings []rules.Finding
}

func (l letter) inReplyTo() string {
	if len(l.draft.Parents) == 0 {
		return ""
	}
	return l.draft.Parents[len(l.draft.Parents)-1]
}

// fill gives the mail the draft's text and recipients. Its ID and its date stay.
func fill(m *store.Mail, draft *mail.Draft) {
	draft.ID = m.MessageID
	draft.Date = m.Written.UTC()
	m.Subject = draft.Subject
	m.Raw = draft.Bytes()
	m.Recipients = draft.Recipients()
	for _, address := range m.Delivered {
		if !slices.Contains(m.Recipients, address) {
			m.Recipients = append(m.Recipients, address)
		}
	}
}

func (l letter) fill(m *store.Mail) {
	fill(m, l.draft)
	m.Public = !l.decision.Private
	m.Findings = idsOf(l.findings)
}

// addToOutbox stores a mail in the state that the policy asks for, and reports whether it is new.
func (dec *decider) addToOutbox(tx *store.Tx, r *store.Review, l letter) bool {
	m := &store.Mail{MessageID: l.draft.ID, Review: r.ID, Written: dec.env.Now()}
	l.fill(m)
	m.State, m.Reason = dec.firstMailState(tx, r, l.decision, m.Recipients)
	if predatesRestore(tx, knownSince(tx, r, l.findings)) {
		doubt(tx, m)
	}
	return tx.Outbox().Add(m)
}

func (dec *decider) firstMailState(tx *store.Tx, r *store.Review, d *policy.Decision, recipients []string) (state store.MailState, reason string) {
	// Each mail of a scan is a thread of its own, and the replies to a series count together.
	var earlier []*store.Mail
	if r.Kind != store.Scan {
		earlier = slices.DeleteFunc(tx.Outbox().OfReview(r.ID), func(m *store.Mail) bool { return m.State == store.Dropped })
	}
	limit := dec.env.config.Policy.PerSeries
	switch {
	case len(recipients) == 0:
		return store.Dropped, "there is nobody to send it to"
	case len(earlier) >= limit:
		return store.Dropped, fmt.Sprintf("the series has had its %s", report.Count(limit, "mail"))
	case d.Silent:
		return store.Shadow, strings.Join(d.Why, "; ")
	case !dec.env.config.SMTP.Send:
		return store.Shadow, "smtp.send is off"
	}
	if why := dec.whyTooWide(tx, recipients, earlier); why != "" {
		return store.Held, why
	}
	if d.Held {
		return store.Held, moderated
	}
	return store.Pending, ""
}

const moderated = "a subsystem is moderated"

// whyTooWide says why the recipients could make the bot a relay for a forged patch, or "".
func (dec *decider) whyTooWide(tx *store.Tx, recipients []string, earlier []*store.Mail) string {
	if len(recipients) > maxRecipients {
		return fmt.Sprintf("it has more than %d recipients", maxRecipients)
	}
	reached := slices.Clone(recipients)
	for _, m := range earlier {
		if m.State != store.Held {
			reached = append(reached, m.Recipients...)
		}
	}
	unknown := dec.policy.loadPeople(tx).book.CountUnknown(reached)
	if unknown > dec.env.config.Policy.MaxUnknown {
		return fmt.Sprintf("the replies would reach %d addresses that neither MAINTAINERS, .mailmap nor the configuration knows", unknown)
	}
	return ""
}
