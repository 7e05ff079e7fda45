// Package linediff says which lines differ between two versions of a file, and where the others went.
package linediff

import (
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// A Span is a run of lines, counted from 0. End is the first that is not in it.
type Span struct{ Start, End int }

// A Hunk replaces some lines with others. Either span may be empty.
type Hunk struct{ Old, New Span }

// patience is how long the search for the smallest difference may take. After that, more lines count as
// changed than really are, which only a file rewritten in tens of thousands of places meets.
const patience = 5 * time.Second

// Split returns the lines of a text, each with its newline.
func Split(text []byte) []string { return slices.Collect(strings.Lines(string(text))) }

// Hunks returns, in order, what turns one list into the other. Each line must end in its only newline,
// though the last may have none.
func Hunks(old, now []string) []Hunk {
	// Most changes are small, and most of the work would be on the equal ends.
	head := 0
	for head < len(old) && head < len(now) && old[head] == now[head] {
		head++
	}
	tail := 0
	for head+tail < len(old) && head+tail < len(now) && old[len(old)-1-tail] == now[len(now)-1-tail] {
		tail++
	}
	oldText := strings.Join(old[head:len(old)-tail], "")
	newText := strings.Join(now[head:len(now)-tail], "")

	var hunks []Hunk
	inHunk := false
	oldAt, newAt := head, head
	for _, d := range diff.DoWithTimeout(oldText, newText, patience) {
		count := countLines(d.Text)
		if d.Type != diffmatchpatch.DiffEqual && !inHunk {
			hunks = append(hunks, Hunk{Span{oldAt, oldAt}, Span{newAt, newAt}})
		}
		inHunk = d.Type != diffmatchpatch.DiffEqual
		if d.Type != diffmatchpatch.DiffInsert {
			oldAt += count
		}
		if d.Type != diffmatchpatch.DiffDelete {
			newAt += count
		}
		if inHunk {
			last := &hunks[len(hunks)-1]
			last.Old.End = oldAt
			last.New.End = newAt
		}
	}
	return hunks
}

func countLines(text string) int {
	count := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		count++
	}
	return count
}

// Follow returns where an old line is after the hunks. For one that a hunk removes, it returns where that
// hunk's new lines start, and false.
func Follow(hunks []Hunk, line int) (now int, kept bool) {
	n, _ := slices.BinarySearchFunc(hunks, line+1, func(h Hunk, next int) int { return h.Old.Start - next })
	if n == 0 {
		return line, true
	}
	last := hunks[n-1] // of those that start at or before the line
	if line < last.Old.End {
		return last.New.Start, false
	}
	return line - last.Old.End + last.New.End, true
}
