package service

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
)

// A fifth of real senders have no signature that proves a command. The bot sends them a token, and obeys
// once that comes back. Anyone can forge such a command, so the mail has no word of the sender's, and
// goes at most once a day to an address that the bot has reason to know.

const (
	askEvery = 24 * time.Hour
	// tokenLife is also how long a command waits for its turn to be asked about.
	tokenLife = 7 * 24 * time.Hour
)

// askBack asks for a command to be confirmed, or else refuses it or puts it off. doubt is why it is not proven.
func (cmd *commander) askBack(tx *store.Tx, c *store.Command, m *mail.Message, doubt error) {
	now, address := cmd.env.Now(), policy.Mailbox(m.From.Email)
	asked := tx.Decisions().Get(store.Asked, address)
	switch why := cmd.whyNotAsk(tx, m); {
	case tx.Decisions().Value(store.Obeyed, mailKey(address, m)) != "" || asked.Value == m.ID:
		c.Outcome = "ignored: it is another copy of a mail that has been dealt with"
	case why != "":
		c.Outcome = fmt.Sprintf("refused: %v, and %s", doubt, why)
	case now.Sub(asked.When) >= askEvery:
		token := rand.Text()
		tx.Decisions().Record(store.Asked, store.Decision{About: address, Value: m.ID, When: now})
		tx.Decisions().Record(store.Token, store.Decision{About: token, Value: fmt.Sprint(c.ID), By: address, When: now})
		cmd.addAnswer(tx, cmd.question(tx, m, token), c.Received)
		c.Outcome = fmt.Sprintf("%s is asked to confirm it, as %v", m.From.Email, doubt)
	case asked.When.Before(c.Received.Add(time.Second)) && now.Sub(c.Received) < tokenLife:
		c.Due = asked.When.Add(askEvery)
	default:
		c.Outcome = fmt.Sprintf("refused: %v, and its sender has been asked about other mail today", doubt)
	}
}

// whyNotAsk says why the sender of a mail must not be asked to confirm it, or "".
func (cmd *commander) whyNotAsk(tx *store.Tx, m *mail.Message) string {
	from := m.From.Email
	book := cmd.policy.loadPeople(tx).book
	commands := cmd.describe(tx, m)
	// Everyone on a list would have the token.
	isList := book.IsList(from) || slices.ContainsFunc(m.To, func(a mail.Address) bool { return a.Mailbox() == m.From.Mailbox() })
	switch {
	case len(commands) == 0:
		return "it has no command that kvet knows"
	case isList:
		return "its sender may be a list"
	case !book.IsMaintainer(from) && !tx.Outbox().HasWrittenTo(from):
		return "its sender is not in MAINTAINERS, and has had no mail from kvet"
	case cmd.policy.current(tx).OptedOut(from) && !slices.Contains(commands, "opt-in me"):
		return "its sender has opted out"
	}
	return ""
}

func (cmd *commander) describe(tx *store.Tx, m *mail.Message) []string {
	var all []string
	for _, c := range policy.Commands(m.Description) {
		if text := c.Describe(cmd.policy.loadPeople(tx).owners); text != "" && !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

const questionText = `kvet, a bot that checks kernel patches, got a mail from your address
that asks for this:

  %s

It cannot tell whether you sent that. If you did, answer this mail
within a week. The answer must have this line, quoted or not, or keep
the subject:

#kvet confirm %s

If you did not, do not answer, and nothing will happen.

-- 
kvet asks at most once a day. To reach a person, write to %s
`

func (cmd *commander) question(tx *store.Tx, m *mail.Message, token string) *mail.Draft {
	return &mail.Draft{
		ID:      cmd.voice.MessageID(token),
		From:    cmd.voice.From,
		To:      []mail.Address{{Email: m.From.Email}},
		Subject: "kvet: confirm " + token,
		Parents: []string{m.ID},
		Body:    fmt.Sprintf(questionText, strings.Join(cmd.describe(tx, m), "\n  "), token, cmd.voice.Contact),
	}
}

// confirm runs the commands whose token has come back, and says what came of them.
func (cmd *commander) confirm(tx *store.Tx, c *store.Command, answer *mail.Message) string {
	token := tx.Decisions().Get(store.Token, policy.Token(answer))
	id, _ := strconv.ParseInt(token.Value, 10, 64) // kvet has written it
	asked := tx.Commands().Get(id)
	original, err := mail.Parse(asked.Raw)
	switch {
	case token.By != answer.From.Mailbox():
		return "refused: its token was sent to another address"
	case cmd.env.Now().Sub(token.When) > tokenLife || err != nil:
		return "refused: its token is too old"
	case tx.Messages().Get(cmd.voice.MessageID(token.About)).Serial != 0:
		return "refused: its token has been on a list"
	}
	proof := mail.Proof{From: strings.ToLower(original.From.Email), Thread: true, Digest: "confirmed " + token.Value}
	proven := &provenMail{commander: cmd, tx: tx, message: original, proof: proof, date: token.When, received: c.Received}
	return "confirmed; " + proven.runAll()
}
