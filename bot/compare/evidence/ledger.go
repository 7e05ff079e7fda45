// Package evidence records what became of every changed line: it was compiled into named objects, it is
// prose or a comment, or it is unchecked for a reason.
//
// A line starts as unchecked, and only the compiler's own output changes that. Reports read their
// coverage from here, so a line that nothing looked at can never count as covered.
package evidence

import (
	"bytes"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
)

// A State is what is known of a changed line.
type State string

// The states.
const (
	IsCompiled  State = "compiled"
	IsProse     State = "prose"
	IsUnchecked State = "unchecked"
	// IsFailed is for a line that only a further target reaches, in an object that the series breaks there.
	IsFailed State = "failed"
	// IsRead is for a line that no object of the kernel has, and that its own tool has read, as Sphinx does a page.
	IsRead State = "read"
)

// An outcome is a state with its grounds. The lines that share one point to the same value.
type outcome struct {
	state State
	// objects are the first of those that compiled the line, and compiled counts them all.
	objects  []string
	compiled int
	// targets are those for which they were compiled.
	targets []string
	reason  string
	// leftOut are the sources that a limit kept from being compiled.
	leftOut []string
	// final means that no later patch can bring evidence for the line.
	final bool
	// failed are the objects that must compile before the line counts.
	failed []string
	// inactive means that the line is in a branch that the preprocessor skipped.
	inactive bool
	// unbuilt means that another target might compile the line, and foreign that only another architecture can.
	unbuilt, foreign bool
	// reader is the checker that the line waits for, if any.
	reader *kbuild.Checker
	// reached means that the compiler got to the line in one of the failed objects.
	reached bool
}

func (o *outcome) pending() bool { return o.state == IsUnchecked && !o.final }

// A line is one that a patch adds or removes.
type line struct {
	// number counts from 1, in the file after the patch, or before it for a removed line. It is 0 for a
	// change that has no lines, such as one of a file's mode.
	number  int
	removed bool
	// at is the line's index in the latest version of the file. For one that is gone, it is that of the
	// line above, which is under the same conditions.
	at int
	// known marks, in the ledger of a further target, a line for which nobody waits on that target.
	known bool
	*outcome
}

// An entry holds the lines of one file in one patch.
type entry struct {
	patch         int
	change        git.Change
	before, after git.Tree
	lines         []line
}

// A Ledger holds every changed line of a series, for one target.
type Ledger struct {
	arch    *kbuild.Arch
	entries []*entry
	// pending are the entries, by file, that have lines for which evidence may still come.
	pending  map[string][]*entry
	notes    []Unchecked
	selected func(file string) bool
	// main is the ledger that a further target's adds to.
	main *Ledger
	// readers are the checkers that some files wait for.
	readers []*kbuild.Checker
}

// NewLedger returns one that takes the lines of the selected files.
func NewLedger(arch *kbuild.Arch, selected func(file string) bool, readers ...*kbuild.Checker) *Ledger {
	return &Ledger{arch: arch, selected: selected, readers: readers, pending: map[string][]*entry{}}
}

// Open adds the lines of the next patch. Those that are code are unchecked until Settle finds evidence.
func (l *Ledger) Open(patch int, before, after git.Tree) {
	for _, change := range before.Diff(after) {
		if !l.selected(change.Path) {
			continue
		}
		old := describe(change.Path, before.Repo.Blob(change.Old))
		now := describe(change.Path, after.Repo.Blob(change.New))
		hunks := linediff.Hunks(keys(old), keys(now))
		for _, earlier := range l.pending[change.Path] {
			earlier.follow(hunks)
		}
		e := &entry{patch: patch, change: change, before: before, after: after}
		e.addLines(hunks, old, now, l.firstOutcome(after, change.Path))
		if l.main != nil {
			e.markKnown(l.main.entryFor(e))
		}
		l.entries = append(l.entries, e)
		if e.hasPending() {
			l.pending[change.Path] = append(l.pending[change.Path], e)
		}
	}
}

