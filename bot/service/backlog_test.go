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

const tightBudget = "scan_budget = 1"

// leaveFault has day 2 scanned within a budget that misses its fault, and returns the guilty commit.
func (b *builder) leaveFault(subsystem string) string {
	b.set(tightBudget, noWarming, subsystem)
	b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
	b.commit("drivers: Look risky", lab.Append(b.sources[0], `asm("nop");`+"\n")) // which gets the budget
	guilty := b.commit("drivers: Slip", lab.BareReturn(b.sources[5]))
	b.commit("docs: More", lab.Create("Documentation/b", "b\n"))
	b.release(2)
	b.run()
	b.states("clean")
	b.expectBacklog(5)
	return guilty
}

func (b *builder) expectBacklog(files int) {
	b.t.Helper()
	b.with(func(s *service.Service) { lab.Equal(b.t, "files in the backlog", b.watched(s).Backlog, files) })
}

func (b *builder) quietDay(day int) {
	b.commit(fmt.Sprint("Day ", day), lab.Append("Documentation/a", "more\n"))
	b.release(day)
	b.run()
}

func (b *builder) idleUntilNoBacklog() {
	b.serving(func(s *service.Service) {
		lab.Eventually(b.t, "the backlog to be worked off", func() bool { return b.watched(s).Backlog == 0 })
	})
	b.run()
}

func TestIdleTimeFindsAFaultLate(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, b *builder) {
		guilty := b.leaveFault(drivers)
		before := b.readEverything()
		lab.Contains(t, before["/next"], "5 files in the backlog")
		lab.Contains(t, before["/metrics"], `kvet_backlog_files{tree="linux-next"} 5`)
		b.idleUntilNoBacklog()
		b.states("clean faulty")
		reproduce := fmt.Sprintf("%.12s..%.12s", b.tag(1).Commit, b.tag(2).Commit)
		lab.Contains(t, b.expect(driversPeople).Body, guilty[:12], "missing int3 after ret", reproduce)
		pages := b.readEverything()
		lab.Contains(t, pages["/next"], "no backlog", "next-20260102, from the backlog</a> 1 new (1 found late)", `aria-label="next-20260102: 1 new`)
		lab.Contains(t, pages["/reviews/2"], guilty[:12], "found late")
		lab.Contains(t, pages["/reviews/1"], "Found later, in the backlog", guilty[:12])

		b.quietDay(3)
		b.scanned("01..02 02 02..03")
		b.expect()
	})
}

func TestLaterDaysWorkOffTheBacklogOnAnotherMachine(t *testing.T) {
	b := newBuilder(t, "sqlite")
	guilty := b.leaveFault(drivers)
	b.moveMachine()
	b.quietDay(3)
	b.expectBacklog(4)
	lab.Contains(t, b.expect(driversPeople).Body, guilty[:12], "came in on an earlier day")

	b.set("", noWarming, drivers)
	b.quietDay(4)
	b.expectBacklog(0)
	b.states("clean faulty clean")
	b.expect()
}

func TestALateFaultFollowsThePolicy(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]store.MailState{"shadow": store.Shadow, "moderated": store.Held} {
		t.Run(mode, func(t *testing.T) {
			b := newBuilder(t, "sqlite")
			b.leaveFault(strings.Replace(drivers, "public", mode, 1))
			b.idleUntilNoBacklog()
			b.expect()
			b.query(func(tx *store.Tx) { lab.Equal(t, "the mail", tx.Outbox().Get(1).State, want) })
			lab.Equal(t, "shown", strings.Contains(b.readEverything()["/next"], "1 new"), mode == "shadow")
		})
	}
}

func TestTheStartOfABacklogStaysInTheMirror(t *testing.T) {
	b := newBuilder(t, "sqlite")
	start := b.tag(1).Commit
	guilty := b.leaveFault(drivers)
	b.commit("drivers: Look risky again", lab.Append(b.sources[1], `asm("nop");`+"\n"))
	b.quietDay(3)
	b.expect()

	// The tree deletes the tag, and the mirror forgets it as it would after sixty days.
	b.remote.Git("tag", "-d", tagOf(1))
	mirror := lab.Open(t, b.dir+"/state/trees.git")
	mirror.Git("update-ref", "-d", "refs/kept/"+start)
	lab.Contains(t, mirror.Git("for-each-ref"), start)
	b.idleUntilNoBacklog()
	lab.Contains(t, b.expect(driversPeople).Body, guilty[:12])

	b.quietDay(4)
	lab.Equal(t, "still held", strings.Contains(mirror.Git("for-each-ref"), start), false)
}

