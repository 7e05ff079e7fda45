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
	"time"

	"kvet/bot/git"
	"kvet/bot/lab"
	"kvet/mail"
	"kvet/rules"
)

type patch = []lab.Edit

const fprobe, rethook = "kernel/trace/fprobe", "arch/x86/kernel/rethook"

// rethookSeries puts back the faults of the March 2022 series. Its first two patches each add a
// variable, whose values make the version.
func (b *bench) rethookSeries(first, second int) (mbox string) {
	const file = rethook + ".c"
	tip := b.r.Commits("master",
		patch{lab.Append(fprobe+".c", fmt.Sprintf("int fprobe_version = %d;\n", first))},
		patch{
			lab.Replace(file, `^\tANNOTATE_NOENDBR.*\n`, ""), lab.Replace(file, `^.*__KERNEL_DS.*\n`, ""), lab.Replace(file, `addq \$16`, "addq $$8"),
			lab.Replace(file, `^\tASM_RET$`, "\t\"ret\\n\""), lab.Append(file, fmt.Sprintf("int rethook_version = %d;\n", second)),
		},
		patch{lab.Append("Documentation/trace/fprobe.rst", "The end.\n")})
	return lab.Write(b.t, b.t.TempDir()+"/mbox", lab.Mbox(b.r.Mails("master", tip, "--to=list@example.org")...))
}

type bench struct {
	peer
	t           *testing.T
	r           *lab.Repo
	now, before contender
	pairs       []pair
	table       []string
	// megabytes is the peak of the rows that take today's kvet through real work.
	megabytes int
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (b *bench) row(work, peer string, theirs, ours float64, unit string, target float64) {
	if !withPeers() {
		return
	}
	b.judge(theirs/ours >= target, "| %s | %s | %.4g %s | %.3g %[4]s | %.2[6]f | %g", work, peer, theirs, unit, ours, theirs/ours, target)
}

// judge ends a row with the verdict on its target, and fails the benchmark if that is missed.
func (b *bench) judge(met bool, format string, args ...any) {
	row := fmt.Sprintf(format, args...)
	b.note("%s, %s |", row, verdict(met))
	if !met {
		b.t.Errorf("a target is missed: %s |", row)
	}
}

func (b *bench) note(format string, args ...any) {
	b.table = append(b.table, fmt.Sprintf(format, args...))
	b.t.Log(b.table[len(b.table)-1])
}

func (b *bench) run(dir string, argv ...string) cost { return measure(b.t, lab.Command(dir, argv...)) }

// check builds the default target alone, as the peer does.
func (b *bench) check(k contender, args ...string) cost {
	if k.hasTargets {
		args = append([]string{"--targets", "none"}, args...)
	}
	if k.hasChecks {
		args = append([]string{"--checks", "none"}, args...)
	}
	return b.run(b.r.Dir, append([]string{k.kvet, "check", "--cache", k.cache, "--kconfig", b.out + "/.config", "--format", "json"}, args...)...)
}

// checkRethook makes sure that a quick verdict is the right one, and took the compilations that it should.
// Other rules may have findings too.
func (b *bench) checkRethook(work string, compiled int, args ...string) cost {
	return b.both(work, func(k contender) cost {
		c := b.check(k, args...)
		report := reportOf(b.t, c.Outcome)
		b.expectRethookFaults(report.Findings)
		if compiled >= 0 {
			lab.Equal(b.t, work+": compilations", report.Compiled, compiled)
		}
		return c
	})
}

func (b *bench) expectRethookFaults(findings []rules.Finding) {
	for _, rule := range []string{"endbr", "sls", "ptregs"} {
		if !slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Patch == 2 && f.Severity == rules.Error && f.Rule == rule }) {
			b.t.Errorf("patch 2 has no error of %s: %v", rule, findings)
		}
	}
	if !slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Severity != rules.Note && f.Fix != "" }) {
		b.t.Errorf("no fault has a fix: %v", findings)
	}
}

