package check

import (
	"strings"
	"sync"

	"kvet/bot/blame"
	"kvet/bot/git"
	"kvet/mail"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// peopleOf says who has had a hand in a patch of the series, and whom it is sent to.
func peopleOf(s *mail.Series, m *mail.Message) rules.Patch {
	people := rules.Patch{
		Involved:   append(mail.Endorsers(m.Description), m.Author.Email, m.From.Email),
		Recipients: m.Recipients(),
		Exempt:     s.UnderPull || s.Backport() || mail.Backport(m.Description),
	}
	if s.Cover != nil {
		people.CoverRecipients = s.Cover.Recipients()
	}
	return people
}

// WhomToCopy returns the notes that the patches would get if they had no recipients. It applies nothing.
func WhomToCopy(s *mail.Series, base git.Tree) (notes []rules.Finding) {
	owners := blame.Owners(base)
	for _, m := range s.Patches {
		people := peopleOf(s, m)
		people.Recipients = nil
		people.Files = m.Paths()
		notes = append(notes, rules.CheckMail(people, owners)...)
	}
	return notes
}

// checkRecipients runs the rules about people on each patch that changes an architecture.
func checkRecipients(change *Change) (findings []rules.Finding) {
	// Never those of the patched tree, which its author controls.
	owners := sync.OnceValue(func() *maintainers.File { return blame.Owners(change.Base.Tree) })
	for n, step := range change.Steps {
		for _, c := range change.treeBefore(n).Diff(step.Commit.Tree) {
			if strings.HasPrefix(c.Path, "arch/") {
				step.People.Files = append(step.People.Files, c.Path)
			}
		}
		if len(step.People.Files) == 0 {
			continue
		}
		for _, f := range rules.CheckMail(step.People, owners()) {
			f.Patch = step.Patch.Number
			findings = append(findings, f)
		}
	}
	return findings
}
