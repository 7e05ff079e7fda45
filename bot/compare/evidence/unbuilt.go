package evidence

import (
	"cmp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// Unbuilt are the lines on one side of one file's change that have no evidence, and that another target
// might compile. Those that a limit left out, or whose object does not compile, are not among them.
type Unbuilt struct {
	Patch   int
	File    string
	Removed bool
	// Lines count from 1 in Tree, which for removed ones is that before the patch. 0 is a change with no lines.
	Tree  git.Tree
	Lines []int
	// Reason is why the first of them is unchecked.
	Reason string
}

// Unbuilt returns all such lines, in the order of the patches.
func (l *Ledger) Unbuilt() []Unbuilt {
	var all []Unbuilt
	for _, e := range l.entries {
		added := Unbuilt{Patch: e.patch, File: e.change.Path, Tree: e.after}
		removed := Unbuilt{Patch: e.patch, File: e.change.Path, Tree: e.before, Removed: true}
		for _, line := range e.lines {
			if !line.unbuilt {
				continue
			}
			side := &added
			if line.removed {
				side = &removed
			}
			side.Lines = append(side.Lines, line.number)
			side.Reason = cmp.Or(side.Reason, line.reason)
		}
		all = append(all, added, removed)
	}
	return slices.DeleteFunc(all, func(u Unbuilt) bool { return len(u.Lines) == 0 })
}

// Explain gives another reason to those of the lines that are still unbuilt.
func (l *Ledger) Explain(u Unbuilt, reason string) {
	explained := &outcome{state: IsUnchecked, reason: reason, unbuilt: true}
	for _, e := range l.entries {
		if e.patch != u.Patch || e.change.Path != u.File {
			continue
		}
		for n := range e.lines {
			line := &e.lines[n]
			if line.unbuilt && line.removed == u.Removed && slices.Contains(u.Lines, line.number) {
				line.outcome = explained
			}
		}
	}
}

// CodeFiles returns those in which the series changes more than comments.
func (l *Ledger) CodeFiles() []string {
	var files []string
	for _, e := range l.entries {
		if slices.ContainsFunc(e.lines, func(each line) bool { return each.state != IsProse }) && !Prose(e.change.Path) {
			files = append(files, e.change.Path)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// PatchesOf returns those that change the file.
func (l *Ledger) PatchesOf(file string) []int {
	var patches []int
	for _, e := range l.entries {
		if e.change.Path == file {
			patches = append(patches, e.patch)
		}
	}
	return patches
}

// Further returns an empty ledger in which a further target records some files of the same series.
func (l *Ledger) Further(arch *kbuild.Arch, selected func(file string) bool) *Ledger {
	further := NewLedger(arch, func(file string) bool { return l.selected(file) && selected(file) })
	further.main = l
	return further
}

// AwaitsBuild reports whether a line of the file is waiting for a Makefile or for Kconfig to have it compiled.
func (l *Ledger) AwaitsBuild(file string) bool {
	return slices.ContainsFunc(l.pending[file], func(e *entry) bool {
		return slices.ContainsFunc(e.lines, func(each line) bool { return each.pending() && each.unbuilt && !each.known })
	})
}

// entryFor returns the entry for the same file and patch as another ledger's.
func (l *Ledger) entryFor(other *entry) *entry {
	return l.entries[slices.IndexFunc(l.entries, func(e *entry) bool { return e.patch == other.patch && e.change == other.change })]
}

func (e *entry) markKnown(main *entry) {
	for n := range e.lines {
		e.lines[n].known = !main.lines[n].unbuilt
	}
}

// Adopt takes in the ledger of a further target. That settles only the unbuilt lines: it cannot make up
// for the users that a limit left out of the default target, or for an object that fails there.
func (l *Ledger) Adopt(further *Ledger, target string) {
	further.NameTarget(target)
	adopted := map[[2]*outcome]*outcome{}
	for _, theirs := range further.entries {
		ours := l.entryFor(theirs)
		for n := range ours.lines {
			pair := [2]*outcome{ours.lines[n].outcome, theirs.lines[n].outcome}
			if adopted[pair] == nil {
				adopted[pair] = adopt(pair[0], pair[1], target)
			}
			ours.lines[n].outcome = adopted[pair]
		}
	}
	for _, note := range further.notes {
		repeated := slices.ContainsFunc(l.notes, func(old Unchecked) bool { return old.File == note.File && old.Reason == note.Reason })
		if !repeated {
			note.Reason = forTarget(target, note.Reason)
			l.notes = append(l.notes, note)
		}
	}
}

func adopt(ours, theirs *outcome, target string) *outcome {
	switch {
	case ours.state == IsCompiled && theirs.state == IsCompiled:
		return ours.alsoIn(theirs.targets)
	case !ours.unbuilt, theirs.unbuilt && !ours.foreign:
		return ours
	case theirs.state == IsCompiled:
		return theirs
	case theirs.reached:
		return &outcome{state: IsFailed, reason: forTarget(target, theirs.reason), objects: first(theirs.failed), targets: []string{target}}
	}
	named := *theirs
	named.reason = forTarget(target, theirs.reason)
	return &named
}

func forTarget(target, reason string) string {
	if strings.Contains(reason, target) {
		return reason
	}
	return "for " + target + ", " + reason
}
