package service

import (
	"context"
	"errors"
	"fmt"
	"os"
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
	server, err := s.mailServer(c.Server)
	if err != nil {
		return err
	}
	hostname := c.Hostname
	if hostname == "" {
		hostname, err = os.Hostname()
		if err != nil {
			return fmt.Errorf("%w; set smtp.hostname", err)
		}
	}
	s.smtp = &mail.SMTP{Server: server, Hostname: hostname}
	if c.DKIMKey == "" {
		return nil
	}
	_, domain, _ := strings.Cut(s.voice.From.Email, "@")
	s.signer, err = mail.NewSigner(c.DKIMKey, domain, c.DKIMSelector)
	return err
}

// markUncertain leaves to the operator the mails whose fate was never recorded.
func (s *Service) markUncertain(tx *store.Tx) {
	for _, m := range tx.Mails(store.Sending, batchSize) {
		m.State = store.Uncertain
		m.Reason = "kvet could not record whether the server accepted it"
		tx.Move(m, store.Sending)
		s.log.Warn("a mail may or may not have been sent; see kvet outbox", "mail", m.ID)
	}
}

// sendDue sends what is due. Only one runs at a time, so nothing is being sent when it starts.
func (s *Service) sendDue(ctx context.Context) error {
	if s.smtp == nil {
		return nil
	}
	defer s.smtp.Close()
	for {
		m := &store.Mail{}
		err := s.store.Do(ctx, func(tx *store.Tx) {
			s.claim.Check(tx)
			s.markUncertain(tx)
			if !s.stopped(tx) {
				m = tx.NextMail(s.Now())
			}
		})
		if err != nil || m.ID == 0 {
			return err
		}
		err = s.catchPanic(func() error { return s.sendIfAllowed(ctx, m) })
		if errors.Is(err, errPanic) {
			err = s.holdAfterPanic(ctx, m, err)
		}
		if err != nil {
			return err
		}
	}
}

// holdAfterPanic leaves a mail to the operator. If it had got as far as Sending, it becomes Uncertain instead.
func (s *Service) holdAfterPanic(ctx context.Context, m *store.Mail, cause error) error {
	s.logFailure(ctx, fmt.Sprintf("mail %d", m.ID), cause)
	m.State = store.Held
	m.Reason = cause.Error()
	return s.store.Do(ctx, func(tx *store.Tx) { tx.Move(m, store.Pending) })
}

// sendIfAllowed makes the last checks before a mail goes out. If one fails, it drops or delays the mail.
func (s *Service) sendIfAllowed(ctx context.Context, m *store.Mail) error {
	allowed := false
	err := s.store.Do(ctx, func(tx *store.Tx) {
		if why := s.whyDrop(tx, m); why != "" {
			m.Abandon(why)
			tx.Move(m, store.Pending)
			return
		}
		if why := s.whyDelay(tx, m); why != "" {
			m.Due = s.Now().Add(10 * time.Minute)
			m.Reason = why
			tx.Move(m, store.Pending)
			return
		}
		allowed = true
	})
	if err != nil || !allowed {
		return err
	}
	return s.send(ctx, m)
}

// whyDrop says why a mail must never be sent, or "".
func (s *Service) whyDrop(tx *store.Tx, m *store.Mail) string {
	since := m.Written
	// A scan may have waited out an outage, and its faults are told of only this once.
	if r := tx.Peek(m.Review); r.ID != 0 && r.Kind != store.Scan {
		since = r.Arrived
	}
	if stale := s.config.Policy.Stale; s.Now().Sub(since) > stale.Duration && !m.Approved {
		return fmt.Sprintf("it could not be sent within %v", stale)
	}
	if m.Review == 0 {
		return "" // even "opt-out me" is acknowledged
	}
	for _, address := range m.Outstanding() {
		if tx.Decided(store.OptedOut, mailbox(address)) != "" {
			return address + " has opted out since it was written"
		}
	}
	return ""
}

// mailbox returns what all spellings of an address have in common.
func mailbox(address string) string { return mail.Address{Email: address}.Mailbox() }

var errWithdrawn = errors.New("it was withdrawn while it was being sent")

// send submits a mail and records how that went. What the mail server answers is no error here.
func (s *Service) send(ctx context.Context, m *store.Mail) error {
	raw := m.Raw
	if s.signer != nil {
		signed, err := s.signer.Sign(raw)
		if err != nil {
			return err
		}
		raw = signed
	}
	m.Attempt++
	storedState := store.Pending
	beforeLastByte := func() error {
		if err := s.markSending(ctx, *m); err != nil {
			return err
		}
		storedState = store.Sending
		return nil
	}
	receipt, failure := s.smtp.Send(ctx, s.voice.From.Email, m.Outstanding(), raw, beforeLastByte)
	if errors.Is(failure, errWithdrawn) {
		return nil
	}
	if failure == nil {
		failure = s.applyReceipt(m, receipt)
	}
	if failure != nil {
		s.applyFailure(m, failure)
		s.logFailure(ctx, fmt.Sprintf("mail %d", m.ID), failure)
	}
	return s.store.Do(context.WithoutCancel(ctx), func(tx *store.Tx) { tx.Move(m, storedState) })
}

// applyReceipt notes who has got the mail. It returns an error unless the mail is done with.
func (s *Service) applyReceipt(m *store.Mail, receipt mail.Receipt) error {
	m.Delivered = append(m.Delivered, receipt.Accepted...)
	m.Refused = append(m.Refused, receipt.Refused...)
	if len(receipt.Accepted) > 0 {
		m.Sent = s.Now()
		s.log.Info("sent", "mail", m.ID, "subject", m.Subject, "recipients", len(receipt.Accepted))
	}
	if len(m.Outstanding()) > 0 {
		return receipt.Complaint
	}
	if len(m.Delivered) == 0 {
		return fmt.Errorf("%w: it takes none of the recipients: %w", mail.ErrRejected, receipt.Complaint)
	}
	m.State = store.Sent
	m.Reason = ""
	if len(m.Refused) > 0 {
		m.Reason = "the server refused " + strings.Join(m.Refused, ", ")
	}
	return nil
}

func (s *Service) applyFailure(m *store.Mail, failure error) {
	m.Reason = failure.Error()
	switch {
	case errors.Is(failure, mail.ErrUncertain):
		m.State = store.Uncertain
		m.Sent = s.Now()
	case errors.Is(failure, mail.ErrRejected):
		m.State = store.Held // as the fault may well lie in the relay's settings
	default:
		m.State = store.Pending
		m.Due = s.Now().Add(backoff(m.Attempt))
	}
}

// markSending records that a mail is about to go, unless it has been dropped or stopped meanwhile.
func (s *Service) markSending(ctx context.Context, m store.Mail) error {
	m.State = store.Sending
	m.Sent = s.Now()
	return s.store.Do(ctx, func(tx *store.Tx) {
		s.claim.Check(tx)
		if s.stopped(tx) || !tx.Move(&m, store.Pending) {
			tx.Fail(errWithdrawn)
		}
	})
}
