package store

import (
	"slices"
	"time"

	"kvet/mail"
)

// A Message is a mail as it arrived, without its text.
type Message struct {
	Serial   int64 // its place in the order of arrival
	Envelope mail.Envelope
	Source   string
	Received time.Time
	// Problem says why it could not be read. If it could not even be parsed, its envelope holds only
	// a made-up ID.
	Problem string
	Thread  string // the Message-ID of the root of its thread
	PatchID string
	Review  int64 // 0 if it is part of none
}

const messageColumns = "SELECT id, envelope, source, received, problem, thread, patch_id, review_id FROM messages "

func (m *Message) fields() []any {
	return []any{&m.Serial, asJSON(&m.Envelope), &m.Source, seconds{&m.Received}, &m.Problem, &m.Thread, &m.PatchID, &m.Review}
}

// Messages are the mails that have been received.
type Messages struct{ tx *Tx }

// Add stores a mail, unless one with its ID is there. It files it under the root of its thread.
func (all Messages) Add(m *Message, raw []byte) (added bool) {
	e := &m.Envelope
	m.Thread = all.threadRoot(e)
	needsGrouping := m.Problem == "" && (e.Part() || e.Pull != nil || e.ReplyWithDiff)
	return all.tx.exec(`INSERT INTO messages (message_id, source, received, problem, envelope, thread, patch_id, review_id, grouped, raw)
		VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8, $9) ON CONFLICT (message_id) DO NOTHING`,
		e.ID, m.Source, asSeconds(m.Received), m.Problem, asJSON(e), m.Thread, m.PatchID, boolColumn(!needsGrouping), raw)
}

// threadRoot prefers the thread of the stored parent, as many mailers cut References short.
func (all Messages) threadRoot(e *mail.Envelope) string {
	if len(e.Parents) == 0 {
		return e.ID
	}
	if parent := all.Get(e.InReplyTo()); parent.Thread != "" {
		return parent.Thread
	}
	return e.Parents[0]
}

// MarkUnreadable records that a stored mail cannot be used after all, and takes it out of its thread.
func (all Messages) MarkUnreadable(id, problem string) {
	all.tx.exec("UPDATE messages SET problem = $2, thread = '', grouped = 1 WHERE message_id = $1", id, problem)
}

// Get returns the mail with that ID, or a zero one.
func (all Messages) Get(id string) *Message {
	return first(rows(all.tx, (*Message).fields, messageColumns+"WHERE message_id = $1", id))
}

// Raw returns the text of a mail, or nil if that has been pruned.
func (all Messages) Raw(id string) []byte {
	return value[[]byte](all.tx, "SELECT raw FROM messages WHERE message_id = $1", id)
}

// Ungrouped returns the oldest patches, covers, pull requests and replies with diffs that have not been looked at.
func (all Messages) Ungrouped(limit int) []*Message {
	return rows(all.tx, (*Message).fields, messageColumns+"WHERE grouped = 0 ORDER BY id LIMIT $1", limit)
}

// ThreadAround returns the mails of m's thread, oldest first. Of a huge thread it returns those that
// came near enough to m to be of one series with it.
func (all Messages) ThreadAround(m *Message) []*Message {
	return rows(all.tx, (*Message).fields, messageColumns+
		"WHERE id IN (SELECT id FROM messages WHERE thread = $1 AND id <= $2 ORDER BY id DESC LIMIT $3) ORDER BY id",
		m.Thread, m.Serial+mail.MaxPatches, 3*mail.MaxPatches)
}

// Parts returns the mails that belong to a review.
func (all Messages) Parts(review int64) []*Message {
	return rows(all.tx, (*Message).fields, messageColumns+"WHERE review_id = $1 AND review_id <> 0 ORDER BY id", review)
}

// WithPatchID returns the newest patch that has the patch-id, or a zero message.
func (all Messages) WithPatchID(patchID string) *Message {
	return first(rows(all.tx, (*Message).fields, messageColumns+"WHERE patch_id = $1 AND patch_id <> '' ORDER BY id DESC LIMIT 1", patchID))
}

// Unreadable returns the newest mails that could not be read.
func (all Messages) Unreadable(limit int) []*Message {
	return rows(all.tx, (*Message).fields, messageColumns+"WHERE problem <> '' ORDER BY id DESC LIMIT $1", limit)
}

// Assign records which review a mail belongs to.
func (all Messages) Assign(id string, review int64) {
	all.tx.exec("UPDATE messages SET review_id = $2, grouped = 1 WHERE message_id = $1", id, review)
}

// Ancestry returns the ID, and then those of the mails above it in its thread, the nearest first.
func (all Messages) Ancestry(id string) []string {
	const most = 50
	ids := []string{id}
	for n := 0; n < len(ids) && len(ids) < most; n++ {
		for _, parent := range slices.Backward(all.Get(ids[n]).Envelope.Parents) {
			if !slices.Contains(ids, parent) {
				ids = append(ids, parent)
			}
		}
	}
	return ids[:min(len(ids), most)]
}

// ReviewOf returns the review that a received mail or one of the bot's own belongs to, or 0.
func (all Messages) ReviewOf(id string) int64 {
	return max(all.Get(id).Review, all.tx.Outbox().WithID(id).Review)
}

// pruneBatch keeps the first pruning of a large store from locking out all other work.
const pruneBatch = 500

// PruneMail drops the text of some of the mail from before then that nothing is waiting for. It keeps
// the rows, so that no mail is taken in or sent twice. It reports whether there may be more.
func (t *Tx) PruneMail(before time.Time) (more bool) {
	received := t.exec(`UPDATE messages SET raw = NULL WHERE id IN (
		SELECT id FROM messages WHERE raw IS NOT NULL AND received < $1 AND grouped = 1
		AND review_id NOT IN (SELECT id FROM reviews WHERE state IN ('waiting', 'ready', 'queued', 'reviewed'))
		AND review_id NOT IN (SELECT review_id FROM outbox WHERE review_id <> 0 AND state IN ('held', 'pending', 'sending', 'uncertain'))
		LIMIT $2)`, asSeconds(before), pruneBatch)
	written := t.exec(`UPDATE outbox SET raw = NULL WHERE id IN (
		SELECT id FROM outbox WHERE raw IS NOT NULL AND written < $1 AND state IN ('shadow', 'sent', 'dropped')
		LIMIT $2)`, asSeconds(before), pruneBatch)
	commands := t.exec(`UPDATE commands SET raw = NULL WHERE id IN (
		SELECT id FROM commands WHERE raw IS NOT NULL AND received < $1 AND outcome <> ''
		LIMIT $2)`, asSeconds(before), pruneBatch)
	return received || written || commands
}
