package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"kvet/bot/service/store"
	"kvet/mail"
)

// A mailer sends what is in the outbox.
type mailer struct {
	env     *env
	decider *decider
	from    string
	claim   *store.Claim
	smtp    *mail.SMTP // nil unless smtp.send is on
	signer  *mail.Signer
}

func (ml *mailer) setUp() error {
	c := ml.env.config.SMTP
	if !c.Send {
		return nil
	}
	server, err := ml.env.mailServer(c.Server)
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
	ml.smtp = &mail.SMTP{Server: server, Hostname: hostname}
	if c.DKIMKey == "" {
		return nil
	}
	_, domain, _ := strings.Cut(ml.from, "@")
	ml.signer, err = mail.NewSigner(c.DKIMKey, domain, c.DKIMSelector)
	return err
}

// markUncertain leaves to the operator the mails whose fate was never recorded.
func (ml *mailer) markUncertain(tx *store.Tx) {
	for _, m := range tx.Outbox().Newest(store.Sending, batchSize) {
		m.State = store.Uncertain
		m.Reason = "kvet could not record whether the server accepted it"
		tx.Outbox().Move(m, store.Sending)
		ml.env.log.Warn("a mail may or may not have been sent; see kvet outbox", "mail", m.ID)
	}
}

// sendDue sends what is due. Only one runs at a time, so nothing is being sent when it starts.
func (ml *mailer) sendDue(ctx context.Context) error {
	if ml.smtp == nil {
		return nil
	}
	defer ml.smtp.Close()
	for {
		m := &store.Mail{}
		err := ml.env.store.Do(ctx, func(tx *store.Tx) {
			ml.claim.Check(tx)
			ml.markUncertain(tx)
			if !ml.env.stopped(tx) {
				m = tx.Outbox().Next(ml.env.Now())
			}
		})
		if err != nil || m.ID == 0 {
			return err
		}
		err = ml.env.catchPanic(func() error { return ml.sendIfAllowed(ctx, m) })
		if errors.Is(err, errPanic) {
			err = ml.holdAfterPanic(ctx, m, err)
		}
		if err != nil {
			return err
		}
	}
}

// holdAfterPanic leaves a mail to the operator. If it had got as far as Sending, it becomes Uncertain instead.
func (ml *mailer) holdAfterPanic(ctx context.Context, m *store.Mail, cause error) error {
	ml.env.logFailure(ctx, fmt.Sprintf("mail %d", m.ID), cause)
	m.State = store.Held
	m.Reason = cause.Error()
	return ml.env.store.Do(ctx, func(tx *store.Tx) { tx.Outbox().Move(m, store.Pending) })
}

// sendIfAllowed makes the last checks before a mail goes out. They may rewrite, drop, hold or delay it.
func (ml *mailer) sendIfAllowed(ctx context.Context, m *store.Mail) error {
	allowed := false
	err := ml.env.store.Do(ctx, func(tx *store.Tx) {
		*m = *tx.Outbox().Get(m.ID)
		if m.State != store.Pending {
			return
		}
		allowed = ml.mayGo(tx, m)
		tx.Outbox().Move(m, store.Pending)
	})
	if err != nil || !allowed {
		return err
	}
	return ml.send(ctx, m)
}

// mayGo leaves in the mail why it may not.
func (ml *mailer) mayGo(tx *store.Tx, m *store.Mail) bool {
	now, r := ml.env.Now(), tx.Reviews().Peek(m.Review)
	if why := ml.whyNotNewest(tx, r); why != "" && !m.Approved {
		m.Written = now // this wait does not make it stale
		m.Due, m.Reason = now.Add(5*time.Second), why
		return false
	}
	// A scan may have waited out an outage, and its faults are told of only this once.
	since := m.Written
	if r.ID != 0 && r.Kind != store.Scan {
		since = r.Arrived
	}
	if stale := ml.env.config.Policy.Stale; now.Sub(since) > stale.Duration && !m.Approved {
		m.Abandon(fmt.Sprintf("it could not be sent within %v", stale))
		return false
	}
	ml.decider.reconsider(tx, m)
	if m.State != store.Pending {
		return false
	}
	if why := whyOverCap(tx, ml.env.config.Policy, m, now); why != "" {
		m.Due, m.Reason = now.Add(10*time.Minute), why
		return false
	}
	return true
}

