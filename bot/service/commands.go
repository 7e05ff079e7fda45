package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
)

// A commander obeys the commands that come by mail.
type commander struct {
	env     *env
	policy  *policyReader
	voice   report.Voice
	decider *decider
}

// runCommands carries out or refuses the commands that have come by mail. The outcome is in the log
// and in kvet status. Only a sender who is certain hears of it. confirm.go deals with the others.
func (cmd *commander) runCommands(ctx context.Context, lookup mail.LookupTXT) error {
	for {
		var c *store.Command
		err := cmd.env.store.Do(ctx, func(tx *store.Tx) { c = tx.Commands().Next(cmd.env.Now()) })
		if err != nil || c.ID == 0 {
			return err
		}
		err = cmd.env.catchPanic(func() error { return cmd.runCommandMail(ctx, c, lookup) })
		if errors.Is(err, errPanic) {
			c.Outcome = "refused: " + err.Error()
			cmd.env.log.Warn("command", "outcome", c.Outcome)
			err = cmd.env.store.Do(ctx, func(tx *store.Tx) { tx.Commands().Save(c) })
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
	err := cmd.env.store.Do(ctx, func(tx *store.Tx) {
		switch {
		case parseErr != nil:
			c.Outcome = "refused: " + parseErr.Error()
		case tx.Decisions().Value(store.Token, policy.Token(message)) != "":
			c.Outcome = cmd.confirm(tx, c, message)
		case errors.Is(signatureErr, mail.ErrTryLater) && cmd.env.Now().Sub(c.Received) < 24*time.Hour:
			c.Due = cmd.env.Now().Add(5 * time.Minute)
		case signatureErr != nil:
			cmd.askBack(tx, c, message, signatureErr)
		case lacksThread(message, proof) && cmd.whyNotAsk(tx, message) == "":
			cmd.askBack(tx, c, message, errNoThread)
		default:
			proven := &provenMail{commander: cmd, tx: tx, message: message, proof: proof, date: message.Date, received: c.Received}
			c.Outcome = proven.runAll()
		}
		tx.Commands().Save(c)
	})
	if err != nil {
		return err
	}
	cmd.env.log.Info("command", "from", proof.From, "outcome", c.Outcome)
	return nil
}

var errNoThread = errors.New("it answers no mail, or its signature does not cover In-Reply-To")

// lacksThread reports whether a command rests on which mail this one answers, and the signature leaves that out.
func lacksThread(m *mail.Message, proof mail.Proof) bool {
	return !proof.Thread && m.InReplyTo() != "" && slices.ContainsFunc(policy.Commands(m.Description), policy.Command.OnSeries)
}

// A provenMail is a mail with commands, whose sender is certain.
type provenMail struct {
	commander *commander
	tx        *store.Tx
	message   *mail.Message
	proof     mail.Proof
	// date orders its commands among others, and received is when it was proven.
	date, received time.Time
}

// mailKey is the same for all copies of a mail, whether or not a list has broken the signature.
func mailKey(from string, m *mail.Message) string { return policy.Mailbox(from) + " " + m.ID }

// runAll runs the mail's commands, and says what came of each.
func (m *provenMail) runAll() string {
	const week = 7 * 24 * time.Hour
	for _, key := range []string{m.proof.Digest, mailKey(m.proof.From, m.message)} {
		if m.tx.Decisions().Value(store.Obeyed, key) != "" {
			return "ignored: this mail has counted once already"
		}
	}
	m.decide(store.Obeyed, m.proof.Digest, "yes")
	m.decide(store.Obeyed, mailKey(m.proof.From, m.message), "yes")
	if age := m.commander.env.Now().Sub(m.date); age.Abs() > week {
		const outcome = "refused: its date is more than a week off"
		m.acknowledge([]string{outcome})
		return outcome
	}
	var outcomes []string
	for _, c := range policy.Commands(m.message.Description) {
		command := strings.TrimSpace(c.Verb + " " + c.Argument)
		outcomes = append(outcomes, command+": "+m.outcome(c))
	}
	if len(outcomes) == 0 {
		return "ignored: it has no command, and no token that kvet has sent"
	}
	m.commander.decider.reconsiderWaiting(m.tx)
	m.acknowledge(outcomes)
	return strings.Join(outcomes, "; ")
}

// acknowledge tells the sender, and nobody else, what came of the commands.
func (m *provenMail) acknowledge(outcomes []string) {
	voice := m.commander.voice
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
	draft.Body = body.String()
	if m.message.Subject.Reply {
		draft.Subject = m.message.Subject.Raw
	}
	m.commander.addAnswer(m.tx, draft, m.received)
}

// addAnswer puts the answer to a command into the outbox.
func (cmd *commander) addAnswer(tx *store.Tx, draft *mail.Draft, received time.Time) {
	m := &store.Mail{MessageID: draft.ID, State: store.Pending, Written: cmd.env.Now()}
	fill(m, draft)
	switch {
	case len(m.Recipients) == 0:
		m.Abandon("there is nobody to send it to")
	case !cmd.env.config.SMTP.Send:
		m.State = store.Shadow
		m.Reason = "smtp.send is off"
	case predatesRestore(tx, received):
		doubt(tx, m)
	}
	tx.Outbox().Add(m)
}

// decide records a decision in the sender's name. An empty value takes one back.
func (m *provenMail) decide(topic store.Topic, about, value string) {
	m.tx.Decisions().Record(topic, store.Decision{About: about, Value: value, By: m.proof.From, When: m.date})
}

// outcome runs a command, and says what came of it.
func (m *provenMail) outcome(c policy.Command) string {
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
func (m *provenMail) run(c policy.Command) (remark string, err error) {
	if c.OnSeries() {
		return "", m.runOnSeries(c)
	}
	personal := c.Personal()
	switch c.Verb {
	case "opt-in":
		if !personal {
			return "its mode is " + string(c.Mode), m.setMode(c.Argument, c.Mode)
		}
		m.decide(store.OptedOut, policy.Mailbox(m.proof.From), "")
		return "", nil
	case "opt-out":
		if !personal {
			return "", m.setMode(c.Argument, policy.Out)
		}
		m.decide(store.OptedOut, policy.Mailbox(m.proof.From), "yes")
		return "", nil
	case "rules":
		return m.setRules(c.Argument)
	}
	return "", errors.New("there is no such command")
}
