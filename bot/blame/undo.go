package blame

import (
	"cmp"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/git/linediff"
)

// An edit is one hunk of a step.
type edit struct {
	change git.Change
	linediff.Hunk
}

func (p *Probe) editsOf(before, after git.Tree) []edit {
	var edits []edit
	for _, c := range evidence.CodeChanges(p.Builder.Target.Arch, before, after) {
		for _, h := range hunksBetween(before.Repo, c.Old, c.New) {
			edits = append(edits, edit{c, h})
		}
	}
	return edits
}

// split cuts an edit into the lines that it replaces one for one, and the rest. It returns nil for one
// that cannot be cut, or that is too long to be worth it.
func (e edit) split() []edit {
	const longest = 4
	oldCount := e.Old.End - e.Old.Start
	newCount := e.New.End - e.New.Start
	paired := min(oldCount, newCount)
	if paired == 0 || paired > longest || max(oldCount, newCount) == 1 {
		return nil
	}
	var parts []edit
	rest := e
	for range paired {
		line := rest
		line.Old.End = line.Old.Start + 1
		line.New.End = line.New.Start + 1
		parts = append(parts, line)
		rest.Old.Start++
		rest.New.Start++
	}
	if oldCount != newCount {
		parts = append(parts, rest)
	}
	return parts
}

func hunksBetween(r *git.Repo, old, now git.Content) []linediff.Hunk {
	return linediff.Hunks(linediff.Split(r.Blob(old)), linediff.Split(r.Blob(now)))
}

// An undoing says what takes the place of an edit's lines.
type undoing uint8

const (
	restore  undoing = iota // the lines that it replaced
	leaveOut                // nothing
)

// undo takes edits of one earlier step out of a tree. It reports false if a later step has changed their lines.
func undo(t git.Tree, edits []edit, how undoing) (git.Tree, bool) {
	byFile := map[string][]edit{}
	for _, e := range edits {
		byFile[e.change.Path] = append(byFile[e.change.Path], e)
	}
	files := map[string]git.Content{}
	for name, edits := range byFile {
		content, ok := undoInFile(t.Repo, t.Lookup(name), edits, how)
		if !ok {
			return t, false
		}
		files[name] = content
	}
	return t.With(files), true
}

func undoInFile(r *git.Repo, now git.Content, edits []edit, how undoing) (git.Content, bool) {
	change := edits[0].change
	if now.IsDir() {
		return now, false
	}
	later := hunksBetween(r, change.New, now)
	old := linediff.Split(r.Blob(change.Old))
	lines := linediff.Split(r.Blob(now))
	for _, e := range slices.Backward(edits) { // so that the earlier ones stay where they are
		start, _ := linediff.Follow(later, e.New.Start)
		for n := e.New.Start; n < e.New.End; n++ {
			at, kept := linediff.Follow(later, n)
			if !kept || at-start != n-e.New.Start {
				return now, false
			}
		}
		var replacement []string
		if how == restore {
			replacement = old[e.Old.Start:e.Old.End]
		}
		start = min(start, len(lines))
		lines = slices.Replace(lines, start, start+e.New.End-e.New.Start, replacement...)
	}
	return r.NewFile(cmp.Or(now.Mode, change.Old.Mode), []byte(strings.Join(lines, ""))), true
}

// authorOf returns the step that wrote a line of the last tree.
func (l Line) authorOf(file string, line int) (step int, ok bool) {
	at := line - 1
	for step := len(l.Trees) - 1; step > 0 && line > 0; step-- {
		backwards := hunksBetween(l.Trees[step].Repo, l.Trees[step].Lookup(file), l.Trees[step-1].Lookup(file))
		var kept bool
		at, kept = linediff.Follow(backwards, at)
		if !kept {
			return step, true
		}
	}
	return 0, false
}
