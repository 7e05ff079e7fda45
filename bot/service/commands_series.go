package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// runOnSeries runs a command that is about the series which the mail answers.
func (m *provenMail) runOnSeries(c policy.Command) error {
	r, err := m.answeredReview()
	if err != nil {
		return err
	}
	if !m.fromAuthorOrMaintainer(r) {
		return fmt.Errorf("%s is neither the author nor a maintainer", m.proof.From)
	}
	if r.Kind == store.Scan && c.Verb != "invalid" {
		return errors.New("a report on a tree is sent only once")
	}
	switch c.Verb {
	case "mute":
		m.decide(store.Muted, r.LineageKey(), "yes")
	case "unmute":
		m.decide(store.Muted, r.LineageKey(), "")
	case "invalid":
		return m.markInvalid(r, c.Argument)
	case "recheck":
		return m.recheck(r)
	}
	return nil
}

// answeredReview finds the review that the mail answers, directly or by way of other mail.
func (m *provenMail) answeredReview() (*store.Review, error) {
	if !m.proof.Thread {
		return nil, errNoThread
	}
	// References may be unsigned, so only the mail that it answers and that one's own parents count.
	for _, id := range m.tx.Messages().Ancestry(m.message.InReplyTo()) {
		if r := m.tx.Reviews().Get(m.tx.Messages().ReviewOf(id)); r.ID != 0 && r.Kind != store.Reply {
			return r, nil
		}
	}
	return nil, errors.New("it answers no series that kvet knows")
}

// fromAuthorOrMaintainer reports whether the sender wrote the series or maintains a file that it touches.
func (m *provenMail) fromAuthorOrMaintainer(r *store.Review) bool {
	people, paths := authorsAndPaths(m.tx, r)
	p := m.commander.policy.current(m.tx)
	for _, entry := range p.Owners.Entries {
		if slices.ContainsFunc(paths, entry.Covers) {
			people = append(people, entry.Maintainers...)
		}
	}
	for _, subsystem := range p.Decide(policy.Posting{Paths: paths}).Subsystems {
		people = append(people, subsystem.People...)
	}
	return p.Owners.Audience(people).Has(m.proof.From)
}

// authorsAndPaths returns who wrote what was reviewed, and the files that it touches. Of a scan,
// only the commits and files with findings count.
func authorsAndPaths(tx *store.Tx, r *store.Review) (authors, paths []string) {
	authors = []string{r.Sender}
	paths = r.Paths()
	if series, err := tx.Messages().Series(r); err == nil {
		for _, patch := range series.Patches {
			authors = append(authors, patch.Author.Email)
		}
	}
	result := tx.Reviews().Report(r.ID)
	if r.Kind != store.Scan || result == nil {
		return authors, paths
	}
	for _, f := range result.Findings {
		paths = append(paths, f.File)
		for _, a := range mail.ParseAddresses(f.Author) {
			authors = append(authors, a.Email)
		}
	}
	return authors, paths
}

// markInvalid silences a finding. The argument is its ID, which a remark may follow.
func (m *provenMail) markInvalid(r *store.Review, argument string) error {
	id, _, _ := strings.Cut(strings.ToLower(argument), " ")
	result := m.tx.Reviews().Report(r.ID)
	if result == nil || !slices.ContainsFunc(result.Findings, func(f rules.Finding) bool { return f.ID == id }) {
		return errors.New("the series has no finding with that ID")
	}
	m.tx.Decisions().MarkInvalid(r, id, m.proof.From, m.date)
	return nil
}

func (m *provenMail) recheck(r *store.Review) error {
	const maxRounds = 5
	finished := []store.State{store.Clean, store.Faulty, store.Failed, store.Skipped}
	switch {
	case r.Subject.Successor != "":
		return errors.New("a newer version has taken its place")
	case r.Subject.Round >= maxRounds:
		return fmt.Errorf("it has been checked again %d times", maxRounds)
	case !slices.Contains(finished, r.State):
		return fmt.Errorf("it is %s", r.State)
	}
	if _, err := m.tx.Messages().Series(r); err != nil {
		return err
	}
	r.MoveTo(store.Waiting, "")
	r.Arrived = m.received
	r.Subject.Round++
	m.tx.Reviews().Save(r)
	return nil
}
