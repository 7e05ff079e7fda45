// Package report words the outcome of a review: for a terminal, for a mailing list, and for programs.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes one line of text from mail, a patch or a compiler safe to show. Whatever could move the
// cursor, start a new line or reorder the display is spelled out.
func Clean(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// CleanLines is Clean for text of several lines.
func CleanLines(text string) string {
	lines := strings.Split(text, "\n")
	for n := range lines {
		lines[n] = Clean(lines[n])
	}
	return strings.Join(lines, "\n")
}

const width = 72

// A page collects lines, and cleans each.
type page struct {
	strings.Builder
	colour bool
	// lastCommands are those that it has shown last.
	lastCommands []string
}

func (p *page) line(parts ...string) {
	p.WriteString(strings.TrimRight(Clean(strings.Join(parts, "")), " ") + "\n")
}

// gap leaves one empty line.
func (p *page) gap() {
	if text := p.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		p.WriteString("\n")
	}
}

// prose wraps a paragraph, with first before its first line and as many spaces before the others.
func (p *page) prose(first, text string) {
	line, empty := first, true
	for word := range strings.FieldsSeq(text) {
		word = Clean(word)
		if !empty && utf8.RuneCountInString(line+" "+word) > width {
			p.line(line)
			line, empty = strings.Repeat(" ", len(first)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.line(line)
}

// Count writes a number with its noun, in the plural where needed.
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
