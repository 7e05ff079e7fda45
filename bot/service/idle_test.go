package service_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

// A builder is a bot that has noted day 1 of a tree made from the stub kernel.
type builder struct {
	watcher
	gate     *lab.Gate
	sources  []string
	database string
	tip      string // of the newest day
}

const (
	drivers       = "[[subsystem]]\nname = 'drivers'\npaths = ['drivers/']\nmaintainers = ['keeper@example.org']\nmode = 'public'\n"
	driversPeople = "author keeper"
	noWarming     = "warm = false"
)

func newBuilder(t *testing.T, database string) *builder {
	b := &builder{watcher: watcher{bench: newBench(t)}, gate: lab.NewGate(t)}
	if database == "postgres" {
		b.database = usePostgres(lab.Postgres(t))
	}
	b.tree = lab.Stub(t)
	b.sources = b.tree.AddUnits(6)
	b.remote = lab.Clone(t, b.tree.Dir)
	b.tip = "master"
	b.commit("Day 1", lab.Create("Documentation/a", "a\n"))
	b.release(1)
	b.set("", noWarming, drivers)
	b.run()
	return b
}

func onBothDatabases(t *testing.T, test func(*testing.T, *builder)) {
	t.Parallel()
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) { test(t, newBuilder(t, database)) })
	}
}

// set writes the configuration, with further keys for [build] and [[watch]].
func (b *builder) set(build, watch string, tables ...string) {
	tables = append(tables,
		fmt.Sprintf("[build]\ncache = %q\n%s%s", b.dir+"/cache", b.gate.Setting(), build),
		fmt.Sprintf("[[watch]]\nurl = %q\npoll = '200ms'\n%s", b.remote.Dir, watch),
		b.inbox.Settings(), b.smtp.Settings())
	lab.Config(b.t, b.dir, b.tree.Dir, "poll = '1s'\n"+b.database, tables...)
}

func (b *builder) commit(title string, edits ...lab.Edit) string {
	b.tip = b.remote.Commit(b.tip, title, edits...)
	return b.tip
}

func (b *builder) release(day int) { b.remote.Git("tag", tagOf(day), b.tip) }

// serving runs the bot while the test does its steps.
func (b *builder) serving(steps func(*service.Service)) {
	b.with(func(s *service.Service) {
		s.WarmAfter = 0
		ctx, stop := context.WithCancel(b.t.Context())
		ended := make(chan error)
		go func() { ended <- s.Run(ctx) }()
		defer func() {
			stop()
			lab.Must(b.t, <-ended)
		}()
		steps(s)
	})
}

func (b *builder) watched(s *service.Service) (w service.Watched) {
	lab.Must(b.t, s.Store().Do(b.t.Context(), func(tx *store.Tx) { w = s.WatchedTrees(tx)[0] }))
	return w
}

// waitFor returns once that kind of work has told how much it has to compile.
func (b *builder) waitFor(s *service.Service, kind string) {
	lab.Eventually(b.t, "the progress of "+kind, func() bool {
		work := b.watched(s).Work
		return work != nil && work.Kind == kind && work.Total >= len(b.sources)
	})
}

// mailSeries posts a faulty one, and waits for the reply.
func (b *builder) mailSeries() {
	b.inbox.Post(b.tree.Mails("master", b.tree.Commit("master", "drivers: Slip", lab.BareReturn("drivers/driver.c")), "--to=list@example.org")...)
	lab.Eventually(b.t, "the reply to the series", func() bool { return len(b.smtp.Received()) > b.read })
	lab.Contains(b.t, b.expect("author list keeper").Body, "missing int3 after ret")
}

func TestASeriesDoesNotWaitForAScan(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, b *builder) {
		b.gate.Hold(b.sources...)
		b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
		b.release(2)
		b.serving(func(s *service.Service) {
			b.waitFor(s, "scan")
			b.mailSeries()
			b.states("queued faulty")
			b.gate.Open()
			lab.Eventually(t, "the scan to end", func() bool { return b.watched(s).Work == nil })
		})
		b.scanned("01..02")
		b.query(func(tx *store.Tx) { lab.Equal(t, "attempts at the scan", tx.Reviews().Peek(1).Attempt, 1) })
	})
}

