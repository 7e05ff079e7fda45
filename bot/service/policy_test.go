package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/mail"
)

func TestModes(t *testing.T) {
	const tracing = "[[subsystem]]\npaths = ['arch/*/kernel/*ftrace*']\nmaintainers = ['trace-owner@example.org']\n"
	for name, c := range map[string]struct {
		tables, state string
		to            []string
	}{
		"public":                  {public, "faulty", []string{everyone}},
		"private":                 {armPort + "mode = 'private'", "faulty", []string{"author arm-owner"}},
		"shadow by default":       {armPort, "faulty", nil},
		"not opted in":            {"[[subsystem]]\nentry = 'RISC-V PORT'\nmode = 'public'", "skipped", nil},
		"private meets public":    {public + tracing + "mode = 'private'", "faulty", []string{"author arm-owner trace-owner"}},
		"shadow meets public":     {public + tracing, "faulty", nil},
		"owners did not opt in":   {tracing + "mode = 'public'", "faulty", []string{"author list trace-owner"}},
		"list forbids it":         {public + "[policy]\nno_public_replies = ['LIST@example.org']", "faulty", []string{"author arm-owner"}},
		"author opted out":        {public + "[policy]\nopted_out = ['author+tag@example.org']", "faulty", nil},
		"a rule that is not ours": {public + "rules = ['SLS']", "faulty", nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.tables)
			b.run(b.patch("a", arm))
			b.states(c.state)
			b.expect(c.to...)
		})
	}
}

func TestSeverityAndSilence(t *testing.T) {
	b := newBench(t, public)
	b.run(b.patch("clean", arm, "--cc=arm-owner@example.org"), b.patch("warning", arm, "--cc=arm-list@example.org"))
	b.states("clean faulty")
	b.expect()
	b.configure("", public+"severity = 'warning'")
	b.run(b.patch("wanted warning", arm, "--cc=arm-list@example.org"))
	b.expect("author list arm-list arm-owner")
}

func TestNothingIsSentUnlessAsked(t *testing.T) {
	b := newBench(t, public)
	settings := lab.Read(t, b.dir+"/kvet.toml")
	lab.Write(t, b.dir+"/kvet.toml", strings.Replace(settings, "send = true\n", "", 1))
	b.run(b.patch("a", arm))
	lab.Write(t, b.dir+"/kvet.toml", settings)
	b.run()
	b.expect()
	b.query(func(tx *store.Tx) { lab.Equal(t, "recorded", tx.Outbox().Count(store.Shadow), 1) })
}

func TestModerationAndSigning(t *testing.T) {
	b := newBench(t, "dkim_key = 'dkim.pem'\ndkim_selector = 's'", armPort+"mode = 'moderated'")
	b.run(b.patch("a", arm), b.patch("b", arm))
	b.expect()
	b.with(func(s *service.Service) {
		lab.Must(t, s.Approve(t.Context(), 1))
		lab.Must(t, s.Drop(t.Context(), 2))
		lab.Fails(t, s.Approve(t.Context(), 2), "mail 2 is dropped")
	})
	b.run()
	proof, err := mail.Authenticate(b.expect(everyone).Raw, b.lookup)
	lab.Must(t, err)
	lab.Equal(t, "signed by", proof.From, "bot@example.org")
	if strings.Contains(b.log.String(), lab.Password) {
		t.Error("the password is in the log")
	}
}

func TestExplain(t *testing.T) {
	b := newBench(t, armPort+"mode = 'private'")
	messages, err := mail.Read(strings.NewReader(lab.Mbox(b.patch("a", arm), b.patch("b", riscv))))
	lab.Must(t, err)
	series, _ := mail.Assemble(messages)
	b.with(func(s *service.Service) {
		lab.Must(t, s.CheckConfig(t.Context()))
		text, err := s.Explain(t.Context(), series)
		lab.Must(t, err)
		lab.Contains(t, text, arm+" belongs to arm64 port, whose mode is private", "patch 1: author@example.org, arm-owner@example.org", "touches no subsystem")
	})
	b.configure("", "[[subsystem]]\nentry = 'ARM64'\nrules = ['endbar']")
	lab.Fails(t, b.try(), `no entry "ARM64"; there is "ARM64 PORT"`, `no rule "endbar"`)
}

