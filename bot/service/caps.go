package service

import (
	"slices"
	"time"

	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/config"
)

// capGroup names the mails that count together. Anyone can send commands, and one day of linux-next can
// bring many mails, so neither may use up the caps for the replies to patches.
func capGroup(r *store.Review) store.Kind {
	if r.Kind == store.Pull {
		return store.Series
	}
	return r.Kind // which is "" for the answer to a command
}

// whyOverCap says which cap a mail would go over if it were sent now, or "".
func whyOverCap(tx *store.Tx, caps config.Policy, m *store.Mail, now time.Time) string {
	if len(m.Delivered) > 0 {
		return "" // it has been counted
	}
	r := tx.Reviews().Peek(m.Review)
	today, toSender := 0, 0
	received := map[string]int{}
	for _, sent := range tx.Outbox().SentSince(now.Add(-24 * time.Hour)) {
		about := tx.Reviews().Peek(sent.Review)
		if capGroup(about) != capGroup(r) {
			continue
		}
		today++
		if policy.Mailbox(about.Sender) == policy.Mailbox(r.Sender) {
			toSender++
		}
		for _, address := range sent.Recipients {
			received[policy.Mailbox(address)]++
		}
	}
	full := slices.IndexFunc(m.Recipients, func(address string) bool { return received[policy.Mailbox(address)] >= caps.PerRecipient })
	switch {
	case capGroup(r) == store.Series && toSender >= caps.PerSender:
		return "the cap on mails about the patches of " + r.Sender + " is reached"
	case full >= 0:
		return "the cap on mails to " + m.Recipients[full] + " is reached"
	case today >= caps.PerDay:
		return "the cap on mails per day is reached"
	}
	return ""
}
