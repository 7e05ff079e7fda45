package service

import (
	"slices"
	"strings"

	"kvet/bot/service/store"
	"kvet/mail"
)

// reconsiderWaiting has the outbox show at once what a change of the settings means for it.
func (dec *decider) reconsiderWaiting(tx *store.Tx) {
	for _, waiting := range tx.Outbox().Waiting() {
		m := tx.Outbox().Get(waiting.ID) // locks it, as the mailer may be at it
		if m.State != waiting.State {
			continue
		}
		// After a panic the mail stays as it is, and the mailer holds it when it meets the same.
		_ = dec.env.catchPanic(func() error {
			dec.reconsider(tx, m)
			tx.Outbox().Move(m, waiting.State)
			return nil
		})
	}
}

// reconsider writes a waiting mail again, by the settings of this moment, and gives it the state that
// those call for. It never says more than it did, nor in public what was private. The caller stores it.
func (dec *decider) reconsider(tx *store.Tx, m *store.Mail) {
	if m.Review == 0 {
		return // even "opt-out me" is acknowledged
	}
	l, why := dec.rewrite(tx, m)
	if why != "" {
		m.Abandon(why)
		return
	}
	l.fill(m)
	switch d := l.decision; {
	case d.Silent && len(m.Delivered) == 0:
		m.State, m.Reason = store.Shadow, strings.Join(d.Why, "; ")
	case d.Silent:
		m.Abandon(strings.Join(d.Why, "; "))
	case len(m.Outstanding()) == 0 && m.State == store.Pending:
		m.Abandon("there is nobody left to send it to")
	case d.Held && !m.Approved && m.State == store.Pending:
		m.State, m.Reason = store.Held, moderated
	}
}

// rewrite returns the letter that now takes the mail's place, or says why there is none.
func (dec *decider) rewrite(tx *store.Tx, m *store.Mail) (l letter, why string) {
	r := tx.Reviews().Peek(m.Review)
	chosen, err := selectFindings(tx, dec.policy.current(tx), r)
	if err != nil {
		return l, "kvet cannot tell who may hear of it now: " + err.Error()
	}
	// A reply repeats in one line what earlier ones have said.
	mentioned := slices.Clone(m.Findings)
	var earlier []*store.Mail
	if r.Kind == store.Series {
		earlier = slices.DeleteFunc(tx.Outbox().OfLineage(r), func(other *store.Mail) bool { return other.ID >= m.ID })
	}
	for _, other := range earlier {
		mentioned = append(mentioned, other.Findings...)
	}
	chosen.keepOnly(mentioned)
	d := chosen.audience(chosen.wanted...)
	d.Private = d.Private || !m.Public
	if r.Kind == store.Scan && len(chosen.wanted) > 0 {
		return dec.thread(chosen, chosen.wanted, d), ""
	}
	chosen.holdBackMinor()
	written, err := mail.Parse(m.Raw)
	if r.Kind != store.Scan && err == nil {
		for _, l := range dec.replies(tx, chosen, d, earlier) {
			if l.inReplyTo() == written.InReplyTo() {
				return l, ""
			}
		}
	}
	return l, strings.TrimSuffix("nothing is left to say: "+chosen.explain(), ": ")
}
