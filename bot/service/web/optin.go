package web

import (
	"net/url"

	"kvet/bot"
	"kvet/bot/service/policy"
)

// An invitation tells a subsystem's maintainers how to hear more from the bot.
type invitation struct {
	Subsystem string
	Shadow    bool
	// Entry is its title in MAINTAINERS. Without one, only the operator can change its settings.
	Entry string
	// Inboxes are where the bot reads commands, and Contact is the operator.
	Inboxes []string
	Contact string
	// Sending is false if the operator has turned all mail off.
	Sending bool
}

func (s *site) invite(subsystem *policy.Subsystem) invitation {
	voice := bot.Voice(s.config)
	i := invitation{
		Subsystem: subsystem.Name,
		Shadow:    policy.Mode(subsystem.Mode) == policy.Shadow,
		Entry:     subsystem.Entry,
		Contact:   voice.Contact,
		Sending:   s.config.SMTP.Send,
	}
	if len(s.config.IMAP) > 0 {
		i.Inboxes = []string{voice.From.Email}
		return i
	}
	for _, list := range s.config.Lore {
		i.Inboxes = append(i.Inboxes, "the list at "+withoutLogin(list.URL))
	}
	return i
}

// withoutLogin takes any user and password out of a URL of the configuration.
func withoutLogin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User = nil
	return u.String()
}
