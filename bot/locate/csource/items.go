package csource

import (
	"bytes"
	"slices"
	"strings"
)

// An Item is one top-level piece of a file: a macro, a function, a type, a declaration.
type Item struct {
	// Names are what it defines.
	Names []string
	// Tokens are its text without comments and spaces, after that of the conditions around it.
	Tokens []string
	Kind   ItemKind

	body       int // where in Tokens the conditions end
	start, end int // its offsets in the file
}

// Body returns the item's own tokens.
func (it *Item) Body() []string { return it.Tokens[it.body:] }

// callee returns the macro that an expansion uses, or "" if it is a directive.
func (it *Item) callee() string {
	body := it.Body()
	call := slices.Index(body, "(")
	if call < 1 || body[0] == "#" {
		return ""
	}
	return body[call-1]
}

// hasParameter reports whether the item is a #define with a parameter of that name.
func (it *Item) hasParameter(name string) bool {
	body := it.Body()
	end := slices.Index(body, ")")
	if end < 3 || body[0] != "define" || body[2] != "(" {
		return false
	}
	list := body[3:end]
	// Without its spaces, "#define A (b##c)" starts like a macro with parameters.
	return slices.Contains(list, name) && !slices.Contains(list, "##")
}

// onlyCalls reports whether the item has the word, and each time before a parenthesis.
func (it *Item) onlyCalls(name string) bool {
	called := false
	for n, t := range it.Tokens {
		if t == name && n+1 < len(it.Tokens) && it.Tokens[n+1] == "(" {
			called = true
		} else if t == name || t[0] == '"' && strings.Contains(t, name) {
			return false
		}
	}
	return called
}

// mayReferTo reports whether the item's code can lead to a symbol of that name. A type, a prototype and the
// member of a structure do not.
func (it *Item) mayReferTo(name string) bool {
	body := it.Body()
	start := 0
	if it.Kind == Declaration || it.Kind == Definition {
		start = slices.IndexFunc(body, func(t string) bool { return t == "{" || t == "=" })
		isType := start >= 0 && body[start] == "{" && !slices.Contains(body[:start], "(")
		if start < 0 || isType && !slices.Contains(body, "=") || body[0] == "enum" && isType {
			return false
		}
	}
	for n := start; n < len(body); n++ {
		isMember := n > 0 && body[n-1] == "." || n > 1 && body[n-2] == "-" && body[n-1] == ">"
		if body[n] == name && !isMember || body[n][0] == '"' && strings.Contains(body[n], name) {
			return true
		}
	}
	return false
}

// An ItemKind says how an item reaches compiled code.
type ItemKind uint8

// The kinds of item.
const (
	Declaration ItemKind = iota // through code that uses its names
	Macro                       // likewise
	// Definition is a function or variable that is not static: every file that sees it has a copy.
	Definition
	// Expansion is asm(), a macro's use, or a directive such as #include, #undef or #error. It may
	// change every file that sees it.
	Expansion
)

// Mentions reports whether the item has the word, in code or in a string.
func (it *Item) Mentions(name string) bool {
	return slices.ContainsFunc(it.Tokens, func(t string) bool {
		found := t == name
		if t[0] == '"' && strings.Contains(t, name) {
			wordsIn([]byte(t), func(w []byte) { found = found || string(w) == name })
		}
		return found
	})
}

// Items splits a file. It guesses where C alone cannot tell, as after a macro with no semicolon.
func Items(src []byte) []Item {
	p := itemParser{lexer: lexer{src: src}}
	lineStart, blank := true, false
	for t := p.next(); t.kind != 0; t = p.next() {
		this := string(src[t.start:t.end])
		switch {
		case t.kind == newline:
			if blank && p.depth == 0 {
				p.finish()
			}
			lineStart, blank = true, true
			continue
		case lineStart && this == "#":
			p.directive(t.start)
			blank = false
			continue
		case lineStart && this == "." && bytes.HasPrefix(src[t.end:], []byte("macro")):
			p.asmMacro(t.start)
			continue // at the start of a line again
		default:
			p.add(t)
		}
		lineStart, blank = false, false
	}
	p.finish()
	return p.items
}

