package service_test

import (
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

func TestAPanicFailsOnlyItsCommand(t *testing.T) {
	b := newBench(t, public)
	b.inbox.Post(b.letter("author", "example.org", "<x@example.org>", "#kvet opt-out me"), b.patch("a", arm))
	b.with(func(s *service.Service) {
		s.LookupTXT = func(string) ([]string, error) { panic("as the test wishes") }
		lab.Must(t, s.Once(t.Context()))
	})
	b.expect(everyone)
	b.query(func(tx *store.Tx) {
		lab.Contains(t, tx.Commands().Newest(1)[0].Outcome, "a bug in kvet: as the test wishes")
	})
}

// kvet never writes a series without patches. Both the worker and the answer trip over one.
func TestAPanicFailsOnlyItsReview(t *testing.T) {
	for _, state := range []store.State{store.Ready, store.Reviewed} {
		t.Run(string(state), func(t *testing.T) {
			b := newBench(t, public)
			b.run(b.patch("a", arm))
			b.query(func(tx *store.Tx) {
				r := tx.Reviews().Get(1)
				r.MoveTo(state, "")
				r.Subject.Patches = nil
				tx.Reviews().Save(r)
			})
			b.run(b.patch("b", arm))
			lab.Contains(t, b.states("failed faulty"), "a bug in kvet")
			lab.Contains(t, b.log.String(), "goroutine ")
			b.expect(everyone, everyone)
		})
	}
}
