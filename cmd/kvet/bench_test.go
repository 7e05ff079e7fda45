//go:build measure

package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/review/repo"
	"kvet/mail"
)

const fprobe, rethook = "kernel/trace/fprobe", "arch/x86/kernel/rethook"

// rethookSeries puts back the faults of the March 2022 series. Its first two patches each add a
// variable, whose values make the version.
func (b *bench) rethookSeries(first, second int) (mbox string) {
	const file = rethook + ".c"
	tip := commits(b.r, "master",
		patch{lab.Append(fprobe+".c", fmt.Sprintf("int fprobe_version = %d;\n", first))},
		patch{
			lab.Replace(file, `^\tANNOTATE_NOENDBR.*\n`, ""), lab.Replace(file, `^.*__KERNEL_DS.*\n`, ""), lab.Replace(file, `addq \$16`, "addq $$8"),
			lab.Replace(file, `^\tASM_RET$`, "\t\"ret\\n\""), lab.Append(file, fmt.Sprintf("int rethook_version = %d;\n", second)),
		},
		patch{lab.Append("Documentation/trace/fprobe.rst", "The end.\n")})
	return lab.Write(b.t, b.t.TempDir()+"/mbox", lab.Mbox(b.r.Mails("master", tip, "--to=list@example.org")...))
}

