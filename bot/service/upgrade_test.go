package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

// The stores in testdata were written by the kvet that knew only format 1, with ARM64 PORT public and
// RISC-V PORT moderated. The title of each series says where it, or its reply, was left.
func TestStoreOfFormat1OpensWhole(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			b := newBench(t)
			b.configure(b.install("format1", database), public, "[[subsystem]]\nentry = 'RISC-V PORT'\nmode = 'moderated'")
			b.expectFormat1Contents()
			b.query(func(tx *store.Tx) { b.now = tx.Reviews().Peek(6).Due.Add(time.Hour) })
			b.run()
			b.states("faulty faulty faulty skipped faulty faulty")
			b.expect("author list risc-owner", everyone, everyone)
			pages := b.readEverything()
			lab.Contains(t, pages["/reviews/1"], "200", arm, "not checked", "To:</b>", "muted")
			lab.Contains(t, pages["/metrics"], `kvet_reviews{state="withheld"} 1`)
		})
	}
}

// The stores of format 2 hold a series whose reply was sent, a faulty day 2 of a watched tree, a series
// whose reply is pending, and day 3, whose job no worker had taken yet.
func TestStoreOfFormat2OpensWhole(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			b := newBench(t)
			w := watcher{b, b.clone()}
			b.configure(b.install("format2", database), public+"severity = 'warning'", fmt.Sprintf("[[watch]]\nurl = %q", w.remote.Dir))
			b.states("faulty faulty faulty queued")
			w.scanned("01..02")
			b.query(func(tx *store.Tx) {
				lab.Equal(t, "sent and pending", []int{tx.Outbox().Count(store.Sent), tx.Outbox().Count(store.Pending)}, []int{2, 1})
				b.now = tx.Reviews().Peek(4).Due.Add(time.Hour)
			})

			// This tree has other commits under those tags, so the old job ends by leaving its day to the next.
			for day := 2; day <= 3; day++ {
				w.publish(day, "")
			}
			b.run()
			lab.Contains(t, b.states("faulty faulty faulty superseded clean"), "moved or deleted the tag "+tagOf(3))
			w.scanned("01..02 02..03")
			b.expect(everyone)
			pages := b.readEverything()
			lab.Contains(t, pages["/next"], "no backlog", tagOf(2)+"</a> 1 new")
			lab.Contains(t, pages["/reviews/2"], "archack", "To:</b>")
		})
	}
}

// The stores of format 3 hold a public series and a private one, a day with a private fault, and then a day
// and a series whose mail is pending.
func TestStoreOfFormat3OpensWhole(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			b := newBench(t)
			top := b.install("format3", database)
			b.configure(top, public+"severity = 'warning'")
			b.states("faulty faulty faulty faulty faulty")
			b.query(func(tx *store.Tx) { b.now = tx.Reviews().Peek(5).Arrived.Add(time.Minute) })
			b.run()
			b.expect(armPeople, everyone)
			pages := b.readEverything()
			lab.Contains(t, pages["/metrics"], `kvet_reviews{state="withheld"} 2`, `kvet_reviews{state="faulty"} 3`, "kvet_mail_sent_total 3")
			lab.Contains(t, pages["/next"], tagOf(3)+"</a> 1 new")
			lab.Contains(t, pages["/?rule=archcc"], ">sent</a>", ">pending</a>")

			// Those reviews do not say who got their mail, so that is read from the mail.
			b.configure(top, public, "[policy]\nno_public_replies = ['list@example.org']")
			lab.Contains(t, b.page("/metrics"), `kvet_reviews{state="withheld"} 4`)
		})
	}
}

// install gives the bot a store from testdata, and returns the setting that names it.
func (b *bench) install(format, database string) (top string) {
	t := b.t
	if database == "sqlite" {
		lab.Write(t, b.dir+"/state/kvet.db", unpack(t, format+".db.gz"))
		return ""
	}
	url := lab.Postgres(t)
	psql := lab.Command("", "psql", "-q", "-v", "ON_ERROR_STOP=1", url)
	psql.Stdin = strings.NewReader(unpack(t, format+".sql.gz"))
	lab.Output(t, psql)
	return usePostgres(url)
}

func unpack(t *testing.T, name string) string {
	return lab.Output(t, lab.Command("testdata", "gzip", "-dc", name))
}

func TestStoreOfFormat1ServesAsABackup(t *testing.T) {
	b := newBench(t, public)
	original := unpack(t, "format1.db.gz")
	file := lab.Write(t, b.dir+"/backup", original)
	b.with(func(s *service.Service) { lab.Must(t, s.Store().Restore(t.Context(), file, b.now)) })
	b.states("faulty faulty faulty skipped faulty waiting")
	b.query(func(tx *store.Tx) { lab.Equal(t, "approved", tx.Outbox().Get(3).Approved, true) })
	lab.Equal(t, "the file is as it was", lab.Read(t, file) == original, true)
}

func (b *bench) expectFormat1Contents() {
	t := b.t
	b.states("faulty faulty faulty skipped faulty waiting")
	b.query(func(tx *store.Tx) {
		var mails []string
		for _, m := range tx.Outbox().Newest("", 9) {
			mails = append(mails, fmt.Sprint(m.Subject, ": ", m.State, " ", m.Approved))
		}
		lab.Equal(t, "outbox", mails, []string{
			"Re: [PATCH] pending: pending false", "Re: [PATCH] approved: pending true",
			"Re: [PATCH] held: held false", "Re: [PATCH] sent: sent false",
		})
		first := tx.Reviews().Peek(1)
		series, err := tx.Messages().Series(first)
		lab.Must(t, err)
		lab.Equal(t, "the stored patch", series.Patches[0].Paths(), []string{arm})
		finding := tx.Reviews().Report(1).Findings[0]
		lab.Equal(t, "its finding", []string{finding.Rule, finding.ID}, []string{"archcc", tx.Outbox().Get(1).Findings[0]})
		lab.Equal(t, "its reply's time", tx.Outbox().Get(1).Written, first.Arrived)
		lab.Equal(t, "muted", tx.Decisions().Value(store.Muted, first.LineageKey()), "yes")
		lab.Equal(t, "opted out", tx.Decisions().Value(store.OptedOut, "tired@example.org"), "yes")
		lab.Equal(t, "commands, unreadable mail and cursors", []int{len(tx.Commands().Newest(9)), len(tx.Messages().Unreadable(9)), len(tx.Cursors().All())}, []int{2, 1, 1})
	})
}
