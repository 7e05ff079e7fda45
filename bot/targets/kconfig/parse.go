package kconfig

import (
	"slices"
	"strings"

	"kvet/rules"
)

// A statement is one line of a Kconfig file, with those that continue it.
type statement struct {
	line    int // from 1
	keyword string
	// name is the symbol that it defines or selects, or the file that it sources.
	name string
	// prompts means that it gives its entry a prompt.
	prompts bool
	// value is a default, a dependency, or the start of a range, whose end is upTo.
	value, upTo *Expr
	// when is what follows "if", or Yes.
	when *Expr
}

// parse leaves out what it does not understand. The kernel's Kconfig is the judge of syntax.
func parse(text string) []statement {
	var all []statement
	lines := lineReader{rest: text}
	var tokens []token
	for lines.rest != "" {
		number := lines.number + 1
		tokens = split(tokens[:0], lines.joined())
		if len(tokens) == 0 || tokens[0].kind != word {
			continue
		}
		if strings.Trim(tokens[0].text, "-") == "help" {
			lines.skipHelp()
			continue
		}
		p := parser{rest: tokens[1:]}
		if s, ok := p.statement(tokens[0].text); ok {
			s.line = number
			all = append(all, s)
		}
	}
	return all
}

type lineReader struct {
	rest   string
	number int // of the last that was read
}

func (r *lineReader) next() string {
	var line string
	line, r.rest, _ = strings.Cut(r.rest, "\n")
	r.number++
	return strings.TrimSuffix(line, "\r")
}

