//go:build measure

package measure

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/lab"
)

// A lineCount is that of changed lines of code.
type lineCount struct {
	compiled int
	// left has the others, by the reason.
	left map[string]int
}

func (c lineCount) missed() int {
	sum := 0
	for _, lines := range c.left {
		sum += lines
	}
	return sum
}

// countLines counts the lines of one file. A header's count even if the budget has left out some of its users.
func countLines(records []evidence.Record, file string) lineCount {
	count := lineCount{left: map[string]int{}}
	for _, r := range records {
		lines := 0
		for _, each := range slices.Concat(r.Added, r.Removed) {
			lines += each[1] - each[0] + 1
		}
		switch {
		case r.File != file || r.State == evidence.IsProse || lines == 0:
		case r.Compiled > 0:
			count.compiled += lines
		default:
			count.left[r.Reason] += lines
		}
	}
	return count
}

// changeOf returns a range with one commit, which brings the file from the older release to the newer.
// All other files are those of the newer.
func changeOf(r *lab.Repo, file string) string {
	oneIndex.Lock()
	defer oneIndex.Unlock()
	r.Git("read-tree", "master")
	var entries strings.Builder
	for line := range strings.Lines(r.Git("diff", "--raw", "--no-abbrev", "--no-renames", "master", "older", "--", ":(literal)"+file)) {
		field := strings.Fields(line) // both modes, both hashes, the status and the name
		fmt.Fprintf(&entries, "%s %s\t%s\n", field[1], field[3], field[5])
	}
	r.Pipe(entries.String(), "update-index", "--index-info")
	before := r.Git("commit-tree", "-m", "Before", r.Git("write-tree"))
	return before + ".." + r.Git("commit-tree", "-m", "Update", "-p", before, "master^{tree}")
}

var oneIndex sync.Mutex

// coverageOf gives the file's change, alone, to the default check.
func coverageOf(t *testing.T, r *lab.Repo, file string) lineCount {
	span := changeOf(r, file)
	done := lab.Kvet(t, r.Dir, "check", "--cache", lab.Cache(t), "--format", "json", "--no-fix", span)
	if done.Stdout != "" {
		return countLines(reportOf(t, done).Evidence, file)
	}
	var added, removed int
	_, err := fmt.Sscan(r.Git("diff", "--numstat", span, "--", file), &added, &removed)
	lab.Must(t, err)
	return lineCount{left: map[string]int{"the check fails: " + done.Stderr: added + removed}}
}

func TestCoverage(t *testing.T) {
	delta := lab.Open(t, lab.Run(t, "", lab.Project("testdata/kernel.sh"), "--delta"))
	files := strings.Split(delta.Git("diff", "--name-only", "--no-renames", "older", "master", "--", ":!tools", ":!Documentation"), "\n")
	random := rand.New(rand.NewPCG(uint64(numberSetting(t, "SEED", 1)), 0))
	random.Shuffle(len(files), func(a, b int) { files[a], files[b] = files[b], files[a] })
	files = files[:min(len(files), numberSetting(t, "FILES", 200))]
	only := regexp.MustCompile(setting("ONLY", ""))
	files = slices.DeleteFunc(files, func(file string) bool { return !only.MatchString(file) })

	counts := make([]lineCount, len(files))
	t.Cleanup(func() { reportCoverage(t, files, counts) })
	r := lab.Clone(t, delta.Dir) // one for all, so that they share the checkouts in the cache
	for n, file := range files {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			counts[n] = coverageOf(t, r, file)
			t.Logf("%s: %d of %d %v", file, counts[n].compiled, counts[n].compiled+counts[n].missed(), counts[n].left)
		})
	}
}

func reportCoverage(t *testing.T, files []string, counts []lineCount) {
	var compiled, missed, whole int
	var rest []string
	for n, count := range counts {
		compiled += count.compiled
		missed += count.missed()
		if count.missed() == 0 {
			whole++
		}
		for _, reason := range slices.Sorted(maps.Keys(count.left)) {
			rest = append(rest, fmt.Sprintf("%5d %s: %s", count.left[reason], files[n], reason))
		}
	}
	percent := 100 * float64(compiled) / float64(max(1, compiled+missed))
	t.Logf("not compiled:\n%s", strings.Join(rest, "\n"))
	t.Logf("%d files, %d of them wholly compiled: %d of %d lines, %.2f%%", len(files), whole, compiled, compiled+missed, percent)
	const goal = 98.5
	if percent < goal {
		t.Errorf("that is less than %.1f%%", goal)
	}
}
