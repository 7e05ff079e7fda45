package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kvet/bot/service/store"
	"kvet/mail"
)

func (s *Service) setUpSending() error {
	c := s.config.SMTP
	if !c.Send {
		return nil
	}
	server, err := s.server(c.Server)
	if s.smtp = &server; err != nil || c.DKIMKey == "" {
		return err
	}
	_, domain, _ := strings.Cut(s.voice.From.Email, "@")
	s.signer, err = mail.NewSigner(c.DKIMKey, domain, c.DKIMSelector)
	return err
}

// StopFile is the emergency stop: no mail goes out while a file of this name exists.
func StopFile(state string) string { return filepath.Join(state, "STOP") }

// Stopped reports whether the emergency stop is on.
func (s *Service) Stopped() bool {
	_, err := os.Lstat(StopFile(s.config.State))
	return err == nil
}

// holdUncertain leaves to the operator the mails whose fate was never recorded.
func (s *Service) holdUncertain(tx *store.Tx) {
	for _, m := range tx.Mails(store.Sending, batchSize) {
		m.State, m.Reason = store.Uncertain, "kvet could not record whether the server accepted it"
		tx.Move(m, store.Sending)
		s.log.Warn("a mail may or may not have been sent; see kvet outbox", "mail", m.ID)
	}
}

// flush sends what is due. Only one runs at a time, so nothing is being sent when it starts.
func (s *Service) flush(ctx context.Context) error {
	for s.smtp != nil && !s.Stopped() {
		var m *store.Mail
		cleared := false
		err := s.store.Do(ctx, func(tx *store.Tx) {
			s.holdUncertain(tx)
			if m = tx.NextMail(s.Now()); m.ID != 0 {
				if cleared = s.clear(tx, m); !cleared {
					tx.Move(m, store.Pending)
				}
			}
		})
		if err != nil || m.ID == 0 {
			return err
		}
		if cleared {
			if err := s.send(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// clear makes the last checks before a mail goes out. If one fails, it drops or delays the mail.
func (s *Service) clear(tx *store.Tx, m *store.Mail) bool {
	caps, r := s.config.Policy, tx.Peek(m.Review)
	if s.stale(r) && m.Reason != approved {
		m.State, m.Reason = store.Dropped, fmt.Sprintf("it could not be sent within %v", caps.Stale)
		return false
	}
	today := tx.SentSince(s.Now().Add(-24 * time.Hour))
	delay := ""
	if len(today) >= caps.PerDay {
		delay = "the cap on mails per day is reached"
	}
	count := map[string]int{}
	for _, sent := range today {
		for _, address := range sent.Recipients {
			count[mail.Address{Email: address}.Mailbox()]++
		}
	}
	for _, address := range m.Recipients {
		mailbox := mail.Address{Email: address}.Mailbox()
		if tx.Decided(store.PersonOut, mailbox) != "" {
			m.State, m.Reason = store.Dropped, address+" has opted out since it was written"
			return false
		}
		if count[mailbox] >= caps.PerRecipient {
			delay = "the cap on mails to " + address + " is reached"
		}
	}
	if delay != "" {
		m.Due, m.Reason = s.Now().Add(10*time.Minute), delay
	}
	return delay == ""
}

var errWithdrawn = errors.New("it was withdrawn while it was being sent")

func (s *Service) send(ctx context.Context, m *store.Mail) error {
	raw, from := m.Raw, store.Pending
	var err error
	if s.signer != nil {
		if raw, err = s.signer.Sign(raw); err != nil {
			return err
		}
	}
	m.Attempt++
	refused, failure := s.smtp.Send(ctx, s.voice.From.Email, m.Recipients, raw, func() error {
		m.State, m.Sent = store.Sending, s.Now()
		err := s.store.Do(ctx, func(tx *store.Tx) {
			if s.Stopped() || !tx.Move(m, store.Pending) {
				tx.Fail(errWithdrawn)
			}
		})
		if err == nil {
			from = store.Sending
		}
		return err
	})
	switch {
	case errors.Is(failure, errWithdrawn):
		return nil
	case failure == nil:
		if m.State, m.Reason = store.Sent, ""; len(refused) > 0 {
			m.Reason = "the server refused " + strings.Join(refused, ", ")
		}
		s.log.Info("sent", "mail", m.ID, "subject", m.Subject)
	case errors.Is(failure, mail.ErrUncertain):
		m.State, m.Reason = store.Uncertain, failure.Error()
	case errors.Is(failure, mail.ErrRejected):
		m.State, m.Reason, m.Sent = store.Dropped, failure.Error(), time.Time{}
	default:
		m.State, m.Reason, m.Sent, m.Due = store.Pending, failure.Error(), time.Time{}, s.Now().Add(backoff(m.Attempt))
	}
	s.complain(ctx, fmt.Sprintf("mail %d", m.ID), failure)
	return s.store.Do(context.WithoutCancel(ctx), func(tx *store.Tx) { tx.Move(m, from) })
}

const approved = "approved by the operator"

// Approve lets a held mail go out, or sends again one whose fate is uncertain.
func (s *Service) Approve(ctx context.Context, id int64) error {
	return s.decideMail(ctx, id, store.Pending, approved, store.Held, store.Uncertain)
}

// Drop makes sure that a mail is not sent, or not sent again.
func (s *Service) Drop(ctx context.Context, id int64) error {
	return s.decideMail(ctx, id, store.Dropped, "dropped by the operator", store.Held, store.Uncertain, store.Pending)
}

func (s *Service) decideMail(ctx context.Context, id int64, to store.MailState, reason string, from ...store.MailState) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		m := tx.Mail(id)
		was := m.State
		m.State, m.Reason, m.Due = to, reason, time.Time{}
		if m.ID == 0 {
			tx.Fail(fmt.Errorf("the outbox has no mail %d", id))
		} else if !slices.Contains(from, was) || !tx.Move(m, was) {
			tx.Fail(fmt.Errorf("mail %d is %s, so that cannot be done", id, was))
		}
		if r := tx.Review(m.Review); to == store.Pending && r.Kind != store.Scan {
			// Once all that it has to say is approved for the list, the report is public too.
			r.Subject.Withheld = slices.ContainsFunc(tx.MailsOf(r.ID), func(m *store.Mail) bool { return !m.Public || m.State == store.Held || m.State == store.Dropped })
			tx.Save(r)
		}
	})
}
