//go:build measure

package measure

import (
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// A configSlip is one that allmodconfig cannot show.
type configSlip struct {
	mutation
	// off is the symbol that the deleted lines name, and on that of their Kconfig entry, if they are in one.
	off, on string
	sources []string
}

// TestMutationsOfConfigurations compares kvet check with make in the configurations that a slip names.
// docs/accuracy.md has the method.
func TestMutationsOfConfigurations(t *testing.T) {
	skipUnless(t, "configs")
	const leastFound = 95
	r := lab.CloneKernel(t)
	o := newConfigOracle(t, r.Dir)
	var total struct{ Sites, Faulty, Complaints, Found, Listed, Silent int }
	var commits []string
	var reports []*report.Report
	for _, slip := range o.chooseSlips()[numberSetting(t, "FIRST", 1)-1:] {
		commit := r.Commit("master", signedOff, lab.Create(slip.file, slip.apply(o.lines(slip.file))))
		checked, cost := checkAsUser(t, r.Dir, "--no-fix", "master.."+commit)
		complaints := o.ask(slip, commit)
		total.Sites++
		total.Faulty += min(len(complaints), 1)
		total.Complaints += len(complaints)
		fmt.Printf("%s (%s): %d complaints; %s in %.0f CPU seconds\n", slip, slip.off, len(complaints), report.Tally(checked.Findings), cost.cpu)
		for _, f := range checked.Findings {
			fmt.Printf("    kvet: %s: %s (%s)\n", f.File, f.Message, f.Settings)
		}
		for _, u := range checked.Unchecked {
			fmt.Printf("    unchecked: %s: %s\n", u.File, u.Reason)
		}
		for _, c := range complaints {
			switch {
			case slices.ContainsFunc(checked.Findings, c.isFoundBy), o.isFoundInHeader(slip, commit, c, checked.Findings):
				total.Found++
			case slices.ContainsFunc(checked.Unchecked, func(u evidence.Unchecked) bool { return u.File == slip.file || u.File == c.Source }):
				total.Listed++
				fmt.Printf("    missed, and listed as unchecked: %+v\n", c)
			default:
				total.Silent++
				t.Errorf("%s: MISSED: %+v", slip, c)
			}
		}
		commits = append(commits, commit)
		reports = append(reports, checked)
		fmt.Printf("    so far: %+v\n", total)
	}
	if 100*total.Found < leastFound*total.Complaints {
		t.Errorf("kvet found %d of %d complaints, which is less than %d%%", total.Found, total.Complaints, leastFound)
	}
	if setting("COMMANDS", "yes") == "no" {
		return
	}
	shown := 0
	for n, commit := range commits {
		shown += o.tree.showFindings(commit, reports[n])
		fmt.Printf("    the commands of %d sites have shown %d findings\n", n+1, shown)
	}
}

// A configComplaint is a source that does not compile cleanly, or a symbol that it needs and cannot have.
type configComplaint struct{ Source, Symbol, Config string }

func (c configComplaint) isFoundBy(f rules.Finding) bool {
	if c.Symbol != "" {
		return f.Rule == "link" && f.Target == c.Symbol
	}
	return (f.Rule == "build" || f.Rule == "compiler") && (f.File == c.Source || slices.Contains(append(f.OtherObjects, f.Object), objectOf(c.Source)))
}

var placedDiagnostic = regexp.MustCompile(`(?m)^(\S+):(\d+):\d+: (?:warning|error): (.*?)(?: \[-W.*)?$`)

// isFoundInHeader reports whether kvet gives all that the compiler says of a source, on the same lines. An error
// in a header is the same in each includer, and kvet names only some of those.
func (o *configOracle) isFoundInHeader(slip configSlip, commit string, c configComplaint, findings []rules.Finding) bool {
	if c.Symbol != "" || c.Config != slip.off+"=n" {
		return false
	}
	o.tree.checkOut(commit)
	o.configure(o.down(slip, "n"))
	log, _ := o.makeTagged("-k", []string{c.Source})
	said := placedDiagnostic.FindAllStringSubmatch(strings.NewReplacer(o.tree.dir+"/", "", "‘", "'", "’", "'").Replace(log), -1)
	for _, m := range said {
		fmt.Printf("    make, for %s: %s\n", c.Source, m[0])
		isSame := func(f rules.Finding) bool {
			return f.File == m[1] && fmt.Sprint(f.Line) == m[2] && strings.Contains(f.Message, m[3])
		}
		if !slices.ContainsFunc(findings, isSame) {
			return false
		}
	}
	return len(said) > 0
}

func objectOf(source string) string { return strings.TrimSuffix(source, ".c") + ".o" }

var (
	entryLine   = regexp.MustCompile(`^(?:menu)?config (\w+)`)
	needLine    = regexp.MustCompile(`^\t(select|depends on) ([A-Z]\w+)\n`)
	ifdefLine   = regexp.MustCompile(`^#if(?:def CONFIG_(\w+)| IS_ENABLED\(CONFIG_(\w+)\))\n`)
	stubLine    = regexp.MustCompile(`^static inline .*?(\w+)\(`)
	stubsToEnd  = regexp.MustCompile(`(?s)^static inline ([^{;]*?)\s*\{[^{}]*\}\n`)
	conditional = regexp.MustCompile(`^#\s*(if|el|endif)`)
)

// chooseSlips takes turns among the four kinds. It goes through the files in a seeded order.
func (o *configOracle) chooseSlips() []configSlip {
	random := rand.New(rand.NewPCG(uint64(numberSetting(o.t, "SEED", 1)), 0))
	count := numberSetting(o.t, "MUTATIONS", 100)
	kinds := []struct {
		files   []string
		slipsIn func(file string) []configSlip
	}{
		{o.grep("-l", "^\tselect ", "*Kconfig"), func(file string) []configSlip { return o.droppedLines(file, "select") }},
		{o.grep("-l", "^\tdepends on ", "*Kconfig"), func(file string) []configSlip { return o.droppedLines(file, "depends on") }},
		{o.grep("-l", "^#else", "include/linux/*.h"), o.deletedStubs},
		{o.grep("-l", "^#ifdef CONFIG_", "*.c"), o.deletedIfdefs},
	}
	var slips []configSlip
	for len(slips) < count {
		kind := kinds[len(slips)%len(kinds)]
		file := kind.files[random.IntN(len(kind.files))]
		if strings.HasPrefix(file, "arch/") || strings.HasPrefix(file, "tools/") {
			continue
		}
		some := slices.DeleteFunc(kind.slipsIn(file), func(s configSlip) bool { return !o.isOn(s.off) || s.on != "" && !o.isOn(s.on) })
		if len(some) == 0 {
			continue
		}
		if slip := some[random.IntN(len(some))]; o.findSources(&slip) {
			slips = append(slips, slip)
		}
	}
	only := regexp.MustCompile(setting("ONLY", ""))
	return slices.DeleteFunc(slips, func(s configSlip) bool { return !only.MatchString(s.String()) })
}

func (o *configOracle) droppedLines(file, keyword string) (slips []configSlip) {
	entry := ""
	for n, line := range o.lines(file) {
		if m := entryLine.FindStringSubmatch(line); m != nil {
			entry = m[1]
		}
		if m := needLine.FindStringSubmatch(line); m != nil && m[1] == keyword && entry != "" {
			slips = append(slips, configSlip{mutation: mutation{kind: kind{name: keyword + " dropped"}, file: file, line: n + 1, count: 1}, off: m[2], on: entry})
		}
	}
	return slips
}

// nextConditional returns the index of the first #if, #else or #endif after a line.
func nextConditional(lines []string, after int) int {
	return after + 1 + max(0, slices.IndexFunc(lines[after+1:], conditional.MatchString))
}

func (o *configOracle) deletedIfdefs(file string) (slips []configSlip) {
	lines := o.lines(file)
	for n, line := range lines {
		m := ifdefLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		if end := nextConditional(lines, n); strings.HasPrefix(lines[end], "#endif") {
			slip := mutation{kind: kind{name: "#ifdef deleted"}, file: file, line: n + 1, count: end - n + 1, with: strings.Join(lines[n+1:end], "")}
			slips = append(slips, configSlip{mutation: slip, off: m[1] + m[2], sources: []string{file}})
		}
	}
	return slips
}

func (o *configOracle) deletedStubs(file string) (slips []configSlip) {
	lines := o.lines(file)
	for n, line := range lines {
		m := ifdefLine.FindStringSubmatch(line)
		if m == nil || !strings.HasPrefix(lines[nextConditional(lines, n)], "#else") {
			continue
		}
		first := nextConditional(lines, n)
		end := nextConditional(lines, first)
		for at := first; at < end; at++ {
			if text := stubsToEnd.FindString(strings.Join(lines[at:end], "")); text != "" && stubLine.MatchString(lines[at]) {
				slip := mutation{kind: kind{name: "stub deleted"}, file: file, line: at + 1, count: strings.Count(text, "\n")}
				slips = append(slips, configSlip{mutation: slip, off: m[1] + m[2]})
			}
		}
	}
	return slips
}

// findSources gives a slip the few that it may break, and reports whether there are any.
func (o *configOracle) findSources(s *configSlip) bool {
	const most = 4
	switch dir := path.Dir(s.file); {
	case s.on != "" && exists(o.tree.dir+"/"+dir+"/Makefile"):
		makefile := strings.ReplaceAll(lab.Read(o.t, o.tree.dir+"/"+dir+"/Makefile"), "\\\n", " ")
		listed := func(variable string) (stems []string) {
			for _, m := range regexp.MustCompile(`(?m)^`+variable+`\s*[+:]?=(.*)`).FindAllStringSubmatch(makefile, -1) {
				stems = append(stems, strings.Fields(strings.ReplaceAll(m[1], ".o", ""))...)
			}
			return stems
		}
		for _, stem := range listed(`[\w-]+-\$\(CONFIG_` + s.on + `\)`) {
			for _, part := range append(listed(regexp.QuoteMeta(stem)+"-(?:y|objs)"), stem) {
				s.sources = append(s.sources, path.Join(dir, part+".c"))
			}
		}
	case path.Ext(s.file) == ".h":
		name := stubLine.FindStringSubmatch(o.lines(s.file)[s.line-1])[1]
		s.sources = o.grep("-lw", name, "*.c", ":!arch", ":!tools")
	}
	s.sources = slices.DeleteFunc(s.sources, func(source string) bool { return !exists(o.tree.dir + "/" + source) })
	return len(s.sources) > 0 && len(s.sources) <= most
}
