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
	"kvet/rules"
)

var (
	barrierRemoved   = kind{"sb removed", true}
	padRemoved       = kind{"bti removed", true}
	noLongerFunction = kind{"function made plain code", true}
)

var arm64Mutators = []mutator{
	{barrierRemoved, regexp.MustCompile(`^\s*sb\s*\n`), ""},
	{padRemoved, regexp.MustCompile(`^(ST5\()?\s*bti\s+[cj].*\n`), ""},
}

var functionStart = regexp.MustCompile(`^(\s*)SYM_(?:TYPED_)?FUNC_START(_LOCAL)?\((\S+)\)`)

// asPlainCode has SYM_CODE_START and SYM_CODE_END take the place of a function's own. That drops its pad.
func (c *campaign) asPlainCode(file string, taken map[string]bool) []mutation {
	var all []mutation
	lines := c.lines(file)
	for n, line := range lines {
		start := functionStart.FindStringSubmatch(line)
		if start == nil {
			continue
		}
		name := start[3]
		last := slices.IndexFunc(lines[n:], func(line string) bool { return strings.Contains(line, "SYM_FUNC_END("+name+")") })
		if last < 0 {
			continue
		}
		text := functionStart.ReplaceAllString(line, "${1}SYM_CODE_START$2($3)") + strings.Join(lines[n+1:n+last+1], "")
		text = strings.Replace(text, "SYM_FUNC_END("+name+")", "SYM_CODE_END("+name+")", 1)
		all = append(all, mutation{kind: noLongerFunction, file: file, line: n + 1, count: last + 1, with: text, aside: !taken[name]})
	}
	return all
}

// TestMutationsARM64 compares kvet check with what objdump and the relocations show of Kbuild's objects, as
// no tool of the build knows these faults. docs/accuracy.md has the method.
func TestMutationsARM64(t *testing.T) {
	skipUnless(t, "arm64")
	kernel := lab.Kernel(t)
	c := &campaign{t: t, kernel: kernel}
	oracle := newARM64Oracle(t, arm64Build(t, kernel, strings.TrimPrefix(filepath.Base(kernel), "linux-"), "clang"))
	mutations := c.chooseARM64Sites(oracle)

	rows := map[string]arm64Tally{}
	for n, m := range mutations {
		fmt.Printf("%d of %d: %s: ", n+1, len(mutations), m)
		lines := c.lines(m.file)
		faults := oracle.faults(m.file, m.apply(lines))
		start := time.Now()
		diff := lab.Write(t, t.TempDir()+"/mutation.diff", m.diff(lines))
		check := lab.Kvet(t, "", "check", "-C", kernel, "--cache", lab.Cache(t), "--no-fix", "--format", "json", diff)
		if check.Status != 0 {
			t.Fatalf("%s: kvet's exit status is %d\n%s%s", m, check.Status, check.Stdout, check.Stderr)
		}
		fmt.Printf("%d faults, %.1f s\n", len(faults), time.Since(start).Seconds())
		report := reportOf(t, check)
		for _, name := range []string{m.kind.name, "All"} {
			row := rows[name]
			row.add(faults, report, name == "All")
			rows[name] = row
		}
	}
	fmt.Println("| Mutation | Sites | With a fault | Faults | Found | Listed as unchecked | Silent misses | Unconfirmed warnings |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(rows))) {
		r := rows[name]
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %d | %d |\n", name, r.sites, r.faulty, r.faults, r.found, r.listed, r.silent, r.unconfirmed)
	}
	lab.Equal(t, "silent misses", rows["All"].silent, 0)
	lab.Equal(t, "unconfirmed warnings", rows["All"].unconfirmed, 0)
}

// chooseARM64Sites lets the kinds take turns. Two of them have few sites, which so all get tried.
func (c *campaign) chooseARM64Sites(oracle *arm64Oracle) []mutation {
	var all []mutation
	for _, file := range slices.Sorted(maps.Keys(oracle.readers)) {
		all = append(all, c.matchLines(file, arm64Mutators)...)
		all = append(all, c.asPlainCode(file, oracle.taken)...)
	}
	all = takeTurns(all, rand.New(rand.NewPCG(uint64(numberSetting(c.t, "SEED", 1)), 0)))
	only, err := regexp.Compile(setting("ONLY", ""))
	lab.Must(c.t, err)
	all = slices.DeleteFunc(all, func(m mutation) bool { return !only.MatchString(m.String()) })
	if len(all) == 0 {
		c.t.Skip("no site of arm64 is chosen")
	}
	return all[:min(len(all), numberSetting(c.t, "MUTATIONS", 60))]
}

type arm64Tally struct {
	sites, faulty, faults, found, listed, silent, unconfirmed int
}

func (t *arm64Tally) add(faults []arm64Fault, report *report.Report, verbose bool) {
	say := func(label string, what any) {
		if verbose {
			fmt.Printf("    %s: %v\n", label, what)
		}
	}
	t.sites++
	t.faulty += min(1, len(faults))
	t.faults += len(faults)
	for _, fault := range faults {
		switch {
		case slices.ContainsFunc(report.Findings, fault.is):
			t.found++
		case fault.cause().namedIn(report.Unchecked):
			t.listed++
			say("missed, and listed as unchecked", fault)
		default:
			t.silent++
			say("MISSED", fault)
		}
	}
	for _, f := range report.Findings {
		confirmed := slices.ContainsFunc(faults, func(fault arm64Fault) bool { return fault.is(f) })
		if f.Severity != rules.Note && !confirmed {
			t.unconfirmed++
			say("UNCONFIRMED", f.Rule+": "+f.Message+". "+f.Advice)
		}
	}
}
