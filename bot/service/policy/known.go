package policy

import (
	"regexp"
	"slices"

	"kvet/config"
	"kvet/mail"
	"kvet/rules/maintainers"
)

// An AddressBook holds the people and lists that are known to take part in the kernel's work. Anyone
// can forge a patch with any Cc list, so a reply to many others waits for the operator.
type AddressBook struct{ known map[string]bool }

var mailmapAddress = regexp.MustCompile(`<[^<>\s]+@[^<>\s]+>`)

// NewAddressBook collects the addresses in the configuration, in MAINTAINERS and in the text of .mailmap.
func NewAddressBook(c *config.Config, owners *maintainers.File, mailmap string) AddressBook {
	all := slices.Concat(c.Policy.Known, c.Policy.NoPublicReplies, []string{c.Bot.Contact})
	for _, s := range c.Subsystems {
		all = append(all, s.Maintainers...)
	}
	for _, w := range c.Watches {
		all = append(all, w.Cc...)
		for _, contacts := range w.Contacts {
			all = append(all, contacts...)
		}
	}
	for _, e := range owners.Entries {
		all = append(all, slices.Concat(e.Maintainers, e.Reviewers, e.Lists)...)
	}
	all = append(all, mailmapAddress.FindAllString(mailmap, -1)...)
	return AddressBook{mailboxes(all)}
}

// CountUnknown returns how many different addresses are not in the book.
func (b AddressBook) CountUnknown(addresses []string) int {
	unknown := map[string]bool{}
	for _, address := range addresses {
		mailbox := mail.Address{Email: address}.Mailbox()
		if !b.known[mailbox] {
			unknown[mailbox] = true
		}
	}
	return len(unknown)
}
