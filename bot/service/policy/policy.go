// Package policy decides whether a series is reviewed, and who hears of the result. It does no I/O,
// and gives its reasons as data.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/config"
	"kvet/mail"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// A Mode says how loudly a subsystem wants to hear.
type Mode string

// The modes.
const (
	Shadow    Mode = "shadow"    // record only
	Private   Mode = "private"   // the author and the subsystem's maintainers
	Moderated Mode = "moderated" // public, once the operator approves
	Public    Mode = "public"
	// Out is no mode: a maintainer has taken the subsystem out.
	Out Mode = "out"
)

// A Subsystem is a part of the kernel that has opted in.
type Subsystem struct {
	config.Subsystem
	// People are its maintainers.
	People []string
	entry  *maintainers.Entry
}

// Covers reports whether the file belongs to the subsystem.
func (s *Subsystem) Covers(file string) bool {
	return s.entry != nil && s.entry.Covers(file) ||
		slices.ContainsFunc(s.Paths, func(p string) bool { return maintainers.Pattern(p).Match(file) })
}

// A Policy is the configuration together with what has been decided by mail.
type Policy struct {
	Subsystems []*Subsystem
	Owners     *maintainers.File
	self       mail.Address
	quietLists map[string]bool
	optedOut   map[string]bool
}

// A Choice is a mode that an entry's maintainer has set by mail.
type Choice struct {
	Entry string
	Mode  Mode
}

// New builds the policy. The error lists what in the configuration means nothing; the rest still works.
func New(c *config.Config, owners *maintainers.File, choices []Choice, optedOut []string) (*Policy, error) {
	p := &Policy{
		Owners: owners, self: mail.ParseAddresses(c.Bot.From)[0],
		quietLists: mailboxes(c.Policy.NoPublicReplies), optedOut: mailboxes(slices.Concat(c.Policy.OptedOut, optedOut)),
	}
	var errs []error
	for _, each := range withChoices(c.Subsystems, choices) {
		s := &Subsystem{Subsystem: each}
		for _, a := range mail.ParseAddresses(strings.Join(each.Maintainers, ", ")) {
			s.People = append(s.People, a.Email)
		}
		if s.entry = owners.Named(each.Entry); s.entry != nil && each.Entry != "" {
			s.People = append(s.People, s.entry.Maintainers...)
		} else if s.entry = nil; each.Entry != "" && slices.ContainsFunc(c.Subsystems, func(o config.Subsystem) bool { return o.Entry == each.Entry }) {
			errs = append(errs, fmt.Errorf("subsystem.entry: MAINTAINERS has no entry %q%s", each.Entry, suggest(owners, each.Entry)))
		}
		for _, name := range each.Rules {
			if _, err := rules.Named(string(name)); err != nil {
				errs = append(errs, fmt.Errorf("subsystem.rules: %w", err))
			}
		}
		if Mode(s.Mode) != Out {
			p.Subsystems = append(p.Subsystems, s)
		}
	}
	return p, errors.Join(errs...)
}

func withChoices(configured []config.Subsystem, choices []Choice) []config.Subsystem {
	all := slices.Clone(configured)
	for _, choice := range choices {
		found := false
		for n := range all {
			if strings.EqualFold(all[n].Entry, choice.Entry) {
				all[n].Mode, found = config.Word(choice.Mode), true
			}
		}
		if !found {
			all = append(all, config.Subsystem{Name: choice.Entry, Entry: choice.Entry, Mode: config.Word(choice.Mode), Severity: config.Word(rules.Error)})
		}
	}
	return all
}

func suggest(owners *maintainers.File, name string) string {
	for _, e := range owners.Entries {
		if strings.HasPrefix(strings.ToUpper(e.Name), strings.ToUpper(name)) {
			return fmt.Sprintf("; there is %q", e.Name)
		}
	}
	return ""
}

func mailboxes(addresses []string) map[string]bool {
	set := map[string]bool{}
	for _, text := range addresses {
		for _, a := range mail.ParseAddresses(text) {
			set[a.Mailbox()] = true
		}
	}
	return set
}

// OnTree returns the policy of the subsystems that want to hear of a watched tree.
func (p *Policy) OnTree(name string) *Policy {
	narrow := *p
	narrow.Subsystems = slices.DeleteFunc(slices.Clone(p.Subsystems), func(s *Subsystem) bool { return !s.follows(name) })
	return &narrow
}

func (s *Subsystem) follows(tree string) bool {
	return len(s.Trees) == 0 || slices.Contains(s.Trees, tree)
}

// Follows reports whether every subsystem concerned wants to hear of a watched tree.
func (d *Decision) Follows(tree string) bool {
	return !slices.ContainsFunc(d.Subsystems, func(s *Subsystem) bool { return !s.follows(tree) })
}