type itemParser struct {
	lexer
	items      []Item
	current    []string
	start      int // the offset of current
	depth      int
	conditions [][]string
}

// emit adds an item that runs from start to where the lexer is.
func (p *itemParser) emit(kind ItemKind, start int, tokens, names []string) {
	const deepest = 32
	around := slices.Concat(p.conditions[max(0, len(p.conditions)-deepest):]...)
	p.items = append(p.items, Item{
		Names:  names,
		Tokens: append(around, tokens...),
		Kind:   kind,
		body:   len(around),
		start:  start,
		end:    p.at,
	})
}

func (p *itemParser) directive(start int) {
	if p.depth == 0 {
		p.at = start // the item before ends here
		p.finish()
		p.at++
	}
	tokens := p.line()
	if len(tokens) == 0 {
		return
	}
	if p.depth > 0 {
		p.current = append(p.current, tokens...)
	}
	const longest = 64
	last := len(p.conditions) - 1
	switch name := tokens[0]; {
	case name == "define" && len(tokens) > 1:
		p.emit(Macro, start, tokens, tokens[1:2])
	case name == "undef" && len(tokens) > 1:
		p.emit(Expansion, start, append([]string{"#"}, tokens...), tokens[1:2])
	case slices.Contains([]string{"include", "include_next", "embed", "error", "warning", "pragma", "line"}, name):
		p.emit(Expansion, start, append([]string{"#"}, tokens...), nil)
	case strings.HasPrefix(name, "if"):
		p.conditions = append(p.conditions, tokens[:min(len(tokens), longest)])
	case strings.HasPrefix(name, "el") && last >= 0:
		joined := slices.Concat(p.conditions[last], tokens)
		p.conditions[last] = joined[max(0, len(joined)-longest):]
	case name == "endif" && last >= 0:
		p.conditions = p.conditions[:last]
	}
}

func (p *itemParser) asmMacro(start int) {
	p.at = start
	p.finish()
	p.at++
	var tokens []string
	for p.at < len(p.src) {
		line := p.line()
		tokens = append(tokens, line...)
		if slices.Contains(line, "endm") {
			break
		}
	}
	if len(tokens) > 1 {
		p.emit(Macro, start, tokens, tokens[1:2])
	}
}

func (p *itemParser) add(t token) {
	if len(p.current) == 0 {
		p.start = t.start
	}
	this := string(p.src[t.start:t.end])
	p.current = append(p.current, this)
	switch this {
	case "(", "{", "[":
		p.depth++
	case ")", "]":
		p.depth = max(0, p.depth-1)
	case "}":
		// The branches of an #if may each open a brace. Kernel style closes the last in column one.
		p.depth = max(0, p.depth-1)
		if t.start > 0 && p.src[t.start-1] == '\n' {
			p.depth = 0
		}
		if p.depth == 0 && p.peek(0) == '\n' {
			p.finish()
		}
	case ";":
		if p.depth == 0 {
			p.finish()
		}
	}
}

func (p *itemParser) finish() {
	tokens := p.current
	p.current = p.current[:0] // emit makes its own copy
	if len(tokens) == 0 {
		return
	}
	call := slices.DeleteFunc(slices.Clone(tokens[:min(len(tokens), 4)]), func(t string) bool { return t == "static" || t == "volatile" })
	switch {
	case len(call) > 1 && call[1] == "(" && !keywords[call[0]]:
		p.emit(Expansion, p.start, tokens, arguments(tokens))
	case defines(tokens):
		p.emit(Definition, p.start, tokens, declared(tokens))
	default:
		p.emit(Declaration, p.start, tokens, declared(tokens))
	}
}
