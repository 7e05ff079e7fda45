//go:build measure

package measure

import (
	"fmt"
	"math/rand/v2"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
)

// A lottery draws files of the kernel at random, and none twice.
type lottery struct {
	t      *testing.T
	random *rand.Rand
	// built are linked once, from a source that nothing includes. A function can be added to such a source.
	built []*kbuild.Unit
	// unbuilt are the sources and headers in directories from which the configuration builds nothing.
	unbuilt []string
	// drawn has the sources and headers that are taken, and branches the one that changes each.
	drawn    map[string]bool
	branches map[string]int
}

func newLottery(t *testing.T, seed int, units []*kbuild.Unit) *lottery {
	l := &lottery{t: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), drawn: map[string]bool{}, branches: map[string]int{}}
	uses := map[string]int{}
	builtDirs := map[string]bool{}
	for _, u := range units {
		for _, source := range u.Sources {
			uses[source]++
			builtDirs[path.Dir(source)] = true
		}
	}
	included := includedSources(t)
	for _, u := range units {
		if u.Linked && !u.Generated() && uses[u.Source] == 1 && !included[path.Base(u.Source)] {
			l.built = append(l.built, u)
		}
	}
	mayBeRead := regexp.MustCompile(`^(include|arch/x86|scripts|tools)/`)
	for line := range strings.Lines(lab.Run(t, lab.Kernel(t), "git", "ls-files", "--stage", "*.[chS]")) {
		_, file, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if strings.HasPrefix(line, "100644") && !builtDirs[path.Dir(file)] && !mayBeRead.MatchString(file) && !included[path.Base(file)] {
			l.unbuilt = append(l.unbuilt, file)
		}
	}
	shuffle(l.random, l.built)
	shuffle(l.random, l.unbuilt)
	return l
}

func shuffle[T any](random *rand.Rand, all []T) {
	random.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
}

// includedSources returns the base names of those that some file of the kernel includes.
func includedSources(t *testing.T) map[string]bool {
	included := map[string]bool{}
	lines := lab.Run(t, lab.Kernel(t), "git", "grep", "-h", "-E", `\.[cS][">]`, "--", "*.[chS]", ":!tools", ":!drivers/gpu/drm/amd/include")
	for _, m := range regexp.MustCompile(`(?m)^\s*#\s*include.*[/<"]([\w-]+\.[cS])[">]`).FindAllStringSubmatch(lines, -1) {
		included[m[1]] = true
	}
	return included
}

func (l *lottery) drawSource(fits func(*kbuild.Unit) bool) *kbuild.Unit {
	for _, u := range l.built {
		if !l.drawn[u.Source] && fits(u) {
			l.drawn[u.Source] = true
			return u
		}
	}
	l.t.Fatal("the configuration builds too few sources for such a day")
	return nil
}

func (l *lottery) drawUnbuilt(count int) []string {
	files := l.unbuilt[:min(count, len(l.unbuilt))]
	l.unbuilt = l.unbuilt[len(files):]
	return files
}

func isC(u *kbuild.Unit) bool { return strings.HasSuffix(u.Source, ".c") }

func (r role) fits(u *kbuild.Unit) bool {
	return isC(u) == (r != inAssembly) && (r == inC || u.Module == "")
}

var (
	ownInclude     = regexp.MustCompile(`(?m)^#include "([\w-]+\.h)"`)
	firstCondition = regexp.MustCompile(`(?m)^#\s*if`)
)

// drawIncluder returns a source, and a header beside it that it includes whatever the configuration.
func (l *lottery) drawIncluder() (source, header string) {
	u := l.drawSource(func(u *kbuild.Unit) bool {
		text := lab.Read(l.t, filepath.Join(lab.Kernel(l.t), u.Source))
		m := ownInclude.FindStringSubmatch(firstCondition.Split(text, 2)[0])
		if m == nil || !isC(u) {
			return false
		}
		header = path.Join(path.Dir(u.Source), m[1])
		return !l.drawn[header] && exists(filepath.Join(lab.Kernel(l.t), header))
	})
	l.drawn[header] = true
	return u.Source, header
}

// commit puts an edit on the branch that has its file.
func (l *lottery) commit(subject string, edit lab.Edit) dayCommit {
	if _, known := l.branches[edit.File]; !known {
		l.branches[edit.File] = l.random.IntN(dayBranches)
	}
	return dayCommit{subject, l.branches[edit.File], edit}
}

// plant draws the files for a fault. It also returns those of them that need a harmless change.
func (l *lottery) plant(number int, r recipe) (*plantedFault, []*kbuild.Unit) {
	p := &plantedFault{recipe: r, name: fmt.Sprintf("day_fault_%02d", number), files: map[role]string{}}
	var changed []*kbuild.Unit
	for _, step := range slices.Concat(r.yesterday, r.today) {
		switch {
		case p.files[step.in] != "":
		case step.in == inHeader || step.in == inIncluder:
			p.files[inIncluder], p.files[inHeader] = l.drawIncluder()
		default:
			u := l.drawSource(step.in.fits)
			p.files[step.in] = u.Source
			changed = append(changed, u)
		}
	}
	branches := l.random.Perm(dayBranches)
	for n, step := range r.today {
		l.branches[p.files[step.in]] = branches[n]
		p.commits = append(p.commits, l.commit(fmt.Sprint("Bring ", p.name, ", part ", n+1), p.edit(step)))
	}
	return p, changed
}

// harmless returns a commit that adds something sound to a file. The stamp keeps it from being in any cache.
func (l *lottery) harmless(file, stamp string) dayCommit {
	name := fmt.Sprint("day_", stamp, "_", len(l.branches), "_", l.random.Uint32())
	text := "#define NAME 1"
	if kbuild.IsHeader(file) {
		// A line behind the include guard would have the compiler read the header again for each #include.
		const lastEndif = `(^#endif.*\s*)?\z`
		return l.commit("Change "+file, lab.Replace(file, lastEndif, "\n#define "+name+" 1\n$1"))
	}
	if strings.HasSuffix(file, ".c") {
		// The last two make a scan ask who else defines the name, and who defines the function that is called.
		callees := []string{"schedule", "yield", "dump_stack", "synchronize_rcu", "rcu_barrier", "synchronize_net", "lock_system_sleep"}
		text = []string{
			"static __attribute__((__used__)) int NAME(int n) { return n + 1; }",
			"int NAME(int n); int NAME(int n) { return n + 1; }",
			`void NAME_callee(void) __asm__("` + callees[l.random.IntN(len(callees))] + `"); ` + caller,
		}[l.random.IntN(3)]
	}
	return l.commit("Change "+file, lab.Append(file, "\n"+strings.ReplaceAll(text, "NAME", name)+"\n"))
}
