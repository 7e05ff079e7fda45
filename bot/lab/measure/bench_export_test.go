//go:build measure

package measure

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/lab"
	"kvet/rules"
)

// exports removes an export that some thirty sources name. Three of them are modules in defconfig.
func (b *bench) exports() {
	b.removedExport("net/netfilter/x_tables.c", "xt_register_targets")
}

func (b *bench) removedExport(file, symbol string) {
	var mbox string
	var reported []string
	version := 0
	newVersion := func() cost {
		version++
		tip := b.r.Commits("master", patch{
			lab.Replace(file, `^EXPORT_SYMBOL\w*\(`+symbol+`\);\n`, ""),
			lab.Append(file, fmt.Sprintf("int export_version = %d;\n", version)),
		})
		mbox = lab.Write(b.t, b.t.TempDir()+"/mbox", lab.Mbox(b.r.Mails("master", tip, "--to=list@example.org")...))
		c := b.both("A removed export", func(k contender) cost { return b.check(k, mbox) })
		report := reportOf(b.t, c.Outcome)
		b.t.Logf("version %d: %.2f s, %d compilations, %d findings, unchecked: %v", version, c.seconds, report.Compiled, len(report.Findings), report.Unchecked)
		reported = b.modulesReported(report.Findings, symbol)
		return c
	}
	rebuild := func() cost {
		b.checkOutBase()
		c := b.run(b.source, "sh", "-ec", `git am -q "$1"; ! make -s "$2" O="$3" vmlinux modules`, "sh", mbox, jobs, b.out)
		lab.Equal(b.t, "the peer's exit status", c.Status, 0)
		refused := modulesRefused(c.Stderr, symbol)
		if len(refused) == 0 {
			b.t.Errorf("modpost does not miss %s:\n%s", symbol, c.Stderr)
		}
		lab.Equal(b.t, "the modules that kvet reports", reported, refused)
		return c
	}

	if withPeers() {
		b.buildBase()
	}
	b.warm(b.rethookSeries(1, 1))
	first := newVersion()
	c := medians(newVersion, ifPeers(rebuild))
	if !withPeers() {
		return
	}
	const peer = "`git am`, `make vmlinux modules`"
	b.row(fmt.Sprintf("A removed export that %d untouched modules use", len(reported)), peer, c[1].seconds, c[0].seconds, "s", 10)
	b.note("| The same, before kvet has compiled any of these files | %s | %.4g s | %.3g s | %.2f | |", peer, c[1].seconds, first.seconds, c[1].seconds/first.seconds)
}

// modulesReported takes each object for a module of its own, as these are.
func (b *bench) modulesReported(findings []rules.Finding, symbol string) []string {
	var modules []string
	for _, f := range findings {
		switch {
		case f.Severity != rules.Error:
		case f.Rule == "link" && f.Target == symbol:
			modules = append(modules, strings.TrimSuffix(f.Object, ".o"))
		default:
			b.t.Errorf("a false error: [%s] %s: %s", f.Rule, f.Object, f.Message)
		}
	}
	slices.Sort(modules)
	return modules
}

var moduleFile = regexp.MustCompile(`([\w/-]+)\.ko`)

func modulesRefused(log, symbol string) []string {
	var modules []string
	for line := range strings.Lines(log) {
		match := moduleFile.FindStringSubmatch(line)
		if match != nil && strings.Contains(line, symbol) && strings.Contains(line, "undefined!") {
			modules = append(modules, match[1])
		}
	}
	slices.Sort(modules)
	return modules
}
