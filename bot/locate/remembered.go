package locate

import (
	"slices"
	"sync"

	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/summaries"
)

// remembered is what kvet warm --all has seen of a whole kernel, which may be an earlier one. It names
// candidates, as the source text does. An index that is absent or cannot be read names none.
type remembered struct {
	index *summaries.Index
	// altered returns the sources whose objects may not be as the index has them, in either kernel.
	// It reports false if those are many, or cannot be told.
	altered func() ([]string, bool)
}

func newRemembered(index *summaries.Index, kernels ...*kbuild.Kernel) *remembered {
	return &remembered{index, sync.OnceValues(func() ([]string, bool) { return findAltered(index, kernels) })}
}

func findAltered(index *summaries.Index, kernels []*kbuild.Kernel) (sources []string, few bool) {
	const most = 64
	sources = slices.Clone(index.Unsure)
	for _, k := range kernels {
		indexed, err := k.Tree.Repo.TreeNamed(index.Tree)
		if err != nil {
			return nil, false
		}
		for _, change := range evidence.CodeChanges(k.Target().Arch, indexed, k.Tree) {
			readers, err := index.Readers(change.Path)
			sources = plan.Distinct(append(sources, readers...))
			// A file that no object reads may be a Makefile, or go into a generated header.
			if err != nil || len(readers) == 0 || !kbuild.IsCode(change.Path) || len(sources) > most {
				return nil, false
			}
		}
	}
	return sources, len(sources) <= most
}

// users returns the sources that referred to a symbol, or had a definition of their own to refer to.
// whole means that every other object has the inputs that it had then, so that there is no need to search.
func (r *remembered) users(symbol string) (sources []string, whole bool) {
	if r.index == nil {
		return nil, false
	}
	users, err := r.index.Users(symbol)
	definers, otherErr := r.index.Definers(symbol)
	altered, few := r.altered()
	return slices.Concat(users, definers, altered), few && err == nil && otherErr == nil
}

// definers returns the sources that defined or exported a symbol, however they spelled it.
func (r *remembered) definers(symbol string) []string {
	if r.index == nil {
		return nil
	}
	sources, _ := r.index.Definers(symbol)
	return sources
}
