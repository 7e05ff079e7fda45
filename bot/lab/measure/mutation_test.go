//go:build measure

package measure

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
	"kvet/bot/report"
)

// leastFound is the share of the build's complaints that kvet must find, in percent.
const leastFound = 98

// TestMutations compares kvet check with make vmlinux modules. docs/accuracy.md has the method.
func TestMutations(t *testing.T) {
	skipUnless(t, "x86")
	c := newCampaign(t)
	mutations := c.chooseSites()
	if setting("BUILD_ONLY", "") != "" {
		for n, m := range mutations {
			start := time.Now()
			c.ask(m)
			fmt.Printf("%d of %d: Kbuild took %.0f s\n", n+1, len(mutations), time.Since(start).Seconds())
		}
		t.Skip("the build's answers are ready, and kvet was not run")
	}

	rows := map[string]tally{}
	var total tally
	for n, m := range mutations {
		if n+1 < numberSetting(t, "FIRST", 1) {
			continue
		}
		fmt.Printf("%d of %d: %s: ", n+1, len(mutations), m)
		result := c.try(m)
		rows[m.row().name] = rows[m.row().name].plus(result)
		total = total.plus(result)
	}
	fmt.Println("| Mutation | Sites | With a complaint | Complaints | Found | Listed as unchecked | Silent misses | False errors | Only kvet |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		rows[name].print(name)
	}
	total.print("All")
	fmt.Printf("kvet found every complaint at %d of the %d sites that have any, and gave %d warnings that the build does not.\n",
		total.whole, total.faulty, total.extra)

	if 100*total.found < leastFound*total.complaints {
		t.Errorf("kvet found %d of %d complaints, which is less than %d%%", total.found, total.complaints, leastFound)
	}
	lab.Equal(t, "silent misses", total.silent, 0)
	lab.Equal(t, "false errors", total.wrong, 0)
}

func (c *campaign) chooseSites() []mutation {
	only, err := regexp.Compile(setting("ONLY", ""))
	lab.Must(c.t, err)
	mutations := slices.DeleteFunc(c.allMutations(), func(m mutation) bool { return !only.MatchString(m.String()) })
	c.users = c.findHeaderUsers(mutations)
	mutations = c.affordable(mutations)

	seed := uint64(numberSetting(c.t, "SEED", 1))
	mutations = takeTurns(mutations, rand.New(rand.NewPCG(seed, 0)))
	count := min(len(mutations), numberSetting(c.t, "MUTATIONS", 200))
	if count < 1 {
		c.t.Fatal("no site is chosen")
	}
	return mutations[:count]
}

// try has both sides judge the mutation, and prints where they differ.
func (c *campaign) try(m mutation) comparison {
	a := c.ask(m)
	start := time.Now()
	args := []string{"check", "-C", c.kernel, "--cache", lab.Cache(c.t), "--no-fix", "--quick", "--kconfig", c.clean + "/.config"}
	check := lab.Kvet(c.t, "", append(args, "--format", "json", a.diff())...)
	seconds := time.Since(start).Seconds()
	report := &report.Report{}
	if check.Status == 0 || check.Status == 1 {
		report = reportOf(c.t, check)
	} else {
		c.t.Errorf("%s: kvet's exit status is %d\n%s", m, check.Status, check.Stderr)
	}
	saved := lab.Write(c.t, filepath.Join(string(a), "kvet.json"), check.Stdout)

	trial := c.newTrial(m, a)
	result := trial.compare(report)
	fmt.Printf("found %d of %d in %.1f s\n", len(result.found), len(trial.complaints), seconds)
	printSome("missed, and listed as unchecked", result.listed)
	printSome("MISSED", result.silent)
	printSome("FALSE ERROR", result.wrong)
	printSome("hidden from the build", result.hidden)
	printSome("a warning of kvet's alone", result.extra)
	if len(result.listed)+len(result.silent) > 0 {
		printSome("unchecked", report.Unchecked)
	}
	if len(result.listed)+len(result.silent)+len(result.wrong)+len(result.extra) > 0 {
		fmt.Printf("    see %s and %s beside it\n    kvet %s %s\n", a.log(), filepath.Base(saved), strings.Join(args, " "), a.diff())
	}
	return result
}

func printSome[T any](label string, items []T) {
	const most = 8
	for _, item := range items[:min(most, len(items))] {
		fmt.Printf("    %s: %v\n", label, item)
	}
	if len(items) > most {
		fmt.Printf("    %s: %d more\n", label, len(items)-most)
	}
}

type tally struct {
	sites, faulty, whole              int
	complaints, found, listed, silent int
	wrong, hidden, extra              int
}

func (t tally) plus(c comparison) tally {
	complaints := len(c.found) + len(c.listed) + len(c.silent)
	t.sites++
	if complaints > 0 {
		t.faulty++
	}
	if complaints > 0 && complaints == len(c.found) {
		t.whole++
	}
	t.complaints += complaints
	t.found += len(c.found)
	t.listed += len(c.listed)
	t.silent += len(c.silent)
	t.wrong += len(c.wrong)
	t.hidden += len(c.hidden)
	t.extra += len(c.extra)
	return t
}

func (t tally) print(name string) {
	fmt.Printf("| %s | %d | %d | %d | %d | %d | %d | %d | %d |\n", name, t.sites, t.faulty, t.complaints, t.found, t.listed, t.silent, t.wrong, t.hidden)
}
