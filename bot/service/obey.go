package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// obey carries out or refuses the commands that have come by mail. It never answers them: the outcome
// is in the log and in kvet status.
func (s *Service) obey(ctx context.Context) error {
	for {
		var c *store.Command
		if err := s.store.Do(ctx, func(tx *store.Tx) { c = tx.NextCommand(s.Now()) }); err != nil || c.ID == 0 {
			return err
		}
		proof, refusal := mail.Authenticate(c.Raw, s.LookupTXT) // asks the DNS, so not in a transaction
		m, err := mail.Parse(c.Raw)
		refusal = errors.Join(refusal, err)
		if err := s.store.Do(ctx, func(tx *store.Tx) {
			switch {
			case errors.Is(refusal, mail.ErrTryLater) && s.Now().Sub(c.Received) < 24*time.Hour:
				c.Due = s.Now().Add(5 * time.Minute)
			case refusal != nil:
				c.Outcome = "refused: " + refusal.Error()
			default:
				c.Outcome = (&order{s, tx, m, proof}).carryOut()
			}
			tx.SaveCommand(c)
		}); err != nil {
			return err
		}
		s.log.Info("command", "from", proof.From, "outcome", c.Outcome)
	}
}

// An order is a mail with commands, whose sender is certain.
type order struct {
	*Service
	tx      *store.Tx
	message *mail.Message
	proof   mail.Proof
}

func (o *order) carryOut() string {
	const week = 7 * 24 * time.Hour
	switch {
	case o.tx.Decided(store.Obeyed, o.proof.Seal) != "":
		return "ignored: this mail has counted once already"
	case o.Now().Sub(o.message.Date).Abs() > week:
		return "refused: its date is more than a week off"
	}
	o.decide(store.Obeyed, o.proof.Seal, "yes")
	var outcomes []string
	for _, c := range policy.Commands(o.message.Description) {
		outcome := "done"
		if err := o.one(c); err != nil {
			outcome = "refused: " + err.Error()
		}
		outcomes = append(outcomes, strings.TrimSpace(c.Verb+" "+c.Argument)+": "+outcome)
	}
	return strings.Join(outcomes, "; ")
}

func (o *order) decide(topic store.Topic, about, value string) {
	o.tx.Decide(topic, store.Decision{About: about, Value: value, By: o.proof.From, When: o.message.Date})
}

func (o *order) one(c policy.Command) error {
	switch personal := strings.EqualFold(c.Argument, "me"); {
	case c.Verb == "opt-out" && personal:
		o.decide(store.PersonOut, mail.Address{Email: o.proof.From}.Mailbox(), "yes")
	case c.Verb == "opt-in" && personal:
		o.decide(store.PersonOut, mail.Address{Email: o.proof.From}.Mailbox(), "")
	case c.Verb == "opt-in":
		return o.setMode(c.Argument, c.Mode)
	case c.Verb == "opt-out":
		return o.setMode(c.Argument, policy.Out)
	case slices.Contains([]string{"mute", "unmute", "recheck", "invalid"}, c.Verb):
		return o.onSeries(c)
	default:
		return errors.New("there is no such command")
	}
	return nil
}

func (o *order) setMode(name string, mode policy.Mode) error {
	owners := o.Policy(o.tx).Owners
	entry := owners.Named(name)
	switch {
	case name == "":
		return errors.New(`name an entry of MAINTAINERS, or say "me"`)
	case entry == nil:
		return errors.New("MAINTAINERS has no such entry")
	case !owners.Audience(entry.Maintainers).Has(o.proof.From):
		return fmt.Errorf("%s is not among its M: addresses", o.proof.From)
	}
	o.decide(store.SubsystemMode, entry.Name, string(mode))
	if mode == policy.Public {
		return nil
	}
	// What is waiting to go out was addressed under the old mode.
	for _, m := range o.tx.Mails(store.Pending, batchSize) {
		r := o.tx.Peek(m.Review)
		if r.Subject.Outline != nil && slices.ContainsFunc(r.Subject.Outline.Paths, entry.Covers) {
			dropUnsent(o.tx, []*store.Mail{m}, entry.Name+" has asked for less")
		}
	}
	return nil
}

