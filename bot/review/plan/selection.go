package plan

import (
	"context"
	"maps"
	"slices"

	"kvet/bot/review/repo"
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
	p.changes = slices.DeleteFunc(p.changes, func(c repo.Change) bool { return !slices.Contains(s.Files, c.Path) })
}

// addSelected chooses what is built from the sources that a selection names.
func (p *Planner) addSelected(ctx context.Context, b *budget) error {
	for _, file := range slices.Sorted(maps.Keys(p.selected)) {
		if b.spent() {
			p.skip(file)
			continue
		}
		for _, source := range p.selected[file] {
			if err := p.addSource(ctx, source, file, b); err != nil {
				return err
			}
		}
	}
	return nil
}
