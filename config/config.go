// Package config reads kvet.toml, fills in its defaults and validates it.
package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Config is the whole file. Its paths are absolute once it is loaded.
type Config struct {
	// State is the directory for the database and the copies of archives.
	State string `toml:"state"`
	// Database is a postgres:// URL. Without one, the store is SQLite in the state directory.
	Database string `toml:"database"`
	// Clone is the operator's git clone of the kernel, and Trees are those that the bot fetches itself.
	Clone string   `toml:"clone"`
	Trees []Tree   `toml:"tree"`
	Poll  Duration `toml:"poll"`
	// NetworkTimeout is how long any server may stay silent.
	NetworkTimeout Duration    `toml:"network_timeout"`
	Bot            Bot         `toml:"bot"`
	Build          Build       `toml:"build"`
	Lore           []Lore      `toml:"lore"`
	IMAP           []IMAP      `toml:"imap"`
	SMTP           SMTP        `toml:"smtp"`
	Subsystems     []Subsystem `toml:"subsystem"`
	Watches        []Watch     `toml:"watch"`
	// PullHosts are the hosts from which a pull request may be fetched.
	PullHosts []string  `toml:"pull_hosts"`
	Web       Web       `toml:"web"`
	Patchwork Patchwork `toml:"patchwork"`
	Profiles  []Profile `toml:"profile"`
	Policy    Policy    `toml:"policy"`
	Retention Retention `toml:"retention"`
}

// Bot is who kvet is in mail and toward servers.
type Bot struct {
	From    string `toml:"from"`
	Contact string `toml:"contact"`
	// Archive is where messages are found by ID, for fetching and for links.
	Archive string `toml:"archive"`
}

// Build says how kernels are built.
type Build struct {
	Cache   string   `toml:"cache"`
	Kconfig []string `toml:"kconfig"`
	Make    []string `toml:"make"`
	// Targets limits, or adds to, those that are built after the default one.
	Targets []string `toml:"targets"`
	// Checks limits those that run beside the build, such as sparse.
	Checks []string `toml:"checks"`
	// Quick leaves out the further builds that are only a precaution.
	Quick      bool `toml:"quick"`
	Jobs       int  `toml:"jobs"`
	Budget     int  `toml:"budget"`
	ScanBudget int  `toml:"scan_budget"`
	// ScanTime, if set, is about how long a scan goes on compiling.
	ScanTime Duration `toml:"scan_time"`
	// SearchTime, if set, bounds how long references are followed, for each patch or scan and each target.
	SearchTime Duration `toml:"search_time"`
	// Tables names further sections that describe code and never lead to it.
	Tables []string `toml:"code_tables"`
	// CacheSize is the size that the cache is pruned to.
	CacheSize Size `toml:"cache_size"`
	// The limits of one job in the sandbox.
	Timeout Duration `toml:"timeout"`
	Memory  Size     `toml:"memory"`
	// Unconfined lets strangers' patches run with the bot's own rights.
	Unconfined bool `toml:"run_untrusted_code_without_a_sandbox"`
}

// A Profile is a named way to build. If there are any, every review builds each of them.
type Profile struct {
	Name    string   `toml:"name"`
	Kconfig []string `toml:"kconfig"`
	Make    []string `toml:"make"`
}

// Select keeps only the named profiles. Two need no definition: "default", and "nothunks", which is
// the default without return thunks and retpolines.
func (c *Config) Select(names []string) error {
	known := append(c.Profiles, Profile{Name: "default"}, Profile{Name: "nothunks", Kconfig: append(slices.Clone(c.Build.Kconfig), "nothunks")})
	c.Profiles = nil
	for _, name := range names {
		n := slices.IndexFunc(known, func(p Profile) bool { return strings.EqualFold(p.Name, name) })
		if n < 0 {
			return fmt.Errorf("there is no profile %q; define it under [[profile]] in the file that --config names", name)
		}
		c.Profiles = append(c.Profiles, known[n])
	}
	return nil
}

// Lore is a list to follow on a public-inbox server.
type Lore struct {
	URL string `toml:"url"`
	// Backlog takes in the mail that was there before the first start.
	Backlog bool `toml:"backlog"`
}

// A Watch is a tree with a next-YYYYMMDD tag for each day. Series are also tried on the first one.
type Watch struct {
	Name string `toml:"name"`
	URL  string `toml:"url"`
	// Cc is added to public reports.
	Cc []string `toml:"cc"`
	// Contacts are added to the public reports on one of the trees that it merges, by that tree's name.
	Contacts map[string][]string `toml:"contacts"`
	// Full builds every object, each day.
	Full bool     `toml:"full"`
	Poll Duration `toml:"poll"`
	// Warm is nil if the file leaves it out. See Warms.
	Warm *bool `toml:"warm"`
}

// Warms reports whether idle time goes into summarising every object of the newest day.
func (w Watch) Warms() bool { return w.Warm == nil || *w.Warm }

