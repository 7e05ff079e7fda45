package review

import (
	"context"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/summaries"
	"kvet/bot/review/plan"
)

// openRemembered looks for the index that kvet warm --all leaves for this target. A review is as right without.
func (w *workspace) openRemembered() plan.Remembered {
	index, err := summaries.NewCache(w.options.Cache).OpenIndex(w.builder.Identity())
	if err != nil {
		return plan.Remembered{}
	}
	w.opened = append(w.opened, index)
	changesTo := func(t git.Tree) ([]git.Change, bool) {
		indexed, err := t.Repo.TreeNamed(index.Tree)
		if err != nil {
			return nil, false
		}
		return w.codeChanges(indexed, t), true
	}
	return plan.Remembered{Index: index, ChangesTo: changesTo}
}

// saveIndex takes all the units of the kernel, once each has a summary or has failed to compile.
func (m *memory) saveIndex(ctx context.Context, units []*kbuild.Unit) error {
	m.meter.start("indexing the summaries", len(units))
	defer m.meter.finish()
	index := summaries.NewIndexer(m.kernel.Tree.Hash.String())
	for _, u := range units {
		name, known := m.known[u]
		if !known || name.similar {
			index.Unsure = append(index.Unsure, u.Source)
		}
		if known {
			e, err := m.entry(ctx, u)
			if err != nil {
				return err
			}
			index.Add(u.Source, u.Sources, e)
		}
		m.meter.count(1)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return m.cache.SaveIndex(m.builder.Identity(), index)
}
