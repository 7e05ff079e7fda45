package service

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// maxRecipients is the most that a mail goes to without the operator's approval, however well known they are.
const maxRecipients = 100

func newMail(draft *mail.Draft, now time.Time) *store.Mail {
	return &store.Mail{
		MessageID:  draft.ID,
		Subject:    draft.Subject,
		Recipients: draft.Recipients(),
		Raw:        draft.Bytes(),
		Written:    now,
	}
}

// addToOutbox stores a mail in the state that the policy asks for, and reports whether it is new.
func (dec *decider) addToOutbox(tx *store.Tx, r *store.Review, d *policy.Decision, draft *mail.Draft, findings []rules.Finding) bool {
	m := newMail(draft, dec.env.Now())
	m.Review = r.ID
	m.Public = !d.Private
	for _, f := range findings {
		m.Findings = append(m.Findings, f.ID)
	}
	m.State, m.Reason = dec.firstMailState(tx, r, d, m.Recipients)
	return tx.AddMail(m)
}

func (dec *decider) firstMailState(tx *store.Tx, r *store.Review, d *policy.Decision, recipients []string) (state store.MailState, reason string) {
	// Each mail of a scan is a thread of its own, and the replies to a series count together.
	var earlier []*store.Mail
	if r.Kind != store.Scan {
		earlier = slices.DeleteFunc(tx.MailsOf(r.ID), func(m *store.Mail) bool { return m.State == store.Dropped })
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
		return store.Held, "a subsystem is moderated"
	}
	return store.Pending, ""
}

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

// dropUnsent drops those of the mails that are still waiting to go out.
func dropUnsent(tx *store.Tx, mails []*store.Mail, reason string) {
	for _, m := range mails {
		from := m.State
		if from == store.Pending || from == store.Held {
			m.Abandon(reason)
			tx.Move(m, from)
		}
	}
}
