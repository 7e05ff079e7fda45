//go:build measure

package measure

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// The rows of this file are in CPU time, with that of every descendant. docs/speed.md has the method.

// yardstick is the commit whose kvet some rows are held against.
const yardstick = "e552985"

// A mode is a kvet with some options, and a cache of its own.
type mode struct {
	kvet, cache string
	options     []string
}

// warmMode has prepared the repository's master, and compiled nothing.
func (b *bench) warmMode(r *lab.Repo, kvet string, options ...string) mode {
	m := mode{kvet, b.t.TempDir(), options}
	lab.Run(b.t, r.Dir, slices.Concat([]string{kvet, "warm", "--cache", m.cache}, options, []string{"master"})...)
	return m
}

// An outcome is what one check has cost and said.
type outcome struct {
	usage
	report *report.Report
}

func (b *bench) checkIn(m mode, r *lab.Repo, tip string) outcome {
	argv := slices.Concat([]string{m.kvet, "check", "--cache", m.cache, "--format", "json"}, m.options, []string{"master.." + tip})
	u := measureCPU(b.t, lab.Command(r.Dir, argv...), noRival)
	if m.kvet == program {
		b.megabytes = max(b.megabytes, u.megabytes)
	}
	return outcome{u, reportOf(b.t, u.Outcome)}
}

// buildYardstick takes the source from the project's own history.
func (b *bench) buildYardstick() (kvet string) {
	tree := newWorkTree(b.t, lab.Project("."))
	tree.checkOut(yardstick)
	lab.Run(b.t, tree.dir, "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-o", "kvet", "./cmd/kvet")
	return tree.dir + "/kvet"
}

// atMost is a row whose ratio is kvet's cost over the other's.
func (b *bench) atMost(work, against string, theirs, ours, share float64) {
	b.judge(ours <= share*theirs, "| %s | %s | %.4g s | %.4g s | %.2f | at most %.2f", work, against, theirs, ours, ours/theirs, share)
}

// seconds are the times of some checks.
type seconds []float64

func (s seconds) total() (sum float64) {
	for _, each := range s {
		sum += each
	}
	return sum
}

func (s seconds) percentile(n int) float64 { return slices.Sorted(slices.Values(s))[len(s)*n/100] }

func isKernelCode(file string) bool {
	isElsewhere := strings.HasPrefix(file, "tools/") || strings.HasPrefix(file, "scripts/") || kbuild.IsDeviceTree(file)
	return !isElsewhere && (slices.Contains([]string{".c", ".h", ".S"}, path.Ext(file)) || kbuild.IsKconfig(file))
}

// A pace is how many objects some checks have compared, in how much time.
type pace struct{ objects, seconds float64 }

func (p *pace) add(more pace) {
	p.objects += more.objects
	p.seconds += more.seconds
}

func (p *pace) perObject() float64 { return p.seconds / p.objects }

func (o outcome) pace() pace { return pace{float64(o.report.Objects), o.cpu} }

func (o outcome) breaksBuild() bool {
	return slices.ContainsFunc(o.report.Findings, func(f rules.Finding) bool { return f.Rule == "build" })
}

// headerPaces are about the sample's headers. Those for soundHeaders leave out any with a user that does not compile.
type headerPaces struct {
	quick, older pace
	soundHeaders struct{ quick, older, compiler pace }
}

// judgeHeaders also notes what no check can do without: one run of the compiler for each user.
func (b *bench) judgeHeaders(h headerPaces) {
	if h.older.objects > 0 {
		b.atMost("One user of a header, with `--quick`", yardstick, h.older.perObject(), h.quick.perObject(), 1./3)
	}
	sound := h.soundHeaders
	if sound.compiler.objects == 0 {
		return
	}
	const row = "| %s | %s | %.4g s | %.4g s | %.2f | |"
	older, quick, compiler := sound.older.perObject(), sound.quick.perObject(), sound.compiler.perObject()
	b.note(row, "The same, where all users compile", yardstick, older, quick, quick/older)
	b.note(row, "The bare compiler on one of those, once", yardstick, older, compiler, compiler/older)
}

