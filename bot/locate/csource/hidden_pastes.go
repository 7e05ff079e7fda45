package csource

import (
	"path"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// throughPastes tries each part of the name that some file pastes onto another, as "sys_" is in __x64_sys_read.
// The part beside it must be handed to a macro that leads there, and all else must be in one of the two files.
func (h *hiddenSearch) throughPastes() {
	name := h.symbol
	cuts := wordBoundaries(name)
	for _, start := range cuts {
		for _, end := range cuts {
			if end <= start || end-start == len(name) || strings.Trim(name[start:end], "_0123456789") == "" {
				continue
			}
			affix := name[start:end]
			// An outer macro may have pasted underscores onto the argument.
			for at := end; at < len(name) && (at == end || name[at-1] == '_'); at++ {
				h.tryPaste(prefix, affix, name[at:], name[:start])
			}
			for at := start; at > 0 && (at == start || name[at] == '_'); at-- {
				h.tryPaste(suffix, affix, name[:at], name[end:])
			}
		}
	}
}

// wordBoundaries returns the offsets in a name at which an underscore or a number starts or ends, and its two ends.
func wordBoundaries(name string) []int {
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	cuts := []int{0}
	for at := 1; at < len(name); at++ {
		if name[at] == '_' || name[at-1] == '_' || isDigit(name[at]) != isDigit(name[at-1]) {
			cuts = append(cuts, at)
		}
	}
	return append(cuts, len(name))
}

// tryPaste follows one affix. Beside it in the name is what an argument would give, and opposite the rest.
func (h *hiddenSearch) tryPaste(mark byte, affix, beside, opposite string) {
	for _, paster := range h.with(mark, affix) {
		if kbuild.IsMakefile(paster) {
			continue
		}
		if !kbuild.IsHeader(paster) {
			// A source may be a template for those that include it, or expand a list in a header beside it.
			lists := filter(h.HeadersWith(beside), func(header string) bool { return path.Dir(header) == path.Dir(paster) })
			files := slices.Concat([]string{paster}, h.Includes.DirectIncluders(paster), lists)
			if h.madeOfWords(beside, files...) && h.madeOfWords(opposite, files...) {
				h.Explained = true
				h.add(paster)
				h.preferIfWhole(paster)
			}
			continue
		}
		h.tryHeader(paster, mark, affix, beside, opposite)
	}
}

// preferIfWhole moves a source to the front if a macro of its own pastes the whole name. A header's macro may paste
// it too, but for hundreds of users that only refer to it, as module_param() does with param_ops_int.
func (h *hiddenSearch) preferIfWhole(source string) {
	pastesIt := func(it Item) bool {
		_, pastes := it.pastes(h.symbol)
		return pastes
	}
	if n := slices.Index(h.Sources, source); n > 0 && slices.ContainsFunc(h.items(source), pastesIt) {
		h.Sources = slices.Insert(slices.Delete(h.Sources, n, n+1), 0, source)
	}
}

// tryHeader looks for the file that gives the argument to a header's pasting macro.
func (h *hiddenSearch) tryHeader(paster string, mark byte, affix, beside, opposite string) {
	for _, cut := range wordBoundaries(beside) {
		argument, beyond := beside[:cut], beside[cut:]
		if mark == suffix {
			argument, beyond = beyond, argument
		}
		if argument == "" {
			continue
		}
		for _, user := range slices.Concat(h.with(topLevel, argument), h.HeadersWith(argument)) {
			if !h.madeOfWords(beyond, paster, user) || !h.madeOfWords(opposite, paster, user) {
				continue
			}
			macros := h.wrappers(paster, affix)
			if h.hasAny(user, macros) && len(macros) > 0 && h.mayRead() && h.handsOn(user, argument, macros) {
				h.Explained = true
				h.add(user)
			}
		}
	}
}

// HeadersWith returns the headers that have the word.
func (s *Search) HeadersWith(word string) []string {
	return filter(s.with(mentioned, word), kbuild.IsHeader)
}

// madeOfWords reports whether a piece of a name can be put together from numbers, underscores, words of the
// files, and reserved prefixes such as __SCK__ that any file pastes.
func (s *Search) madeOfWords(piece string, files ...string) bool {
	trivial := func(part string) bool { return strings.Trim(part, "_0123456789") == "" }
	if trivial(piece) {
		return true
	}
	for _, cut := range wordBoundaries(piece)[1:] {
		first := piece[:cut]
		known := trivial(first) || slices.ContainsFunc(files, func(file string) bool { return s.Has(file, first) })
		reserved := strings.HasPrefix(first, "__") && len(s.with(prefix, first)) > 0
		if (known || reserved) && s.madeOfWords(piece[cut:], files...) {
			return true
		}
	}
	return false
}

// wrappers returns the macros of a file that paste the affix, and those of any header that lead to them.
func (s *Search) wrappers(header, affix string) []string {
	key := header + " " + affix
	if macros, known := s.pasters[key]; known {
		return macros
	}
	var macros []string
	for _, it := range s.items(header) {
		if it.Kind == Macro && it.Mentions(affix) && !it.hasParameter(affix) && !slices.Contains(macros, it.Names[0]) {
			macros = append(macros, it.Names[0])
		}
	}
	const few = 12
	for n := 0; n < len(macros); n++ {
		// Where a macro is in many headers, they use it. Its wrappers are in those that all can include.
		headers := s.HeadersWith(macros[n])
		if len(headers) > few {
			headers = filter(headers, func(other string) bool {
				return s.Includes.global(other) && !strings.HasPrefix(other, "include/trace/events/")
			})
		}
		if isSource(header) {
			headers = nil
		}
		for _, other := range append(headers, header) {
			for _, it := range s.items(other) {
				if it.Kind == Macro && !slices.Contains(macros, it.Names[0]) && it.Mentions(macros[n]) {
					macros = append(macros, it.Names[0])
				}
			}
		}
	}
	s.pasters[key] = macros
	return macros
}

// handsOn reports whether the file gives the word to one of the macros outside its functions, or to a macro of
// its own that may.
func (s *Search) handsOn(file, word string, macros []string) bool {
	if IsAssembly(file) {
		return true
	}
	macros = slices.Clone(macros)
	for _, it := range s.items(file) {
		body := it.Body()
		at := indexOutsideBraces(body, word)
		usesMacro := func(tokens []string) bool {
			return slices.ContainsFunc(tokens, func(t string) bool { return slices.Contains(macros, t) })
		}
		switch {
		case it.Kind == Macro && usesMacro(body[2:]):
			macros = append(macros, it.Names[0])
			if at >= 0 && !kbuild.IsHeader(file) {
				return true
			}
		case it.Kind != Macro && at >= 0 && usesMacro(body[:at]):
			return true
		}
	}
	return false
}
