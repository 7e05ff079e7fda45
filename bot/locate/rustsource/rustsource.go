// Package rustsource tells which lines of a file in Rust are code, and which of those a configuration leaves out.
//
// rustc lists the files that it reads, but not the items that a cfg attribute has removed. Where the end of such
// an item or the value of its condition is in doubt, the lines count as left out.
package rustsource

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// A Line is one of a file.
type Line struct {
	// Code is false for a comment or an empty line.
	Code bool
	// Example means that it is code within a doc comment, which only a build of the doctests compiles.
	Example bool
	// Under are the attributes that must all hold for it to be compiled, the outermost first.
	Under []*Attribute
}

// An Attribute is a #[cfg(...)], or one that stands for it.
type Attribute struct {
	// Line counts from 1.
	Line      int
	Text      string
	predicate []string
}

type token struct {
	text string
	// first and last are the indexes of its lines.
	first, last int
}

var plainToken = regexp.MustCompile(`^(?s:[bc]?"(?:[^"\\]|\\.)*"?|b?'(?:[^'\\]|\\.[^']*)'|\w+|->|=>|.)`)

var rawStringStart = regexp.MustCompile(`^[bc]?r(#*)"`)

// tokenLength returns that of the token, comment or space at the start of the text.
func tokenLength(text []byte) int {
	upTo := func(from int, end string) int {
		at := bytes.Index(text[from:], []byte(end))
		if at < 0 {
			return len(text)
		}
		return from + at + len(end)
	}
	if m := rawStringStart.FindSubmatch(text); m != nil {
		return upTo(len(m[0]), `"`+string(m[1]))
	}
	switch {
	case bytes.HasPrefix(text, []byte("//")):
		return upTo(0, "\n")
	case bytes.HasPrefix(text, []byte("/*")):
		return blockCommentLength(text)
	}
	return len(plainToken.Find(text))
}

// blockCommentLength knows that they nest.
func blockCommentLength(text []byte) int {
	depth := 0
	for at := 0; at+1 < len(text); at++ {
		switch string(text[at : at+2]) {
		case "/*":
			depth++
			at++
		case "*/":
			depth--
			at++
			if depth == 0 {
				return at + 1
			}
		}
	}
	return len(text)
}

// Lines describes each line of a file.
func Lines(text []byte) []Line {
	var lines []Line
	for range bytes.Lines(text) {
		lines = append(lines, Line{})
	}
	var tokens []token
	var doc docReader
	for line := 0; len(text) > 0; {
		word := string(text[:tokenLength(text)])
		text = text[len(word):]
		t := token{word, line, line + strings.Count(strings.TrimSuffix(word, "\n"), "\n")}
		line += strings.Count(word, "\n")
		switch {
		case strings.HasPrefix(word, "///"), strings.HasPrefix(word, "//!"):
			lines[t.first].Example = doc.isExample(word[len("///"):])
			lines[t.first].Code = lines[t.first].Code || lines[t.first].Example
		case strings.HasPrefix(word, "//"), strings.HasPrefix(word, "/*"), strings.TrimSpace(word) == "":
		default:
			tokens = append(tokens, t)
			for n := t.first; n <= t.last; n++ {
				lines[n].Code = true
			}
		}
	}
	markAttributes(lines, tokens)
	return lines
}

// A docReader follows the fences of doc comments.
type docReader struct{ fenced, isRust bool }

func (d *docReader) isExample(comment string) bool {
	comment = strings.TrimSpace(comment)
	language, isFence := strings.CutPrefix(comment, "```")
	if isFence {
		d.fenced = !d.fenced
		d.isRust = !slices.Contains([]string{"text", "ignore", "c", "sh"}, language)
		return false
	}
	return d.fenced && d.isRust && comment != ""
}

// mostAttributes bounds the work for one file. A kernel's have a few dozen.
const mostAttributes = 1000

func markAttributes(lines []Line, tokens []token) {
	var open []int // the lines of the brackets that are open
	count := 0
	for n, t := range tokens {
		switch nesting(t) {
		case 1:
			open = append(open, t.first)
		case -1:
			open = open[:max(0, len(open)-1)]
		}
		a, rest, inner := readAttribute(tokens[n:])
		if a == nil {
			continue
		}
		first, last := t.first, len(lines)-1
		count++
		switch {
		case count == mostAttributes:
			a.predicate = nil
		case inner && len(open) == 0:
			first = 0
		case inner:
			first = open[len(open)-1]
			last = min(last, endOfBlock(rest))
		default:
			last = min(last, endOfItem(rest))
		}
		for line := first; line <= last; line++ {
			lines[line].Under = append(lines[line].Under, a)
		}
		if count == mostAttributes {
			return
		}
	}
}