func TestWarmingGivesWayAndResumes(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, b *builder) {
		b.gate.Hold(b.sources...)
		b.set("", "", drivers)
		b.run() // which would never end if it did chores
		b.serving(func(s *service.Service) {
			b.waitFor(s, "warm")
			b.mailSeries()
			b.waitFor(s, "warm")

			b.commit("kernel: A change", lab.Append("kernel/math.c", "int spare;\n"))
			b.release(2)
			lab.Eventually(t, "the new day's turn", func() bool {
				work := b.watched(s).Work
				return work != nil && work.Kind == "warm" && work.Day == tagOf(2)
			})
			b.gate.Open()
			lab.Eventually(t, "the summaries", func() bool { return b.watched(s).Warmed == tagOf(2) })
		})
		lab.Equal(t, "times that it gave way", strings.Count(b.log.String(), "idle work gives way"), 2)
		lab.Equal(t, "errors", strings.Count(b.log.String(), "level=ERROR"), 0)
		b.expectNoYesterday(3)
	})
}

// expectNoYesterday has a day scanned that changes every unit, and checks that x86-64 compiles only
// its own side. i386, which is not warmed, compiles both.
func (b *builder) expectNoYesterday(day int) {
	b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
	b.release(day)
	b.run()
	b.query(func(tx *store.Tx) {
		var newest int64
		lab.Must(b.t, tx.SQL.QueryRow("SELECT max(id) FROM reviews").Scan(&newest))
		r := tx.Reviews().Report(newest)
		lab.Equal(b.t, "objects checked and compiled", []int{r.Objects, r.Compiled}, []int{2 * len(b.sources), 3 * len(b.sources)})
	})
}

func (b *builder) idleUntilWarm(day int) {
	b.serving(func(s *service.Service) {
		lab.Eventually(b.t, "the summaries", func() bool { return b.watched(s).Warmed == tagOf(day) })
	})
}

func TestABacklogThatFailsDoesNotKeepADayCold(t *testing.T) {
	b := newBuilder(t, "sqlite")
	b.leaveFault(drivers)
	start := b.tag(1).Commit
	b.set("", "", drivers)
	// Its start has to be fetched, and the tree is out of reach.
	b.query(func(tx *store.Tx) {
		backlog := tx.Backlogs().Get("linux-next")
		backlog.Left[0].Since = strings.Repeat("a", 40)
		tx.Backlogs().Save(backlog)
	})
	lab.Must(t, os.Rename(b.remote.Dir, b.dir+"/elsewhere"))
	b.serving(func(s *service.Service) {
		lab.Eventually(t, "the failure", func() bool { return b.watched(s).Problem != "" })
	})
	b.now = b.now.Add(time.Minute)
	b.idleUntilWarm(2)
	b.expectBacklog(5)
	lab.Contains(t, lab.Open(t, b.dir+"/state/trees.git").Git("for-each-ref", "refs/pinned"), start)
}

func TestADamagedSummaryIsACacheMiss(t *testing.T) {
	b := newBuilder(t, "postgres")
	b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
	b.release(2)
	b.run()
	b.query(func(tx *store.Tx) {
		damage, err := tx.SQL.Exec("UPDATE summaries SET data = substring(data from 1 for length(data) / 2)")
		lab.Must(t, err)
		count, _ := damage.RowsAffected()
		lab.Equal(t, "some are damaged", count >= int64(len(b.sources)), true)
	})
	lab.Must(t, os.RemoveAll(b.dir+"/cache/summaries"))
	b.commit("drivers: Slip", append(lab.ChangeUnits(b.sources[1:]), lab.BareReturn(b.sources[0]))...)
	b.release(3)
	b.run()
	b.states("clean faulty")
}