// series finds the review that the mail answers, directly or by way of other mail.
func (o *order) series() (*store.Review, error) {
	if !o.proof.Thread {
		return nil, errors.New("it answers no mail, or its signature does not cover In-Reply-To")
	}
	const deepest = 50
	// References may be unsigned, so only the mail that it answers and that one's own parents count.
	todo := slices.Clone(o.message.Parents[max(0, len(o.message.Parents)-1):])
	for n := 0; n < len(todo) && n < deepest; n++ {
		parent := o.tx.Message(todo[n])
		if id := max(o.tx.MailWithID(todo[n]).Review, parent.Review); id != 0 {
			return o.tx.Review(id), nil
		}
		for _, id := range slices.Backward(parent.Envelope.Parents) {
			todo = append(todo, id)
		}
	}
	return nil, errors.New("it answers no series that kvet knows")
}

// entitled reports whether the sender wrote the series or maintains a file that it touches.
func (o *order) entitled(r *store.Review) bool {
	p := o.Policy(o.tx)
	people := []string{r.Sender}
	if series, err := LoadSeries(o.tx, r); err == nil {
		for _, m := range series.Patches {
			people = append(people, m.Author.Email)
		}
	}
	var paths []string
	if r.Subject.Outline != nil {
		paths = r.Subject.Outline.Paths
	}
	if result := o.tx.Report(r.ID); r.Kind == store.Scan && result != nil {
		for _, f := range result.Findings {
			paths = append(paths, f.File)
			for _, a := range mailAddresses([]string{f.Author}) {
				people = append(people, a.Email)
			}
		}
	}
	for _, e := range p.Owners.Entries {
		if slices.ContainsFunc(paths, e.Covers) {
			people = append(people, e.Maintainers...)
		}
	}
	for _, s := range p.Decide(paths, nil).Subsystems {
		people = append(people, s.People...)
	}
	return p.Owners.Audience(people).Has(o.proof.From)
}

func (o *order) onSeries(c policy.Command) error {
	r, err := o.series()
	if err != nil {
		return err
	}
	if !o.entitled(r) {
		return fmt.Errorf("%s is neither the author nor a maintainer", o.proof.From)
	}
	if r.Kind == store.Scan && c.Verb != "invalid" {
		return errors.New("a report on a tree is sent only once")
	}
	switch c.Verb {
	case "mute":
		o.decide(store.Muted, r.LineageKey(), "yes")
		dropUnsent(o.tx, o.tx.MailsOfLineage(r), "the series was muted")
	case "unmute":
		o.decide(store.Muted, r.LineageKey(), "")
	case "invalid":
		id, _, _ := strings.Cut(strings.ToLower(c.Argument), " ")
		result := o.tx.Report(r.ID)
		if result == nil || !slices.ContainsFunc(result.Findings, func(f rules.Finding) bool { return f.ID == id }) {
			return errors.New("the series has no finding with that ID")
		}
		o.decide(store.Invalid, r.FindingKey(id), "yes")
		dropUnsent(o.tx, slices.DeleteFunc(o.tx.MailsOfLineage(r), func(m *store.Mail) bool { return !slices.Contains(m.Findings, id) }), "a finding in it was marked invalid")
	default:
		return o.recheck(r)
	}
	return nil
}

func (o *order) recheck(r *store.Review) error {
	const mostRounds = 5
	switch {
	case r.Subject.Successor != "":
		return errors.New("a newer version has taken its place")
	case r.Subject.Round >= mostRounds:
		return fmt.Errorf("it has been checked again %d times", mostRounds)
	case !slices.Contains([]store.State{store.Clean, store.Faulty, store.Failed, store.Skipped}, r.State):
		return fmt.Errorf("it is %s", r.State)
	}
	r.State, r.Reason, r.Arrived, r.Due = store.Waiting, "", o.Now(), time.Time{}
	r.Subject.Round++
	o.tx.Save(r)
	return nil
}
