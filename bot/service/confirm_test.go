package service_test

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-msgauth/dkim"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

const anyParent = "<x@example.org>"

// answer is an unsigned reply that quotes a mail of the bot's, and adds nothing.
func (b *bench) answer(from string, question lab.Received) string {
	quoted := "> " + strings.ReplaceAll(question.Body, "\n", "\n> ")
	return b.letter(from, "", question.Header.Get("Message-Id"), quoted)
}

func (b *bench) optedOut(name string) (yes bool) {
	b.query(func(tx *store.Tx) { yes = tx.Decisions().Value(store.OptedOut, name+"@example.org") != "" })
	return yes
}

func TestAnUnsignedCommandIsConfirmedByReturnMail(t *testing.T) {
	b := newBench(t, public)
	b.run(b.patch("a", arm))
	b.expect(everyone)
	command := b.letter("author", "", anyParent, "Buy now\n#kvet opt-out me\n#kvet buy now")
	b.run(withSubject(command, "Buy now"), command+"The footer of a list\n")
	question := b.expect("author")
	lab.Contains(t, question.Body, "  opt-out me")
	lacks(t, strings.ToLower(string(question.Raw)), "buy")

	b.run("Auto-Submitted: auto-replied\n" + b.answer("author", question))
	lab.Contains(t, b.outcome(b.answer("arm-owner", question)), "sent to another address")
	lab.Equal(t, "opted out too early", b.optedOut("author"), false)
	b.expect()

	b.run(withSubject(b.letter("author", "", anyParent, "Yes."), "RE: "+question.Header.Get("Subject")))
	lab.Contains(t, b.expect("author").Body, "opt-out me: done")
	lab.Equal(t, "opted out", b.optedOut("author"), true)
	lab.Contains(t, b.outcome(b.answer("author", question)), "counted once")
}

func TestConfirmingMakesNoRelay(t *testing.T) {
	b := newBench(t, public)
	b.run(b.patch("a", arm))
	b.expect(everyone)
	forged := func(from string) string { return b.letter(from, "", anyParent, "#kvet opt-out me") }
	for text, why := range map[string]string{
		forged("stranger"):                           "has had no mail from kvet",
		forged("arm-owner+1"):                        "has had no mail from kvet",
		forged("arm-list"):                           "may be a list",
		"To: list@example.org\n" + forged("list"):    "may be a list",
		b.letter("author", "", anyParent, "#kvet x"): "no command that kvet knows",
	} {
		lab.Contains(t, b.outcome(text), "refused", why)
	}
	b.expect()

	for range 5 {
		b.inbox.Post(forged("risc-owner"))
	}
	b.run()
	first := b.expect("risc-owner")
	for _, want := range [][]string{nil, {"risc-owner"}, nil, nil} {
		b.now = b.now.Add(13 * time.Hour)
		b.run()
		b.expect(want...)
	}
	b.now = b.now.Add(week)
	lab.Contains(t, b.outcome(b.answer("risc-owner", first)), "too old")

	// An address that turns out to be a list has shown its token to everyone.
	b.run(forged("list"))
	question := b.expect("list")
	b.run(string(question.Raw))
	lab.Contains(t, b.outcome(b.answer("list", question)), "has been on a list")
}

// signedWithoutThread signs the headers that Microsoft 365 does.
func (b *bench) signedWithoutThread(text string) string {
	block, _ := pem.Decode([]byte(lab.Read(b.t, b.dir+"/dkim.pem")))
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	lab.Must(b.t, err)
	options := &dkim.SignOptions{Domain: "example.org", Selector: "s", Signer: key.(crypto.Signer), HeaderKeys: []string{"From", "Date", "Subject", "Message-ID"}}
	var signed bytes.Buffer
	lab.Must(b.t, dkim.Sign(&signed, strings.NewReader(strings.ReplaceAll(text, "\n", "\r\n")), options))
	return signed.String()
}

func TestASignatureWithoutTheThreadProvesOnlySomeCommands(t *testing.T) {
	b := newBench(t, public)
	patch := b.patch("a", arm)
	b.run(patch)
	b.expect(everyone)
	b.run(b.signedWithoutThread(b.letter("author", "", lab.ID(t, patch), "#kvet mute")))
	question := b.expect("author")
	lab.Contains(t, question.Body, "mute, for the series")
	b.run(b.answer("author", question))
	lab.Contains(t, b.expect("author").Body, "mute: done")
	b.query(func(tx *store.Tx) { lab.Equal(t, "muted", tx.Decisions().Muted(tx.Reviews().Peek(1)), true) })

	// The copy whose signature a list has broken needs no question.
	signed := b.signedWithoutThread(b.letter("arm-owner", "", lab.ID(t, patch), "#kvet opt-out ARM64 PORT"))
	b.run(signed, signed+"The footer of a list\r\n")
	lab.Contains(t, b.expect("arm-owner").Body, "done")
}
