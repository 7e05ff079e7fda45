package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// complete fills in the defaults that depend on other keys, and makes paths absolute.
func (c *Config) complete(dir string) {
	c.State = cmp.Or(c.State, "state")
	c.completeServers()
	// No one sender is to use up the caps that all share.
	senderShare := min(c.Policy.PerRecipient, c.Policy.PerDay) / 3
	c.Policy.PerSender = cmp.Or(c.Policy.PerSender, max(senderShare, 5))
	for n := range c.Watches {
		w := &c.Watches[n]
		w.Name = cmp.Or(w.Name, "linux-next")
		w.Poll = cmp.Or(w.Poll, Duration{15 * time.Minute})
	}
	for n := range c.Trees {
		c.Trees[n].complete()
	}
	for n := range c.Subsystems {
		c.Subsystems[n].complete()
	}
	c.anchorPaths(dir)
}

func (c *Config) completeServers() {
	c.Web.URL = strings.TrimRight(c.Web.URL, "/")
	c.Patchwork.URL = strings.TrimRight(c.Patchwork.URL, "/")
	for n := range c.Lore {
		c.Lore[n].URL = strings.TrimRight(c.Lore[n].URL, "/")
	}
	if strings.HasSuffix(c.SMTP.Address, ":465") {
		c.SMTP.Security = c.SMTP.Security.or("tls")
	}
	c.SMTP.Security = c.SMTP.Security.or("starttls")
	for n := range c.IMAP {
		box := &c.IMAP[n]
		box.Security = box.Security.or("tls")
		box.Mailbox = cmp.Or(box.Mailbox, "INBOX")
	}
}

func (s *Subsystem) complete() {
	s.Name = cmp.Or(s.Name, s.Entry, strings.Join(s.Paths, " "))
	s.Mode = s.Mode.or("shadow")
	s.Severity = s.Severity.or("error")
	for n, rule := range s.Rules {
		s.Rules[n] = rule.or("")
	}
}

// anchorPaths makes every relative path start at dir.
func (c *Config) anchorPaths(dir string) {
	paths := []*string{&c.State, &c.Clone, &c.Build.Cache, &c.SMTP.DKIMKey, &c.Patchwork.TokenFile}
	paths = append(paths, c.SMTP.paths()...)
	for n := range c.IMAP {
		paths = append(paths, c.IMAP[n].paths()...)
	}
	for n, w := range c.Watches {
		if !strings.Contains(w.URL, ":") {
			paths = append(paths, &c.Watches[n].URL)
		}
	}
	for n, t := range c.Trees {
		if !strings.Contains(t.URL, ":") {
			paths = append(paths, &c.Trees[n].URL)
		}
	}
	for _, p := range paths {
		*p = anchor(dir, *p)
	}
	anchorFragments(dir, c.Build.Kconfig)
	for _, profile := range c.Profiles {
		anchorFragments(dir, profile.Kconfig)
	}
}

func (s *Server) paths() []*string {
	paths := []*string{&s.CAFile, &s.PasswordFile}
	// A program without a slash is found through PATH.
	if len(s.TokenCommand) > 0 && strings.Contains(s.TokenCommand[0], "/") {
		paths = append(paths, &s.TokenCommand[0])
	}
	return paths
}

// anchorFragments anchors the entries that are files. The others are make targets and Kconfig symbols.
func anchorFragments(dir string, kconfig []string) {
	for n, entry := range kconfig {
		file := anchor(dir, entry)
		if _, err := os.Stat(file); err == nil {
			kconfig[n] = file
		}
	}
}

func anchor(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}
