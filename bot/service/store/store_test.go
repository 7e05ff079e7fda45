package store

import (
	"errors"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/mail"
	"kvet/rules"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A place is where a test's store lies.
type place struct{ database, dir string }

func (p place) open(t *testing.T) *Store {
	t.Helper()
	s, err := Open(t.Context(), p.database, p.dir)
	lab.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func onBothDatabases(t *testing.T, test func(*testing.T, place)) {
	t.Run("sqlite", func(t *testing.T) { test(t, place{dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, place{database: lab.Postgres(t), dir: t.TempDir()}) })
}

var errUndo = errors.New("undo")

// TestTables runs each of its parts in a transaction that is then rolled back, so that one server serves all.
func TestTables(t *testing.T) {
	parts := map[string]func(*testing.T, *Tx){
		"messages":  testMessages,
		"reviews":   testReviews,
		"listings":  testListings,
		"outbox":    testOutbox,
		"decisions": testDecisions,
	}
	onBothDatabases(t, func(t *testing.T, p place) {
		s := p.open(t)
		for name, part := range parts {
			t.Run(name, func(t *testing.T) {
				err := s.Do(t.Context(), func(tx *Tx) {
					lab.Equal(t, "left by another part", len(tx.Reviews().Newest(NoBound, 1))+len(tx.Outbox().Newest("", 1)), 0)
					part(t, tx)
					tx.Fail(errUndo)
				})
				lab.Equal(t, "the first error", err, errUndo)
			})
		}
	})
}

func patch(id string, parents ...string) *Message {
	return &Message{Envelope: mail.Envelope{ID: id, Parents: parents, IsPatch: true}, Received: noon}
}

func testMessages(t *testing.T, tx *Tx) {
	const raw = "bytes \x00\xff stay"
	lab.Equal(t, "added", tx.Messages().Add(patch("a"), []byte(raw)), true)
	lab.Equal(t, "a cross-post is added", tx.Messages().Add(patch("a"), []byte("with a footer")), false)
	lab.Equal(t, "text", string(tx.Messages().Raw("a")), raw)
	tx.Messages().Add(patch("b", "a"), nil)
	tx.Messages().Add(patch("c", "b"), nil) // whose References were cut short
	lab.Equal(t, "mails in the thread", len(tx.Messages().ThreadAround(tx.Messages().Get("b"))), 3)
	tx.Messages().Assign("a", 7)
	tx.Messages().MarkUnreadable("b", "a reason with \x00 and \xff")
	lab.Equal(t, "ungrouped", tx.Messages().Ungrouped(9), []*Message{tx.Messages().Get("c")})
	lab.Equal(t, "review", tx.Messages().ReviewOf("a"), 7)
	lab.Equal(t, "reason", tx.Messages().Unreadable(9)[0].Problem, "a reason with  and \uFFFD")
}

func testReviews(t *testing.T, tx *Tx) {
	r := &Review{
		Kind: Series, State: Waiting, Reason: "why", Sender: "a@example.org", Title: "'; --", Total: 2, Thread: "t", Lineage: 3,
		Arrived: noon, Due: noon.Add(time.Hour), Attempt: 4, Job: 5, Started: true, Subject: Subject{Patches: []string{"a", "b"}},
		Subsystems: []string{"x86", "ARM64 PORT"}, Rules: []string{"sls"}, Seconds: 1.5,
	}
	tx.Reviews().Save(r)
	lab.Equal(t, "review", tx.Reviews().Get(r.ID), r)
	lab.Equal(t, "due early", len(tx.Reviews().Due(Waiting, noon, 9)), 0)
	lab.Equal(t, "due on time", len(tx.Reviews().Due(Waiting, r.Due, 9)), 1)
	lab.Equal(t, "report before there is one", tx.Reviews().Report(r.ID), nil)
	tx.Reviews().SaveReport(r.ID, &report.Report{Findings: []rules.Finding{{ID: "0123"}}})
	r.MoveTo(Faulty, "")
	tx.Reviews().Save(r)
	lab.Equal(t, "finding", tx.Reviews().Report(r.ID).Findings[0].ID, "0123")
	lab.Equal(t, "counts", []int{tx.Reviews().Count(Waiting), tx.Reviews().Count(Faulty)}, []int{0, 1})
}

func testListings(t *testing.T, tx *Tx) {
	list := func(settings string, l Listing) []int64 {
		round := tx.Listings().NextRound(settings, 9)
		listings := make([]Listing, len(round.Reviews))
		for n, id := range round.Reviews {
			if tx.Reviews().Peek(id).ID != 0 {
				listings[n] = l
			}
		}
		tx.Listings().FinishRound(round, listings)
		return round.Reviews
	}
	a, b := &Review{Title: "a"}, &Review{Title: "b"}
	tx.Reviews().Save(a)
	tx.Reviews().Save(b)
	for len(list("first", Listing{Lists: []string{"x"}, Counts: []Count{{"n", 2}}})) > 0 {
	}
	lab.Equal(t, "listed", tx.Listings().Listed("x", NoBound, 9), []*Review{tx.Reviews().Peek(b.ID), tx.Reviews().Peek(a.ID)})
	lab.Equal(t, "below an ID", len(tx.Listings().Listed("x", b.ID, 9)), 1)
	lab.Equal(t, "total", tx.Listings().Total("n"), 4)

	tx.Outbox().Add(&Mail{Review: a.ID})
	lab.Equal(t, "after a change", list("first", Listing{Counts: []Count{{"n", 5}}}), []int64{a.ID})
	lab.Equal(t, "listed and total", []int64{int64(len(tx.Listings().Listed("x", NoBound, 9))), tx.Listings().Total("n")}, []int64{1, 7})
	list("second", Listing{})
	lab.Equal(t, "the total for other settings", tx.Listings().Total("n"), 0)
}

func testOutbox(t *testing.T, tx *Tx) {
	tx.Outbox().Add(&Mail{MessageID: "held", State: Held})
	lab.Equal(t, "added", tx.Outbox().Add(&Mail{MessageID: "m", State: Pending}), true)
	lab.Equal(t, "added twice", tx.Outbox().Add(&Mail{MessageID: "m", State: Pending}), false)
	m := tx.Outbox().Next(noon)
	lab.Equal(t, "next", m.MessageID, "m")
	m.Due = noon.Add(time.Hour)
	tx.Outbox().Move(m, Pending)
	lab.Equal(t, "next while it is delayed", tx.Outbox().Next(noon).ID, 0)
	m.State = Sent
	m.Sent = noon
	lab.Equal(t, "moved from a state that it is not in", tx.Outbox().Move(m, Held), false)
	lab.Equal(t, "moved", tx.Outbox().Move(m, Pending), true)
	lab.Equal(t, "sent since", []int{len(tx.Outbox().SentSince(noon.Add(-time.Second))), len(tx.Outbox().SentSince(noon))}, []int{1, 0})
}

func testDecisions(t *testing.T, tx *Tx) {
	tx.Decisions().Record(Muted, Decision{About: "1", Value: "yes", When: noon})
	tx.Decisions().Record(Muted, Decision{About: "1", When: noon.Add(-time.Hour)})
	lab.Equal(t, "after an older command", tx.Decisions().Value(Muted, "1"), "yes")
	lab.Equal(t, "on another topic", tx.Decisions().Value(Invalid, "1"), "")
	tx.Decisions().Record(Muted, Decision{About: "1", When: noon.Add(time.Hour)})
	lab.Equal(t, "standing after a newer one", len(tx.Decisions().Standing(Muted)), 0)
}

func TestOnlyOneProcessServes(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, p place) {
		first, second := p.open(t), p.open(t)
		claim, err := first.Claim(t.Context())
		lab.Must(t, err)
		_, err = second.Claim(t.Context())
		lab.Fails(t, err, "another kvet serve")
		claim.Release()
		claim, err = second.Claim(t.Context())
		lab.Must(t, err)
		claim.Release()
	})
}

func TestAClaimOutlastsARestart(t *testing.T) {
	server := lab.NewPostgres(t)
	p := place{database: server.URL}
	claim, err := p.open(t).Claim(t.Context())
	lab.Must(t, err)
	server.Restart()
	// Connections that died with the server may be tried first.
	lab.Eventually(t, "the claim to be renewed", func() bool { return claim.Renew(t.Context()) == nil })
	_, err = p.open(t).Claim(t.Context())
	lab.Fails(t, err, "another kvet serve is using")

	server.Restart()
	quicker, err := p.open(t).Claim(t.Context())
	lab.Must(t, err)
	defer quicker.Release()
	lab.Eventually(t, "the first to give up", func() bool {
		err := claim.Renew(t.Context())
		lab.Fails(t, err)
		return errors.Is(err, ErrTakenOver)
	})
}

func TestStoreOfANewerKvetIsRefused(t *testing.T) {
	p := place{dir: t.TempDir()}
	_, err := p.open(t).db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)")
	lab.Must(t, err)
	_, err = Open(t.Context(), "", p.dir)
	lab.Fails(t, err, "a newer kvet")
}

func TestReadersAndWritersDoNotWaitForEachOther(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, p place) {
		s, other := p.open(t), p.open(t)
		lab.Must(t, s.Read(t.Context(), func(reading *Tx) {
			lab.Equal(t, "stopped at first", reading.Settings().Stopped(), false)
			lab.Must(t, other.Do(t.Context(), func(tx *Tx) { tx.Settings().SetStopped(true) }))
			lab.Equal(t, "stopped, as of the same moment", reading.Settings().Stopped(), false)
		}))
		lab.Must(t, s.Do(t.Context(), func(writing *Tx) {
			writing.Settings().SetStopped(false)
			lab.Must(t, s.Read(t.Context(), func(tx *Tx) { lab.Equal(t, "stopped", tx.Settings().Stopped(), true) }))
		}))
		lab.Fails(t, s.Read(t.Context(), func(tx *Tx) { tx.Settings().SetStopped(true) }), "read")
	})
}
