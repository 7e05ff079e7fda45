package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/config"
)

// settings returns the bench's configuration, as another machine with that state directory would have it.
func (b *bench) settings(state string) *config.Config {
	c, err := config.Load(b.dir + "/kvet.toml")
	lab.Must(b.t, err)
	c.State = state
	return c
}

func usePostgres(url string) string { return fmt.Sprintf("database = %q", url) }

func TestEmergencyStopFromAnotherMachine(t *testing.T) {
	b := newBench(t)
	b.configure(usePostgres(lab.Postgres(t)), public)
	lab.Must(t, service.Stop(t.Context(), b.settings(t.TempDir())))
	b.run(b.patch("a", arm))
	b.expect()
	lab.Must(t, service.Resume(t.Context(), b.settings(t.TempDir())))
	b.run()
	b.expect(everyone)
}

func TestEmergencyStopWithoutTheStore(t *testing.T) {
	b := newBench(t, public)
	cutOff := b.settings(b.dir + "/state")
	cutOff.Database = "postgres://kvet@" + lab.FreeAddress(t) + "/postgres"
	lab.Fails(t, service.Stop(t.Context(), cutOff), "only a bot that uses "+cutOff.State+" is stopped")
	b.run(b.patch("a", arm))
	b.expect()
	lab.Must(t, service.Resume(t.Context(), b.settings(cutOff.State)))
	b.run()
	b.expect(everyone)
}

func TestServeEndsWhenAnotherHasTakenOver(t *testing.T) {
	b := newBench(t)
	server := lab.NewPostgres(t)
	b.configure(usePostgres(server.URL), public)
	b.inbox.Post(b.patch("a", arm))
	b.with(func(s *service.Service) {
		ended := make(chan error)
		go func() { ended <- s.Run(t.Context()) }()
		lab.Eventually(t, "the reply", func() bool { return len(b.answered()) == 1 })
		// The first may be quicker to take the lock again, and then there is another restart.
		lab.Eventually(t, "a second process to get the lock", func() bool {
			server.Restart()
			second, err := store.Open(t.Context(), server.URL, "")
			lab.Must(t, err)
			t.Cleanup(func() { _ = second.Close() })
			_, err = second.Claim(t.Context())
			return err == nil
		})
		lab.Fails(t, <-ended, "has taken over")
	})
}

func TestRetention(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			b := newBench(t)
			top := ""
			if database == "postgres" {
				top = usePostgres(lab.Postgres(t))
			}
			const rest = public + "[[subsystem]]\nentry = 'RISC-V PORT'\nmode = 'moderated'\n[policy]\nwait_for_parts = '99d'\n"
			b.configure(top, rest)
			old, waiting := b.patch("old", arm), b.series("waiting", []string{arm, arm})[0]
			b.run(old, b.patch("held", riscv), waiting)
			var log string
			b.query(func(tx *store.Tx) { log = tx.Texts().Add("a log", b.now) })
			kept := func() (all []bool) {
				b.query(func(tx *store.Tx) {
					hasText := func(m string) bool { return tx.Messages().Raw(strings.Trim(lab.ID(t, m), "<>")) != nil }
					all = []bool{hasText(old), hasText(waiting), tx.Outbox().Get(1).Raw != nil, tx.Outbox().Get(2).Raw != nil, tx.Texts().Has(log)}
				})
				return all
			}
			const what = "kept: an old patch, one that waits, a sent mail, a held one, a log"
			b.now = b.now.Add(40 * 24 * time.Hour)
			b.run()
			lab.Equal(t, what, kept(), []bool{true, true, true, true, true})
			b.configure(top, rest, "[retention]\nmail = '41d'\nlogs = '39d'")
			b.run()
			lab.Equal(t, what, kept(), []bool{true, true, true, true, false})
			b.now = b.now.Add(2 * 24 * time.Hour)
			b.run(old + "\nThe footer of a slow list\n")
			lab.Equal(t, what, kept(), []bool{false, true, false, true, false})
			b.command("author", lab.ID(t, old), "recheck", "has been pruned")
			b.states("faulty faulty waiting")
		})
	}
}

// The backup of each database is restored into the other.
func TestBackupAndRestore(t *testing.T) {
	b := newBench(t, public)
	first := b.patch("sent", arm)
	b.run(first)
	b.command("author", lab.ID(t, first), "mute", "done")
	b.trouble(map[string]int{"mail": 451})
	lab.Fails(t, b.try(b.patch("unsent", arm)), "451")
	b.trouble(nil)
	b.query(func(tx *store.Tx) { // as if it were being reviewed again
		r := tx.Reviews().Get(1)
		r.State = store.Queued
		r.Due = b.now.Add(time.Hour)
		tx.Reviews().Save(r)
	})
	for n, top := range []string{usePostgres(lab.Postgres(t)), "state = 'new'"} {
		file := fmt.Sprint(b.dir, "/backup", n)
		b.with(func(s *service.Service) {
			lab.Must(t, s.Store().Backup(t.Context(), file))
			lab.Fails(t, s.Store().Backup(t.Context(), file), "exists already")
			lab.Fails(t, s.Store().Restore(t.Context(), file, b.now), "not empty")
		})
		b.configure(top, public)
		b.with(func(s *service.Service) {
			lab.Fails(t, s.Store().Restore(t.Context(), lab.Write(t, b.dir+"/empty", ""), b.now), "no backup")
			lab.Fails(t, s.Store().Restore(t.Context(), b.dir+"/kvet.toml", b.now), "no backup")
			lab.Must(t, s.Store().Restore(t.Context(), file, b.now))
		})
		b.now = b.now.Add(time.Minute)
		b.run()
		b.run(b.patch(fmt.Sprint("new ", n), arm))
		b.expect()
		lab.Must(t, service.Resume(t.Context(), b.settings(b.dir+"/new")))
		b.run()
		b.expect(everyone)
		b.mailIs(3, store.Uncertain, "may have been sent after the backup")
	}
	lab.Contains(t, b.states("faulty faulty faulty faulty"), "the series is muted")
}
