package service_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

// A watcher is a bot that has noted day 1 of a tree. A day that changes arch/arm64 has a fault.
type watcher struct {
	*bench
	remote *lab.Repo
}

const (
	week      = 7 * 24 * time.Hour
	armPeople = "author arm-owner"
)

func newWatcher(t *testing.T, settings ...string) watcher {
	b := newBench(t)
	w := watcher{b, b.clone()}
	b.configure("", public+"severity = 'warning'", fmt.Sprintf("[[watch]]\nurl = %q\n%s", w.remote.Dir, strings.Join(settings, "\n")))
	w.publish(1, "")
	w.run()
	return w
}

func tagOf(day int) string { return fmt.Sprintf("next-202601%02d", day) }

// publish makes or forces a day's tag. Days with the same fault have the same change to arch/arm64.
func (w watcher) publish(day int, fault string) store.Tag {
	edit := lab.Create("Documentation/a", "a\n")
	if fault != "" {
		edit = lab.Append(arm, fault+"\n")
	}
	w.day(w.remote, tagOf(day), edit)
	return w.tag(day)
}

func (w watcher) tag(day int) store.Tag {
	return store.Tag{Name: tagOf(day), Commit: w.remote.Git("rev-parse", tagOf(day)+"^{}")}
}

// leave stores a scan as an earlier process left it, with the cursor at its end.
func (w watcher) leave(r store.Review, from, to store.Tag) {
	r.Kind, r.Sender, r.Title, r.Arrived = store.Scan, "linux-next", to.Name, w.now
	r.Subject = store.Subject{Old: from, New: to}
	w.query(func(tx *store.Tx) {
		tx.Reviews().Save(&r)
		tx.Cursors().Save(&store.Cursor{Source: "tree linux-next", Position: to.Name + " " + to.Commit})
	})
}

// moveMachine leaves the bot with none of the commits that it has fetched.
func (w watcher) moveMachine() { lab.Must(w.t, os.RemoveAll(w.dir+"/state/trees.git")) }

// scanned checks the ranges that have a report, oldest first, as in "01..02 02..03".
func (w watcher) scanned(want string) {
	w.t.Helper()
	got := ""
	w.query(func(tx *store.Tx) {
		for _, r := range tx.Reviews().Newest(store.NoBound, 100) {
			if result := tx.Reviews().Report(r.ID); result != nil && r.Kind == store.Scan {
				got = strings.ReplaceAll(result.Title, "next-202601", "") + " " + got
			}
		}
	})
	lab.Equal(w.t, "scanned", strings.TrimSpace(got), want)
}

func TestEachDayOfAnOutageIsScanned(t *testing.T) {
	w := newWatcher(t)
	w.publish(2, "first")
	w.publish(3, "first")
	newest := w.publish(4, "second")
	w.now = w.now.Add(week)
	w.run()
	w.scanned("01..02 02..03 03..04")
	w.states("faulty clean faulty")
	lab.Contains(t, w.expect(armPeople).Body, tagOf(4)) // which no longer has the first commit
	w.query(func(tx *store.Tx) {
		lab.Equal(t, "fetched", tx.Cursors().Get("tree linux-next").Position, newest.Name+" "+newest.Commit)
	})
}

func TestAnInterruptedScanOutlastsAnOutage(t *testing.T) {
	w := newWatcher(t)
	w.leave(store.Review{State: store.Queued, Attempt: 1, Started: true}, w.tag(1), w.publish(2, "first"))
	w.now = w.now.Add(week)
	w.run()
	w.scanned("01..02")
	w.expect(armPeople)
}

func TestDaysWithoutAResultAreCoveredByTheNext(t *testing.T) {
	w := newWatcher(t)
	// Released versions moved on at once, so each of these starts where the one before was to end.
	for day := 2; day <= 5; day++ {
		w.leave(store.Review{State: store.Failed}, w.tag(day-1), w.publish(day, "first"))
	}
	w.publish(6, "first")
	w.run()
	w.scanned("01..06")
	w.expect(armPeople)
}

