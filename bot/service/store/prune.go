package store

import "time"

// pruneBatch keeps the first pruning of a large store from locking out all other work.
const pruneBatch = 500

// PruneMail drops the text of some of the mail from before then that nothing is waiting for. It keeps
// the rows, so that no mail is taken in or sent twice. It reports whether there may be more.
func (t *Tx) PruneMail(before time.Time) (more bool) {
	received := t.exec(`UPDATE messages SET raw = NULL WHERE id IN (
		SELECT id FROM messages WHERE raw IS NOT NULL AND received < $1 AND grouped = 1
		AND review_id NOT IN (SELECT id FROM reviews WHERE state IN ('waiting', 'ready', 'queued', 'reviewed'))
		LIMIT $2)`, asSeconds(before), pruneBatch)
	written := t.exec(`UPDATE outbox SET raw = NULL WHERE id IN (
		SELECT id FROM outbox WHERE raw IS NOT NULL AND written < $1 AND state IN ('shadow', 'sent', 'dropped')
		LIMIT $2)`, asSeconds(before), pruneBatch)
	commands := t.exec(`UPDATE commands SET raw = NULL WHERE id IN (
		SELECT id FROM commands WHERE raw IS NOT NULL AND received < $1 AND outcome <> ''
		LIMIT $2)`, asSeconds(before), pruneBatch)
	return received || written || commands
}

// PruneTexts deletes some of the texts that no review has made since then. It reports whether there may be more.
func (t *Tx) PruneTexts(before time.Time) (more bool) {
	return t.exec("DELETE FROM texts WHERE digest IN (SELECT digest FROM texts WHERE used < $1 LIMIT $2)", asSeconds(before), pruneBatch)
}
