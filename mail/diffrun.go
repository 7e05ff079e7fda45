package mail

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

var (
	hunkHeader    = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	gitHeaderLine = regexp.MustCompile(`^(?:index|old mode|new mode|new file|deleted file|similarity|dissimilarity|rename|copy) `)
)

// A diffRun is the diffs of some files, all written by git or all by diff -u.
type diffRun struct {
	text  []byte
	byGit bool
	// linesAbove counts those of the earlier runs.
	linesAbove int
}

// splitByStyle cuts a diff wherever a file of one style follows one of the other.
func splitByStyle(diff []byte) []diffRun {
	runs := []diffRun{{text: diff, byGit: bytes.HasPrefix(diff, []byte("diff --git "))}}
	inGitHeader := false
	var hunk hunkRest
	at, lines := 0, 0
	for line := range bytes.Lines(diff) {
		rest := diff[at:]
		run := &runs[len(runs)-1]
		inHunk := hunk.takes(line)
		startsFile := !inHunk && startsDiff(rest)
		byGit := line[0] == 'd'
		if startsFile && byGit != run.byGit && (byGit || !inGitHeader) {
			run.text = run.text[:len(run.text)-len(rest)]
			runs = append(runs, diffRun{rest, byGit, lines})
		}
		inGitHeader = startsFile && byGit || inGitHeader && gitHeaderLine.Match(line)
		at += len(line)
		lines++
	}
	return runs
}

// A hunkRest counts the lines that a hunk still has to have, of the old and of the new file.
type hunkRest struct{ old, new int }

// takes reports whether the next line is part of a hunk.
func (h *hunkRest) takes(line []byte) bool {
	if bytes.HasPrefix(line, []byte("@@ -")) {
		if m := hunkHeader.FindSubmatch(line); m != nil {
			h.old, _ = strconv.Atoi(cmp.Or(string(m[1]), "1"))
			h.new, _ = strconv.Atoi(cmp.Or(string(m[2]), "1"))
		}
		return true
	}
	if h.old <= 0 && h.new <= 0 {
		return false
	}
	if line[0] != '+' && line[0] != '\\' {
		h.old--
	}
	if line[0] != '-' && line[0] != '\\' {
		h.new--
	}
	return true
}

func (run diffRun) parse() ([]*FileDiff, error) {
	text := run.text
	if m := noPrefix.FindSubmatch(text); m != nil && bytes.Equal(m[1], m[2]) {
		text = addPrefixes(text)
	}
	// Mailers trim empty lines from the end, where they may be context that had lost its space.
	files, _, err := gitdiff.Parse(io.MultiReader(bytes.NewReader(text), strings.NewReader("\n\n\n")))
	if err != nil && run.linesAbove > 0 {
		return nil, fmt.Errorf("counted from its line %d, %s", run.linesAbove+1, strings.TrimPrefix(err.Error(), "gitdiff: "))
	}
	// Only a git header has the leading directory taken off already.
	if !run.byGit {
		for _, f := range files {
			f.OldName = dropTopDirectory(f.OldName)
			f.NewName = dropTopDirectory(f.NewName)
		}
	}
	return files, err
}
