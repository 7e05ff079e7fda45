package service

import (
	"slices"
	"time"

	"kvet/bot/service/store"
)

// whyDelay says which cap a mail would go over if it were sent now, or "".
func (s *Service) whyDelay(tx *store.Tx, m *store.Mail) string {
	if len(m.Delivered) > 0 {
		return "" // it has been counted
	}
	caps := s.config.Policy
	today := tx.SentSince(s.Now().Add(-24 * time.Hour))
	// Anyone can send commands, so their acknowledgements count apart from the replies.
	otherKind := func(sent *store.Mail) bool { return (sent.Review == 0) != (m.Review == 0) }
	today = slices.DeleteFunc(today, otherKind)
	r := tx.Peek(m.Review)
	answersSender := r.Kind == store.Series || r.Kind == store.Pull
	if answersSender && countAnswersTo(tx, today, r.Sender) >= caps.PerSender {
		return "the cap on mails about the patches of " + r.Sender + " is reached"
	}
	received := map[string]int{}
	for _, sent := range today {
		for _, address := range sent.Recipients {
			received[mailbox(address)]++
		}
	}
	for _, address := range m.Recipients {
		if received[mailbox(address)] >= caps.PerRecipient {
			return "the cap on mails to " + address + " is reached"
		}
	}
	if len(today) >= caps.PerDay {
		return "the cap on mails per day is reached"
	}
	return ""
}

// countAnswersTo returns how many of the mails are about what the sender has posted.
func countAnswersTo(tx *store.Tx, mails []*store.Mail, sender string) int {
	count := 0
	for _, m := range mails {
		if mailbox(tx.Peek(m.Review).Sender) == mailbox(sender) {
			count++
		}
	}
	return count
}
