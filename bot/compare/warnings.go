package compare

import (
	"fmt"
	"slices"

	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/rules"
)

// editedLines knows which lines of the later of two trees are not in the earlier.
type editedLines struct {
	before, after git.Tree
	hunks         map[string][]linediff.Hunk
}

func (e editedLines) has(at rules.Position) bool {
	hunks, known := e.hunks[at.File]
	if !known && e.before.Lookup(at.File) != e.after.Lookup(at.File) {
		hunks = linediff.Hunks(linediff.Split(e.before.Read(at.File)), linediff.Split(e.after.Read(at.File)))
		e.hunks[at.File] = hunks
	}
	return slices.ContainsFunc(hunks, func(h linediff.Hunk) bool { return h.New.Start < at.Line && at.Line <= h.New.End })
}

// moveToEdit puts a warning on the outermost of its lines that was edited, and reports whether one was.
// So a slip in a macro is found in the macro, and a slip in its use at that use.
func (e editedLines) moveToEdit(f *rules.Finding) bool {
	for _, at := range slices.Backward(rules.Trail(*f)) {
		if e.has(at) {
			f.File = at.File
			f.Line = at.Line
			f.Source = SourceLine(e.after, f.File, f.Line)
			return true
		}
	}
	return false
}

// RepeatedWarning returns a test for whether it has seen the same warning of the compiler on the same
// line. Each use of a faulty macro prints one.
func RepeatedWarning() func(rules.Finding) bool {
	seen := map[string]bool{}
	return func(f rules.Finding) bool {
		key := fmt.Sprintln(f.Patch, f.FixedBy, f.File, f.Line, f.Message)
		repeated := f.Scope() == rules.CompilerScope && seen[key]
		seen[key] = true
		return repeated
	}
}
