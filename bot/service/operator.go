package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kvet/bot/service/store"
)

// Approve lets a held mail go out, or sends again one whose fate is uncertain.
func (s *Service) Approve(ctx context.Context, id int64) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		m := operatorsMail(tx, id, func(m *store.Mail) bool { return m.State == store.Held || m.State == store.Uncertain })
		release(tx, m, "approved by the operator")
		r := tx.Reviews().Get(m.Review)
		if r.Kind == store.Scan || !r.Subject.Withheld {
			return
		}
		// Once all that it has to say is approved for the list, the report is public too.
		r.Subject.Withheld = slices.ContainsFunc(tx.Outbox().OfReview(r.ID), func(m *store.Mail) bool {
			return !m.Public || m.State == store.Held || m.State == store.Dropped
		})
		tx.Reviews().Save(r)
	})
}

const retried = "retried by the operator"

// Retry offers a mail to the server again, for the recipients whom that has refused or deferred.
func (s *Service) Retry(ctx context.Context, id int64) error {
	return s.store.Do(ctx, func(tx *store.Tx) { release(tx, operatorsMail(tx, id, canRetry), retried) })
}

// canRetry is false for a mail that waits for approval, as that has never been offered to the server.
func canRetry(m *store.Mail) bool {
	switch m.State {
	case store.Held, store.Pending:
		return m.Attempt > 0
	case store.Sent:
		return len(m.Refused) > 0 && m.Raw != nil
	}
	return false
}

// RetryRejected retries every mail that is held because the server refused it, and returns their number.
func (s *Service) RetryRejected(ctx context.Context) (int, error) {
	var mails []*store.Mail
	err := s.store.Do(ctx, func(tx *store.Tx) {
		mails = tx.Outbox().Rejected()
		for _, m := range mails {
			release(tx, m, retried)
		}
	})
	return len(mails), err
}

// Drop makes sure that a mail is not sent, or not sent again.
func (s *Service) Drop(ctx context.Context, id int64) error {
	unsettled := []store.MailState{store.Held, store.Uncertain, store.Pending}
	return s.store.Do(ctx, func(tx *store.Tx) {
		m := operatorsMail(tx, id, func(m *store.Mail) bool { return slices.Contains(unsettled, m.State) })
		from := m.State
		m.Abandon("dropped by the operator")
		tx.Outbox().Move(m, from)
	})
}

// operatorsMail returns the mail that the operator has named. It fails the transaction if there is
// none, or if the action does not apply to it.
func operatorsMail(tx *store.Tx, id int64, applies func(*store.Mail) bool) *store.Mail {
	m := tx.Outbox().Get(id)
	if m.ID == 0 {
		tx.Fail(fmt.Errorf("the outbox has no mail %d", id))
	} else if !applies(m) {
		tx.Fail(fmt.Errorf("mail %d is %s, so that cannot be done", id, m.State))
	}
	return m
}

// release makes a mail due now, for all who have not got it.
func release(tx *store.Tx, m *store.Mail, reason string) {
	from := m.State
	m.State = store.Pending
	m.Reason = reason
	m.Due = time.Time{}
	m.Approved = true
	m.Refused = nil
	tx.Outbox().Move(m, from)
}