// sample takes random files back to an older release, each as one patch.
func (b *bench) sample() {
	r := cloneReleases(b.t)
	usual := b.warmMode(r, program)
	quick := b.warmMode(r, program, "--quick")
	alone := b.warmMode(r, program, "--targets", "none", "--checks", "W=1")
	older := b.warmMode(r, b.buildYardstick())
	plain := newPlainMake(b.t, r, usual.cache)

	var ofUsual, ofQuick, ofOlder, ofMake, overCompiler seconds
	var headers headerPaces
	for n, c := range chooseChanges(b.t, r, isKernelCode) {
		u, q, o := b.checkIn(usual, r, c.back), b.checkIn(quick, r, c.back), b.checkIn(older, r, c.back)
		ofUsual = append(ofUsual, u.cpu)
		ofQuick = append(ofQuick, q.cpu)
		ofOlder = append(ofOlder, o.cpu)
		byMake, objects := plain.build(c.back)
		ofMake = append(ofMake, byMake)
		fmt.Printf("%d: %s: %.1f s, with --quick %.1f s, at %s %.1f s, make %.1f s\n", n+1, c.file, u.cpu, q.cpu, yardstick, o.cpu, byMake)
		for _, gap := range u.report.Unchecked { // a target that is left out by mistake would look like speed
			fmt.Printf("\tunchecked: %.200s\n", gap.Reason)
		}
		if kbuild.IsHeader(c.file) {
			headers.quick.add(q.pace())
			headers.older.add(o.pace())
		}
		if kbuild.IsHeader(c.file) && !u.breaksBuild() {
			headers.soundHeaders.quick.add(q.pace())
			headers.soundHeaders.older.add(o.pace())
			headers.soundHeaders.compiler.add(plain.compileAll(objects))
		}
		stem, isC := strings.CutSuffix(c.file, ".c")
		if !isC {
			continue
		}
		if compiler, built := plain.compileAgain(stem + ".o"); built {
			overCompiler = append(overCompiler, b.checkIn(alone, r, c.back).cpu/(1.3*compiler+0.3))
		}
	}
	b.note("| The sample: the median; the 90th percentile | | | %.3g s; %.3g s | | |", ofUsual.percentile(50), ofUsual.percentile(90))
	b.atMost("The sample, in total", "Plain make", ofMake.total(), ofUsual.total(), 1./2)
	b.atMost("With `--quick`, the median", yardstick, ofOlder.percentile(50), ofQuick.percentile(50), 0.7)
	b.atMost("With `--quick`, the 90th percentile", yardstick, ofOlder.percentile(90), ofQuick.percentile(90), 1./3)
	if len(overCompiler) > 0 {
		ratio := overCompiler.percentile(50)
		b.judge(ratio <= 1, "| A source, for the default target | 1.3 × the bare compiler + 0.3 s | | | %.2f | at most 1", ratio)
	}
	b.judgeHeaders(headers)
}

// field adds one to a structure that nearly every source reads.
func (b *bench) field() {
	tip := b.r.Commit("master", signedOff, lab.Replace("include/linux/sched.h", `^\tunsigned int\t+__state;\n`, "${0}\tint\t\t\t\tbench_field;\n"))
	theirs := b.checkIn(b.warmMode(b.r, b.buildYardstick()), b.r, tip)
	ours := b.checkIn(b.warmMode(b.r, program, "--quick"), b.r, tip)
	b.atMost("A new field in `task_struct`, with `--quick`", yardstick, theirs.cpu, ours.cpu, 1./4)
}

// small prepares configurations that neither side has seen. The first only makes the peer's directory a used one.
func (b *bench) small() {
	m := b.warmMode(b.r, program, "--targets", "none")
	k := kernelBuild{source: b.source, out: b.t.TempDir()}
	var ofKvet, ofMake seconds
	for _, symbol := range []string{"SMP", "I2C", "NET", "PCI"} {
		setting := "CONFIG_" + symbol + "=y"
		warm := lab.Command(b.r.Dir, program, "warm", "--cache", m.cache, "--targets", "x86-64+allnoconfig+"+setting, "master")
		ours := measureCPU(b.t, warm, noRival)
		lab.Contains(b.t, ours.Stdout, setting)
		settings := lab.Write(b.t, k.out+"/settings", "CONFIG_64BIT=y\n"+setting+"\n")
		theirs := measureCPU(b.t, lab.Command(k.source, k.command("KCONFIG_ALLCONFIG="+settings, "allnoconfig", "prepare")...), noRival)
		ofKvet = append(ofKvet, ours.cpu)
		ofMake = append(ofMake, theirs.cpu)
		b.megabytes = max(b.megabytes, ours.megabytes)
	}
	b.atMost("A new small configuration", "`make allnoconfig prepare`", ofMake[1:].percentile(50), ofKvet[1:].percentile(50), 1./3)
}

// memory is about the rows that have run before it.
func (b *bench) memory() {
	const most = 1 << 10
	if b.megabytes > 0 {
		b.judge(b.megabytes < most, "| Peak memory | | | %d MB | | under %d", b.megabytes, most)
	}
}
