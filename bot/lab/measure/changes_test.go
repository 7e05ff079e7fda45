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

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// A realChange is one file of a release, as it was in an earlier one.
type realChange struct {
	file string
	// back is the later release with the earlier file, and forth that with the later file again.
	back, forth string
	reports     [2]*report.Report
}

// The directions of a change. They also name its two sides, by what each direction leads to.
const (
	backward = iota
	forward
)

var directions = []string{"backward", "forward"}

// TestChanges checks random files of the difference between two releases, each as a patch in both directions, and
// compares the new warnings with those of the plain tools. docs/accuracy.md has the method.
func TestChanges(t *testing.T) {
	r := cloneReleases(t)
	now := r.Git("rev-parse", "master")
	changes := chooseChanges(t, r, func(string) bool { return true })
	var costs []usage
	for n, c := range changes {
		var cost usage
		c.reports[backward], cost = checkAsUser(t, r.Dir, now+".."+c.back)
		costs = append(costs, cost)
		c.reports[forward], _ = checkAsUser(t, r.Dir, c.back+".."+c.forth)
		fmt.Printf("%d of %d: %s in %.1f CPU seconds and %d MB: %s\n", n+1, len(changes), c.file, cost.cpu, cost.megabytes, report.Coverage(c.reports[backward]))
		for direction, r := range c.reports {
			for _, f := range slices.DeleteFunc(slices.Clone(r.Findings), func(f rules.Finding) bool { return f.Severity == rules.Note }) {
				fmt.Printf("    %s: %s: %s:%d: %s [%s] %s\n", directions[direction], f.Severity, f.File, f.Line, f.Message, f.Rule, f.Variant)
			}
		}
	}
	printCosts(costs)

	tree := newWorkTree(t, r.Dir)
	shown := 0
	for _, c := range changes {
		for direction, commit := range []string{c.back, c.forth} {
			shown += tree.showFindings(commit, c.reports[direction])
		}
	}
	fmt.Printf("%d findings on further targets were shown by their own commands.\n", shown)
	if withPeers() {
		compareWarnings(t, newPlainTools(t, r.Dir, now), changes)
	}
}

func compareWarnings(t *testing.T, p *plainTools, changes []*realChange) {
	var total warningTally
	for _, group := range inGroups(changes) {
		logs := [2]plainLogs{p.answer(group, backward), p.answer(group, forward)}
		for _, c := range group {
			total.add(t, c, backward, logs[forward].of(c), logs[backward].of(c))
			total.add(t, c, forward, logs[backward].of(c), logs[forward].of(c))
		}
	}
	fmt.Printf("%+v\n", total)
}

func printCosts(costs []usage) {
	var seconds []float64
	megabytes := 0
	for _, cost := range costs {
		seconds = append(seconds, cost.cpu)
		megabytes = max(megabytes, cost.megabytes)
	}
	slices.Sort(seconds)
	n := len(seconds)
	fmt.Printf("CPU seconds: %.1f in the median, %.1f at the 90th percentile, %.1f at worst. Peak memory: %d MB.\n",
		seconds[n/2], seconds[n*9/10], seconds[n-1], megabytes)
}

// cloneReleases returns a repository with the revisions older and master.
func cloneReleases(t *testing.T) *lab.Repo {
	releases := pathSetting("RELEASES")
	if releases == "" {
		releases = lab.Run(t, "", lab.Project("testdata/kernel.sh"), "--delta")
	}
	return lab.Clone(t, releases)
}