type bench struct {
	t           *testing.T
	r           *lab.Repo
	source, out string // the peer's
	now, before contender
	pairs       []pair
	table       []string
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (b *bench) row(work, peer string, theirs, ours float64, unit string, target float64) {
	b.note("| %s | %s | %.4g %s | %.3g %[4]s | %.2[6]f | %g, %s |", work, peer, theirs, unit, ours, theirs/ours, target, verdict(theirs/ours >= target))
}

func (b *bench) note(format string, args ...any) {
	b.table = append(b.table, fmt.Sprintf(format, args...))
	b.t.Log(b.table[len(b.table)-1])
}

func (b *bench) run(dir string, argv ...string) cost { return measure(b.t, lab.Command(dir, argv...)) }

func (b *bench) check(k contender, args ...string) cost {
	return b.run(b.r.Dir, append([]string{k.kvet, "check", "--cache", k.cache, "--kconfig", b.out + "/.config", "--format", "json"}, args...)...)
}

// checkRethook makes sure that a quick verdict is the right one, and took the compilations that it should.
// Other rules may have findings too.
func (b *bench) checkRethook(work string, compiled int, args ...string) cost {
	return b.both(work, func(k contender) cost {
		c := b.check(k, args...)
		report := c.report(b.t)
		lab.Contains(b.t, digest(report), "2 error endbr", "2 error sls", "2 error ptregs", "with fix")
		if compiled >= 0 {
			lab.Equal(b.t, work+": compilations", report.Compiled, compiled)
		}
		return c
	})
}

// rebuild is what kvet replaces: it applies the series to the base, and links.
func (b *bench) rebuild(mbox string) cost {
	lab.Run(b.t, b.source, "git", "checkout", "-q", "--detach", "origin/master")
	c := b.run(b.source, "sh", "-ec", `git am -q "$1"; make -s "$2" O="$3" vmlinux_o`, "sh", mbox, jobs, b.out)
	lab.Equal(b.t, "the peer's exit status", c.status, 0)
	lab.Contains(b.t, c.stderr, "relocation to !ENDBR: arch_rethook_trampoline")
	return c
}

// bare runs, one after the other, the commands that Kbuild recorded for the objects.
func (b *bench) bare(objects ...string) (total cost) {
	for _, object := range objects {
		dir, name := path.Split(object)
		_, command, _ := strings.Cut(lab.Read(b.t, b.out+"/"+dir+"."+name+".o.cmd"), " := ")
		c := b.run(b.out, "sh", "-c", command[:strings.IndexByte(command, '\n')])
		lab.Equal(b.t, "the compiler's exit status", c.status, 0)
		total.seconds += c.seconds
	}
	return total
}

// TestBench measures each row against its peer. docs/speed.md has the method.
func TestBench(t *testing.T) {
	dir := t.TempDir()
	peer := peerDirectory(t)
	b := &bench{t: t, r: lab.Clone(t, lab.FullSizeKernel(t)), source: peer + "/source", out: peer + "/out"}
	b.now = contender{dir + "/kvet", dir + "/cache"}
	b.before = olderKvet(t)
	lab.Run(t, lab.Project("."), "env", "CGO_ENABLED=0", "go", "build", "-o", b.now.kvet, "./cmd/kvet")
	lab.Run(t, "", "git", "clone", "-q", "--shared", lab.FullSizeKernel(t), b.source)
	defconfig(t, b.source, b.out)
	for _, rows := range []func(){b.first, b.versions, b.unchanged, b.objects, b.exports, b.owners, b.applying, b.growth} {
		t.Run("", func(t *testing.T) {
			b.t = t
			rows()
		})
	}
	fmt.Println("| Work | Peer | Peer's cost | kvet's | Ratio | Target |\n|---|---|--:|--:|--:|---|\n" + strings.Join(b.table, "\n"))
	b.printPairs()
}

// pathSetting takes a relative path from where make was run.
func pathSetting(name string) string {
	value := setting(name, "")
	if value == "" || filepath.IsAbs(value) {
		return value
	}
	return lab.Project(value)
}

func peerDirectory(t *testing.T) string {
	dir := pathSetting("KEEP")
	if dir == "" {
		return t.TempDir()
	}
	if exists(dir+"/source") || exists(dir+"/out") {
		t.Fatalf("KEEP: %s already has a source or out, and the peer must start from clean", dir)
	}
	return dir
}

func (b *bench) first() {
	mbox := b.rethookSeries(1, 1)
	ours := b.checkRethook("First check, empty cache", -1, mbox)
	b.row("First check, empty cache", "`git am`, `make vmlinux_o` from clean", b.rebuild(mbox).seconds, ours.seconds, "s", 15)
}

func (b *bench) versions() {
	var mbox string
	version := 1
	// Each count of compilations includes one for trying the fix.
	c := medians(
		func() cost {
			version++
			mbox = b.rethookSeries(version, version)
			return b.checkRethook("A new version", 3, mbox)
		},
		func() cost { return b.checkRethook("The same again", 0, mbox) },
		func() cost { return b.rebuild(mbox) },
		func() cost { return b.bare(fprobe, rethook) },
		func() cost {
			return b.checkRethook("A new version of the faulty patch alone", 2, b.rethookSeries(version, -version))
		},
		func() cost { return b.bare(rethook) },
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
	b.note("| Only docs | | | %.2g s | | no build, %s |", docs.seconds, verdict(docs.report(b.t).Config == ""))

	// A thousand sources elsewhere, a header that none of the objects includes, a Makefile on the way to
	// them, and the source of one.
	var day patch
	for _, name := range strings.Fields(b.r.Git("ls-tree", "-r", "--name-only", "master", "drivers/net/ethernet")) {
		if strings.HasSuffix(name, ".c") && len(day) < 1000 {
			day = append(day, lab.Create(name, "/* rewritten */\n"))
		}
	}
	day = append(day, lab.Append("include/linux/mii.h", "/* moved */\n"), lab.Append("kernel/trace/Makefile", "obj-n += moved.o\n"), lab.Append("kernel/trace/rethook.c", "/* moved */\n"))
	moved := b.checkRethook("The base moves", 1, "--base", b.r.Commit("master", "a day", day...), b.rethookSeries(1, 1))
	b.note("| The base moves by 1,003 files; one is an object's input | | | %.2g s | | that one alone is compiled, %s |", moved.seconds, verdict(moved.report(b.t).Compiled == 1))
}

func (b *bench) objects() {
	// Both get the object as the linker leaves it.
	lab.Run(b.t, b.out, strings.Fields("ld -m elf_x86_64 -z noexecstack -r -o linked.o --whole-archive vmlinux.a --no-whole-archive --start-group lib/lib.a arch/x86/lib/lib.a --end-group")...)
	c := medians(
		func() cost {
			return b.run(b.out, "tools/objtool/objtool", "--ibt", "--sls", "--link", "--dry-run", "linked.o")
		},
		b.side("All object rules on `vmlinux.o`", func(k contender) cost { return b.run(b.out, k.kvet, "objects", "linked.o") }),
	)
	lab.Contains(b.t, c[0].stderr, "relocation to !ENDBR: arch_rethook_trampoline")
	lab.Contains(b.t, c[1].stdout, "relocation to !ENDBR: arch_rethook_trampoline", "[sls]", "[ptregs]")
	info, err := os.Stat(b.out + "/linked.o")
	lab.Must(b.t, err)
	lab.Must(b.t, os.Remove(b.out+"/linked.o"))
	work := fmt.Sprintf("All object rules on `vmlinux.o` (%d MB)", info.Size()/1e6)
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
	theirs := b.run(b.source, append(strings.Fields("scripts/get_maintainer.pl --nogit --nogit-fallback --noemail --subsystem -f"), files...)...)
	ours := medians(b.side("Owners of 1,000 files", func(k contender) cost {
		return b.run(b.source, append([]string{k.kvet, "cc", "--entries", "--files"}, files...)...)
	}))[0]
	sorted := func(text string) []string { return slices.Compact(slices.Sorted(strings.Lines(text))) }
	// The script prints the entries' lists too, whatever it is told.
	lists := regexp.MustCompile(`\((open|moderated) list`)
	a, z := slices.DeleteFunc(sorted(theirs.stdout), lists.MatchString), sorted(ours.stdout)
	lab.Equal(b.t, "entries", z, a)
	b.row(fmt.Sprintf("Owners of 1,000 files (the same %d entries)", len(z)), "`get_maintainer.pl`", theirs.seconds, ours.seconds, "s", 50)
}

func (b *bench) applying() {
	tip := "master"
	for _, file := range b.someFiles(100) {
		tip = b.r.Commit(tip, "change "+file, lab.Append(file, "/* The end. */\n"))
	}
	mbox := lab.Write(b.t, b.t.TempDir()+"/mbox", lab.Mbox(b.r.Mails("master", tip)...))
	lab.Run(b.t, b.source, "git", "checkout", "-q", "--detach", "origin/master")
	theirs := b.run(b.source, "git", "am", "-q", mbox)
	start := time.Now()
	r, err := repo.Open(b.r.Dir)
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
func (b *bench) growth() {
	files := strings.Fields(`arch/x86/lib/memcpy_64.S arch/x86/lib/getuser.S arch/x86/entry/entry_64.S arch/x86/kernel/irqflags.S
		arch/x86/kernel/io_delay.c arch/x86/lib/delay.c lib/bcd.c lib/ctype.c lib/sort.c kernel/range.c`)
	series := func(patches int) string {
		tip := "master"
		for n := range patches {
			tip = b.r.Commit(tip, "change", lab.Append(files[n%len(files)], fmt.Sprintf("/* %d of %d */\n", n, patches)))
		}
		return "master.." + tip
	}
	timed := func(patches int) float64 {
		commits := series(patches)
		c := b.both(fmt.Sprint(patches, " patches"), func(k contender) cost { return b.check(k, commits) })
		b.t.Logf("%d patches: %d compilations", patches, c.report(b.t).Compiled)
		return c.seconds
	}
	warming := series(len(files) + 1) // so that both lengths find the base's objects in the cache
	for _, k := range b.contenders() {
		b.check(k, warming)
	}
	b.row("100 patches", "10 × kvet on 10 patches", 10*timed(10), timed(100), "s", 1)
}
