package service

import (
	"slices"
	"time"

	"kvet/bot/service/store"
	"kvet/rules"
)

// A backup cannot know what was sent after it. So a restore notes its time, and no mail about anything
// that the bot could have seen by then goes out without the operator.

// arrival returns the time to record for something that a source has brought. What the first reading
// after a restore brings counts as older than that, unless its own date says otherwise.
func (e *env) arrival(tx *store.Tx, source *store.Cursor, dated time.Time) time.Time {
	now := e.Now()
	if !source.Polled.IsZero() {
		return now
	}
	restored := tx.Settings().Restored()
	if restored.IsZero() || dated.After(restored) && !dated.After(now) {
		return now
	}
	return restored
}

// knownSince returns the earliest time at which the bot could have written of the findings.
func knownSince(tx *store.Tx, r *store.Review, findings []rules.Finding) time.Time {
	since := r.Arrived
	if !slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Late }) {
		return since
	}
	for _, day := range tx.Scans().Before(r) {
		leftThem := slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Since == day.Subject.Old.Commit })
		if leftThem && day.Arrived.Before(since) {
			since = day.Arrived
		}
	}
	return since
}

func predatesRestore(tx *store.Tx, when time.Time) bool {
	restored := tx.Settings().Restored()
	return !restored.IsZero() && !when.After(restored)
}

// doubt leaves a new mail to the operator, as the bot may have sent it between a backup and its restore.
func doubt(tx *store.Tx, m *store.Mail) {
	switch {
	case m.State != store.Pending && m.State != store.Held:
	case tx.Messages().Get(m.MessageID).Serial != 0:
		m.State, m.Reason = store.Sent, seenOnList
	case m.State == store.Held:
		m.Reason += "; " + store.MayHaveBeenSent
	default:
		m.State, m.Reason = store.Uncertain, store.MayHaveBeenSent
	}
}

const seenOnList = "it has come back from a list"

// noteOwnMail settles the fate of a mail of the bot's that has come back from a list.
func noteOwnMail(tx *store.Tx, id string) {
	if m := tx.Outbox().WithID(id); m.State == store.Uncertain {
		m.State, m.Reason = store.Sent, seenOnList
		tx.Outbox().Move(m, store.Uncertain)
	}
}
