package lab

import (
	"fmt"
	"strings"
)

const account = "user = \"" + User + "\"\npassword_file = \"password\"\n"

// Settings returns the part of kvet.toml that names the server. Beside that file must be one called
// "password" that holds Password.
func (s *SMTP) Settings() string {
	return fmt.Sprintf("[smtp]\nsend = true\naddress = %q\nca_file = %q\n", s.Address, s.CAFile) + account
}

// Settings is as for SMTP.
func (m *Mailbox) Settings() string {
	return fmt.Sprintf("[[imap]]\nbacklog = true\naddress = %q\nsecurity = \"none\"\n", m.Address) + account
}

// Settings is as for SMTP.
func (d *Dovecot) Settings() string {
	return fmt.Sprintf("[[imap]]\nbacklog = true\naddress = %q\nca_file = %q\n", d.Address, d.CAFile) + account
}

// Settings is as for SMTP.
func (a *Archive) Settings() string {
	return fmt.Sprintf("[[lore]]\nbacklog = true\nurl = %q\n", a.URL())
}

// Config writes a kvet.toml and its password file into dir. top holds keys of the top level. Most tests are not about
// the further builds and tools, so a [build] table has those only if it names its checks.
func Config(t T, dir, tree, top string, tables ...string) string {
	text := fmt.Sprintf("clone = %q\n%s\n", tree, top) + `
[bot]
from = "kvet <bot@example.org>"
contact = "operator@example.org"
archive = "http://127.0.0.1:1/all"
`
	for _, table := range tables {
		if !strings.Contains(table, "checks =") {
			table = strings.Replace(table, "[build]\n", "[build]\nquick = true\nchecks = ['none']\n", 1)
		}
		text += table + "\n"
	}
	Write(t, dir+"/password", Password+"\n")
	return Write(t, dir+"/kvet.toml", text)
}
