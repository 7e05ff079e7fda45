package policy

import (
	"fmt"
	"slices"

	"kvet/mail"
	"kvet/rules"
)

// A Posting is a series or a pull request, as far as it decides who may hear of it.
type Posting struct {
	// Paths are the files that it touches.
	Paths []string
	// Authors sent or wrote it, and Recipients got it.
	Authors, Recipients []string
}

// PostingOf sums up mail that touches the paths.
func PostingOf(paths []string, messages []*mail.Message) Posting {
	p := Posting{Paths: paths}
	for _, m := range messages {
		p.Authors = append(p.Authors, m.From.Email, m.Author.Email)
		p.Recipients = append(p.Recipients, m.Recipients()...)
	}
	p.Authors = slices.Compact(slices.Sorted(slices.Values(p.Authors)))
	p.Recipients = slices.Compact(slices.Sorted(slices.Values(p.Recipients)))
	return p
}

// WhyIgnored says why mail must not be answered whatever it holds, or "".
func (p *Policy) WhyIgnored(messages []*mail.Message) string {
	for _, m := range messages {
		if m.From.Mailbox() == p.self.Mailbox() {
			return "it is the bot's own mail"
		}
		if m.Automatic != "" {
			return "it must not be answered: " + m.Automatic
		}
	}
	return ""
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
func (p *Policy) Decide(posting Posting) *Decision {
	d := &Decision{policy: p, Least: rules.Warning}
	for _, s := range p.Subsystems {
		if n := slices.IndexFunc(posting.Paths, s.Covers); n >= 0 {
			d.add(s, posting.Paths[n])
		}
	}
	if len(d.Subsystems) == 0 {
		d.Skip = "it touches no subsystem that has opted in"
	}
	if n := slices.IndexFunc(posting.Authors, p.OptedOut); n >= 0 {
		d.Silent = true
		d.optedOut = true
		d.Why = append(d.Why, posting.Authors[n]+" has opted out")
	}
	if n := slices.IndexFunc(posting.Recipients, p.isQuietList); n >= 0 {
		d.Private = true
		d.Why = append(d.Why, posting.Recipients[n]+" allows no public replies")
	}
	return d
}

func (d *Decision) add(s *Subsystem, file string) {
	d.Subsystems = append(d.Subsystems, s)
	d.Why = append(d.Why, fmt.Sprintf("%s belongs to %s, whose mode is %s", file, s.Name, s.Mode))
	switch Mode(s.Mode) {
	case Shadow:
		d.Silent = true
	case Moderated:
		d.Held = true
	case Private:
		d.Private = true
	}
	if least := rules.Severity(s.Severity); least.AtLeast(d.Least) {
		d.Least = least
	}
}

// Withheld reports whether the result must stay off the pages. Shadow mode alone does not keep it off:
// it is there so that maintainers can see what the bot would say.
func (d *Decision) Withheld() bool { return d.Held || d.Private || d.optedOut }

// Wants reports whether every subsystem concerned takes the rule in its mail.
func (d *Decision) Wants(rule *rules.Rule) bool { return d.WhyUnwanted(rule) == "" }

// WhyUnwanted names a subsystem that does not take the rule in its mail, or returns "".
func (d *Decision) WhyUnwanted(rule *rules.Rule) string {
	for _, s := range d.Subsystems {
		if !s.Wants(rule) {
			return s.Name + " has not asked for the rule " + rule.Name
		}
	}
	return ""
}

// WantsCheck reports whether every subsystem concerned takes a check's findings in its mail.
func (d *Decision) WantsCheck(check string) bool {
	return !slices.ContainsFunc(d.Subsystems, func(s *Subsystem) bool { return !s.WantsCheck(check) })
}

// whyUntaken is WhyUnwanted for a finding. The warnings of a check beside the build never go along with an error.
func (d *Decision) whyUntaken(f rules.Finding) string {
	isExtra := f.Check == rules.ExtraWarnings || f.Check == rules.KernelDoc
	switch {
	case isExtra && !d.WantsCheck(f.Check):
		n := slices.IndexFunc(d.Subsystems, func(s *Subsystem) bool { return !s.WantsCheck(f.Check) })
		return d.Subsystems[n].Name + " has not asked for W=1"
	case !isExtra && !d.Wants(rules.Of(f)):
		return d.WhyUnwanted(rules.Of(f))
	case f.Check != "" && !f.Severity.AtLeast(d.Least):
		return d.WhyMinor()
	}
	return ""
}

// WhyMinor says why a finding below the least severity gets no mail.
func (d *Decision) WhyMinor() string {
	for _, s := range d.Subsystems {
		if rules.Severity(s.Severity) == rules.Error {
			return s.Name + " has asked only for errors"
		}
	}
	return "notes are never mailed"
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
	unwanted := func(a mail.Address) bool { return d.policy.OptedOut(a.Email) || d.policy.isQuietList(a.Email) }
	draft.To = slices.DeleteFunc(draft.To, unwanted)
	draft.Cc = slices.DeleteFunc(draft.Cc, unwanted)
	draft.Cc = mail.Distinct(draft.Cc, d.policy.self)
	draft.Cc = mail.Distinct(draft.Cc, draft.To...)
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

// Follows reports whether every subsystem concerned wants to hear of a watched tree.
func (d *Decision) Follows(tree string) bool {
	return !slices.ContainsFunc(d.Subsystems, func(s *Subsystem) bool { return !s.follows(tree) })
}
