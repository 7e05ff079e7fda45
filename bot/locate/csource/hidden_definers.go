package csource

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// Hidden is the answer of HiddenDefiners.
type Hidden struct {
	Answer
	// Explained means that a place was found where macros can put the name together.
	Explained bool
}

// HiddenDefiners returns the sources that may define or export a symbol without spelling it out at their top
// level: through a header, in a macro of their own, or by pasting. It errs on the side of too many.
func (s *Search) HiddenDefiners(ctx context.Context, symbol string) Hidden {
	if known, ok := s.hidden[symbol]; ok {
		return known
	}
	h := hiddenSearch{Search: s, ctx: ctx, symbol: symbol}
	h.throughPastes()
	h.throughSpelling()
	if ctx.Err() == nil {
		s.hidden[symbol] = h.Hidden
	}
	return h.Hidden
}

// PastingDefiners returns those of the HiddenDefiners in which macros can put the name together.
func (s *Search) PastingDefiners(ctx context.Context, symbol string) Answer {
	h := hiddenSearch{Search: s, ctx: ctx, symbol: symbol}
	h.throughPastes()
	return h.Answer
}

type hiddenSearch struct {
	*Search
	Hidden
	ctx    context.Context
	symbol string
	read   int
}

// mayRead counts a file that is about to be parsed, and ends the search if there have been too many.
func (h *hiddenSearch) mayRead() bool {
	const mostFiles = 1500
	h.read++
	if h.read > mostFiles || h.ctx.Err() != nil {
		h.Partial = true
	}
	return h.read <= mostFiles && h.ctx.Err() == nil
}

// add takes a source, or for a header those that include it.
func (h *hiddenSearch) add(file string) {
	sources := []string{file}
	switch {
	case kbuild.IsLinkerScript(file):
		return
	case kbuild.IsHeader(file):
		// A header that many sources include can define something only for the one that asks for it.
		const few = 24
		includers := h.Includes.Includers(file)
		sources = includers.Sources
		if includers.Partial || len(sources) > few {
			sources = filter(h.Includes.DirectIncluders(file), func(source string) bool {
				return !kbuild.IsHeader(source) && (IsAssembly(source) || h.Has(source, "CREATE_TRACE_POINTS"))
			})
			sources = append(sources, h.switchingOn(file)...)
		}
	}
	for _, source := range sources {
		if !slices.Contains(h.Sources, source) {
			h.Sources = append(h.Sources, source)
		}
	}
}

// switchingOn returns the few sources that define a macro which the header tests, such as DEFINE_ACPI_GLOBALS.
func (s *Search) switchingOn(header string) []string {
	const few = 4
	var sources []string
	tested := map[string]bool{}
	for _, it := range s.items(header) {
		for _, macro := range it.Tokens[:it.body] {
			if tested[macro] || !isName(macro) {
				continue
			}
			tested[macro] = true
			if defining := filter(s.with(defined, macro), isSource); len(defining) <= few {
				sources = append(sources, defining...)
			}
		}
	}
	return sources
}

// throughSpelling looks at the headers, and at the macros of sources, that have the whole name.
func (h *hiddenSearch) throughSpelling() {
	files := h.with(mentioned, h.symbol)
	// The callers of a common function are too many to read, and it has a definition in plain sight.
	const common = 300
	if len(files) > common {
		files = filter(files, kbuild.IsHeader)
	}
	for _, file := range files {
		if kbuild.IsMakefile(file) || IsAssembly(file) || !h.mayRead() {
			continue
		}
		for _, it := range h.items(file) {
			switch {
			case !it.Mentions(h.symbol):
			case it.Kind == Macro && it.Names[0] != h.symbol && macroMayDefine(it, h.symbol):
				h.addUsersOf(it.Names[0], file)
			case it.Kind == Macro && slices.Equal(it.Body()[2:], []string{h.symbol}): // a definition is renamed
				for _, offer := range h.Offers(it.Names[0]) {
					h.add(offer.Source)
				}
			case !kbuild.IsHeader(file):
			case it.Kind == Expansion && !strings.Contains(it.callee(), "DECLARE_"):
				h.add(file)
				h.addSwitchers(it.callee())
			case it.Kind != Macro && definesGlobal(it.Body(), h.symbol):
				h.add(file)
			}
		}
	}
}

// addSwitchers adds the sources in which a macro that mostly declares may define.
func (h *hiddenSearch) addSwitchers(macro string) {
	const few = 4
	headers := filter(h.with(defined, macro), kbuild.IsHeader)
	for _, header := range headers[:min(len(headers), few)] {
		for _, source := range h.switchingOn(header) {
			h.add(source)
		}
	}
}

// macroMayDefine reports whether a macro has the name outside its braces, and ends a statement.
func macroMayDefine(it Item, symbol string) bool {
	body := it.Body()
	if body[0] == "macro" {
		return true
	}
	defines := slices.ContainsFunc(body, func(t string) bool {
		return t == "{" || t == ";" || strings.Contains(t, "EXPORT") || strings.Contains(t, "DEFINE")
	})
	inString := slices.ContainsFunc(body, func(t string) bool { return t[0] == '"' && strings.Contains(t, symbol+":") })
	return inString || defines && indexOutsideBraces(body, symbol) >= 0
}

// addUsersOf adds the sources that use a macro outside their functions.
func (h *hiddenSearch) addUsersOf(macro, definedIn string) {
	if !kbuild.IsHeader(definedIn) {
		h.add(definedIn)
		return
	}
	for _, source := range h.with(topLevel, macro) {
		h.add(source)
	}
}