// TestBench measures each row against its peer. docs/speed.md has the method.
func TestBench(t *testing.T) {
	b := &bench{t: t, r: lab.Clone(t, lab.FullSizeKernel(t)), peer: newPeer(t)}
	b.now = newContender(t, program)
	b.before = olderKvet(t)
	groups := []group{
		{"first", b.first}, {"versions", b.versions}, {"unchanged", b.unchanged}, {"objects", b.objects},
		{"exports", b.exports}, {"owners", b.owners}, {"applying", b.applying}, {"growth", b.growth},
		{"targets", b.targets}, {"docs", b.docs}, {"dtschema", b.dtschema}, {"sample", b.sample}, {"field", b.field}, {"small", b.small},
	}
	for _, g := range chosen(t, groups) {
		t.Run(g.name, func(t *testing.T) {
			b.t = t
			g.measure()
		})
	}
	b.t = t
	b.memory()
	if pathSetting("KEEP") != "" && withPeers() {
		b.buildBase()
	}
	fmt.Println("| Work | Peer | Peer's cost | kvet's | Ratio | Target |\n|---|---|--:|--:|--:|---|\n" + strings.Join(b.table, "\n"))
	b.judgePairs(t)
}

// A group is the rows that are measured together.
type group struct {
	name    string
	measure func()
}

// chosen returns the groups that ROWS names, or all.
func chosen(t *testing.T, groups []group) []group {
	names := strings.Fields(strings.ReplaceAll(setting("ROWS", ""), ",", " "))
	if len(names) == 0 {
		return groups
	}
	var some []group
	for _, name := range names {
		n := slices.IndexFunc(groups, func(g group) bool { return g.name == name })
		if n < 0 {
			t.Fatalf("ROWS: there is no group %q; docs/speed.md names them", name)
		}
		some = append(some, groups[n])
	}
	return some
}

// pathSetting takes a relative path from where make was run.
func pathSetting(name string) string {
	value := setting(name, "")
	if value == "" || filepath.IsAbs(value) {
		return value
	}
	return lab.Project(value)
}

func (b *bench) first() {
	theirs := ifPeers(b.cleanBuild)()
	mbox := b.rethookSeries(1, 1)
	ours := mediansOf(3, func() cost {
		for _, k := range b.contenders() {
			lab.Must(b.t, os.RemoveAll(k.cache))
		}
		return b.checkRethook("First check, empty cache", -1, mbox)
	})[0]
	b.row("First check, empty cache", "`git am`, `make vmlinux_o` from clean", theirs.seconds, ours.seconds, "s", 15)
}

// warm fills the caches, as the groups before would have, had they all run.
func (b *bench) warm(series string) {
	for _, k := range b.contenders() {
		b.check(k, series)
	}
}

func (b *bench) versions() {
	var mbox string
	version := 1
	b.warm(b.rethookSeries(version, version))
	// Each count of compilations includes one for trying the fix.
	c := medians(
		func() cost {
			version++
			mbox = b.rethookSeries(version, version)
			return b.checkRethook("A new version", 3, mbox)
		},
		func() cost { return b.checkRethook("The same again", 0, mbox) },
		ifPeers(func() cost { return b.rebuild(mbox) }),
		ifPeers(func() cost { return b.bare(fprobe, rethook) }),
		func() cost {
			return b.checkRethook("A new version of the faulty patch alone", 2, b.rethookSeries(version, -version))
		},
		ifPeers(func() cost { return b.bare(rethook) }),
	)
	const rebuild, limit = "`git am`, `make vmlinux_o`", "1.5 × the bare compiler + 0.5 s"
	b.row("A new version", rebuild, c[2].seconds, c[0].seconds, "s", 6)
	b.row("A new version", limit, 1.5*c[3].seconds+0.5, c[0].seconds, "s", 1)
	b.row("A new version of the faulty patch alone", limit, 1.5*c[5].seconds+0.5, c[4].seconds, "s", 1)
	b.row("The same again", rebuild, c[2].seconds, c[1].seconds, "s", 30)
}

