//go:build measure

package measure

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot"
	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/config"
)

// A plainMake builds what kvet has checked, as an author would: on the patched side alone, in directories that have
// been used before.
type plainMake struct {
	t        *testing.T
	tree     *workTree
	repo     *git.Repo
	reviewer check.Reviewer
	// dirs has one for each architecture and compiler, and one for the small configurations of that.
	dirs map[string]string
}

func newPlainMake(t *testing.T, r *lab.Repo, cache string) *plainMake {
	c := config.Default()
	c.Build.Cache = cache
	lab.Must(t, c.Validate())
	reviewer, err := bot.NewReviewer(t.Context(), c, false)
	lab.Must(t, err)
	reviewer.NoFixes = true
	repo, err := git.Open(r.Dir)
	lab.Must(t, err)
	return &plainMake{t: t, tree: newWorkTree(t, r.Dir), repo: repo, reviewer: reviewer, dirs: map[string]string{}}
}

// review checks the commit once more, from the cache, as only the log names each target's objects.
func (p *plainMake) review(commit string) *report.Report {
	change, err := check.FromRange(p.repo, "master", commit)
	lab.Must(p.t, err)
	r, err := p.reviewer.Review(p.t.Context(), change)
	lab.Must(p.t, err)
	return r
}

var (
	loggedTarget = regexp.MustCompile(`(?m)^# For .*$`)
	loggedObject = regexp.MustCompile(`(?m)^# (\S+\.o)$`)
)

// build returns the CPU seconds that it takes to configure each target, and to compile its objects. It also returns
// those of the default target.
func (p *plainMake) build(commit string) (cpu float64, ofDefault []string) {
	r := p.review(commit)
	logs := loggedTarget.Split(r.Log, -1)
	for n, name := range r.Targets() {
		v, err := kbuild.ParseVariant(name)
		lab.Must(p.t, err)
		goals := []string{"-k", "W=1"}
		if n == 0 && slices.Contains(r.Checks, report.Check{Name: "sparse"}) {
			goals = append(goals, "C=1")
		}
		objects := loggedObject.FindAllStringSubmatch(logs[n], -1)
		for _, m := range objects {
			goals = append(goals, m[1])
			if n == 0 {
				ofDefault = append(ofDefault, m[1])
			}
		}
		// Beside objects, this goal would have Kbuild run make for each of them, and stop at the first that fails.
		if len(objects) == 0 {
			goals = append(goals, "prepare")
		}
		dir := p.useDir(v)
		p.tree.checkOut(commit)
		for _, goal := range goals {
			lab.Must(p.t, os.RemoveAll(path.Join(dir, goal)))
		}
		cpu += p.make(v, goals...)
	}
	return cpu, ofDefault
}

// useDir makes the variant's directory the one that kvet's commands build in. A new one is prepared for the base.
func (p *plainMake) useDir(v kbuild.Variant) string {
	v.Settings = nil
	dir, used := p.dirs[v.String()]
	if !used {
		dir = p.t.TempDir()
		p.dirs[v.String()] = dir
	}
	link := path.Join(p.tree.dir, "../kvet-build")
	lab.Must(p.t, os.RemoveAll(link))
	lab.Must(p.t, os.Symlink(dir, link))
	if !used {
		p.tree.checkOut("origin/master")
		p.make(v, "W=1", "prepare")
	}
	return dir
}

// make takes a failure for an answer, as some of the patches break the build.
func (p *plainMake) make(v kbuild.Variant, goals ...string) (cpu float64) {
	target, err := p.reviewer.Targets[0].For(p.t.Context(), v)
	lab.Must(p.t, err)
	commands, err := target.Commands("", goals)
	lab.Must(p.t, err)
	return measureCPU(p.t, lab.Command(p.tree.dir, "sh", "-ec", strings.Join(commands, "\n")+" || :"), noRival).cpu
}

// compileAgain runs the command that Kbuild has just recorded for an object of the default target, if any.
func (p *plainMake) compileAgain(object string) (cpu float64, built bool) {
	dir := p.useDir(kbuild.Variant{Arch: kbuild.DefaultArch})
	if !exists(path.Join(dir, object)) {
		return 0, false
	}
	record := lab.Read(p.t, path.Join(dir, path.Dir(object), "."+path.Base(object)+".cmd"))
	_, command, _ := strings.Cut(record, " := ")
	command, _, _ = strings.Cut(command, "\n")
	command, _, _ = strings.Cut(command, "; ") // which leaves out objtool
	u := measureCPU(p.t, lab.Command(dir, "sh", "-c", command), noRival)
	lab.Equal(p.t, object+": the compiler's exit status", u.Status, 0)
	return u.cpu, true
}

// compileAll is compileAgain for each of the objects.
func (p *plainMake) compileAll(objects []string) (all pace) {
	for _, object := range objects {
		if cpu, built := p.compileAgain(object); built {
			all.objects++
			all.seconds += cpu
		}
	}
	return all
}
