package csource

import (
	"context"
	"path"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// A Search answers questions about one tree.
type Search struct {
	Includes *IncludeGraph

	index *Index
	tree  git.Tree
	// changed are the paths that are not as in the index's base, and added the new blobs at those.
	changed map[string]bool
	added   map[git.Hash][]string

	parsed  map[string][]Item
	tokens  int // in parsed
	found   map[uint32][]string
	pasters map[string][]string
	hidden  map[string]Hidden
}

// Of returns the search of another tree near the same base.
func (s *Search) Of(ctx context.Context, t git.Tree) (*Search, error) { return s.index.Search(ctx, t) }

// OfBase returns that of the base itself.
func (s *Search) OfBase(ctx context.Context) (*Search, error) { return s.Of(ctx, s.index.base) }

func filter(files []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(files), func(f string) bool { return !keep(f) })
}

// with returns, in order, the files that have the term. The caller must not change the list.
func (s *Search) with(mark byte, name string) []string {
	h := term(mark, name)
	found, known := s.found[h]
	if known {
		return found
	}
	for n := range s.index.segments {
		segment := &s.index.segments[n]
		for blob := range segment.having(h) {
			hash := segment.blobs.at(blob)
			for file := range s.index.baseFiles.pathsOf(hash) {
				if !s.changed[file] {
					found = append(found, file)
				}
			}
			found = append(found, s.added[hash]...)
		}
	}
	slices.Sort(found)
	s.found[h] = slices.Clip(slices.Compact(found))
	return s.found[h]
}

// Has reports whether the file has the word.
func (s *Search) Has(file, word string) bool {
	_, found := slices.BinarySearch(s.with(mentioned, word), file)
	return found
}

func (s *Search) items(name string) []Item {
	items, ok := s.parsed[name]
	if !ok {
		items = Items(s.tree.Read(name))
		for _, it := range items {
			s.tokens += len(it.Tokens)
		}
		const mostTokens = 2 << 20 // about 60 MB
		if s.tokens > mostTokens {
			clear(s.parsed)
			s.tokens = 0
		}
		s.parsed[name] = items
	}
	return items
}

// MakefilesNaming returns the Makefiles that name an object or another Makefile with that base name.
func (s *Search) MakefilesNaming(base string) []string {
	return filter(s.with(included, base), kbuild.IsMakefile)
}

// MakefilesUsing returns the Makefiles that have the word, such as a Kconfig symbol.
func (s *Search) MakefilesUsing(word string) []string {
	return filter(s.with(mentioned, word), kbuild.IsMakefile)
}

// SourcesWith returns the sources that have all of the words.
func (s *Search) SourcesWith(first string, more ...string) []string {
	return filter(s.with(mentioned, first), func(f string) bool {
		return path.Ext(f) != ".h" && !kbuild.IsMakefile(f) && !slices.ContainsFunc(more, func(word string) bool { return !s.Has(f, word) })
	})
}

// Defining returns the files that #define the macro.
func (s *Search) Defining(macro string) []string { return slices.Clone(s.with(defined, macro)) }

// Undefining returns the files that #undef it.
func (s *Search) Undefining(macro string) []string { return slices.Clone(s.with(undefined, macro)) }

var (
	asmWords = []string{"asm", "__asm__", "asm_inline"}
	// With one of these, the compiler does not write the code.
	handWrittenWords = append([]string{"__naked", "SYM_CODE_START"}, asmWords...)
)

// HasAsm reports whether the file has inline assembly. Has would first list the thousands that do.
func (s *Search) HasAsm(file string) bool {
	wanted := s.tree.Lookup(file).Hash
	for _, word := range asmWords {
		for n := range s.index.segments {
			segment := &s.index.segments[n]
			for blob := range segment.having(term(mentioned, word)) {
				if segment.blobs.at(blob) == wanted {
					return true
				}
			}
		}
	}
	return false
}

// IsAssembly reports whether the file is assembly, or a script that writes it.
func IsAssembly(name string) bool { return path.Ext(name) == ".S" || path.Ext(name) == ".pl" }

// assembles reports whether the macro may expand to assembly, looking depth levels down.
func (s *Search) assembles(macro string, depth int) bool {
	if slices.Contains(handWrittenWords, macro) {
		return true
	}
	if depth == 0 {
		return false
	}
	const mostDefinitions = 4
	files := s.with(defined, macro)
	for _, f := range files[:min(len(files), mostDefinitions)] {
		for _, it := range s.items(f) {
			if it.Kind != Macro || it.Names[0] != macro {
				continue
			}
			for n, t := range it.Tokens[:len(it.Tokens)-1] {
				if t != macro && isName(t) && it.Tokens[n+1] == "(" && s.assembles(t, depth-1) {
					return true
				}
			}
		}
	}
	return false
}

// mentionsWith returns the files that have the name, whole or as a macro would paste it together.
func (s *Search) mentionsWith(name string, pastes []paste) []string {
	found := s.with(mentioned, name)
	for _, p := range pastes {
		found = append(found, p.files...)
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// A paste is one way to put a name together: the files hand the stem to one of the macros.
type paste struct {
	stem          string
	macros, files []string
}

// isIn reports whether the item may be the place where that happens.
func (p paste) isIn(it Item) bool {
	return it.Mentions(p.stem) && slices.ContainsFunc(p.macros, it.Mentions)
}

func (s *Search) pastesOf(name string) []paste {
	var all []paste
	splits(name, func(mark byte, affix, stem string) {
		pasters := s.with(mark, affix)
		if len(pasters) == 0 {
			return
		}
		hits := s.with(mentioned, stem)
		if len(hits) == 0 {
			return
		}
		// A source's own macro counts only if that source has the stem, or is included by others.
		pasters = filter(pasters, func(f string) bool { return !isSource(f) || s.Has(f, stem) || s.Includes.IsIncluded(f) })
		macros := s.pastingMacros(pasters, affix)
		files := filter(hits, func(f string) bool { return s.pastes(f, stem, macros) })
		all = append(all, paste{stem, macros, files})
	})
	return all
}

// pastingMacros returns the macros that paste the affix, and those that wrap them.
func (s *Search) pastingMacros(files []string, affix string) []string {
	var all []string
	for _, file := range files {
		all = append(all, s.wrappers(file, affix)...)
	}
	return all
}

// pastes reports whether the file hands the stem to one of the macros, or to one of its own that uses them.
func (s *Search) pastes(file, stem string, macros []string) bool {
	macros = filter(macros, func(m string) bool { return s.Has(file, m) })
	if len(macros) == 0 || IsAssembly(file) {
		return len(macros) > 0
	}
	return slices.ContainsFunc(s.items(file), func(it Item) bool {
		return slices.ContainsFunc(macros, it.Mentions) && (it.Kind == Macro || it.Mentions(stem))
	})
}