func (b *bench) unchanged() {
	commit := b.r.Commit("master", "docs", lab.Append("Documentation/index.rst", "x\n"))
	docs := medians(b.side("Only docs", func(k contender) cost { return b.check(k, "master.."+commit) }))[0]
	b.judge(reportOf(b.t, docs.Outcome).Config == "", "| Only docs | | | %.2g s | | no build", docs.seconds)

	b.warm(b.rethookSeries(1, 1))
	days := 0
	moved := medians(func() cost {
		days++
		return b.checkRethook("The base moves", 1, "--base", b.movedBase(days), b.rethookSeries(1, 1))
	})[0]
	b.judge(reportOf(b.t, moved.Outcome).Compiled == 1, "| The base moves by 1,003 files; one is an object's input | | | %.2g s | | that one alone is compiled", moved.seconds)
}

// movedBase changes a thousand sources elsewhere, a header that none of the objects includes, a Makefile on
// the way to them, and the source of one.
func (b *bench) movedBase(day int) (commit string) {
	comment := fmt.Sprintf("/* day %d */\n", day)
	var edits patch
	for _, name := range strings.Fields(b.r.Git("ls-tree", "-r", "--name-only", "master", "drivers/net/ethernet")) {
		if strings.HasSuffix(name, ".c") && len(edits) < 1000 {
			edits = append(edits, lab.Create(name, comment))
		}
	}
	edits = append(edits,
		lab.Append("include/linux/mii.h", comment),
		lab.Append("kernel/trace/Makefile", fmt.Sprintf("obj-n += day%d.o\n", day)),
		lab.Append("kernel/trace/rethook.c", comment))
	return b.importPatches(edits)
}

// importPatches commits them on master, and returns the last. Going through git's index would take minutes.
func (b *bench) importPatches(patches ...patch) (tip string) {
	texts := map[string]string{}
	script := "reset refs/heads/bench\nfrom refs/heads/master^0\n"
	for _, p := range patches {
		script += "commit refs/heads/bench\ncommitter Bench <bench@example.org> 1 +0000\n" + data("change")
		for _, e := range p {
			if texts[e.File] == "" {
				texts[e.File] = b.r.Git("cat-file", "blob", "master:"+e.File) + "\n"
			}
			texts[e.File] = e.Apply(texts[e.File])
			script += "M 100644 inline " + e.File + "\n" + data(texts[e.File])
		}
	}
	b.r.Git("update-ref", "-d", "refs/heads/bench")
	fastImport(b.t, b.r.Dir, script)
	return b.r.Git("rev-parse", "bench")
}

func (b *bench) objects() {
	name, megabytes := b.linked()
	objtool := func() cost {
		c := b.run(b.out, "tools/objtool/objtool", "--ibt", "--sls", "--link", "--dry-run", name)
		b.expectRethook(c.Outcome)
		return c
	}
	ours := func(k contender) cost {
		c := b.run(b.out, k.kvet, "objects", name)
		lab.Contains(b.t, c.Stdout, "relocation to !ENDBR: arch_rethook_trampoline", "[sls]", "[ptregs]")
		return c
	}
	c := medians(ifPeers(objtool), b.side("All object rules on `vmlinux.o`", ours))
	work := fmt.Sprintf("All object rules on `vmlinux.o` (%d MB)", megabytes)
	b.row(work, "`objtool --ibt --sls --link --dry-run`", c[0].seconds, c[1].seconds, "s", 5)
	b.row("Its peak memory", "the same", float64(c[0].megabytes), float64(c[1].megabytes), "MB", 4)
}

func (b *bench) someFiles(count int) (files []string) {
	all := slices.DeleteFunc(strings.Fields(b.r.Git("ls-tree", "-r", "--name-only", "master")), func(name string) bool { return !strings.HasSuffix(name, ".c") })
	for n := range count {
		files = append(files, all[n*len(all)/count])
	}
	return files
}