// firstOutcome is that of a file's code before anything is compiled.
func (l *Ledger) firstOutcome(t git.Tree, file string) *outcome {
	if n := slices.IndexFunc(l.readers, func(c *kbuild.Checker) bool { return c.Reads != nil && c.Reads(t, file) }); n >= 0 {
		return &outcome{state: IsUnchecked, reason: "not read by " + l.readers[n].Title, final: true, reader: l.readers[n]}
	}
	switch {
	case Prose(file):
		return &outcome{state: IsProse}
	case MayCompile(l.arch, file):
		return &outcome{state: IsUnchecked, reason: "not compiled"}
	case strings.HasPrefix(file, "arch/"):
		reason := "not built for " + l.arch.Name
		if parts := strings.SplitN(file, "/", 3); len(parts) == 3 && kbuild.ArchOwning(file) == nil {
			reason += ", and kvet does not build for " + parts[1]
		}
		return &outcome{state: IsUnchecked, reason: reason, final: true, unbuilt: !kbuild.IsArchData(file), foreign: true}
	}
	return &outcome{state: IsUnchecked, reason: noPartOfKernel, final: true}
}

func (e *entry) addLines(hunks []linediff.Hunk, old, now []sourceLine, code *outcome) {
	prose := code
	if code.state != IsProse {
		prose = &outcome{state: IsProse}
	}
	outcomeOf := func(source sourceLine) *outcome {
		if source.code {
			return code
		}
		return prose
	}
	for _, h := range hunks {
		for n := h.Old.Start; n < h.Old.End; n++ {
			e.lines = append(e.lines, line{number: n + 1, removed: true, at: h.New.Start - 1, outcome: outcomeOf(old[n])})
		}
		for n := h.New.Start; n < h.New.End; n++ {
			e.lines = append(e.lines, line{number: n + 1, at: n, outcome: outcomeOf(now[n])})
		}
	}
	// A file can matter by its mode, or by being there at all.
	c := e.change
	modeChanged := c.Old.Exists() && c.New.Exists() && c.Old.Mode != c.New.Mode
	if len(e.lines) == 0 || modeChanged || c.Old.IsLink() || c.New.IsLink() {
		e.lines = append(e.lines, line{removed: !c.New.Exists(), at: -1, outcome: code})
	}
}

// follow keeps track of the lines through a later patch. One that is replaced counts through what replaces it.
func (e *entry) follow(hunks []linediff.Hunk) {
	for n := range e.lines {
		l := &e.lines[n]
		if l.at < 0 {
			continue
		}
		at, kept := linediff.Follow(hunks, l.at)
		if !kept {
			at--
		}
		l.at = at
	}
}

func (e *entry) hasPending() bool {
	for _, l := range e.lines {
		if l.pending() {
			return true
		}
	}
	return false
}

// Leave gives the reason why the lines of a patch could not be compiled at all. A later patch may bring
// evidence for them still.
func (l *Ledger) Leave(patch int, reason string) {
	left := &outcome{state: IsUnchecked, reason: reason}
	for _, entries := range l.pending {
		e := entries[len(entries)-1]
		for n := range e.lines {
			if e.patch == patch && e.lines[n].pending() {
				e.lines[n].outcome = left
			}
		}
	}
}

// NameTarget notes with each compiled line what it was compiled for. It comes after the last patch is settled.
func (l *Ledger) NameTarget(name string) {
	for _, e := range l.entries {
		for _, line := range e.lines {
			if line.compiled > 0 {
				line.targets = []string{name}
			}
		}
	}
}

// alsoIn returns the outcome with more targets.
func (o outcome) alsoIn(targets []string) *outcome {
	o.targets = slices.Clone(o.targets)
	for _, target := range targets {
		if !slices.Contains(o.targets, target) {
			o.targets = append(o.targets, target)
		}
	}
	return &o
}

func isBinary(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 }
