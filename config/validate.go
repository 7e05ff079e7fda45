package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// problems collects all that is wrong, so that the operator hears of it at once.
type problems []error

// require adds the complaint unless the condition holds.
func (p *problems) require(holds bool, key, complaint string) {
	if !holds {
		*p = append(*p, fmt.Errorf("%s %s", key, complaint))
	}
}

func (p *problems) oneOf(key string, value Word, allowed ...string) {
	p.require(slices.Contains(allowed, string(value)), key, fmt.Sprintf("is %q, and must be one of: %s", value, strings.Join(allowed, ", ")))
}

func (p *problems) webAddress(key, value string) {
	u, err := url.Parse(value)
	valid := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	p.require(valid, key, fmt.Sprintf("is %q, which is no http or https URL", value))
}

func (p *problems) addresses(key string, values []string) {
	for _, v := range values {
		_, err := mail.ParseAddress(v)
		p.require(err == nil, key, fmt.Sprintf("has %q, which is no mail address", v))
	}
}

func (p *problems) server(key string, s Server) {
	host, _, err := net.SplitHostPort(s.Address)
	p.require(err == nil, key+".address", fmt.Sprintf("is %q, and must be host:port", s.Address))
	p.oneOf(key+".security", s.Security, "tls", "starttls", "none")
	if s.User == "" {
		p.require(len(s.TokenCommand) == 0, key+".token_command", "needs a user")
		return
	}
	command := strings.Join(s.TokenCommand, "")
	p.require(exactlyOne(s.PasswordFile, s.PasswordEnv, command), key+".user", "needs either password_file or password_env, or else token_command")
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	p.require(s.Security != "none" || local, key+".security", `is "none", which would send the password in the clear`)
}

// exactlyOne reports whether one of the values is set, and no other.
func exactlyOne(values ...string) bool {
	set := 0
	for _, v := range values {
		if v != "" {
			set++
		}
	}
	return set == 1
}

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	var p problems
	_, err := mail.ParseAddress(c.Bot.From)
	p.require(err == nil, "bot.from", fmt.Sprintf("is %q, which is no mail address", c.Bot.From))
	p.webAddress("bot.archive", c.Bot.Archive)
	p.require(min(c.Poll.Duration, c.NetworkTimeout.Duration, c.Build.Timeout.Duration) > 0, "poll, network_timeout and build.timeout", "must be more than zero")
	p.build(c)
	p.sources(c)
	p.trees(c.Trees)
	p.sending(c)
	p.policy(c)
	p.pages(c)
	p.database(c.Database)
	return errors.Join(p...)
}

func (p *problems) build(c *Config) {
	p.require(c.Build.Jobs >= 0 && c.Build.Budget >= 0, "build.jobs and build.budget", "cannot be negative")
	p.require(c.Build.ScanBudget >= 0, "build.scan_budget", "cannot be negative; leave it out to compile every changed source")
	for _, profile := range append(c.Profiles, Profile{Name: "build", Make: c.Build.Make}) {
		p.require(profile.Name != "", "profile.name", "is missing")
		for _, v := range profile.Make {
			p.require(strings.Index(v, "=") > 0, "make", fmt.Sprintf("has %q, which is not of the form NAME=value", v))
		}
	}
}

func (p *problems) sources(c *Config) {
	for _, list := range c.Lore {
		p.webAddress("lore.url", list.URL)
	}
	for n, w := range c.Watches {
		p.require(w.URL != "", "watch.url", "is missing")
		repeated := slices.ContainsFunc(c.Watches[:n], func(earlier Watch) bool { return earlier.Name == w.Name })
		p.require(!repeated, "watch.name", "must differ between trees")
		p.addresses("watch.cc", w.Cc)
		for _, tree := range slices.Sorted(maps.Keys(w.Contacts)) {
			p.addresses("watch.contacts."+tree, w.Contacts[tree])
		}
	}
	for _, host := range c.PullHosts {
		p.require(!strings.Contains(host, "/"), "pull_hosts", fmt.Sprintf("has %q, which is no bare host name", host))
	}
	for _, box := range c.IMAP {
		p.server("imap", box.Server)
		p.require(box.User != "", "imap.user", "is missing")
	}
}

