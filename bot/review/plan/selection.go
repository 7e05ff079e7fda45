package plan

import (
	"slices"

	"kvet/bot/git"
)

// A Selection is the part of a change that a further target is built for.
type Selection struct {
	// Files are the changed ones that are planned in full, as they would be for the default target.
	Files []string
	// Sources has, for other changed files, all that is to be compiled on their behalf.
	Sources map[string][]string
}

// Select keeps AddChanges and AddSources to a part of the change.
func (p *Planner) Select(s Selection) {
	p.selected = s.Sources
	p.changes = slices.DeleteFunc(p.changes, func(c git.Change) bool { return !slices.Contains(s.Files, c.Path) })
}
