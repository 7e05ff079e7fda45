package csource

import (
	"context"
	"path"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// A Search answers questions about one tree.
type Search struct {
	index *Index
	tree  git.Tree
	// changed are the paths that are not as in the index's base, and added the new blobs at those.
	changed map[string]bool
	added   map[git.Hash][]string

	parsed     map[string][]Item
	tokens     int // in parsed
	found      map[uint32][]string
	includedBy map[string][]string
	pasters    map[string][]string
	hidden     map[string]Hidden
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
			hash := git.Hash(segment.blobs[blob*hashSize:])
			for file := range strings.SplitSeq(s.index.baseFiles[hash], "\x00") {
				if file != "" && !s.changed[file] {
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

func (s *Search) has(file, word string) bool {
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
		return path.Ext(f) != ".h" && !kbuild.IsMakefile(f) && !slices.ContainsFunc(more, func(word string) bool { return !s.has(f, word) })
	})
}

// Defining returns the files that #define the macro.
func (s *Search) Defining(macro string) []string { return slices.Clone(s.with(defined, macro)) }

// Undefining returns the files that #undef it.
func (s *Search) Undefining(macro string) []string { return slices.Clone(s.with(undefined, macro)) }

// Definers returns the files that may define the symbol as code with no ENDBR: in assembly, or with
// an attribute. The compiler gives one to every other global function.
func (s *Search) Definers(symbol string) []string {
	hits := s.mentions(symbol)
	const few = 30
	var names []string
	for _, f := range hits {
		suspect := len(hits) <= few || strings.HasPrefix(f, "arch/") || s.hasAny(f, noEndbrWords)
		switch {
		case kbuild.IsMakefile(f) || kbuild.IsLinkerScript(f):
		case IsAssembly(f), suspect && s.definesOddly(f, symbol):
			names = append(names, f)
		}
	}
	return names
}

var (
	asmWords = []string{"asm", "__asm__", "asm_inline"}
	// With one of these a definition has no ENDBR of the compiler's.
	noEndbrMarks = []string{"__noendbr", "nocf_check", "__naked", "SYM_CODE_START"}
	noEndbrWords = slices.Concat(asmWords, noEndbrMarks)
)

// FilesWithAsm returns the files that have inline assembly.
func (s *Search) FilesWithAsm() []string {
	var files []string
	for _, word := range asmWords {
		files = append(files, s.with(mentioned, word)...)
	}
	return files
}

// IsAssembly reports whether the file is assembly, or a script that writes it.
func IsAssembly(name string) bool { return path.Ext(name) == ".S" || path.Ext(name) == ".pl" }

func (s *Search) definesOddly(f string, symbol string) bool {
	spellings := []string{symbol}
	if !s.has(f, symbol) {
		splits(symbol, func(_ byte, _, stem string) { spellings = append(spellings, stem) })
	}
	return slices.ContainsFunc(s.items(f), func(it Item) bool {
		if !slices.ContainsFunc(spellings, it.Mentions) {
			return false
		}
		if slices.ContainsFunc(it.Tokens, func(t string) bool { return t[0] == '"' && strings.Contains(t, symbol+":") }) {
			return true
		}
		if it.Kind == Expansion {
			macro := it.callee()
			return macro != "" && !strings.Contains(macro, "EXPORT") && s.assembles(macro, 3)
		}
		return slices.ContainsFunc(noEndbrMarks, it.Mentions) && slices.Contains(it.Names, symbol)
	})
}

// assembles reports whether the macro may expand to assembly, looking depth levels down.
func (s *Search) assembles(macro string, depth int) bool {
	if slices.Contains(noEndbrWords, macro) {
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

// mentions returns the files that have the name, whole or as a macro would paste it together.
func (s *Search) mentions(name string) []string { return s.mentionsWith(name, s.pastesOf(name)) }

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
		macros := s.pastingMacros(pasters, affix)
		files := filter(hits, func(f string) bool { return s.pastes(f, stem, macros) })
		all = append(all, paste{stem, macros, files})
	})
	return all
}

// pastingMacros returns the macros that paste the affix, and those that wrap them.
func (s *Search) pastingMacros(files []string, affix string) []string {
	const mostFiles = 64
	found, known := s.pasters[affix]
	if known {
		return found
	}
	for _, f := range files[:min(len(files), mostFiles)] {
		for names, n := []string{affix}, 0; n < len(names); n++ {
			for _, it := range s.items(f) {
				if it.Kind == Macro && !slices.Contains(names, it.Names[0]) && it.Mentions(names[n]) {
					names = append(names, it.Names[0])
					found = append(found, it.Names[0])
				}
			}
		}
	}
	// One more level, in other headers.
	for _, macro := range found[:min(len(found), mostFiles)] {
		headers := filter(s.with(mentioned, macro), func(f string) bool { return path.Ext(f) == ".h" })
		for _, header := range headers[:min(len(headers), 8)] {
			for _, it := range s.items(header) {
				if it.Kind == Macro && it.Mentions(macro) && !slices.Contains(found, it.Names[0]) {
					found = append(found, it.Names[0])
				}
			}
		}
	}
	s.pasters[affix] = found
	return found
}

// pastes reports whether the file hands the stem to one of the macros, or to one of its own that uses them.
func (s *Search) pastes(file, stem string, macros []string) bool {
	macros = filter(macros, func(m string) bool { return s.has(file, m) })
	if len(macros) == 0 || IsAssembly(file) {
		return len(macros) > 0
	}
	return slices.ContainsFunc(s.items(file), func(it Item) bool {
		return slices.ContainsFunc(macros, it.Mentions) && (it.Kind == Macro || it.Mentions(stem))
	})
}