// hostname matches a name, an address in brackets, or nothing.
var hostname = regexp.MustCompile(`^([\w.-]*|\[[\w.:]+\])$`)

func (p *problems) sending(c *Config) {
	p.require((c.SMTP.DKIMKey == "") == (c.SMTP.DKIMSelector == ""), "smtp.dkim_key and smtp.dkim_selector", "go together")
	if c.SMTP.Send {
		p.server("smtp", c.SMTP.Server)
		p.require(hostname.MatchString(c.SMTP.Hostname), "smtp.hostname", fmt.Sprintf("is %q, which is no host name", c.SMTP.Hostname))
		p.require(c.Bot.From != Default().Bot.From, "smtp.send", "needs bot.from")
		p.require(c.Bot.Contact != "", "smtp.send", "needs bot.contact, so that people can reach the operator")
	}
}

func (p *problems) policy(c *Config) {
	for n, s := range c.Subsystems {
		p.require(s.Entry != "" || len(s.Paths) > 0, fmt.Sprintf("subsystem %d", n+1), "needs an entry of MAINTAINERS, or paths")
		p.require(s.Patchwork == "" || c.Patchwork.URL != "", "subsystem.patchwork", "needs patchwork.url")
		p.oneOf("subsystem.mode", s.Mode, "shadow", "private", "moderated", "public")
		p.oneOf("subsystem.severity", s.Severity, "error", "warning")
		p.addresses("subsystem.maintainers", s.Maintainers)
	}
	p.addresses("policy.no_public_replies", c.Policy.NoPublicReplies)
	p.addresses("policy.opted_out", c.Policy.OptedOut)
	limit := c.Policy.ReviewTime.Duration
	p.require(limit > 0 && limit < 12*time.Hour, "policy.review_time_limit", "must be more than zero and less than 12h")
	kept := c.Retention.Mail.Duration
	p.require(kept == 0 || kept > c.Policy.Stale.Duration, "retention.mail", "must be longer than policy.stale")
	p.addresses("policy.known_addresses", c.Policy.Known)
	p.require(min(c.Policy.PerSender, c.Policy.MaxUnknown) >= 0, "policy.mails_per_sender_per_day and policy.unknown_recipients", "cannot be negative")
	p.require(min(c.Policy.PerSeries, c.Policy.PerRecipient, c.Policy.PerDay) > 0, "the caps under policy", "must be at least 1")
}

func (p *problems) pages(c *Config) {
	if c.Web.URL != "" {
		p.webAddress("web.url", c.Web.URL)
	}
	if w := c.Patchwork; w.URL != "" {
		p.webAddress("patchwork.url", w.URL)
		p.require(exactlyOne(w.TokenFile, w.TokenEnv), "patchwork.url", "needs either token_file or token_env")
	}
}

func (p *problems) database(address string) {
	if address == "" {
		return
	}
	u, err := url.Parse(address)
	isPostgres := err == nil && (u.Scheme == "postgres" || u.Scheme == "postgresql")
	p.require(isPostgres, "database", "must be a postgres:// URL")
	if err != nil {
		return
	}
	_, hasPassword := u.User.Password()
	hasPassword = hasPassword || u.Query().Has("password")
	p.require(!hasPassword, "database", "holds a password; put it in PGPASSWORD or the file that PGPASSFILE names")
}

// Serviceable says what the file lacks for running the bot, beyond being valid.
func (c *Config) Serviceable() error {
	var p problems
	p.require(c.Clone != "", "clone", "is missing: it names the git clone of the kernel")
	p.require(len(c.Lore)+len(c.IMAP)+len(c.Watches) > 0, "the config", "has no [[lore]], [[imap]] or [[watch]], so there would be nothing to do")
	return errors.Join(p...)
}
