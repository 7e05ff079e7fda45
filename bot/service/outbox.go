package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/review/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// maxRecipients is the most that a mail goes to without the operator's approval, however well known they are.
const maxRecipients = 100

// addToOutbox stores a mail in the state that the policy asks for, and reports whether it is new.
func (s *Service) addToOutbox(tx *store.Tx, r *store.Review, d *policy.Decision, draft *mail.Draft, findings []rules.Finding) bool {
	m := &store.Mail{
		MessageID:  draft.ID,
		Review:     r.ID,
		Public:     !d.Private,
		Subject:    draft.Subject,
		Recipients: draft.Recipients(),
		Raw:        draft.Bytes(),
	}
	for _, f := range findings {
		m.Findings = append(m.Findings, f.ID)
	}
	m.State, m.Reason = s.firstMailState(tx, r, d, m.Recipients)
	return tx.AddMail(m)
}

func (s *Service) firstMailState(tx *store.Tx, r *store.Review, d *policy.Decision, recipients []string) (state store.MailState, reason string) {
	// Each mail of a scan is a thread of its own, and the replies to a series count together.
	var earlier []*store.Mail
	if r.Kind != store.Scan {
		earlier = slices.DeleteFunc(tx.MailsOf(r.ID), func(m *store.Mail) bool { return m.State == store.Dropped })
	}
	limit := s.config.Policy.PerSeries
	switch {
	case len(recipients) == 0:
		return store.Dropped, "there is nobody to send it to"
	case len(earlier) >= limit:
		return store.Dropped, fmt.Sprintf("the series has had its %s", report.Count(limit, "mail"))
	case d.Silent:
		return store.Shadow, strings.Join(d.Why, "; ")
	case !s.config.SMTP.Send:
		return store.Shadow, "smtp.send is off"
	}
	if why := s.whyTooWide(tx, recipients, earlier); why != "" {
		return store.Held, why
	}
	if d.Held {
		return store.Held, "a subsystem is moderated"
	}
	return store.Pending, ""
}

// whyTooWide says why the recipients could make the bot a relay for a forged patch, or "".
func (s *Service) whyTooWide(tx *store.Tx, recipients []string, earlier []*store.Mail) string {
	if len(recipients) > maxRecipients {
		return fmt.Sprintf("it has more than %d recipients", maxRecipients)
	}
	reached := slices.Clone(recipients)
	for _, m := range earlier {
		if m.State != store.Held {
			reached = append(reached, m.Recipients...)
		}
	}
	unknown := s.loadPeople(tx).book.CountUnknown(reached)
	if unknown > s.config.Policy.MaxUnknown {
		return fmt.Sprintf("the replies would reach %d addresses that neither MAINTAINERS, .mailmap nor the configuration knows", unknown)
	}
	return ""
}

// dropUnsent drops those of the mails that are still waiting to go out.
func dropUnsent(tx *store.Tx, mails []*store.Mail, reason string) {
	for _, m := range mails {
		from := m.State
		if from == store.Pending || from == store.Held {
			m.State = store.Dropped
			m.Reason = reason
			tx.Move(m, from)
		}
	}
}

// approved is the reason of a mail that is sent even if it is stale.
const approved = "approved by the operator"

// Approve lets a held mail go out, or sends again one whose fate is uncertain.
func (s *Service) Approve(ctx context.Context, id int64) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		m := moveMail(tx, id, []store.MailState{store.Held, store.Uncertain}, store.Pending, approved)
		r := tx.Review(m.Review)
		if r.Kind == store.Scan || !r.Subject.Withheld {
			return
		}
		// Once all that it has to say is approved for the list, the report is public too.
		r.Subject.Withheld = slices.ContainsFunc(tx.MailsOf(r.ID), func(m *store.Mail) bool {
			return !m.Public || m.State == store.Held || m.State == store.Dropped
		})
		tx.Save(r)
	})
}

// Drop makes sure that a mail is not sent, or not sent again.
func (s *Service) Drop(ctx context.Context, id int64) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		moveMail(tx, id, []store.MailState{store.Held, store.Uncertain, store.Pending}, store.Dropped, "dropped by the operator")
	})
}

// moveMail changes a mail's state for the operator. It fails the transaction if the mail is in none
// of the states from.
func moveMail(tx *store.Tx, id int64, from []store.MailState, to store.MailState, reason string) *store.Mail {
	m := tx.Mail(id)
	if m.ID == 0 {
		tx.Fail(fmt.Errorf("the outbox has no mail %d", id))
		return m
	}
	was := m.State
	m.State = to
	m.Reason = reason
	m.Due = time.Time{}
	if !slices.Contains(from, was) || !tx.Move(m, was) {
		tx.Fail(fmt.Errorf("mail %d is %s, so that cannot be done", id, was))
	}
	return m
}