func TestAStartThatKeepsFailingIsLeftBehind(t *testing.T) {
	w := newWatcher(t)
	for day := 2; day <= 4; day++ {
		w.leave(store.Review{State: store.Failed}, w.tag(1), w.publish(day, ""))
	}
	w.publish(5, "first")
	w.run()
	w.scanned("04..05")
}

func TestAFailingScanHoldsUpLaterDaysForAWhile(t *testing.T) {
	w := newWatcher(t)
	failing := store.Review{State: store.Ready, Reason: "the disk is full", Attempt: 10, Due: w.now.Add(time.Hour)}
	w.leave(failing, w.tag(1), w.publish(2, "first"))
	w.publish(3, "first")
	w.run()
	lab.Contains(t, w.states("ready ready"), "waiting for the scan of "+tagOf(2))

	w.now = w.now.Add(time.Hour)
	w.run()
	lab.Contains(t, w.states("superseded faulty"), "left to the next scan: the disk is full")
	w.scanned("01..03")
	w.expect(armPeople)
}

func TestADayThatWasForcedBeforeItsScan(t *testing.T) {
	w := newWatcher(t)
	w.leave(store.Review{State: store.Ready}, w.tag(1), w.publish(2, "first"))
	w.publish(2, "first")
	w.run()
	lab.Contains(t, w.states("superseded faulty"), "moved or deleted the tag "+tagOf(2))
	w.scanned("01..02")
	w.expect(armPeople)
}

func TestAStartThatIsGone(t *testing.T) {
	w := newWatcher(t)
	w.publish(2, "first")
	w.run()
	w.expect(armPeople)

	// From the forced day 2, the scan would miss what came with it. From day 1 it finds the fault again.
	w.moveMachine()
	w.publish(2, "first")
	w.run()
	w.scanned("01..02 01..02")
	w.expect()

	w.moveMachine()
	w.remote.Git("tag", "-d", tagOf(1), tagOf(2))
	w.publish(3, "first")
	w.publish(4, "second")
	w.run()
	lab.Contains(t, w.states("faulty faulty skipped faulty"), "nothing to compare it with")
	w.scanned("01..02 01..02 03..04")
	w.expect(armPeople)
}

func TestConfiguredContactsAreCopied(t *testing.T) {
	w := newWatcher(t, "[watch.contacts]", "'https://example.org/tracing.git' = ['A Keeper <keeper@example.org>']", "tip = ['tip@example.org']")
	w.publish(2, "first")
	w.run()
	w.expect("author keeper arm-owner")
}

// dated makes a commit on master at a time, as the days of a real tree are hours apart.
func (w watcher) dated(hours int) string {
	commit := lab.Command(w.remote.Dir, "git", "commit-tree", "-p", "master", "-m", "A day", "master^{tree}")
	commit.Env = append(commit.Env, "GIT_COMMITTER_DATE="+w.now.Add(time.Duration(hours)*time.Hour).Format(time.RFC3339))
	return strings.TrimSpace(lab.Output(w.t, commit))
}

func TestAMisdatedTagDoesNotEndTheWatch(t *testing.T) {
	w := newWatcher(t)
	w.remote.Git("tag", "next-20620102", w.dated(1))
	w.run()
	w.remote.Git("tag", tagOf(3), w.dated(2))
	w.run()
	w.remote.Git("tag", "-d", "next-20620102")
	w.remote.Git("tag", "next-20250104", w.dated(3))
	w.run()
	// Neither of these is a newer day, whatever its name.
	w.remote.Git("tag", "next-20240101", w.dated(-9))
	w.remote.Git("tag", "next-20990101", w.dated(-9))
	w.remote.Git("tag", tagOf(5), w.dated(4))
	w.run()
	w.scanned("01..next-20620102 next-20620102..03 03..next-20250104 next-20250104..05")
}