// joined returns the next line, with those that a backslash ties to it.
func (r *lineReader) joined() string {
	line := r.next()
	if !strings.HasSuffix(line, `\`) {
		return line
	}
	var whole strings.Builder
	for strings.HasSuffix(line, `\`) {
		whole.WriteString(line[:len(line)-1] + " ")
		line = r.next()
	}
	return whole.String() + line
}

// skipHelp stops at the first line that is indented less than the first of the text.
func (r *lineReader) skipHelp() {
	first := 0
	for r.rest != "" {
		ahead := *r
		depth, blank := indentation(ahead.next())
		if first == 0 && !blank {
			first = depth
		}
		if !blank && (depth == 0 || depth < first) {
			return
		}
		*r = ahead
	}
}

func indentation(line string) (depth int, blank bool) {
	const tab = 8
	for n := range len(line) {
		switch line[n] {
		case '\t':
			depth += tab - depth%tab
		case ' ':
			depth++
		default:
			return depth, false
		}
	}
	return depth, true
}

type tokenKind uint8

const (
	word tokenKind = iota
	quoted
	punctuation
)

type token struct {
	kind tokenKind
	text string
}

// mostTokens bounds a line, and so how deeply an expression nests.
const mostTokens = 2000

// split appends the tokens of a line, up to its comment.
func split(tokens []token, line string) []token {
	for len(line) > 0 && line[0] != '#' && len(tokens) < mostTokens {
		length := 1
		switch c := line[0]; {
		case c == ' ' || c == '\t':
		case c == '"' || c == '\'':
			var text string
			text, length = readString(line)
			tokens = append(tokens, token{quoted, text})
		case inWord(c) || strings.HasPrefix(line, "$("):
			length = wordLength(line)
			tokens = append(tokens, token{word, line[:length]})
		default:
			if len(line) > 1 && slices.Contains([]string{"&&", "||", "!=", "<=", ">="}, line[:2]) {
				length = 2
			}
			tokens = append(tokens, token{punctuation, line[:length]})
		}
		line = line[length:]
	}
	return tokens
}

func inWord(c byte) bool {
	return 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

// wordLength takes a macro, with all between its parentheses, for part of the word.
func wordLength(line string) int {
	depth := 0
	for n := range len(line) {
		switch c := line[n]; {
		case c == '(' && (depth > 0 || line[n-1] == '$'):
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth == 0 && c != '$' && !inWord(c):
			return n
		}
	}
	return len(line)
}

func readString(line string) (text string, length int) {
	end := strings.IndexByte(line[1:], line[0]) + 1
	if end > 0 && !strings.ContainsAny(line[:end], `\$`) {
		return line[1:end], end + 1
	}
	var b strings.Builder
	n := 1
	for n < len(line) && line[n] != line[0] {
		step := 1
		switch {
		case line[n] == '\\' && n+1 < len(line):
			n++
		case strings.HasPrefix(line[n:], "$("):
			step = wordLength(line[n:])
		}
		b.WriteString(line[n : n+step])
		n += step
	}
	return b.String(), min(n+1, len(line))
}

// A parser reads the tokens of one statement.
type parser struct {
	rest   []token
	failed bool
	// inCondition means that a bare m counts only if the kernel has modules.
	inCondition bool
}

func (p *parser) statement(keyword string) (statement, bool) {
	s := statement{keyword: keyword, when: Yes}
	switch keyword {
	case "config", "menuconfig", "select", "imply", "source":
		s.name = p.next().text
	case "bool", "tristate", "int", "hex", "string", "prompt":
		s.prompts = len(p.rest) > 0
		if s.prompts {
			p.next()
		}
	case "default", "def_bool", "def_tristate":
		s.value = p.or()
	case "depends":
		p.take(word, "on")
		s.value = p.condition()
	case "if":
		s.value = p.condition()
	case "range":
		s.value = p.leaf()
		s.upTo = p.leaf()
	case "visible":
	case "choice", "endchoice", "menu", "endmenu", "endif", "comment":
		return s, true
	default:
		return s, false
	}
	if p.take(word, "if") {
		s.when = p.condition()
	}
	return s, !p.failed && len(p.rest) == 0
}

func (p *parser) next() token {
	if len(p.rest) == 0 || p.rest[0].kind == punctuation {
		p.failed = true
		return token{}
	}
	t := p.rest[0]
	p.rest = p.rest[1:]
	return t
}

func (p *parser) take(kind tokenKind, text string) bool {
	if len(p.rest) == 0 || p.rest[0] != (token{kind, text}) {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) condition() *Expr {
	p.inCondition = true
	return p.or()
}

func (p *parser) or() *Expr {
	e := p.and()
	for p.take(punctuation, "||") {
		e = Or(e, p.and())
	}
	return e
}

func (p *parser) and() *Expr {
	e := p.operand()
	for p.take(punctuation, "&&") {
		e = And(e, p.operand())
	}
	return e
}

func (p *parser) operand() *Expr {
	if p.take(punctuation, "!") {
		return Not(p.operand())
	}
	if p.take(punctuation, "(") {
		e := p.or()
		p.failed = !p.take(punctuation, ")") || p.failed
		return e
	}
	left := p.leaf()
	for _, operator := range []string{"=", "!=", "<", "<=", ">", ">="} {
		if p.take(punctuation, operator) {
			return Compare(left, operator, p.leaf())
		}
	}
	if p.inCondition && left.op == constant && left.text == "m" {
		return And(left, Symbol(modules))
	}
	return left
}

func (p *parser) leaf() *Expr {
	t := p.next()
	_, isTristate := tristateOf(t.text)
	switch {
	case strings.Contains(t.text, "$("):
		return &Expr{op: probe, text: t.text}
	case t.kind == quoted || isTristate || isNumber(t.text):
		return Constant(t.text)
	}
	return Symbol(t.text)
}

// An Entry is a run of lines that belong to one symbol, or to none.
type Entry struct {
	Line   int // the first, counted from 1
	Symbol string
}

// Entries returns those of a Kconfig file, in their order.
func Entries(text []byte) []Entry {
	var all []Entry
	for _, s := range parse(string(text)) {
		switch {
		case s.keyword == "config" || s.keyword == "menuconfig":
			all = append(all, Entry{s.line, s.name})
		case endsEntry(s.keyword):
			all = append(all, Entry{Line: s.line})
		}
	}
	return all
}

// Lines returns the statements of a Kconfig file, as the rules take them.
func Lines(file, text string) []rules.KconfigLine {
	var all []rules.KconfigLine
	entry := ""
	for _, s := range parse(text) {
		l := rules.KconfigLine{Position: rules.Position{File: file, Line: s.line}, Keyword: s.keyword}
		l.Symbols = slices.Concat(s.value.Symbols(), s.upTo.Symbols(), s.when.Symbols())
		if l.Defines() || l.Selects() || s.keyword == "imply" {
			l.Symbols = slices.Insert(l.Symbols, 0, s.name)
		}
		if l.Defines() {
			entry = s.name
		} else if endsEntry(s.keyword) {
			entry = ""
		}
		l.Entry = entry
		all = append(all, l)
	}
	return all
}