func chooseChanges(t *testing.T, r *lab.Repo, mayChoose func(file string) bool) []*realChange {
	old, now := r.Git("rev-parse", "older"), r.Git("rev-parse", "master")
	files := strings.Fields(r.Git("diff", "--name-only", "--no-renames", "--diff-filter=M", old, now))
	files = slices.DeleteFunc(files, func(file string) bool { return !mayChoose(file) })
	random := rand.New(rand.NewPCG(uint64(numberSetting(t, "SEED", 1)), 0))
	random.Shuffle(len(files), func(a, b int) { files[a], files[b] = files[b], files[a] })
	only := regexp.MustCompile(setting("ONLY", ""))
	var changes []*realChange
	for _, file := range files[:min(len(files), numberSetting(t, "FILES", 100))] {
		if !only.MatchString(file) {
			continue
		}
		r.Git("read-tree", now)
		r.Pipe(r.Git("ls-tree", old, "--", file)+"\n", "update-index", "--index-info")
		c := &realChange{file: file}
		c.back = r.Pipe(signedOff, "commit-tree", r.Git("write-tree"), "-p", now)
		c.forth = r.Pipe(signedOff, "commit-tree", now+"^{tree}", "-p", c.back)
		changes = append(changes, c)
	}
	return changes
}

const signedOff = "A change\n\nSigned-off-by: Patch Author <author@example.org>\n"

// checkAsUser runs kvet with its defaults.
func checkAsUser(t *testing.T, repository string, args ...string) (*report.Report, usage) {
	argv := append([]string{program, "check", "--cache", lab.Cache(t), "--format", "json"}, args...)
	cost := measureCPU(t, lab.Command(repository, argv...), noRival)
	return reportOf(t, cost.Outcome), cost
}

// inGroups puts the C sources together. None changes what another compiles to, so one make can do for them all.
func inGroups(changes []*realChange) [][]*realChange {
	groups := [][]*realChange{nil}
	for _, c := range changes {
		if path.Ext(c.file) == ".c" && !strings.HasPrefix(c.file, "tools/") {
			groups[0] = append(groups[0], c)
		} else {
			groups = append(groups, []*realChange{c})
		}
	}
	return groups
}

// A warningTally counts patches, and then warnings.
type warningTally struct{ Compared, BrokenBefore, Breaking, Old, New, Missing, Added int }

// add compares the warnings of one patch.
func (w *warningTally) add(t *testing.T, c *realChange, direction int, before, after plainLog) {
	name := fmt.Sprintf("%s, %s", c.file, directions[direction])
	findings := c.reports[direction].Findings
	breaks := slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Rule == "build" && f.Severity == rules.Error })
	switch {
	case before.Failed:
		w.BrokenBefore++
		return
	case after.Failed:
		w.Breaking++
		lab.Equal(t, name+": kvet has a build error", breaks, true)
		return
	case after.Ran:
		w.Compared++
	}
	old, now := before.warnings(), after.warnings()
	ofKvet, onLine := map[string]int{}, map[string]bool{}
	// kernel-doc and Sphinx may say the same of one line, which counts once on both sides.
	for _, f := range report.Faults(findings) {
		// What only a further target has is shown by its own commands.
		isComparable := f.Variant == "" || len(f.Commands) == 0 || now[wordsOf(f.Message)] != nil
		if slices.Contains([]string{"compiler", "sparse", "docs", "dtschema"}, f.Rule) && isComparable {
			ofKvet[wordsOf(f.Message)]++
			onLine[fmt.Sprint(f.Line)] = true
		}
	}
	for words, lines := range now {
		fresh := max(0, len(lines)-len(old[words]))
		w.Old += len(lines) - fresh
		w.New += fresh
		if fresh > 0 {
			fmt.Printf("%s: %d new: %s\n", name, fresh, words)
		}
		// Where gcc and clang warn of one line, kvet says it once.
		isSaidOnce := ofKvet[words] == 0 && after.isOfCompiler(words) && slices.ContainsFunc(lines, func(line string) bool { return onLine[line] })
		if ofKvet[words] < fresh && !isSaidOnce {
			w.Missing += fresh - ofKvet[words]
			t.Errorf("%s: MISSING: %s\n%v", name, words, c.reports[direction].Unchecked)
		}
	}
	for words, count := range ofKvet {
		if extra := count - max(0, len(now[words])-len(old[words])); extra > 0 {
			w.Added += extra
			t.Errorf("%s: ADDED: %s", name, words)
		}
	}
}
