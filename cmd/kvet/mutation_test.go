//go:build measure

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
)

// TestMutations compares kvet check with objtool on the linked kernel. docs/accuracy.md has the method.
func TestMutations(t *testing.T) {
	c := newCampaign(t)
	units := c.readUnits()
	mutations := c.allMutations(units)
	c.users = c.findHeaderUsers(units, mutations)
	mutations = c.affordable(units, mutations)

	only := regexp.MustCompile(setting("ONLY", ""))
	mutations = slices.DeleteFunc(mutations, func(m mutation) bool { return !only.MatchString(m.site()) })
	seed := uint64(numberSetting(t, "SEED", 1))
	mutations = takeTurns(mutations, rand.New(rand.NewPCG(seed, 0)))
	count := min(len(mutations), numberSetting(t, "MUTATIONS", 120))

	rows := map[string]tally{}
	for _, m := range mutations[:count] {
		if result, linked := c.try(m); linked {
			rows[m.row()] = rows[m.row()].plus(result)
		}
	}
	if len(rows) == 0 {
		t.Fatal("no mutation was tried")
	}
	fmt.Println("| Mutation | Sites | With a fault | objtool's faults | Found by kvet | Only kvet | False errors |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		r := rows[name]
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %d |\n", name, r.sites, r.faulty, r.faults, r.found, r.hidden, r.wrong)
	}
}

// A campaign is a kernel that is linked again for each mutation.
type campaign struct {
	t *testing.T
	kernelBuild
	users      headerUsers
	unmodified linkedKernel
}

// newCampaign builds the kernel, or brings an earlier build back to the unmodified source.
func newCampaign(t *testing.T) *campaign {
	version := strings.TrimPrefix(filepath.Base(lab.Kernel(t)), "linux-")
	dir := lab.Dir(t, "mutation-"+version)
	c := &campaign{t: t, kernelBuild: kernelBuild{source: dir + "/source", out: dir + "/out"}}
	if !exists(c.source) {
		lab.Run(t, "", "git", "clone", "-q", "--shared", lab.Kernel(t), c.source)
	}
	// Files are restored one by one, as any header that git rewrites would rebuild the kernel.
	for _, file := range strings.Fields(lab.Run(t, c.source, "git", "diff", "--name-only")) {
		lab.Run(t, c.source, "git", "checkout", "-q", "--", file)
	}
	c.make(t, "KCONFIG_ALLCONFIG="+lab.Project("testdata/mutation.config"), "allnoconfig")
	c.untieFromHost(t)
	if clean := c.link(); clean.status != 0 || objtoolWarning.MatchString(clean.stderr) {
		t.Fatalf("the kernel is not clean to begin with:\n%s", clean.stderr)
	}
	c.unmodified = readLinked(t, c.out+"/vmlinux.o")
	return c
}

func (c *campaign) link() outcome {
	return finish(c.t, lab.Command(c.source, c.command("vmlinux_o")...))
}

// try has both tools judge the mutation, and fails the test where they differ.
func (c *campaign) try(m mutation) (result comparison, linked bool) {
	t := c.t
	where := m.kind + " at " + m.site()
	start := time.Now()

	undo := c.editLine(m, func(line string) string { return m.pattern.ReplaceAllString(line, m.with) })
	c.removeUsers(m)
	link := c.link()
	diff := lab.Run(t, c.source, "git", "diff", "--", m.file)
	c.removeUsers(m)
	undo()
	stopped := objtoolStopped.MatchString(link.stderr)
	if link.status != 0 && !stopped {
		t.Logf("%s: left out, as the kernel does not link:\n%.300s", where, link.stderr)
		return result, false
	}
	linkTime := time.Since(start)

	patch := lab.Write(t, t.TempDir()+"/mutation.diff", diff+"\n")
	check := kvet(t, c.source, "check", "--cache", lab.Cache(t), "--no-fix", "--kconfig", c.out+"/.config", "--format", "json", patch)
	report := check.report(t)
	checkTime := time.Since(start) - linkTime

	kernel := c.unmodified // Kbuild deletes a vmlinux.o that objtool refuses
	if !stopped {
		kernel = readLinked(t, c.out+"/vmlinux.o")
	}
	result = kernel.compare(link.stderr, report.Findings)
	t.Logf("%s: found %d of %d; Kbuild took %.0f s, and kvet %.0f s",
		where, len(result.found), len(result.found)+len(result.missed), linkTime.Seconds(), checkTime.Seconds())
	if len(result.hidden) > 0 {
		t.Logf("%s: the order of the link hides %q from objtool", where, result.hidden)
	}
	if len(result.missed) > 0 || len(result.wrong) > 0 {
		t.Errorf("%s: missed %q, false errors %q\nunchecked: %v\n%s", where, result.missed, result.wrong, report.Unchecked, link.stderr)
	}
	return result, true
}

type tally struct{ sites, faulty, faults, found, hidden, wrong int }

func (t tally) plus(c comparison) tally {
	faults := len(c.found) + len(c.missed)
	t.sites++
	if faults > 0 {
		t.faulty++
	}
	t.faults += faults
	t.found += len(c.found)
	t.hidden += len(c.hidden)
	t.wrong += len(c.wrong)
	return t
}