func (b *bench) owners() {
	files := b.someFiles(1000)
	ours := medians(b.side("Owners of 1,000 files", func(k contender) cost {
		return b.run(b.source, append([]string{k.kvet, "cc", "--entries", "--files"}, files...)...)
	}))[0]
	if !withPeers() {
		return
	}
	theirs := b.run(b.source, append(strings.Fields("scripts/get_maintainer.pl --nogit --nogit-fallback --noemail --subsystem -f"), files...)...)
	sorted := func(text string) []string { return slices.Compact(slices.Sorted(strings.Lines(text))) }
	// The script prints the entries' lists too, whatever it is told.
	lists := regexp.MustCompile(`\((open|moderated) list`)
	a, z := slices.DeleteFunc(sorted(theirs.Stdout), lists.MatchString), sorted(ours.Stdout)
	lab.Equal(b.t, "entries", z, a)
	b.row(fmt.Sprintf("Owners of 1,000 files (the same %d entries)", len(z)), "`get_maintainer.pl`", theirs.seconds, ours.seconds, "s", 50)
}

func (b *bench) applying() {
	if !withPeers() {
		return
	}
	var patches []patch
	for _, file := range b.someFiles(100) {
		patches = append(patches, patch{lab.Append(file, "/* The end. */\n")})
	}
	tip := b.importPatches(patches...)
	mbox := lab.Write(b.t, b.t.TempDir()+"/mbox", lab.Mbox(b.r.Mails("master", tip)...))
	b.checkOutBase()
	theirs := b.run(b.source, "git", "am", "-q", mbox)
	start := time.Now()
	r, err := git.Open(b.r.Dir)
	lab.Must(b.t, err)
	base, err := r.Resolve("master")
	lab.Must(b.t, err)
	messages, err := mail.ReadPath(mbox)
	lab.Must(b.t, err)
	for _, m := range messages {
		tree, err := base.Tree.Apply(m.Files)
		lab.Must(b.t, err)
		base, err = r.NewCommit(base, tree, base.Author, m.Title)
		lab.Must(b.t, err)
	}
	b.row("Applying 100 patches", "`git am`", theirs.seconds, time.Since(start).Seconds(), "s", 1)
	lab.Equal(b.t, "tree", base.Tree.Hash.String(), lab.Run(b.t, b.source, "git", "rev-parse", "HEAD^{tree}"))
}

// growth has each patch change one of ten sources in turn, so that all patches cost the compiler the same.
// Each goes into one object, and none into the boot code as well.
func (b *bench) growth() {
	files := strings.Fields(`arch/x86/lib/memcpy_64.S arch/x86/lib/getuser.S arch/x86/entry/entry_64.S arch/x86/kernel/irqflags.S
		arch/x86/kernel/io_delay.c arch/x86/lib/delay.c lib/bcd.c lib/clz_ctz.c lib/sort.c kernel/range.c`)
	version := 0
	series := func(patches int) string {
		version++
		var all []patch
		for n := range patches {
			all = append(all, patch{lab.Append(files[n%len(files)], fmt.Sprintf("/* %d in version %d */\n", n, version))})
		}
		return "master.." + b.importPatches(all...)
	}
	timed := func(patches int) cost {
		commits := series(patches)
		return b.both(fmt.Sprint(patches, " patches"), func(k contender) cost {
			c := b.check(k, commits)
			lab.Equal(b.t, "compilations", reportOf(b.t, c.Outcome).Compiled, patches)
			return c
		})
	}
	b.warm(series(len(files) + 1)) // so that both lengths find the base's objects in the cache
	c := medians(func() cost { return timed(10) }, func() cost { return timed(100) })
	b.row("100 patches", "10 × kvet on 10 patches", 10*c[0].seconds, c[1].seconds, "s", 1)
}
