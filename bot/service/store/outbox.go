package store

import (
	"slices"
	"strings"
	"time"
)

// A MailState is where a mail of the outbox stands.
type MailState string

// The states of a mail.
const (
	Shadow  MailState = "shadow" // only recorded
	Held    MailState = "held"   // until the operator approves it, or retries it after the server refused it
	Pending MailState = "pending"
	// Sending is recorded just before the last byte goes to the server. A mail found in this state
	// after a crash may or may not have been accepted, and becomes Uncertain.
	Sending   MailState = "sending"
	Uncertain MailState = "uncertain"
	Sent      MailState = "sent"
	Dropped   MailState = "dropped"
)

// MailStates lists them all.
var MailStates = []MailState{Shadow, Held, Pending, Sending, Uncertain, Sent, Dropped}

// A Mail is one that the bot has written.
type Mail struct {
	ID         int64     `json:"id"`
	MessageID  string    `json:"message_id"`
	Review     int64     `json:"review"` // 0 for the answer to a command
	State      MailState `json:"state"`
	Reason     string    `json:"reason,omitempty"`
	Public     bool      `json:"public"`
	Subject    string    `json:"subject"`
	Recipients []string  `json:"recipients"`
	Findings   []string  `json:"findings"`
	Due        time.Time `json:"-"`
	Attempt    int       `json:"attempts"`
	Sent       time.Time `json:"sent,omitzero"`
	Raw        []byte    `json:"-"`
	Written    time.Time `json:"-"`
	// Approved means that the operator wants it sent, even if it is stale.
	Approved bool `json:"-"`
	// Delivered and Refused are the recipients whom the server has accepted, and refused for good.
	Delivered []string `json:"delivered,omitempty"`
	Refused   []string `json:"refused,omitempty"`
}

// Outstanding returns the recipients who are still to get the mail.
func (m *Mail) Outstanding() []string {
	settled := func(address string) bool {
		return slices.Contains(m.Delivered, address) || slices.Contains(m.Refused, address)
	}
	return slices.DeleteFunc(slices.Clone(m.Recipients), settled)
}

// Abandon ends all attempts. A mail that has reached anyone counts as sent.
func (m *Mail) Abandon(reason string) {
	if len(m.Delivered) == 0 {
		m.State = Dropped
		m.Reason = reason
		return
	}
	m.State = Sent
	m.Reason = "not to " + strings.Join(slices.Concat(m.Refused, m.Outstanding()), ", ") + ": " + reason
}

func (m *Mail) fields() []any {
	return []any{
		&m.ID, &m.MessageID, &m.Review, &m.State, &m.Reason, &m.Public, &m.Subject, lines{&m.Recipients}, lines{&m.Findings},
		seconds{&m.Due}, &m.Attempt, seconds{&m.Sent}, &m.Raw, seconds{&m.Written}, &m.Approved, lines{&m.Delivered}, lines{&m.Refused},
	}
}

// An Outbox has the mails that the bot has written.
type Outbox struct{ tx *Tx }

func (all Outbox) where(clause string, args ...any) []*Mail {
	return rows(all.tx, (*Mail).fields, `SELECT id, message_id, review_id, state, reason, public, subject, recipients, findings,
		due, attempt, sent, raw, written, approved, delivered, refused FROM outbox `+clause, args...)
}

// Add puts a mail into the outbox, unless one with its Message-ID has ever been there.
func (all Outbox) Add(m *Mail) (added bool) {
	all.tx.Listings().outdate(m.Review)
	return all.tx.exec(`INSERT INTO outbox (message_id, review_id, state, reason, public, subject, recipients, findings, due, attempt, sent, raw, written)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 0, 0, $9, $10) ON CONFLICT (message_id) DO NOTHING`,
		m.MessageID, m.Review, string(m.State), m.Reason, boolColumn(m.Public), m.Subject, lines{&m.Recipients}, lines{&m.Findings},
		m.Raw, asSeconds(m.Written))
}