func TestABacklogWhoseStartIsGoneIsNotDroppedInSilence(t *testing.T) {
	b := newBuilder(t, "sqlite")
	b.leaveFault(drivers)
	b.remote.Git("tag", "-d", tagOf(1))
	// As in linux-next, the next day does not descend from the last.
	b.tip = b.remote.Git("commit-tree", "-p", "master", "-m", "Rebuilt", b.tip+"^{tree}")
	b.release(3)
	b.run()
	b.moveMachine()
	b.idleUntilNoBacklog()
	b.query(func(tx *store.Tx) {
		lab.Equal(t, "late", tx.Reviews().Peek(3).Subject.Late, true)
		lab.Contains(t, fmt.Sprint(tx.Reviews().Report(3).Unchecked), b.sources[4], "no longer in the repository")
	})
}

func TestADayThatCannotBeBuiltIsScannedWithTheNext(t *testing.T) {
	b := newBuilder(t, "postgres")
	b.set("", "", drivers)
	b.tip = "master" // as in linux-next, no day descends from the last
	b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
	b.commit("drivers: Slip", lab.BareReturn(b.sources[5]))
	b.commit("kbuild: Break", lab.Append("Makefile", "$(error broken)\n"))
	b.release(2)
	b.run()
	b.states("faulty")
	b.expect()
	lab.Contains(t, b.readEverything()["/next"], "the last day that could be built")
	b.serving(func(*service.Service) { time.Sleep(3 * time.Second) })
	lab.Equal(t, "a chore was begun", strings.Contains(b.log.String(), "idle work"), false)

	// A new machine must fetch day 1 by its tag.
	b.tip = "master"
	b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
	guilty := b.commit("drivers: Slip", lab.BareReturn(b.sources[5]))
	b.release(3)
	b.moveMachine()
	b.run()
	b.states("faulty faulty")
	lab.Contains(t, b.expect(driversPeople).Body, guilty[:12])
	b.with(func(s *service.Service) { lab.Equal(t, "unbuildable", b.watched(s).Unbuildable, false) })
}

func TestScanTimeLeavesABacklogThatABackupKeeps(t *testing.T) {
	b := newBuilder(t, "postgres")
	b.set("scan_time = '1ns'", noWarming, drivers)
	b.commit("drivers: Change all", lab.ChangeUnits(b.sources)...)
	b.release(2)
	b.run()
	b.expectBacklog(6) // the one that the scan compiles still waits for i386

	b.with(func(s *service.Service) { lab.Must(t, s.Store().Backup(t.Context(), b.dir+"/backup")) })
	b.database = ""
	b.set("scan_time = '1ns'", noWarming, drivers)
	b.with(func(s *service.Service) { lab.Must(t, s.Store().Restore(t.Context(), b.dir+"/backup", b.now)) })
	b.expectBacklog(6)
	b.idleUntilNoBacklog()
	b.states("clean clean") // all rounds share one review
}

func TestAPullRequestIsBoundedAndSharesNothing(t *testing.T) {
	b := newBuilder(t, "postgres")
	b.remote.Git("tag", "for-pull", b.remote.Commit("master", "drivers: Change all", lab.ChangeUnits(b.sources)...))
	server := lab.ServeGit(t, b.remote)
	b.database += fmt.Sprintf("\npull_hosts = [%q]", server.Host)
	b.set("", noWarming, drivers)
	b.run(b.remote.PullRequest(server.URL, "first", "for-pull"))
	lab.Contains(t, b.states("clean"), "within a budget of 100")
	b.set(tightBudget, noWarming, drivers)
	b.run(b.remote.PullRequest(server.URL, "second", "for-pull"))
	lab.Contains(t, b.states("clean clean"), "1 of 6 changed files")
	b.expectBacklog(0)
	b.query(func(tx *store.Tx) {
		lab.Equal(t, "the report's backlog", tx.Reviews().Report(2).Scan.Waiting, 0)
		var shared int
		lab.Must(t, tx.SQL.QueryRow("SELECT count(*) FROM summaries").Scan(&shared))
		lab.Equal(t, "summaries in the store", shared, 0)
	})
}
