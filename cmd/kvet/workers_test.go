package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/service/store"
)

// A farm is a bot on PostgreSQL that has a day of the stub kernel to scan. The day changes several
// batches of sources, and three of its commits are faulty.
type farm struct {
	t             *testing.T
	dir, database string
	clone, remote *lab.Repo
	gate          *lab.Gate
	sources       []string
	guilty        []string
}

// A machine has a clone, a state directory and a cache of its own.
type machine struct {
	settings, log string
	process       *exec.Cmd
}

func newFarm(t *testing.T) *farm {
	t.Parallel()
	f := &farm{t: t, dir: t.TempDir(), database: lab.Postgres(t), clone: lab.Stub(t), gate: lab.NewGate(t)}
	f.sources = f.clone.AddUnits(48)
	f.remote = lab.Clone(t, f.clone.Dir)
	f.remote.Git("tag", "next-20260101", f.remote.Commit("master", "Yesterday", lab.Create("Documentation/a", "a\n")))
	return f
}

func (f *farm) publishDay() {
	tip := f.remote.Commit("next-20260101", "drivers: Change all", lab.ChangeUnits(f.sources)...)
	for _, n := range []int{3, 20, 40} {
		tip = f.remote.Commit(tip, fmt.Sprint("drivers: Slip ", n), lab.BareReturn(f.sources[n]))
		f.guilty = append(f.guilty, tip)
	}
	f.remote.Git("tag", "next-20260102", tip)
}

func (f *farm) machine(name, database string) *machine {
	dir := f.dir + "/" + name
	build := fmt.Sprintf("[build]\njobs = 2\ncache = %q\n", dir+"/cache") + f.gate.Setting()
	watch := fmt.Sprintf("[[watch]]\nurl = %q\nwarm = false\npoll = '200ms'", f.remote.Dir)
	clone := lab.Clone(f.t, f.clone.Dir)
	settings := lab.Config(f.t, dir, clone.Dir, fmt.Sprintf("database = %q", database), build, watch, "[web]\nlisten = 'off'")
	return &machine{settings: settings, log: dir + "/log"}
}

func (f *farm) start(name string, command ...string) *machine {
	m := f.machine(name, f.database)
	m.process = background(f.t, m.log, append(command, "--config", m.settings)...)
	return m
}

// serve starts the process that only hands out the work, and returns once it knows yesterday.
func (f *farm) serve() *machine {
	m := f.start("serve", "serve", "--no-worker")
	lab.Eventually(f.t, "yesterday's tag", func() bool { return len(status(f.t, m.settings).Sources) > 0 })
	return m
}

func (f *farm) count(m *machine, text string) int { return strings.Count(lab.Read(f.t, m.log), text) }

func (f *farm) sql(query string) string { return lab.Run(f.t, "", "psql", "-qAtc", query, f.database) }

// report waits for the day's report, and returns it without what it cost.
func (f *farm) report(database, state string) (r *report.Report) {
	db, err := store.Open(f.t.Context(), database, state)
	lab.Must(f.t, err)
	defer db.Close()
	lab.Eventually(f.t, "the report", func() bool {
		lab.Must(f.t, db.Do(f.t.Context(), func(tx *store.Tx) { r = tx.Reviews().Report(1) }))
		return r != nil
	})
	r.Scan.GitSeconds = 0
	r.Scan.BlameSeconds = 0
	r.Compiled = 0 // by the leader
	var blamed []string
	for _, finding := range r.Findings {
		blamed = append(blamed, finding.Commit)
	}
	lab.Equal(f.t, "blamed", blamed, f.guilty)
	lab.Equal(f.t, "files covered", r.Scan.Covered, len(f.sources))
	return r
}

// madeTwice counts the summaries that one worker has published over another's.
func (f *farm) madeTwice() string {
	return f.sql("SELECT count(*) FROM summaries WHERE xmax::text <> '0'")
}

func TestThreeWorkersShareAScan(t *testing.T) {
	f := newFarm(t)
	alone := f.machine("alone", "")
	serveOnce(t, alone.settings)
	serve := f.serve()
	var workers []*machine
	for n := range 3 {
		w := f.start(fmt.Sprint("worker", n), "worker")
		lab.Eventually(t, "a worker to start", func() bool { return f.count(w, "waiting for reviews") > 0 })
		workers = append(workers, w)
	}

	// All three are in the middle of a batch when one is killed.
	f.gate.Hold(f.sources...)
	f.publishDay()
	var helpers []*machine
	lab.Eventually(t, "two workers to take batches of the third's scan", func() bool {
		helpers = slices.DeleteFunc(slices.Clone(workers), func(w *machine) bool { return f.count(w, "compiling a batch") == 0 })
		return len(helpers) == 2
	})
	leader := workers[slices.IndexFunc(workers, func(w *machine) bool { return f.count(w, "msg=reviewing") > 0 })]
	lab.Eventually(t, "another process to show the progress", func() bool {
		work := status(t, serve.settings).Watched[0].Work
		return work != nil && work.Total >= len(f.sources)
	})
	lab.Contains(t, lab.Kvet(t, "", "status", "--config", serve.settings).Stdout, "linux-next: no backlog\n    scanning next-20260102: ")
	kill(helpers[0].process)
	f.gate.Open()

	shared := f.report(f.database, "")
	serveOnce(t, alone.settings)
	lab.Equal(t, "the report", shared, f.report("", f.dir+"/alone/state"))

	lab.Equal(t, "batches that the killed worker finished", f.count(helpers[0], "compiled a batch"), 0)
	lab.Equal(t, "batches lost", f.count(leader, "a worker was lost"), 1)
	lab.Equal(t, "the other worker finished batches", f.count(helpers[1], "compiled a batch") > 0, true)
	lab.Equal(t, "summaries that the leader had to make again", f.madeTwice(), "0")
	lab.Equal(t, "attempts at the scan", status(t, serve.settings).Reviews[0].Attempts, 1)
	lab.Equal(t, "batches left", f.sql("SELECT count(*) FROM batches"), "0")
}

func TestAScanOutlivesItsLeader(t *testing.T) {
	f := newFarm(t)
	f.serve()
	f.gate.Hold(f.sources[47]) // of the last batch
	f.publishDay()
	leader := f.start("first", "worker")
	lab.Eventually(t, "two batches to be done", func() bool { return f.sql("SELECT count(*) >= 32 FROM summaries") == "t" })
	kill(leader.process)
	f.sql("UPDATE reviews SET due = 0") // spares the wait for its lease

	f.gate.Open()
	f.start("second", "worker")
	f.report(f.database, "")
	lab.Equal(t, "summaries that the second made again", f.madeTwice(), "0")
	lab.Equal(t, "batches left", f.sql("SELECT count(*) FROM batches"), "0")
}