// Move stores a mail as it now is, if it is still in the state from.
func (all Outbox) Move(m *Mail, from MailState) (moved bool) {
	all.tx.Listings().outdate(m.Review)
	return all.tx.exec(`UPDATE outbox SET state = $3, reason = $4, due = $5, attempt = $6, sent = $7, approved = $8, delivered = $9,
		refused = $10, public = $11, subject = $12, recipients = $13, findings = $14, raw = $15, written = $16
		WHERE id = $1 AND state = $2`,
		m.ID, string(from), string(m.State), m.Reason, asSeconds(m.Due), m.Attempt, asSeconds(m.Sent), boolColumn(m.Approved), lines{&m.Delivered},
		lines{&m.Refused}, boolColumn(m.Public), m.Subject, lines{&m.Recipients}, lines{&m.Findings}, m.Raw, asSeconds(m.Written))
}

// Waiting returns those that are pending or held.
func (all Outbox) Waiting() []*Mail {
	return all.where("WHERE state IN ('pending', 'held') ORDER BY id")
}

// HasWrittenTo reports whether a mail about a review has gone out to the address.
func (all Outbox) HasWrittenTo(address string) bool {
	return value[int](all.tx, `SELECT 1 FROM outbox WHERE state = 'sent' AND review_id <> 0 AND lower(recipients) LIKE $1 ESCAPE '!' LIMIT 1`,
		containing(strings.ToLower(address))) == 1
}

// Get returns a mail, or a zero one. No other transaction can change it before this one ends.
func (all Outbox) Get(id int64) *Mail {
	all.tx.exec("UPDATE outbox SET attempt = attempt WHERE id = $1", id)
	return first(all.where("WHERE id = $1", id))
}

// Rejected returns the mails that are held because the server has refused them.
func (all Outbox) Rejected() []*Mail {
	return all.where("WHERE state = 'held' AND attempt > 0 ORDER BY id")
}

// WithID returns the mail with that Message-ID, or a zero one.
func (all Outbox) WithID(messageID string) *Mail {
	return first(all.where("WHERE message_id = $1", messageID))
}

// Newest returns the newest mails in a state, or with "" in any.
func (all Outbox) Newest(state MailState, limit int) []*Mail {
	if state == "" {
		return all.where("ORDER BY id DESC LIMIT $1", limit)
	}
	return all.where("WHERE state = $1 ORDER BY id DESC LIMIT $2", string(state), limit)
}

// Next returns the oldest mail that is due to be sent, or a zero one.
func (all Outbox) Next(now time.Time) *Mail {
	return first(all.where("WHERE state = 'pending' AND due <= $1 ORDER BY id LIMIT 1", asSeconds(now)))
}

// OfReview returns the mails about one review.
func (all Outbox) OfReview(review int64) []*Mail {
	return all.where("WHERE review_id = $1 ORDER BY id", review)
}

// OfLineage returns the mails about all versions of a series.
func (all Outbox) OfLineage(r *Review) []*Mail {
	return all.where("WHERE review_id IN (SELECT id FROM reviews WHERE sender = $1 AND lineage = $2) ORDER BY id", r.Sender, r.Lineage)
}

// SentSince returns the mails that went out, or may have, since then.
func (all Outbox) SentSince(since time.Time) []*Mail {
	return all.where("WHERE sent <> 0 AND sent > $1", asSeconds(since))
}

// Count returns the number of mails in a state.
func (all Outbox) Count(state MailState) int {
	return value[int](all.tx, "SELECT count(*) FROM outbox WHERE state = $1", string(state))
}

// CountAnswersToCommands returns the number of those that are in a state.
func (all Outbox) CountAnswersToCommands(state MailState) int {
	return value[int](all.tx, "SELECT count(*) FROM outbox WHERE review_id = 0 AND state = $1", string(state))
}
