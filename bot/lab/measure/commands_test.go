//go:build measure

package measure

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// A workTree is a checkout, for plain make.
type workTree struct {
	t   *testing.T
	dir string
}

func newWorkTree(t *testing.T, repository string) *workTree {
	w := &workTree{t, t.TempDir() + "/linux"}
	lab.Run(t, "", "git", "clone", "-q", "--shared", "--no-checkout", repository, w.dir)
	return w
}

func (w *workTree) checkOut(commit string) {
	lab.Run(w.t, w.dir, "git", "checkout", "-qf", "--detach", commit)
}

// showFindings runs the commands that a report gives for its findings on further targets, and counts those that
// they show. It fails the test for any other. What a script prints is kept for the next run.
func (w *workTree) showFindings(commit string, r *report.Report) (shown int) {
	tree := lab.Run(w.t, w.dir, "git", "rev-parse", commit+"^{tree}")
	for _, f := range r.Findings {
		if f.Variant == "" || f.Check != "" && f.Check != rules.Clang && f.Check != rules.ExtraWarnings {
			continue
		}
		script := strings.Join(f.Commands, "\n")
		file := filepath.Join(lab.Dir(w.t, "commands"), hash(tree, script))
		if setting("COMMANDS", "") == "objects" && strings.Contains(script, " vmlinux ") && !exists(file) {
			fmt.Printf("    not run, as it links: %s: %s\n", f.File, f.Message)
			continue
		}
		log := kept(w.t, file, func() string {
			w.checkOut(commit)
			return w.run(script)
		})
		if shows(log, f) {
			fmt.Printf("    shown: %s: %s (%s)\n", f.File, f.Message, f.BuiltFor)
			shown++
		} else {
			w.t.Errorf("NOT SHOWN: %s: %s: %s\n%s\n%s", f.Severity, f.File, f.Message, script, log[max(0, len(log)-2000):])
		}
	}
	return shown
}

var kindOfBuild = regexp.MustCompile(`ARCH=\w+|LLVM=\S+|all\w+config|\bMODULES=y|\bvmlinux\b`)

// run has scripts of one kind share their build directory, as a user's would. That spares a part of each link.
func (w *workTree) run(script string) (log string) {
	kind := kindOfBuild.FindAllString(script, -1)
	slices.Sort(kind)
	used, kept := w.dir+"/../kvet-build", w.dir+"/../"+hash(slices.Compact(kind)...)
	lab.Must(w.t, os.MkdirAll(kept, 0o755))
	lab.Must(w.t, os.Rename(kept, used))
	// Kbuild unexports LC_ALL, so it takes the other two to make gcc's quotes plain.
	o := lab.Finish(w.t, lab.Command(w.dir, "env", "LANG=C", "LC_CTYPE=C", "LC_ALL=C", "timeout", "30m", "sh", "-c", script))
	lab.Must(w.t, os.Rename(used, kept))
	const timedOut = 124
	if o.Status == timedOut { // which is no answer to keep
		w.t.Fatalf("these commands took too long:\n%s", script)
	}
	return o.Stdout + o.Stderr
}

var warningOption = regexp.MustCompile(` \[-W.*`)

// shows allows for ld and modpost, which name an undefined symbol each in its own words.
func shows(log string, f rules.Finding) bool {
	if f.Rule == "link" && f.Target != "" {
		return regexp.MustCompile(`(?m)^.*(?:undefined|ERROR|multiple).*[\x60'"]` + regexp.QuoteMeta(f.Target) + `['"]`).MatchString(log)
	}
	return strings.Contains(log, warningOption.ReplaceAllString(f.Message, ""))
}