func TestCommandsNeedProof(t *testing.T) {
	b := newBench(t)
	const optIn = "#KVET Opt-In arm64 port public"
	good := b.letter("arm-owner", "example.org", "<x@example.org>", optIn)
	for text, want := range map[string]string{
		b.letter("arm-owner", "", "<x@example.org>", optIn):              "no DKIM signature",
		b.letter("arm-owner", "ample.org", "<x@example.org>", optIn):     "no DKIM signature of the domain",
		b.letter("trace-owner", "example.org", "<x@example.org>", optIn): "not among its M: addresses",
		good + "#kvet opt-out ARM64 PORT\r\n":                            "body hash did not verify",
		"From: risc-owner@example.org\r\n" + good:                        "more than one From",
		strings.Replace(b.letter("arm-owner", "example.org", "<x@example.org>", optIn), "a=ed25519-sha256;", "a=ed25519-sha256; l=1;", 1): "body length",
	} {
		outcome := b.outcome(text)
		lab.Contains(t, outcome, want)
		lacks(t, outcome, "done")
		b.now = b.now.Add(25 * time.Hour) // after which its sender can be asked again
	}
	b.read = len(b.smtp.Received())
	good = b.letter("arm-owner", "example.org", "<x@example.org>", optIn)
	lab.Equal(t, "quoted", b.outcome(b.letter("arm-owner", "example.org", "<x@example.org>", "> "+optIn+"\n  "+optIn)), "")
	b.run(b.patch("a", arm))
	b.expect()

	// Headers that the signature does not cover must not steer the acknowledgement.
	lab.Contains(t, b.outcome("Cc: list@example.org\r\nReply-To: other@example.org\r\n"+good), "done")
	ack := b.expect("arm-owner")
	lab.Equal(t, "its headers", []string{ack.Header.Get("Subject"), ack.Header.Get("In-Reply-To")}, []string{"Re: x", lab.ID(t, good)})
	b.run(b.patch("b", arm))
	b.expect(everyone)
	b.command("arm-owner", "<x@example.org>", "opt-out ARM64 PORT", "done")
	lab.Contains(t, b.outcome("X-Replayed: yes\r\n"+good), "counted once")
	b.run(b.patch("c", arm))
	b.expect()
}

func TestCommandsOnASeries(t *testing.T) {
	b := newBench(t, public)
	v1 := b.patch("a", arm)
	b.run(v1)
	reply := b.expect(everyone)
	answered := reply.Header.Get("Message-Id")
	b.command("stranger", answered, "mute", "neither the author nor a maintainer")
	b.command("author", "<unknown@example.org>", "mute", "answers no series")
	b.command("author", answered, "mute", "done")
	v2 := b.patch("a", arm+" "+riscv, "-v2")
	b.run(v2)
	b.expect()
	b.command("trace-owner", lab.ID(t, v1), "unmute", "done")
	b.command("author", answered, "invalid 0123", "no finding with that ID")
	b.command("arm-owner", answered, "invalid "+findingID.FindStringSubmatch(reply.Body)[1], "done")
	b.command("author", answered, "recheck", "a newer version")
	b.command("author", lab.ID(t, v2), "recheck", "done")
	if body := b.expect(everyone).Body; !strings.Contains(body, "arch/riscv is changed") || strings.Contains(body, "arch/arm64 is changed") {
		t.Errorf("the invalid finding is back, or the new one is missing:\n%s", body)
	}
	b.command("author", lab.ID(t, v2), "recheck", "done")
	b.command("author", answered, "opt-out me", "done")
	b.run(b.patch("another", arm))
	b.expect()
}

func TestCaps(t *testing.T) {
	b := newBench(t, public, "[policy]\nmails_per_series = 2\nmails_per_recipient_per_day = 3\nmails_per_day = 4")
	b.run(b.series("a", []string{arm, arm, arm})...)
	b.expect(everyone, everyone)
	b.run(b.patch("b", arm), b.patch("c", arm))
	b.expect(everyone)
	b.configure("", public, "[policy]\nmails_per_day = 4")
	b.now = b.now.Add(time.Hour)
	b.run(b.patch("d", arm))
	b.expect(everyone)
	b.now = b.now.Add(73 * time.Hour)
	b.run()
	b.expect()
	b.query(func(tx *store.Tx) { lab.Contains(t, tx.Outbox().Newest("", 1)[0].Reason, "could not be sent within") })
}

func TestLoopGuards(t *testing.T) {
	b := newBench(t, public)
	for n, header := range []string{"Auto-Submitted: auto-generated", "Return-Path: <>", "From: bot+1@example.org", "From: MAILER-DAEMON@example.org", "Precedence: bulk"} {
		b.inbox.Post(header + "\n" + b.patch(fmt.Sprint("patch ", n), arm))
	}
	b.run()
	b.states("skipped skipped skipped skipped faulty")
	b.run(string(b.expect(everyone).Raw))
	b.expect()
}
