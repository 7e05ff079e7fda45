package csource

import (
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// An Offer is what a source's text seems to do for a symbol.
type Offer struct {
	Source string
	// Defines and Exports mean that it spells out a global definition, and an export.
	Defines, Exports bool
}

// Offers returns the sources that spell out a symbol outside their functions, the likeliest definers first.
// Those that neither seem to define nor to export it hand it to a macro.
func (s *Search) Offers(symbol string) []Offer {
	return s.OffersAmong(symbol, func(string) bool { return true })
}

// OffersAmong is Offers for some of the sources. It reads no other.
func (s *Search) OffersAmong(symbol string, among func(source string) bool) []Offer {
	var offers []Offer
	for _, source := range s.with(topLevel, symbol) {
		if kbuild.IsLinkerScript(source) || !among(source) {
			continue
		}
		if offer, ok := s.offer(source, symbol); ok {
			offers = append(offers, offer)
		}
	}
	rank := func(o Offer) int {
		switch {
		case o.Defines && o.Exports:
			return 0
		case o.Defines || o.Exports:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(offers, func(a, b Offer) int { return rank(a) - rank(b) })
	return offers
}

func (s *Search) offer(source, symbol string) (offer Offer, ok bool) {
	offer.Source = source
	if IsAssembly(source) {
		offer.Defines, offer.Exports, ok = assemblyOffers(s.tree.Read(source), symbol)
		return offer, offer.Defines || offer.Exports || !strings.HasSuffix(source, ".S") || ok
	}
	for _, it := range s.items(source) {
		if it.Kind == Macro || !it.Mentions(symbol) {
			continue
		}
		body := it.Body()
		macro := it.callee()
		switch {
		case body[0] == "static":
		case it.Kind == Expansion && strings.Contains(macro, "EXPORT"):
			offer.Exports = true
			offer.Defines = offer.Defines || strings.HasSuffix(macro, "_PM_OPS") && slices.Index(arguments(body), symbol) == 0
		case it.Kind == Expansion:
			ok = ok || body[0] != "#"
			offer.Defines = offer.Defines || definesByMacro(body, macro, symbol)
		case definesGlobal(body, symbol):
			offer.Defines = true
		default: // as in "__visible DEFINE_PER_CPU(int, name)"
			ok = ok || indexOutsideBraces(body, symbol) >= 0 && !slices.Contains(it.Names, symbol)
		}
	}
	// What a source hands to a macro and then exports is that macro's work, whatever its name.
	offer.Defines = offer.Defines || ok && offer.Exports
	return offer, ok || offer.Defines || offer.Exports
}

// definesGlobal reports whether the tokens are a function or a variable of that name, and not static.
func definesGlobal(tokens []string, symbol string) bool {
	head := tokens
	if end := slices.IndexFunc(tokens, func(t string) bool { return t == "=" }); end >= 0 {
		head = tokens[:end]
	}
	at := indexOutsideBraces(head, symbol)
	if at < 1 {
		return false
	}
	if slices.ContainsFunc(head[:at], func(t string) bool { return t == "static" || t == "typedef" }) {
		return false
	}
	isFunction := at+1 < len(head) && head[at+1] == "("
	if !isFunction && slices.Contains(head[:at], "extern") {
		return false
	}
	if !isFunction {
		isPointer := at > 1 && head[at-2] == "(" && head[at-1] == "*"
		return isPointer || depthAt(head, at) == 0
	}
	return slices.ContainsFunc(tokens, func(t string) bool { return t == "{" || t == "alias" || t == "__alias" })
}

func indexOutsideBraces(tokens []string, word string) int {
	braces := 0
	for n, t := range tokens {
		switch {
		case t == "{":
			braces++
		case t == "}":
			braces--
		case n > 0 && slices.Contains([]string{"struct", "union", "enum"}, tokens[n-1]): // a type may have the same name
		case t == word && braces == 0:
			return n
		}
	}
	return -1
}

// depthAt counts the parentheses that are open at a token.
func depthAt(tokens []string, at int) int {
	depth := 0
	for _, t := range tokens[:at] {
		switch t {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	return depth
}

// definesByMacro guesses from a macro's name, as with DEFINE_MUTEX(name), or from a label in asm().
func definesByMacro(tokens []string, macro, symbol string) bool {
	if slices.ContainsFunc(tokens, func(t string) bool { return t[0] == '"' && strings.Contains(t, symbol+":") }) {
		return true
	}
	declares := strings.Contains(strings.ToUpper(macro), "DEFINE") || strings.Contains(macro, "DECLARE") || strings.Contains(macro, "HEAD")
	return declares && slices.Contains(arguments(tokens), symbol)
}

var commonInstruction = regexp.MustCompile(`^(?:call|j[a-z]+|mov|lea|push|cmp|add|sub|test|and|or|x?or)[a-z]{0,5}$`)

// assemblyOffers goes by the lines of an assembly source. named means that it has the symbol in anything but an instruction.
func assemblyOffers(src []byte, symbol string) (defines, exports, named bool) {
	l := lexer{src: src}
	for l.at < len(src) {
		line := l.line()
		at := slices.Index(line, symbol)
		switch {
		case at < 0:
			continue
		case strings.Contains(line[0], "EXPORT"):
			exports = true
		case strings.HasPrefix(line[0], "SYM_"), at == 0, line[0] == ".", strings.Contains(line[0], "function"):
			defines = defines || !strings.Contains(line[0], "LOCAL") && !isDataDirective(line)
		}
		named = named || !commonInstruction.MatchString(line[0]) && !isDataDirective(line)
	}
	return defines, exports, named
}

func isDataDirective(line []string) bool {
	return line[0] == "." && len(line) > 1 && slices.Contains([]string{"quad", "long", "word", "byte", "extern"}, line[1])
}

// Spells reports whether any file has the word.
func (s *Search) Spells(word string) bool { return len(s.with(mentioned, word)) > 0 }

// CountsOn reports whether the tree seems to have a definition of the symbol: a source or a Makefile has its name,
// or a header declares it as a variable. A function that only headers have may be there to break the link.
// The broken sources do not compile, so they count on nothing.
func (s *Search) CountsOn(symbol string, broken ...string) bool {
	return slices.ContainsFunc(s.with(mentioned, symbol), func(file string) bool {
		if !kbuild.IsHeader(file) {
			return !slices.Contains(broken, file)
		}
		return slices.ContainsFunc(s.items(file), func(it Item) bool {
			return it.Kind != Macro && it.Mentions(symbol) && !it.onlyCalls(symbol)
		})
	})
}
