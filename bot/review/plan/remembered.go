package plan

import (
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/summaries"
)

// Remembered is what kvet warm --all has seen of a whole kernel, which may be an earlier one. It names
// candidates, as the source text does. An index that cannot be read names none.
type Remembered struct {
	// Index is nil if there is none.
	Index *summaries.Index
	// ChangesTo returns the files that can alter an object, and in which a tree differs from the index's.
	// It reports false if the repository does not have that one.
	ChangesTo func(git.Tree) ([]git.Change, bool)
}

// rememberedUsers returns the sources that referred to a symbol, or had a definition of their own to refer to.
// whole means that no other source can do so now, so that there is no need to search.
func (p *Planner) rememberedUsers(symbol string) (sources []string, whole bool) {
	x := p.remembered.Index
	if x == nil {
		return nil, false
	}
	users, err := x.Users(symbol)
	if err != nil {
		return nil, false
	}
	definers, err := x.Definers(symbol)
	if err != nil {
		return nil, false
	}
	sources = slices.Concat(users, definers)
	if altered, few := p.alteredSinceIndex(); few {
		return append(sources, altered...), true
	}
	return sources, false
}

// findAltered returns the sources whose objects may not be as the index has them, in either kernel.
// It reports false if those are many, or cannot be told.
func (p *Planner) findAltered() (sources []string, few bool) {
	const most = 64
	x := p.remembered.Index
	sources = slices.Clone(x.Unsure)
	for _, tree := range []git.Tree{p.before.Tree, p.after.Tree} {
		changes, known := p.remembered.ChangesTo(tree)
		if !known {
			return nil, false
		}
		for _, change := range changes {
			readers, err := x.Readers(change.Path)
			// A file that no object reads may be a Makefile, or go into a generated header.
			if err != nil || len(readers) == 0 || !isSourceOrHeader(change.Path) {
				return nil, false
			}
			sources = append(sources, readers...)
			slices.Sort(sources)
			sources = slices.Compact(sources)
			if len(sources) > most {
				return nil, false
			}
		}
	}
	return sources, len(sources) <= most
}

func isSourceOrHeader(file string) bool {
	return strings.HasSuffix(file, ".c") || strings.HasSuffix(file, ".S") || strings.HasSuffix(file, ".h")
}

// rememberedDefiners returns the sources that defined or exported a symbol, however they spelled it.
func (p *Planner) rememberedDefiners(symbol string) csource.Answer {
	if p.remembered.Index == nil {
		return csource.Answer{}
	}
	sources, _ := p.remembered.Index.Definers(symbol)
	return csource.Answer{Sources: sources}
}

// includersOf returns the sources that may include a header. Those that were seen to read it come first.
func (p *Planner) includersOf(header string) csource.Answer {
	a := p.search.Includers(header)
	if p.remembered.Index == nil {
		return a
	}
	readers, _ := p.remembered.Index.Readers(header)
	a.Sources = distinct(slices.Concat(readers, a.Sources))
	return a
}

// referrers returns the sources that may refer to symbols. It calls search unless the index has them all.
func (p *Planner) referrers(symbols []string, search func() csource.Answer) (a csource.Answer, whole bool) {
	var known []string
	whole = true
	for _, symbol := range symbols {
		sources, all := p.rememberedUsers(symbol)
		known = append(known, sources...)
		whole = whole && all
	}
	if !whole {
		a = search()
	}
	a.Sources = distinct(slices.Concat(known, a.Sources))
	return a, whole
}
