package scan

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/rules"
)

// A watch scans the stub kernel from day to day, and carries the backlog along.
type watch struct {
	Scan
	t *testing.T
}

func newWatch(t *testing.T) *watch {
	t.Parallel()
	k := stub.New(t)
	k.Options.Box = sandbox.Unconfined(sandbox.DefaultLimits)
	settings := targets.Settings{Options: compare.Options{Build: k.Options}, Targets: []kbuild.Target{stub.Target()}}
	return &watch{Scan{Settings: settings, Old: k.Base, New: k.Base}, t}
}

func (w *watch) commit(title string, edits ...lab.Edit) *git.Commit {
	w.New = stub.Commit(w.t, w.New, title, edits...)
	return w.New
}

// scan returns each error's rule, file and commit.
func (w *watch) scan() string {
	w.t.Helper()
	r, err := w.Run(w.t.Context())
	lab.Must(w.t, err)
	w.Old = w.New
	w.Backlog = r.Scan.Backlog
	lab.Equal(w.t, "files said to be waiting", r.Scan.Waiting, w.Backlog.Files())
	var all []string
	for _, f := range r.Findings {
		if f.Severity != rules.Error {
			continue
		}
		text := fmt.Sprintf("%s %s by %s", f.Rule, f.File, f.Subject)
		if f.Late {
			text += ", late"
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

func (w *watch) waiting() string {
	var files []string
	for _, left := range w.Backlog.Left {
		files = append(files, left.Files...)
	}
	slices.Sort(files)
	return strings.Join(files, " ")
}

const boxC, mathC, tableC = "kernel/box.c", "kernel/math.c", "kernel/table.c"

func harmless(file string, n int) lab.Edit {
	return lab.Append(file, fmt.Sprintf("static int spare%d __attribute__((used));\n", n))
}

var pointAtBare = lab.Replace(tableC, `HOOK`, "bare")

func TestALateFaultIsBlamedAndReportedOnce(t *testing.T) {
	w := newWatch(t)
	w.Settings.Budget = 1
	w.commit("first", harmless(boxC, 1), harmless(mathC, 1))
	w.commit("guilty", pointAtBare)
	w.commit("last", harmless(tableC, 1))
	lab.Equal(t, "the first day", w.scan(), "")
	lab.Equal(t, "waiting", w.waiting(), mathC+" "+tableC)

	w.commit("second day", harmless(boxC, 2))
	lab.Equal(t, "the second day", w.scan(), "")
	lab.Equal(t, "waiting", w.waiting(), tableC)

	lab.Equal(t, "idle time", w.scan(), "endbr kernel/table.c by guilty, late")
	lab.Equal(t, "the backlog", w.Backlog, report.Backlog{})
	w.commit("third day", harmless(tableC, 2))
	lab.Equal(t, "the third day", w.scan(), "")
}

func TestTheBacklogDoesNotRepeatADaysFault(t *testing.T) {
	w := newWatch(t)
	w.Settings.Budget = 1
	w.commit("first", harmless(boxC, 1), harmless(mathC, 1), harmless(tableC, 1))
	lab.Equal(t, "the first day", w.scan(), "")
	w.commit("guilty", pointAtBare)
	lab.Equal(t, "the second day", w.scan(), "endbr kernel/table.c by guilty")
	lab.Equal(t, "waiting", w.waiting(), tableC)
	lab.Equal(t, "idle time", w.scan(), "")
	lab.Equal(t, "waiting", w.waiting(), "")
}

func TestAFaultThatCameAndWentIsNotReportedLate(t *testing.T) {
	w := newWatch(t)
	w.Settings.Budget = 1
	w.commit("guilty", harmless(boxC, 1), pointAtBare)
	lab.Equal(t, "the first day", w.scan(), "")
	w.commit("mended", lab.Replace(tableC, `bare`, "entry"))
	lab.Equal(t, "the second day", w.scan(), "")
	lab.Equal(t, "waiting", w.waiting(), "")
}

func TestWhatTimeLeavesOutWaits(t *testing.T) {
	w := newWatch(t)
	w.commit("guilty", harmless(mathC, 1), pointAtBare)
	w.Time = time.Nanosecond
	lab.Equal(t, "with no time", w.scan(), "")
	lab.Equal(t, "waiting, as every scan compiles one object", w.waiting(), tableC)
	w.Time = time.Hour
	w.commit("second day", harmless(boxC, 1))
	lab.Equal(t, "with time", w.scan(), "endbr kernel/table.c by guilty, late")
	lab.Equal(t, "waiting", w.waiting(), "")
}

func TestAHeadersUsersWaitToo(t *testing.T) {
	w := newWatch(t)
	w.commit("base", lab.Append(boxC, "int (*picked)(void) = 0;\nvoid (*first)(void) = 1 ? 0 : HOOK;\n"))
	w.Old = w.New
	w.Settings.Budget = 1
	w.commit("guilty", lab.Replace("include/linux/common.h", `HOOK entry`, "HOOK bare"))
	lab.Equal(t, "the day", w.scan(), "")
	lab.Equal(t, "waiting", w.waiting(), tableC)
	lab.Equal(t, "idle time", w.scan(), "endbr kernel/table.c by guilty, late")
}

func TestADayThatCannotBeBuiltLosesNoFault(t *testing.T) {
	w := newWatch(t)
	w.commit("guilty", pointAtBare)
	w.commit("breaks", lab.Append("Makefile", "$(error broken)\n"))
	lab.Contains(t, w.scan(), "build Makefile by breaks")
	lab.Equal(t, "idle time", w.scan(), "")
	w.commit("second day", harmless(boxC, 1))
	lab.Contains(t, w.scan(), "build Makefile by breaks")
	w.commit("mends", lab.Replace("Makefile", `^\$\(error broken\)\n`, ""))
	lab.Equal(t, "the third day", w.scan(), "endbr kernel/table.c by guilty")
	lab.Equal(t, "the backlog", w.Backlog, report.Backlog{})
}

func TestABacklogWhoseStartIsGoneIsListed(t *testing.T) {
	w := newWatch(t)
	w.Backlog.Left = []report.Leftover{{Since: strings.Repeat("a", 40), Files: []string{mathC}}}
	r, err := w.Run(t.Context())
	lab.Must(t, err)
	lab.Contains(t, fmt.Sprint(r.Unchecked), mathC, "aaaaaaaaaaaa is no longer in the repository")
	lab.Equal(t, "waiting", r.Scan.Waiting, 0)
}

// A new compiler or configuration can do this to a start that was fine in its day.
func TestABacklogWhoseStartCannotBeBuiltFailsNoDay(t *testing.T) {
	w := newWatch(t)
	start := w.commit("breaks", lab.Append("Makefile", "$(error broken)\n"))
	w.Old = w.commit("mends", lab.Replace("Makefile", `^\$\(error broken\)\n`, ""), harmless(mathC, 1))
	w.Backlog.Left = []report.Leftover{{Since: start.Hash.String(), Files: []string{mathC}}}
	w.commit("guilty", pointAtBare)
	r, err := w.Run(t.Context())
	lab.Must(t, err)
	lab.Contains(t, fmt.Sprint(r.Unchecked), mathC, "cannot be compared with")
	lab.Equal(t, "errors, and files dropped and waiting", []int{r.Count(rules.Error), r.Scan.Dropped, r.Scan.Waiting}, []int{1, 1, 0})
}

func TestSavedBacklogs(t *testing.T) {
	w := newWatch(t)
	saved := BacklogsIn(w.Settings)
	want := report.Backlog{Left: []report.Leftover{{Since: "abc", Files: []string{mathC}}}, Reported: []string{"one"}}
	lab.Must(t, saved.Save(w.New, want))
	got, err := saved.Load(w.New)
	lab.Must(t, err)
	lab.Equal(t, "the backlog", got, want)

	w.Settings.Targets = []kbuild.Target{stub.Target("CONFIG_OFF=y")}
	got, err = BacklogsIn(w.Settings).Load(w.New)
	lab.Must(t, err)
	lab.Equal(t, "that of another configuration", got, report.Backlog{})

	lab.Must(t, os.WriteFile(saved.file(w.New), []byte("{"), 0o644))
	_, err = saved.Load(w.New)
	lab.Fails(t, err, saved.file(w.New), "remove it")
}

func TestProgressNamesTheTarget(t *testing.T) {
	w := newWatch(t)
	var stages []string
	w.Settings.Progress = func(p compare.Progress) { stages = append(stages, p.Stage) }
	w.commit("first", harmless(boxC, 1))
	w.scan()
	lab.Contains(t, strings.Join(stages, "\n"), "x86-64: compiling")
}