// whyNotNewest says why a later day may yet show that the faults of a scan have gone, or "".
func (ml *mailer) whyNotNewest(tx *store.Tx, r *store.Review) string {
	w, watched := ml.env.watchNamed(r.Sender)
	if r.Kind != store.Scan || !watched {
		return ""
	}
	later := tx.Scans().After(r)
	if n := slices.IndexFunc(later, isWaitingDay); n >= 0 {
		return "it waits for the scan of " + later[n].Title
	}
	cursor := watchCursor(tx, w)
	if cursor.Problem == "" && ml.env.Now().Sub(cursor.Polled) > w.Poll.Duration+time.Hour {
		return "it waits for a look at " + w.Name
	}
	return ""
}

var errWithdrawn = errors.New("it was withdrawn while it was being sent")

// send submits a mail and records how that went. What the mail server answers is no error here.
func (ml *mailer) send(ctx context.Context, m *store.Mail) error {
	raw := m.Raw
	if ml.signer != nil {
		signed, err := ml.signer.Sign(raw)
		if err != nil {
			return err
		}
		raw = signed
	}
	m.Attempt++
	storedState := store.Pending
	beforeLastByte := func() error {
		if err := ml.markSending(ctx, *m); err != nil {
			return err
		}
		storedState = store.Sending
		return nil
	}
	receipt, failure := ml.smtp.Send(ctx, ml.from, m.Outstanding(), raw, beforeLastByte)
	if errors.Is(failure, errWithdrawn) {
		return nil
	}
	if failure == nil {
		failure = ml.applyReceipt(m, receipt)
	}
	if failure != nil {
		ml.applyFailure(m, failure)
		ml.env.logFailure(ctx, fmt.Sprintf("mail %d", m.ID), failure)
	}
	return ml.env.store.Do(context.WithoutCancel(ctx), func(tx *store.Tx) { tx.Outbox().Move(m, storedState) })
}

// applyReceipt notes who has got the mail. It returns an error unless the mail is done with.
func (ml *mailer) applyReceipt(m *store.Mail, receipt mail.Receipt) error {
	m.Delivered = append(m.Delivered, receipt.Accepted...)
	m.Refused = append(m.Refused, receipt.Refused...)
	if len(receipt.Accepted) > 0 {
		m.Sent = ml.env.Now()
		ml.env.log.Info("sent", "mail", m.ID, "subject", m.Subject, "recipients", len(receipt.Accepted))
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

func (ml *mailer) applyFailure(m *store.Mail, failure error) {
	m.Reason = failure.Error()
	switch {
	case errors.Is(failure, mail.ErrUncertain):
		m.State = store.Uncertain
		m.Sent = ml.env.Now()
	case errors.Is(failure, mail.ErrRejected):
		m.State = store.Held // as the fault may well lie in the relay's settings
	default:
		m.State = store.Pending
		m.Due = ml.env.Now().Add(backoff(m.Attempt))
	}
}

// markSending records that a mail is about to go, unless it has been dropped, rewritten or stopped meanwhile.
func (ml *mailer) markSending(ctx context.Context, m store.Mail) error {
	m.State = store.Sending
	m.Sent = ml.env.Now()
	return ml.env.store.Do(ctx, func(tx *store.Tx) {
		ml.claim.Check(tx)
		rewritten := !bytes.Equal(tx.Outbox().Get(m.ID).Raw, m.Raw)
		if ml.env.stopped(tx) || rewritten || !tx.Outbox().Move(&m, store.Pending) {
			tx.Fail(errWithdrawn)
		}
	})
}
