//go:build measure

package measure

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
)

const dayBranches = 10

func branchName(branch int) string { return fmt.Sprint("tree", branch) }

// A dayCommit changes one file. No two branches change the same.
type dayCommit struct {
	subject string
	branch  int
	edit    lab.Edit
}

// A history writes generated days into a clone of the kernel.
type history struct {
	*lab.Repo
	// when is the date of the last commit. They follow the kernel's own, however old that is.
	when int
	// texts has, for each tag, the files that are not as in the kernel.
	texts map[string]map[string]string
}

func newHistory(t *testing.T) *history {
	r := lab.CloneKernel(t)
	when, err := strconv.Atoi(r.Git("log", "-1", "--format=%ct", "master"))
	lab.Must(t, err)
	return &history{r, when, map[string]map[string]string{}}
}

// addDay makes a tag in which the branches are merged in turn. It returns each commit's hash by its subject.
func (h *history) addDay(t *testing.T, from, tag string, commits []dayCommit) map[string]string {
	base := h.Git("rev-parse", from)
	texts := map[string]string{}
	h.texts[tag] = texts
	var script strings.Builder
	commit := func(ref, message, rest string) {
		h.when++
		fmt.Fprintf(&script, "commit %s\ncommitter %s %d +0000\n%s%s", ref, lab.Author, h.when, data(message), rest)
	}
	script.WriteString("reset refs/tags/" + tag + "\nfrom " + base + "\n")
	for branch := range dayBranches {
		own := slices.DeleteFunc(slices.Clone(commits), func(c dayCommit) bool { return c.branch != branch })
		if len(own) == 0 {
			continue
		}
		ref := "refs/heads/" + tag + "-" + branchName(branch)
		script.WriteString("reset " + ref + "\nfrom " + base + "\n")
		var all strings.Builder
		for _, c := range own {
			file := c.edit.File
			old := h.read(t, file, tag, from)
			texts[file] = c.edit.Apply(old)
			if texts[file] == old {
				t.Fatalf("%q does not change %s", c.subject, file)
			}
			change := "M 100644 inline " + file + "\n" + data(texts[file])
			commit(ref, c.subject, change)
			all.WriteString(change)
		}
		commit("refs/tags/"+tag, "Merge branch 'for-next' of "+branchName(branch), "merge "+ref+"\n"+all.String())
	}
	fastImport(t, h.Dir, script.String())

	hashes := map[string]string{}
	for line := range strings.Lines(h.Git("log", "--format=%H %s", from+".."+tag)) {
		hash, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		hashes[subject] = hash
	}
	return hashes
}

// read returns a file from the first of the tags that has changed it, or else from the kernel.
func (h *history) read(t *testing.T, file string, tags ...string) string {
	for _, tag := range tags {
		if text, changed := h.texts[tag][file]; changed {
			return text
		}
	}
	return lab.Read(t, filepath.Join(lab.Kernel(t), file))
}
