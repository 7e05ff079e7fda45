package service_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

// trouble sets the server's answers by stage, and lets every delay pass.
func (b *bench) trouble(codes map[string]int) {
	b.smtp.Trouble(func(stage string) error {
		if code := codes[strings.TrimSuffix(stage, "@example.org")]; code != 0 {
			return lab.Code(code)
		}
		return nil
	})
	b.now = b.now.Add(time.Hour)
}

func (b *bench) mailIs(id int64, state store.MailState, reason string) {
	b.t.Helper()
	b.query(func(tx *store.Tx) {
		m := tx.Outbox().Get(id)
		lab.Equal(b.t, "state", m.State, state)
		lab.Contains(b.t, m.Reason, reason)
	})
}

func TestADeferredRecipientHoldsUpNobodyElse(t *testing.T) {
	b := newBench(t, public, "[policy]\nmails_per_day = 1")
	b.trouble(map[string]int{"rcpt author": 450, "rcpt arm-owner": 550})
	lab.Fails(t, b.try(b.patch("a", arm)), "author@example.org", "450")
	first := b.expect("list")
	b.trouble(map[string]int{"rcpt author": 450})
	lab.Fails(t, b.try(), "450")
	b.expect()
	b.trouble(nil)
	b.run()
	lab.Equal(t, "the later copy", string(b.expect("author").Raw), string(first.Raw))
	b.mailIs(1, store.Sent, "refused arm-owner@example.org")

	b.with(func(s *service.Service) { lab.Must(t, s.Retry(t.Context(), 1)) })
	b.run()
	b.expect("arm-owner")
	b.with(func(s *service.Service) { lab.Fails(t, s.Retry(t.Context(), 1), "mail 1 is sent") })
}

func TestARecipientWhoIsDeferredForDaysIsGivenUp(t *testing.T) {
	b := newBench(t, public)
	b.trouble(map[string]int{"rcpt author": 450})
	lab.Fails(t, b.try(b.patch("a", arm)), "450")
	b.now = b.now.Add(73 * time.Hour)
	b.run()
	b.expect("list arm-owner")
	b.mailIs(1, store.Sent, "not to author@example.org")
}

func TestRejectedMailIsHeldUntilRetried(t *testing.T) {
	b := newBench(t, public, "[[subsystem]]\nentry = 'RISC-V PORT'\nmode = 'moderated'")
	b.trouble(map[string]int{"data": 554})
	lab.Fails(t, b.try(b.patch("a", arm)), "554")
	b.trouble(map[string]int{"rcpt author": 550, "rcpt list": 550, "rcpt arm-owner": 550})
	lab.Fails(t, b.try(b.patch("b", arm), b.patch("moderated", riscv)), "550")
	b.trouble(map[string]int{"mail": 451})
	b.now = b.now.Add(100 * time.Hour)
	b.run()
	b.mailIs(1, store.Held, "554")
	b.mailIs(2, store.Held, "none of the recipients")
	b.with(func(s *service.Service) {
		lab.Fails(t, s.Retry(t.Context(), 3), "mail 3 is held")
		count, err := s.RetryRejected(t.Context())
		lab.Must(t, err)
		lab.Equal(t, "retried", count, 2)
	})
	// The operator's word outlasts a failure, although the mail is stale by now.
	lab.Fails(t, b.try(), "451")
	b.trouble(nil)
	b.run()
	b.expect(everyone, everyone)
}

func TestEHLO(t *testing.T) {
	b := newBench(t, public)
	own, err := os.Hostname()
	lab.Must(t, err)
	b.run(b.patch("a", arm))
	lab.Equal(t, "by default", b.expect(everyone).Hostname, own)
	b.configure("", "hostname = 'kvet.example.org'", public)
	b.run(b.patch("b", arm))
	lab.Equal(t, "as configured", b.expect(everyone).Hostname, "kvet.example.org")
}

func TestTokensComeFromACommand(t *testing.T) {
	b := newBench(t)
	dovecot := lab.NewOAuthDovecot(t, "xoauth2")
	withToken := strings.NewReplacer(`password_file = "password"`, `token_command = ["./token", "`+lab.Token+`"]`)
	lab.Config(t, b.dir, b.tree.Dir, "", fmt.Sprintf("[build]\ncache = %q", b.dir+"/cache"),
		withToken.Replace(dovecot.Settings()), withToken.Replace(b.smtp.Settings()), public)
	lab.Fails(t, b.try(), "token_command", "no such file")
	script := lab.Write(t, b.dir+"/token", "#!/bin/sh\necho run >>\"$0.log\"\necho \"$1\"\n")
	lab.Must(t, os.Chmod(script, 0o755))
	dovecot.Post(b.patch("a", arm), b.patch("b", arm))
	b.run()
	b.expect(everyone, everyone)
	lab.Equal(t, "runs, for one login to each server", lab.Read(t, script+".log"), "run\nrun\n")
	if strings.Contains(b.log.String(), lab.Token) {
		t.Error("the token is in the log")
	}
}

func TestAcknowledgementsCountApartFromReplies(t *testing.T) {
	b := newBench(t, public, "[policy]\nmails_per_day = 1")
	b.command("stranger", "<x@example.org>", "dance", "there is no such command")
	b.run(b.letter("stranger", "example.org", "<x@example.org>", "#kvet sing"), b.patch("a", arm))
	b.expect(everyone)
	b.now = b.now.Add(73 * time.Hour)
	b.run()
	b.mailIs(2, store.Dropped, "could not be sent within")
}
