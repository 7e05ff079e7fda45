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
			b := newBench(t, public)
			if database == "sqlite" {
				lab.Write(t, b.dir+"/state/kvet.db", unpack(t, "format1.db.gz"))
			} else {
				url := lab.Postgres(t)
				psql := lab.Command("", "psql", "-q", "-v", "ON_ERROR_STOP=1", url)
				psql.Stdin = strings.NewReader(unpack(t, "format1.sql.gz"))
				lab.Output(t, psql)
				b.configure(usePostgres(url), public)
			}
			b.expectFormat1Contents()
			b.query(func(tx *store.Tx) { b.now = tx.Peek(6).Due.Add(time.Hour) })
			b.run()
			b.states("faulty faulty faulty skipped faulty faulty")
			b.expect("author list risc-owner", everyone, everyone)
			pages := b.readEverything()
			lab.Contains(t, pages["/reviews/1"], "200", arm, "not checked", "To:</b>", "muted")
			lab.Contains(t, pages["/metrics"], `kvet_reviews{state="withheld"} 1`)
		})
	}
}

func unpack(t *testing.T, name string) string {
	return lab.Output(t, lab.Command("testdata", "gzip", "-dc", name))
}

func TestStoreOfFormat1ServesAsABackup(t *testing.T) {
	b := newBench(t, public)
	original := unpack(t, "format1.db.gz")
	file := lab.Write(t, b.dir+"/backup", original)
	b.with(func(s *service.Service) { lab.Must(t, s.Store().Restore(t.Context(), file)) })
	b.states("faulty faulty faulty skipped faulty waiting")
	b.query(func(tx *store.Tx) { lab.Equal(t, "approved", tx.Mail(3).Approved, true) })
	lab.Equal(t, "the file is as it was", lab.Read(t, file) == original, true)
}

func (b *bench) expectFormat1Contents() {
	t := b.t
	b.states("faulty faulty faulty skipped faulty waiting")
	b.query(func(tx *store.Tx) {
		var mails []string
		for _, m := range tx.Mails("", 9) {
			mails = append(mails, fmt.Sprint(m.Subject, ": ", m.State, " ", m.Approved))
		}
		lab.Equal(t, "outbox", mails, []string{
			"Re: [PATCH] pending: pending false", "Re: [PATCH] approved: pending true",
			"Re: [PATCH] held: held false", "Re: [PATCH] sent: sent false",
		})
		first := tx.Peek(1)
		series, err := service.LoadSeries(tx, first)
		lab.Must(t, err)
		lab.Equal(t, "the stored patch", series.Patches[0].Paths(), []string{arm})
		finding := tx.Report(1).Findings[0]
		lab.Equal(t, "its finding", []string{finding.Rule, finding.ID}, []string{"archcc", tx.Mail(1).Findings[0]})
		lab.Equal(t, "its reply's time", tx.Mail(1).Written, first.Arrived)
		lab.Equal(t, "muted", tx.Decided(store.Muted, first.LineageKey()), "yes")
		lab.Equal(t, "opted out", tx.Decided(store.OptedOut, "tired@example.org"), "yes")
		lab.Equal(t, "commands, unreadable mail and cursors", []int{len(tx.Commands(9)), len(tx.Unreadable(9)), len(tx.Cursors())}, []int{2, 1, 1})
	})
}
