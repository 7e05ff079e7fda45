package scan

import (
	"strings"
	"testing"

	"kvet/bot/git"
	"kvet/bot/lab"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// Lines have had both of these forms.
const nextTrees = "Trees included into this release:\r\n\r\nName\t\tUrl\r\n----\t\t---\r\n" + `
xfs		git	git://example.org/fs/xfs/xfs-linux.git#for-next
tip-fixes	ssh://git@example.org/git/tip/tip.git#tip/urgent
perf		ssh://git@example.org/git/perf/tools.git#next
arm-soc		ssh://git@example.org/git/soc/soc.git#for-next
boards-fixes	ssh://git@example.org/git/one/boards.git#fixes
boards		ssh://git@example.org/git/one/boards.git#for-next
clocks		ssh://git@example.org/git/two/linux.git#clocks
pins		ssh://git@example.org/git/two/linux.git#pins
tip		ssh://git@example.org/git/tip/tip.git#master
xen-tip		ssh://git@example.org/git/xen/tip.git#linux-next
`

const treeOwners = `X86
M:	x86@example.org
T:	git git://example.org/git/tip/tip.git x86/core
F:	arch/x86/

SCHEDULER
M:	sched@example.org
T:	git git://example.org/git/tip/tip.git sched/core
F:	kernel/sched/

XEN
M:	xen@example.org
T:	git git://example.org/git/xen/tip.git
F:	kernel/

XFS
M:	xfs@example.org
T:	git://example.org/fs/xfs/xfs-linux.git (the main one)
F:	fs/xfs/
`

const (
	mergeTip = "Merge branch 'master' of https://example.org/git/tip/tip.git"
	mergeSoc = "Merge branch 'for-next' of https://example.org/git/soc/soc.git"
	mergeXFS = "Merge branch 'for-next' of https://example.org/fs/xfs/xfs-linux.git"
	mergeFS  = "Merge branch 'fs-next' of linux-next"
	socTopic = "Merge branch 'soc/dt' into for-next"
)

// A toyDay is a toy kernel in which one commit comes through some merges.
type toyDay struct {
	*lab.Repo
	base, commit, tip string
}

// newToyDay takes the merges' titles, outermost first. Their committers are called a, b, c and so on.
func newToyDay(t *testing.T, file string, titles ...string) toyDay {
	r := lab.Toy(t)
	d := toyDay{Repo: r, base: r.Commit("master", "base", lab.Create("MAINTAINERS", treeOwners), lab.Create("Next/Trees", nextTrees))}
	commitAs := func(who, title, tree string, parents ...string) string {
		cmd := lab.Command(r.Dir, append([]string{"git", "commit-tree", "-m", title, tree + "^{tree}"}, parents...)...)
		cmd.Env = append(cmd.Environ(), "GIT_COMMITTER_EMAIL="+who+"@example.org")
		return strings.TrimSpace(lab.Output(t, cmd))
	}
	d.commit = commitAs("committer", "a change", r.Commit(d.base, "tree", lab.Create(file, "x\n")), "-p", d.base)
	d.tip = d.commit
	for n := len(titles) - 1; n >= 0; n-- {
		d.tip = commitAs(string(rune('a'+n)), titles[n], d.commit, "-p", d.base, "-p", d.tip)
	}
	return d
}

// blame returns the commit's tree and contacts, in a scan from old to the day's tip.
func (d toyDay) blame(t *testing.T, old string) string {
	r, err := git.Open(d.Dir)
	lab.Must(t, err)
	defer r.Close()
	resolve := func(name string) *git.Commit {
		c, err := r.Resolve(name)
		lab.Must(t, err)
		return c
	}
	s := Scan{Old: resolve(old), New: resolve(d.tip), Contacts: map[string][]string{"boards": {"configured@example.org"}}}
	h, err := newHistory(s, s.Old)
	lab.Must(t, err)
	var f rules.Finding
	origin := h.describe(&f, resolve(d.commit), s.New)
	return origin.Tree + ": " + strings.ReplaceAll(strings.Join(f.Contacts, " "), "@example.org", "")
}

func TestTreesAndContacts(t *testing.T) {
	pulled := func(repository string) string {
		return "Merge tag 'for-6.20' of https://example.org/git/" + repository + " into soc/dt"
	}
	for _, c := range []struct {
		name, file string
		titles     []string
		want       string
	}{
		{"inside fs-next", "lib/a.c", []string{mergeFS, mergeXFS}, "xfs: xfs committer"},
		{"fs-next itself", "lib/a.c", []string{mergeFS}, "fs-next: committer"},
		{"tip, by the file", "kernel/sched/a.c", []string{mergeTip, "Merge branch into tip/master: 'sched/urgent'"}, "tip: sched b committer"},
		{"tip, by the topic", "lib/a.c", []string{mergeTip, "Merge branch into tip/master: 'x86/core'"}, "tip: x86 b committer"},
		{"a topic named like a tree", "lib/a.c", []string{mergeTip, "Merge branch 'perf/core'"}, "tip: b committer"},
		{"another branch of tip", "lib/a.c", []string{strings.Replace(mergeTip, "master", "tip/urgent", 1)}, "tip-fixes: committer"},
		{"soc's own topic", "lib/a.c", []string{mergeSoc, socTopic}, "arm-soc: b committer"},
		{"pulled into soc", "lib/a.c", []string{mergeSoc, socTopic, pulled("one/boards")}, "boards: configured committer"},
		{"pulled from one of two trees", "lib/a.c", []string{mergeSoc, socTopic, pulled("two/linux")}, "arm-soc: b c committer"},
		{"pulled from an unlisted tree", "lib/a.c", []string{mergeSoc, pulled("three/linux")}, "arm-soc: b committer"},
		{"a default branch", "lib/a.c", []string{mergeSoc, "Merge git://example.org/git/one/boards"}, "boards: configured committer"},
		{"an older release", "kernel/sched/a.c", []string{"Merge remote-tracking branch 'tip/auto-latest'"}, "tip: sched committer"},
		{"nothing listed", "lib/a.c", []string{mergeFS, pulled("three/linux")}, "https://example.org/git/three/linux: committer"},
		{"a title of its own", "lib/a.c", []string{"Take the rest"}, "Take the rest: committer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := newToyDay(t, c.file, c.titles...)
			lab.Equal(t, "a new commit", d.blame(t, d.base), c.want)
			lab.Equal(t, "one that the old state had", d.blame(t, d.commit), c.want)
		})
	}
}