func nesting(t token) int {
	switch t.text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// readAttribute returns nil unless the tokens start with one that can remove code. An inner one is about what it is in.
func readAttribute(tokens []token) (a *Attribute, rest []token, inner bool) {
	if tokens[0].text != "#" || len(tokens) < 3 {
		return nil, nil, false
	}
	rest = tokens[1:]
	inner = rest[0].text == "!"
	if inner {
		rest = rest[1:]
	}
	const longest = 300
	end := slices.IndexFunc(rest[:min(len(rest), longest)], func(t token) bool { return t.text == "]" })
	if rest[0].text != "[" || end < 2 {
		return nil, nil, false
	}
	var words []string
	for _, t := range rest[1:end] {
		words = append(words, t.text)
	}
	a = &Attribute{Line: tokens[0].first + 1, Text: "#[" + strings.ReplaceAll(strings.Join(words, ""), ",", ", ") + "]"}
	switch {
	case words[0] == "cfg":
		a.predicate = append([]string{"all"}, words[1:]...)
	case slices.Contains(words, "kunit_tests"):
		a.predicate = []string{"CONFIG_KUNIT", "=", `"y"`}
	default:
		return nil, nil, false
	}
	return a, rest[end+1:], inner
}

const endOfFile = 1 << 30

// endOfBlock returns the index of the last line before the bracket that is open is closed.
func endOfBlock(tokens []token) int {
	depth := 0
	for _, t := range tokens {
		depth += nesting(t)
		if depth < 0 {
			return t.last
		}
	}
	return endOfFile
}

// endOfItem returns the index of the last line of the item, statement, field or arm that the tokens start with.
func endOfItem(tokens []token) int {
	depth, angles := 0, 0
	inWhere := false
	for n, t := range tokens {
		depth += nesting(t)
		switch {
		case depth < 0:
			return tokens[max(0, n-1)].last
		case depth > 0:
		case t.text == "<":
			angles++
		case t.text == ">":
			angles = max(0, angles-1)
		case t.text == "where", t.text == "|": // a list of bounds, or a closure's arguments
			inWhere = true
		case t.text == ";", t.text == "," && angles == 0 && !inWhere:
			return t.last
		case t.text == "}" && !continues(tokens[n+1:]):
			return t.last
		}
	}
	return endOfFile
}

// continues reports whether what follows a closing brace belongs to the same thing.
func continues(next []token) bool {
	if len(next) == 0 {
		return false
	}
	word := next[0].text
	return slices.Contains([]string{"else", "if", "as", "in", "=>"}, word) || len(word) == 1 && strings.Contains(".?={,;>|&+-/", word)
}

// Options are what rustc is given with --cfg, such as CONFIG_SMP and CONFIG_SMP="y".
type Options map[string]bool

// ReadOptions reads include/generated/rustc_cfg.
func ReadOptions(text []byte) Options {
	options := Options{}
	for line := range strings.Lines(string(text)) {
		options[strings.TrimPrefix(strings.TrimSpace(line), "--cfg=")] = true
	}
	return options
}

// A truth is no, maybe or yes, so that "all" is the least and "any" the greatest.
type truth int

const (
	no truth = iota
	maybe
	yes
)

// Holds reports whether the options make it sure that the attribute keeps its item.
func (a *Attribute) Holds(options Options) bool {
	value, rest := evaluate(a.predicate, options)
	return value == yes && len(rest) == 0
}

func evaluate(words []string, options Options) (value truth, rest []string) {
	if len(words) == 0 {
		return maybe, nil
	}
	name, rest := words[0], words[1:]
	if len(rest) > 0 && rest[0] == "(" {
		return evaluateCall(name, rest[1:], options)
	}
	if len(rest) > 1 && rest[0] == "=" {
		name += "=" + rest[1]
		rest = rest[2:]
	}
	switch {
	case options[name]:
		return yes, rest
	case strings.HasPrefix(name, "CONFIG_"), slices.Contains([]string{"test", "testlib", "doc"}, name):
		return no, rest
	}
	return maybe, rest
}

func evaluateCall(name string, words []string, options Options) (value truth, rest []string) {
	least, most := yes, no
	for len(words) > 0 && words[0] != ")" {
		value, words = evaluate(words, options)
		least, most = min(least, value), max(most, value)
		if len(words) > 0 && words[0] == "," {
			words = words[1:]
		}
	}
	if len(words) == 0 {
		return maybe, nil
	}
	switch name {
	case "all":
		return least, words[1:]
	case "any":
		return most, words[1:]
	case "not":
		return yes - most, words[1:]
	}
	return maybe, words[1:]
}
