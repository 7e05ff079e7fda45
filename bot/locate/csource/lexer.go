// Package csource reads C, assembly and Makefiles just well enough to say which files may be touched
// by a change, and which lines are comments. No finding rests on it.
package csource

import (
	"bytes"
	"slices"
)

type tokenKind uint8

const (
	word tokenKind = iota + 1
	number
	text // a string or character literal, with its quotes
	punctuation
	newline
)

type token struct {
	kind       tokenKind
	start, end int
}

var wordByte = func() (is [256]bool) {
	for c := range is {
		is[c] = c == '_' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
	}
	return is
}()

var blankByte = [256]bool{' ': true, '\t': true, '\r': true}

// runLength counts the bytes at the start that are of a class.
func runLength(src []byte, class *[256]bool) int {
	for n, c := range src {
		if !class[c] {
			return n
		}
	}
	return len(src)
}

// A lexer drops comments and spaces, and joins lines that end in a backslash.
type lexer struct {
	src []byte
	at  int
	// openComment means that the file has ended inside a comment.
	openComment bool
}

func (l *lexer) peek(ahead int) byte {
	if at := l.at + ahead; at < len(l.src) {
		return l.src[at]
	}
	return 0
}

// skipPast reports false if it gets to the end of the file instead.
func (l *lexer) skipPast(end string) bool {
	n := bytes.Index(l.src[l.at:], []byte(end))
	if n < 0 {
		l.at = len(l.src)
		return false
	}
	l.at += n + len(end)
	return true
}

// next returns the zero token at the end.
func (l *lexer) next() token {
	for l.at < len(l.src) {
		start, c := l.at, l.src[l.at]
		l.at++
		switch {
		case blankByte[c]:
			l.at += runLength(l.src[l.at:], &blankByte)
		case wordByte[c]:
			l.at += runLength(l.src[l.at:], &wordByte)
			if c <= '9' {
				return token{number, start, l.at}
			}
			return token{word, start, l.at}
		case c == '\n':
			return token{newline, start, l.at}
		case c == '\\' && l.peek(0) == '\n':
			l.at++
		case c == '/' && l.peek(0) == '*':
			l.at++
			l.openComment = !l.skipPast("*/")
		case c == '/' && l.peek(0) == '/':
			l.skipPast("\n")
			return token{newline, l.at - 1, l.at}
		case c == '"':
			l.finishString()
			return token{text, start, l.at}
		case c == '\'' && (l.peek(1) == '\'' || l.peek(0) == '\\' && l.peek(2) == '\''):
			l.at++
			l.skipPast("'")
			return token{text, start, l.at}
		default:
			if c == '#' && l.peek(0) == '#' {
				l.at++
			}
			return token{punctuation, start, l.at}
		}
	}
	return token{}
}

// finishString stops at the end of the line too: comments in assembly have stray quotes.
func (l *lexer) finishString() {
	for l.at < len(l.src) && l.src[l.at] != '\n' {
		c := l.src[l.at]
		l.at++
		if c == '"' {
			return
		}
		if c == '\\' && l.at < len(l.src) {
			l.at++
		}
	}
}

// wordsIn calls use for each identifier in a string literal, where inline assembly keeps its names.
func wordsIn(literal []byte, use func([]byte)) {
	for at := 0; at < len(literal); at++ {
		if literal[at] == '\\' {
			at++
			continue
		}
		start := at
		for at < len(literal) && wordByte[literal[at]] {
			at++
		}
		if at > start {
			if literal[start] > '9' {
				use(literal[start:at])
			}
			at--
		}
	}
}

// line returns the tokens up to the end of the line.
func (l *lexer) line() []string {
	var tokens []string
	for t := l.next(); t.kind != 0 && t.kind != newline; t = l.next() {
		tokens = append(tokens, string(l.src[t.start:t.end]))
	}
	return tokens
}

// Words returns the identifiers of a file that are outside its directives, each once.
func Words(src []byte) []string {
	var words []string
	l := lexer{src: src}
	for l.at < len(src) {
		line := l.line()
		if len(line) > 0 && line[0] != "#" {
			words = append(words, filter(line, isName)...)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