func TestACommitCountsForItsFirstMerge(t *testing.T) {
	d := newToyDay(t, "lib/a.c", mergeTip)
	d.tip = d.Merge(d.tip, d.Commit(d.commit, "more", lab.Create("lib/b.c", "x\n")), mergeSoc)
	lab.Equal(t, "blame", d.blame(t, d.base), "tip: committer")
}

func TestACrowdIsNotCopied(t *testing.T) {
	text := ""
	for _, name := range strings.Split("abcdefg", "") {
		text += "DRIVER\nM:\t" + name + "@example.org\nT:\tgit git://example.org/media.git\nF:\t" + name + ".c\n\n"
	}
	copied := func(file string) []string {
		return treeMaintainers(maintainers.Parse(text, ""), "https://example.org/media", nil, []string{file})
	}
	lab.Equal(t, "for one driver", copied("g.c"), []string{"g@example.org"})
	lab.Equal(t, "for none", len(copied("core.c")), 0)
}

func TestTipsMaintainersInTheKernel(t *testing.T) {
	owners := maintainers.Parse(lab.Read(t, lab.Kernel(t)+"/MAINTAINERS"), "")
	scheduler := owners.Named("SCHEDULER")
	got := treeMaintainers(owners, "ssh://git@example.org/git/tip/tip.git", []string{"master"}, []string{"kernel/sched/core.c"})
	lab.Equal(t, "contacts", got, scheduler.Maintainers)
}

func FuzzTitlesAndCatalogue(f *testing.F) {
	for _, title := range []string{mergeTip, mergeFS, socTopic, "Merge git://a", "Merge tag 'a' of /"} {
		f.Add(title, nextTrees)
	}
	f.Fuzz(func(t *testing.T, title, catalogue string) {
		s := sourceOf(title)
		lab.Contains(t, title, s.URL, s.Name)
		found, _ := parseCatalogue(catalogue).find(s)
		lab.Contains(t, catalogue, found.name)
	})
}
