//go:build measure

package measure

import (
	"fmt"
	"os"
	"slices"

	"kvet/bot/lab"
	"kvet/rules"
)

// targets measures what the further targets add to a quick check.
func (b *bench) targets() {
	b.driverVersions()
	if withPeers() {
		b.firstWithTargets("First check, empty cache, default options", 15)
		b.firstWithTargets("The same, with `--quick`", 35, "--quick")
	}
}

func (b *bench) checkWith(args ...string) cost {
	return b.run(b.r.Dir, slices.Concat([]string{b.now.kvet, "check", "--quick", "--checks", "none", "--cache", b.now.cache, "--format", "json"}, args)...)
}

// driverVersions has the patch bring a new call, so that Kconfig is asked about the callee too.
func (b *bench) driverVersions() {
	const driver = "drivers/net/ethernet/realtek/8139too.c"
	version := 0
	newVersion := func(choice string, targets ...string) func() cost {
		return func() cost {
			version++
			edit := lab.Replace(driver, `^\trtl8139_hw_start \(dev\);\n`, fmt.Sprintf("${0}\tmsleep_interruptible(%d);\n", version))
			c := b.checkWith("--targets", choice, "master.."+b.r.Commit("master", "8139too: Wait a little", edit))
			report := reportOf(b.t, c.Outcome)
			if len(report.Unchecked) > 0 || slices.ContainsFunc(report.Findings, func(f rules.Finding) bool { return f.Severity != rules.Note }) {
				b.t.Errorf("the verdict is not clean: %v, with %v unchecked", report.Findings, report.Unchecked)
			}
			lab.Equal(b.t, "targets", report.Targets(), targets)
			if version > 1 {
				lab.Equal(b.t, "compilations", report.Compiled, len(targets))
			}
			return c
		}
	}
	all, alone := newVersion("auto", "x86-64", "i386"), newVersion("none", "x86-64")
	all()
	c := medians(alone, all)
	limit := 2 * c[0].seconds
	b.judge(c[1].seconds <= limit, "| A new version of a driver patch, with i386 | 2 × kvet with `--targets none` | %.4g s | %.3g s | %.2f | 1",
		limit, c[1].seconds, limit/c[1].seconds)
}

func (b *bench) firstWithTargets(work string, target float64, options ...string) {
	theirs := b.cleanBuild()
	mbox := b.rethookSeries(1, 1)
	ours := mediansOf(3, func() cost {
		lab.Must(b.t, os.RemoveAll(b.now.cache))
		argv := []string{b.now.kvet, "check", "--cache", b.now.cache, "--format", "json", "--kconfig", b.out + "/.config", mbox}
		c := b.run(b.r.Dir, append(argv, options...)...)
		b.megabytes = max(b.megabytes, int(c.megabytes))
		report := reportOf(b.t, c.Outcome)
		b.expectRethookFaults(report.Findings)
		lab.Equal(b.t, "i386 is built", slices.Contains(report.Targets(), "i386"), true)
		return c
	})[0]
	b.row(work, "`git am`, `make vmlinux_o` from clean", theirs.seconds, ours.seconds, "s", target)
}
