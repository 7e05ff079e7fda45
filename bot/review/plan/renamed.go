package plan

import (
	"context"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// A renaming is what objcopy does to early boot code: it puts a prefix such as __pi_ before every symbol. Such
// code defines and uses names that its source does not spell.
type renaming struct {
	// original is the name without the prefix.
	original string
	// sources are those of the objects that get the prefix.
	sources []string
	// complete means that no other Makefile, and no linker script, may make the name.
	complete bool
}

// renamingOf returns the one that may give a symbol its name. For most symbols it is empty.
func (p *Planner) renamingOf(ctx context.Context, symbol string) (renaming, error) {
	prefix := toolPrefix.FindString(symbol)
	if prefix == "" {
		return renaming{}, nil
	}
	r := renaming{original: strings.TrimPrefix(symbol, prefix), complete: true}
	for _, makefile := range p.search.MakefilesUsing(prefix) {
		readers, err := p.readersOf(ctx, p.after, makefile)
		if err != nil {
			return renaming{}, err
		}
		for _, d := range readers {
			sources := sourcesOfCopies(d)
			r.sources = append(r.sources, sources...)
			r.complete = r.complete && len(sources) > 0
		}
	}
	if len(r.sources) == 0 {
		return renaming{}, nil
	}
	for _, name := range []string{symbol, r.original} {
		_, inScript := p.search.LinkerDefines(name)
		r.complete = r.complete && !inScript
	}
	r.complete = r.complete && len(p.search.MakefilesUsing(symbol)) == 0
	return r, nil
}

// addRenamedDefiners adds the renamed code, and what defines the original name, as an alias stands beside that.
func (p *Planner) addRenamedDefiners(timed context.Context, in *inquiry, r renaming) {
	if len(r.sources) == 0 {
		return
	}
	in.addCandidates(csource.Answer{Sources: r.sources})
	for _, offer := range p.search.Offers(r.original) {
		in.addCandidate(offer.Source)
	}
	in.addCandidates(p.search.HiddenDefiners(timed, r.original).Answer)
}

func sourcesOfCopies(d *kbuild.Dir) []string {
	var sources []string
	for _, u := range d.Units {
		if u.Original != "" {
			sources = append(sources, u.Source)
		}
	}
	return sources
}