// A Server is a mail server and an account on it.
type Server struct {
	Address      string `toml:"address"`
	Security     Word   `toml:"security"`
	CAFile       string `toml:"ca_file"`
	User         string `toml:"user"`
	PasswordFile string `toml:"password_file"`
	PasswordEnv  string `toml:"password_env"`
	// TokenCommand is a program and its arguments. It prints an OAuth2 access token.
	TokenCommand []string `toml:"token_command"`
}

// IMAP is a mailbox to follow.
type IMAP struct {
	Server
	Mailbox string `toml:"mailbox"`
	Backlog bool   `toml:"backlog"`
}

// SMTP is where replies go. Without Send they stay in the outbox.
type SMTP struct {
	Server
	Send bool `toml:"send"`
	// Hostname is what the bot says in EHLO. Without it, that is the machine's name.
	Hostname string `toml:"hostname"`
	// DKIMKey is a PEM file with the key that signs outgoing mail for the domain of bot.from.
	DKIMKey      string `toml:"dkim_key"`
	DKIMSelector string `toml:"dkim_selector"`
}

// A Subsystem is a part of the kernel that has opted in: a MAINTAINERS entry, some paths, or both.
type Subsystem struct {
	Name  string   `toml:"name"`
	Entry string   `toml:"entry"`
	Paths []string `toml:"paths"`
	// Trees are the revisions that its patches are meant for, and the watched trees that it wants to
	// hear of. With none, it hears of all.
	Trees []string `toml:"trees"`
	// Maintainers are added to those of the entry.
	Maintainers []string `toml:"maintainers"`
	Mode        Word     `toml:"mode"`
	// Rules are the only ones to mail. "all" stands for all, and "default", or an empty list, for those that
	// are mailed by default. Severity is the least that is worth a mail.
	Rules    RuleNames `toml:"rules"`
	Severity Word      `toml:"severity"`
	// Patchwork is the project in which its patches get checks.
	Patchwork string `toml:"patchwork"`
}

// Web says how the pages are served.
type Web struct {
	// Listen is host:port, or "off".
	Listen string `toml:"listen"`
	// URL is where readers reach the pages. Without it, nothing links to them.
	URL         string `toml:"url"`
	ShowPrivate bool   `toml:"show_private"`
}

// Patchwork is where checks are posted.
type Patchwork struct {
	URL       string `toml:"url"`
	TokenFile string `toml:"token_file"`
	TokenEnv  string `toml:"token_env"`
}

// Policy holds what keeps the bot welcome, whatever the subsystem.
type Policy struct {
	// NoPublicReplies are lists on which the bot must not post.
	NoPublicReplies []string `toml:"no_public_replies"`
	// OptedOut are people who get no mail from it.
	OptedOut []string `toml:"opted_out"`
	// WaitForParts is how long an incomplete series is waited for. Settle is the wait for one that
	// looks complete but may not be: its cover letter is missing, or it resends one patch.
	WaitForParts Duration `toml:"wait_for_parts"`
	Settle       Duration `toml:"settle"`
	// Stale is how long after a series arrived a reply to it is still sent.
	Stale        Duration `toml:"stale"`
	PerSeries    int      `toml:"mails_per_series"`
	PerRecipient int      `toml:"mails_per_recipient_per_day"`
	PerDay       int      `toml:"mails_per_day"`
	// ReviewTime is the longest that the review of a series or a pull request may take.
	ReviewTime Duration `toml:"review_time_limit"`
	// PerSender caps the replies to the series of one sender.
	PerSender int `toml:"mails_per_sender_per_day"`
	// Known are addresses that count as known although neither MAINTAINERS nor .mailmap has them.
	Known []string `toml:"known_addresses"`
	// MaxUnknown is the most unknown addresses that get the replies to a series without the operator's approval.
	MaxUnknown int `toml:"unknown_recipients"`
}

// Retention says how long bulky things are kept. Zero is for ever.
type Retention struct {
	// Mail is the text of mail, received and written.
	Mail Duration `toml:"mail"`
	// Logs are the build logs and kernel configurations of reviews.
	Logs Duration `toml:"logs"`
	// Summaries and SummariesSize bound the summaries of objects that workers share through PostgreSQL.
	Summaries     Duration `toml:"summaries"`
	SummariesSize Size     `toml:"summaries_size"`
}

// Default is the configuration without a file.
func Default() *Config {
	return &Config{
		Poll:           Duration{time.Minute},
		NetworkTimeout: Duration{2 * time.Minute},
		Bot:            Bot{From: "kvet <kvet@localhost>", Archive: "https://lore.kernel.org/all"},
		Build:          Build{CacheSize: Size{20 << 30}, Timeout: Duration{10 * time.Minute}, Memory: Size{4 << 30}},
		Policy: Policy{
			WaitForParts: Duration{2 * time.Hour},
			Settle:       Duration{10 * time.Minute},
			Stale:        Duration{72 * time.Hour},
			PerSeries:    3,
			PerRecipient: 20,
			PerDay:       100,
			ReviewTime:   Duration{time.Hour},
			MaxUnknown:   10,
		},
		Retention: Retention{Summaries: Duration{30 * 24 * time.Hour}, SummariesSize: Size{4 << 30}},
	}
}
