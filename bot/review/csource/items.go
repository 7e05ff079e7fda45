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
}

// An ItemKind says how an item reaches compiled code.
type ItemKind uint8

// The kinds of item.
const (
	Declaration ItemKind = iota // through code that uses its names
	Macro                       // likewise
	// Expansion is asm(), a macro's use or an #include: it may put code into every file that sees it.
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
			p.directive(p.line())
			blank = false
			continue
		case lineStart && this == "." && bytes.HasPrefix(src[t.end:], []byte("macro")):
			p.asmMacro()
			continue // at the start of a line again
		default:
			p.add(this, t.start > 0 && src[t.start-1] == '\n')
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
	depth      int
	conditions [][]string
}

func (p *itemParser) emit(kind ItemKind, tokens, names []string) {
	const deepest = 32
	around := p.conditions[max(0, len(p.conditions)-deepest):]
	p.items = append(p.items, Item{names, append(slices.Concat(around...), tokens...), kind})
}

func (p *itemParser) directive(tokens []string) {
	if len(tokens) == 0 {
		return
	}
	if p.depth > 0 {
		p.current = append(p.current, tokens...)
	} else {
		p.finish()
	}
	const longest = 64
	last := len(p.conditions) - 1
	switch name := tokens[0]; {
	case name == "define" && len(tokens) > 1:
		p.emit(Macro, tokens, tokens[1:2])
	case name == "include":
		p.emit(Expansion, tokens, nil)
	case strings.HasPrefix(name, "if"):
		p.conditions = append(p.conditions, tokens[:min(len(tokens), longest)])
	case strings.HasPrefix(name, "el") && last >= 0:
		joined := slices.Concat(p.conditions[last], tokens)
		p.conditions[last] = joined[max(0, len(joined)-longest):]
	case name == "endif" && last >= 0:
		p.conditions = p.conditions[:last]
	}
}

func (p *itemParser) asmMacro() {
	p.finish()
	var tokens []string
	for p.at < len(p.src) {
		line := p.line()
		if tokens = append(tokens, line...); slices.Contains(line, "endm") {
			break
		}
	}
	if len(tokens) > 1 {
		p.emit(Macro, tokens, tokens[1:2])
	}
}

func (p *itemParser) add(token string, firstColumn bool) {
	p.current = append(p.current, token)
	switch token {
	case "(", "{", "[":
		p.depth++
	case ")", "]":
		p.depth = max(0, p.depth-1)
	case "}":
		// The branches of an #if may each open a brace. Kernel style closes the last in column one.
		if p.depth = max(0, p.depth-1); firstColumn {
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
	if p.current = nil; len(tokens) == 0 {
		return
	}
	call := slices.DeleteFunc(slices.Clone(tokens[:min(len(tokens), 4)]), func(t string) bool { return t == "static" || t == "volatile" })
	if len(call) > 1 && call[1] == "(" && !keywords[call[0]] {
		p.emit(Expansion, tokens, arguments(tokens))
	} else {
		p.emit(Declaration, tokens, declared(tokens))
	}
}

var keywords = func() map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(`void char short int long unsigned signed bool struct union enum const static extern inline
		typedef typeof sizeof u8 u16 u32 u64 __attribute__ __aligned __section __packed __printf __scanf __acquires __releases
		__must_hold __cond_acquires __alloc_size __realloc_size __read_mostly __randomize_layout __initdata __init __ro_after_init`) {
		set[w] = true
	}
	return set
}()

func isName(token string) bool { return wordByte[token[0]] && token[0] > '9' && !keywords[token] }

// arguments returns those of a macro's first two arguments that are a single word: one names what it defines.
func arguments(tokens []string) []string {
	var names []string
	commas := 0
	for n := slices.Index(tokens, "(") + 1; n+1 < len(tokens) && commas < 2; n++ {
		if tokens[n] == "," {
			commas++
		} else if next := tokens[n+1]; isName(tokens[n]) && (next == "," || next == ")") {
			names = append(names, tokens[n])
		}
	}
	return names
}

func declared(tokens []string) []string {
	var names []string
	depth, enum := 0, slices.Contains(tokens[:min(2, len(tokens))], "enum")
	for n, t := range tokens[:len(tokens)-1] {
		next := tokens[n+1]
		switch {
		case t == "(" || t == "{" || t == "[":
			depth++
		case t == ")" || t == "}" || t == "]":
			depth--
		case !isName(t):
		case depth == 0 && len(next) == 1 && strings.Contains("([=;,{", next),
			depth == 1 && n > 1 && tokens[n-2] == "(" && tokens[n-1] == "*" && next == ")",
			depth == 1 && enum && n > 0 && (tokens[n-1] == "{" || tokens[n-1] == ","):
			names = append(names, t)
		}
	}
	return names
}

// Changed returns the items that one version of a file has and the other lacks.
func Changed(before, after []byte) []Item {
	a, b := Items(before), Items(after)
	count := map[string]int{}
	key := func(it Item) string { return strings.Join(it.Tokens, " ") }
	for _, it := range a {
		count[key(it)]++
	}
	for _, it := range b {
		count[key(it)]--
	}
	return slices.DeleteFunc(append(a, b...), func(it Item) bool { return count[key(it)] == 0 })
}
