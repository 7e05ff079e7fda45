package csource

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
)

// NamedIn reports whether one of the files that have the symbol, whole or pasted, had it in an earlier tree too.
func (s *Search) NamedIn(earlier git.Tree, symbol string) bool {
	anyHad := func(files []string, word string) bool {
		return slices.ContainsFunc(files, func(file string) bool { return bytes.Contains(earlier.Read(file), []byte(word)) })
	}
	return anyHad(s.with(mentioned, symbol), symbol) ||
		slices.ContainsFunc(s.pastesOf(symbol), func(p paste) bool { return anyHad(p.files, p.stem) })
}

// A Mention is an item that has some name.
type Mention struct {
	Role Role
	// Offset is where in its file it starts.
	Offset int
	// Names are what it defines.
	Names []string
	// TestsConfig means that its code has IS_ENABLED or the like.
	TestsConfig bool
	// Conditional means that it is under an #if.
	Conditional bool
	// Returns means that it gives its caller a value.
	Returns bool
	// SaysNo means that it is a function, or a macro like one, whose value is always 0 or false.
	SaysNo bool
}

// saysNo matches the tokens, without spaces, of "#define f(x) (0)" and "static bool f(int x) { return false; }".
var saysNo = regexp.MustCompile(`^[^(]*\([^()]*\)(?:\(?(?:0|false)\)?|\{return(?:0|false);\})$`)

// A Role is what an item does with a name.
type Role uint8

// The roles.
const (
	Provides Role = iota + 1 // it is the global definition
	Exports                  // it is an EXPORT_SYMBOL or one of its kin
	StandsIn                 // it is a macro or a static function of that name
	Uses                     // its code may refer to it
)

// Mentions returns the items of a file in C that do more with the name than declare it.
func (s *Search) Mentions(file, name string) []Mention {
	var all []Mention
	for _, it := range s.items(file) {
		body := it.Body()
		if !slices.Contains(body, name) {
			continue
		}
		m := Mention{Offset: it.start, Names: it.Names, Conditional: it.body > 0}
		own := slices.Contains(it.Names, name)
		switch {
		case it.Kind == Expansion && strings.Contains(it.callee(), "EXPORT"):
			m.Role = Exports
		case it.Kind == Expansion && definesByMacro(body, it.callee(), name):
			m.Role = Provides
		case own && it.Kind == Macro && len(body) > 1 && body[len(body)-1] == name && body[len(body)-2] == name:
			continue // as in "#define name name"
		case own && (it.Kind == Macro || slices.Contains(body[:slices.Index(body, name)], "static")):
			m.Role = StandsIn
		case it.Kind != Expansion && definesGlobal(body, name):
			m.Role = Provides
		case it.mayReferTo(name):
			m.Role = Uses
		default:
			continue
		}
		m.TestsConfig = slices.ContainsFunc(body, func(t string) bool { return strings.HasPrefix(t, "CONFIG_") })
		m.Returns = slices.Contains(body, "return") || it.Kind == Macro
		m.SaysNo = m.Role == StandsIn && saysNo.MatchString(strings.Join(body, ""))
		all = append(all, m)
	}
	return all
}

// Directive returns the tokens of the preprocessor's directive at the start of the text, after its #.
func Directive(text []byte) []string {
	l := lexer{src: text}
	if words := l.line(); len(words) > 1 && words[0] == "#" {
		return words[1:]
	}
	return nil
}

// Offsets returns where the text has each identifier, outside its comments and strings.
func Offsets(src []byte) map[string][]int {
	offsets := map[string][]int{}
	l := lexer{src: src}
	for t := l.next(); t.kind != 0; t = l.next() {
		if name := string(src[t.start:t.end]); t.kind == word && isName(name) {
			offsets[name] = append(offsets[name], t.start)
		}
	}
	return offsets
}

// Declarations returns the offsets of a header's items that have that name.
func (s *Search) Declarations(header, name string) []int {
	var offsets []int
	for _, it := range s.items(header) {
		if slices.Contains(it.Names, name) {
			offsets = append(offsets, it.start)
		}
	}
	return offsets
}

// Declares reports whether a header has the name as that of an item, or of a type's member.
func (s *Search) Declares(header, name string) bool {
	return slices.ContainsFunc(s.items(header), func(it Item) bool {
		if slices.Contains(it.Names, name) {
			return true
		}
		isMember := func(member []string) bool { return slices.Contains(declared(append(slices.Clone(member), ";")), name) }
		return it.isSameType(it) && it.Mentions(name) && slices.ContainsFunc(it.members(), isMember)
	})
}