// A Decision says what happens to one series.
type Decision struct {
	// Skip says why it is not reviewed, if it is not.
	Skip       string
	Subsystems []*Subsystem
	// Silent, Held and Private are independent: any subsystem, list or author can ask for each.
	Silent, Held, Private bool
	// Least is the severity that is worth a mail.
	Least rules.Severity
	// Why explains the decision, a sentence at a time.
	Why []string

	policy   *Policy
	optedOut bool
}

// Decide judges a change by the files that it touches, wherever it was posted. Where policies meet,
// the quieter wins.
func (p *Policy) Decide(files []string, messages []*mail.Message) *Decision {
	d := &Decision{policy: p, Least: rules.Warning}
	for _, m := range messages {
		if m.From.Mailbox() == p.self.Mailbox() {
			d.Skip = "it is the bot's own mail"
		} else if m.Automatic != "" {
			d.Skip = "it must not be answered: " + m.Automatic
		}
	}
	for _, s := range p.Subsystems {
		if n := slices.IndexFunc(files, s.Covers); n >= 0 {
			d.add(s, files[n])
		}
	}
	if len(d.Subsystems) == 0 {
		d.Skip = cmp.Or(d.Skip, "it touches no subsystem that has opted in")
	}
	for _, m := range messages {
		for _, a := range []mail.Address{m.From, m.Author} {
			if p.optedOut[a.Mailbox()] && !d.optedOut {
				d.Silent, d.optedOut, d.Why = true, true, append(d.Why, a.Email+" has opted out")
			}
		}
		for _, a := range slices.Concat(m.To, m.Cc) {
			if p.quietLists[a.Mailbox()] && !d.Private {
				d.Private, d.Why = true, append(d.Why, a.Email+" allows no public replies")
			}
		}
	}
	return d
}

func (d *Decision) add(s *Subsystem, file string) {
	mode := Mode(s.Mode)
	d.Subsystems = append(d.Subsystems, s)
	d.Why = append(d.Why, fmt.Sprintf("%s belongs to %s, whose mode is %s", file, s.Name, mode))
	d.Silent, d.Held, d.Private = d.Silent || mode == Shadow, d.Held || mode == Moderated, d.Private || mode == Private
	if least := rules.Severity(s.Severity); least.AtLeast(d.Least) {
		d.Least = least
	}
}

// Withheld reports whether the result must stay off the pages. Shadow mode alone does not keep it off:
// it is there so that maintainers can see what the bot would say.
func (d *Decision) Withheld() bool { return d.Held || d.Private || d.optedOut }

// Wants reports whether every subsystem concerned has chosen the rule.
func (d *Decision) Wants(rule string) bool {
	return !slices.ContainsFunc(d.Subsystems, func(s *Subsystem) bool {
		return len(s.Rules) > 0 && !slices.Contains(s.Rules, config.Word(rule))
	})
}

// Names returns the names of the subsystems concerned.
func (d *Decision) Names() []string {
	var names []string
	for _, s := range d.Subsystems {
		names = append(names, s.Name)
	}
	return names
}

// Trees returns the revisions that the subsystems concerned develop on.
func (d *Decision) Trees() []string {
	var trees []string
	for _, s := range d.Subsystems {
		trees = append(trees, s.Trees...)
	}
	return trees
}

// Address settles who gets a mail about those files. The maintainers of their subsystems always do,
// whether or not the patch reached them, and people who opted out never do.
func (d *Decision) Address(draft *mail.Draft, files []string, authors ...mail.Address) {
	if d.Private {
		draft.Cc = slices.Clone(authors)
	}
	for _, s := range d.Subsystems {
		if !slices.ContainsFunc(files, s.Covers) && !d.Private {
			continue
		}
		reached := d.policy.Owners.Audience(draft.Recipients())
		for _, person := range s.People {
			if !reached.Has(person) {
				draft.Cc = append(draft.Cc, mail.Address{Email: person})
			}
		}
	}
	unwanted := func(a mail.Address) bool { return d.policy.optedOut[a.Mailbox()] || d.policy.quietLists[a.Mailbox()] }
	draft.To = slices.DeleteFunc(draft.To, unwanted)
	draft.Cc = mail.Distinct(slices.DeleteFunc(draft.Cc, unwanted), append([]mail.Address{d.policy.self}, draft.To...)...)
}

// Outcome says in a few words what becomes of a reply.
func (d *Decision) Outcome() string {
	audience := "everyone who got the patch, and the subsystem's maintainers"
	if d.Private {
		audience = "the author and the subsystem's maintainers only"
	}
	switch {
	case d.Silent:
		return "it is recorded and not sent"
	case d.Held:
		return "it is held until the operator approves it, and then goes to " + audience
	}
	return "it goes to " + audience
}
