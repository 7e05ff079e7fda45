package service_test

import (
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

// whileStopped has the bot take in mail under the emergency stop, and then lifts that.
func (b *bench) whileStopped(mails ...string) {
	lab.Must(b.t, service.Stop(b.t.Context(), b.settings(b.dir+"/state")))
	b.run(mails...)
	lab.Must(b.t, service.Resume(b.t.Context(), b.settings(b.dir+"/state")))
}

func TestWaitingMailFollowsTheSettingsOfTheMoment(t *testing.T) {
	const private = armPort + "mode = 'private'\n"
	for name, c := range map[string]struct {
		before, after string
		state         store.MailState
		to            []string
	}{
		"nothing changes":       {public, public, store.Sent, []string{everyone}},
		"shadow":                {public, armPort, store.Shadow, nil},
		"moderated":             {public, armPort + "mode = 'moderated'", store.Held, nil},
		"private":               {public, private, store.Sent, []string{"author arm-owner"}},
		"private stays so":      {private, public, store.Sent, []string{"author arm-owner"}},
		"no longer opted in":    {public, "", store.Dropped, nil},
		"fewer rules":           {public, public + "rules = ['sls']", store.Dropped, nil},
		"the author opts out":   {public, public + "[policy]\nopted_out = ['author@example.org']", store.Shadow, nil},
		"a recipient opts out":  {public, public + "[policy]\nopted_out = ['arm-owner@example.org']", store.Sent, []string{"author list"}},
		"the list forbids bots": {public, public + "[policy]\nno_public_replies = ['list@example.org']", store.Sent, []string{"author arm-owner"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.before)
			b.whileStopped(b.patch("a", arm))
			b.configure("", c.after)
			b.run()
			sent := b.expect(c.to...)
			b.mailIs(1, c.state, "")
			if c.to != nil {
				lab.Equal(t, "the header names the list", strings.Contains(sent.Header.Get("Cc"), "list@"), strings.Contains(c.to[0], "list"))
			}
		})
	}
}

func TestWaitingMailLosesOnlyTheFindingThatIsNoLongerWanted(t *testing.T) {
	b := newBench(t, public+"rules = ['all']")
	b.run(b.cleanPatch("a"))
	b.trouble(map[string]int{"mail": 451})
	b.query(func(tx *store.Tx) { tx.Settings().SetStopped(true) })
	b.finds(agreed, unagreed)
	b.query(func(tx *store.Tx) { tx.Settings().SetStopped(false) })
	b.trouble(nil)
	b.configure("", public)
	b.run()
	body := b.expect(everyone).Body
	lab.Contains(t, body, "kvet found 1 error in", agreed.Message)
	lacks(t, body, "unagreed")
}

func TestPagesFollowTheSettingsOfTheMoment(t *testing.T) {
	b := newBench(t, public)
	b.run(b.patch("a", arm))
	const result = "arch/arm64 is changed"
	for _, tables := range []string{
		armPort + "mode = 'private'",
		armPort + "mode = 'moderated'",
		public + "[policy]\nopted_out = ['author@example.org']",
		public + "[policy]\nno_public_replies = ['list@example.org']",
	} {
		b.configure("", tables)
		pages := b.readEverything()
		for path, page := range pages {
			lacks(t, path+page, result, `"faults": 1`, `kvet_reviews{state="faulty"} 1`)
		}
		lab.Contains(t, pages["/?state=withheld"], `href="/reviews/1"`)
		b.configure("", public)
		lab.Contains(t, b.page("/reviews/1"), result)
	}

	// What was private when it was found stays so.
	b.configure("", armPort+"mode = 'private'")
	b.run(b.patch("b", arm))
	b.configure("")
	lacks(t, b.page("/reviews/2"), result)
}

func TestARestoreRepeatsNoMail(t *testing.T) {
	w := newWatcher(t)
	w.with(func(s *service.Service) { lab.Must(t, s.Store().Backup(t.Context(), w.dir+"/backup")) })
	w.publish(2, "first")
	w.run(w.patch("since the backup", arm), w.patch("seen again", arm))
	w.command("risc-owner", anyParent, "opt-in me", "done")
	sent := w.smtp.Received()
	lab.Equal(t, "mails before the restore", len(sent), 4)

	w.now = w.now.Add(time.Hour)
	lab.Write(t, w.dir+"/kvet.toml", "state = 'new'\n"+lab.Read(t, w.dir+"/kvet.toml"))
	w.with(func(s *service.Service) { lab.Must(t, s.Store().Restore(t.Context(), w.dir+"/backup", w.now)) })
	lab.Must(t, service.Resume(t.Context(), w.settings(w.dir+"/new")))
	w.now = w.now.Add(time.Hour)
	w.run()
	w.expect()
	w.query(func(tx *store.Tx) { lab.Equal(t, "uncertain", tx.Outbox().Count(store.Uncertain), 4) })

	w.run(string(sent[0].Raw), w.patch("after the restore", arm))
	w.expect(everyone)
	w.query(func(tx *store.Tx) {
		lab.Equal(t, "uncertain once one is seen on the list", tx.Outbox().Count(store.Uncertain), 3)
	})
}
