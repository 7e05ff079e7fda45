package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
)

// A commander obeys the commands that come by mail.
type commander struct {
	env    *env
	policy *policyReader
	voice  report.Voice
}

// runCommands carries out or refuses the commands that have come by mail. The outcome is in the log
// and in kvet status. Only a sender who is certain hears of it, as any other may be a victim of forgery.
func (cmd *commander) runCommands(ctx context.Context, lookup mail.LookupTXT) error {
	for {
		var c *store.Command
		err := cmd.env.store.Do(ctx, func(tx *store.Tx) { c = tx.NextCommand(cmd.env.Now()) })
		if err != nil || c.ID == 0 {
			return err
		}
		err = cmd.env.catchPanic(func() error { return cmd.runCommandMail(ctx, c, lookup) })
		if errors.Is(err, errPanic) {
			c.Outcome = "refused: " + err.Error()
			cmd.env.log.Warn("command", "outcome", c.Outcome)
			err = cmd.env.store.Do(ctx, func(tx *store.Tx) { tx.SaveCommand(c) })
		}
		if err != nil {
			return err
		}
	}
}

// runCommandMail deals with one mail, and records its outcome or when to look at it again.
func (cmd *commander) runCommandMail(ctx context.Context, c *store.Command, lookup mail.LookupTXT) error {
	proof, signatureErr := mail.Authenticate(c.Raw, lookup) // asks the DNS, so not in a transaction
	message, parseErr := mail.Parse(c.Raw)
	refusal := errors.Join(signatureErr, parseErr)
	err := cmd.env.store.Do(ctx, func(tx *store.Tx) {
		switch {
		case errors.Is(refusal, mail.ErrTryLater) && cmd.env.Now().Sub(c.Received) < 24*time.Hour:
			c.Due = cmd.env.Now().Add(5 * time.Minute)
		case refusal != nil:
			c.Outcome = "refused: " + refusal.Error()
		default:
			signed := &signedMail{commander: cmd, tx: tx, message: message, proof: proof}
			c.Outcome = signed.runAll()
		}
		tx.SaveCommand(c)
	})
	if err != nil {
		return err
	}
	cmd.env.log.Info("command", "from", proof.From, "outcome", c.Outcome)
	return nil
}

// A signedMail is a mail with commands, whose sender is certain.
type signedMail struct {
	commander *commander
	tx        *store.Tx
	message   *mail.Message
	proof     mail.Proof
}

// runAll runs the mail's commands, and says what came of each.
func (m *signedMail) runAll() string {
	const week = 7 * 24 * time.Hour
	if m.tx.Decided(store.Obeyed, m.proof.Digest) != "" {
		return "ignored: this mail has counted once already"
	}
	m.decide(store.Obeyed, m.proof.Digest, "yes")
	age := m.commander.env.Now().Sub(m.message.Date)
	if age.Abs() > week {
		const outcome = "refused: its date is more than a week off"
		m.acknowledge([]string{outcome})
		return outcome
	}
	var outcomes []string
	for _, c := range policy.Commands(m.message.Description) {
		command := strings.TrimSpace(c.Verb + " " + c.Argument)
		outcomes = append(outcomes, command+": "+m.outcome(c))
	}
	m.acknowledge(outcomes)
	return strings.Join(outcomes, "; ")
}

// acknowledge tells the sender, and nobody else, what came of the commands.
func (m *signedMail) acknowledge(outcomes []string) {
	voice, env := m.commander.voice, m.commander.env
	var body strings.Builder
	body.WriteString("kvet has read your mail. This is what came of it:\n\n")
	for _, outcome := range outcomes {
		fmt.Fprintf(&body, "  %.500s\n", report.Clean(outcome))
	}
	fmt.Fprintf(&body, "\n-- \nOnly you get this mail. To reach a person, write to %s\n", voice.Contact)

	// The usual envelope answers everyone, and believes what a relay says of the sender.
	draft := voice.Envelope(m.message)
	draft.To = []mail.Address{{Email: m.proof.From}}
	draft.Cc = nil
	draft.ID = voice.MessageID(m.proof.Digest)
	draft.Date = env.Now()
	draft.Body = body.String()
	if m.message.Subject.Reply {
		draft.Subject = m.message.Subject.Raw
	}
	ack := newMail(draft, env.Now())
	ack.State = store.Pending
	switch {
	case len(ack.Recipients) == 0:
		ack.Abandon("there is nobody to send it to")
	case !env.config.SMTP.Send:
		ack.State = store.Shadow
		ack.Reason = "smtp.send is off"
	}
	m.tx.AddMail(ack)
}

// decide records a decision in the sender's name. An empty value takes one back.
func (m *signedMail) decide(topic store.Topic, about, value string) {
	m.tx.Decide(topic, store.Decision{About: about, Value: value, By: m.proof.From, When: m.message.Date})
}

// outcome runs a command, and says what came of it.
func (m *signedMail) outcome(c policy.Command) string {
	remark, err := m.run(c)
	switch {
	case err != nil:
		return "refused: " + err.Error()
	case remark != "":
		return "done; " + remark
	}
	return "done"
}

// run may return a remark, which says what now holds.
func (m *signedMail) run(c policy.Command) (remark string, err error) {
	personal := strings.EqualFold(c.Argument, "me")
	switch c.Verb {
	case "opt-in":
		if !personal {
			return "its mode is " + string(c.Mode), m.setMode(c.Argument, c.Mode)
		}
		m.decide(store.OptedOut, mailbox(m.proof.From), "")
		return "", nil
	case "opt-out":
		if !personal {
			return "", m.setMode(c.Argument, policy.Out)
		}
		m.decide(store.OptedOut, mailbox(m.proof.From), "yes")
		return "", nil
	case "rules":
		return m.setRules(c.Argument)
	case "mute", "unmute", "recheck", "invalid":
		return "", m.runOnSeries(c)
	}
	return "", errors.New("there is no such command")
}
