package csource

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// A Line says what one line of C or assembly is.
type Line struct {
	// Code means that it has more than comments and spaces, or that a backslash ties it to a neighbour.
	Code bool
	// Continued means that it starts within a comment, or after a backslash.
	Continued bool
	// Branch is the innermost that it is in, or nil. An #if or #else is in the branch that it opens.
	Branch *Branch
}

// A Branch is a run of lines that an #if, #elif or #else switches on or off.
type Branch struct {
	Line      int // of the directive, from 1
	Directive string
	Parent    *Branch
	// Previous leads from an #else or #elif to the branch before it.
	Previous *Branch
	// Guard is the macro of an #ifndef that is the file's include guard.
	Guard string

	// lastLine is that of the directive, and end the offset just after it.
	lastLine, end int
}

// Ifdef returns the macro of a plain #ifdef, or "".
func (b *Branch) Ifdef() string {
	macro, plain := strings.CutPrefix(b.Directive, "#ifdef ")
	if !plain {
		return ""
	}
	return macro
}

// Marker is the line that Probe puts into the branch.
func (b *Branch) Marker() string { return fmt.Sprintf("%s%d 1\n", markerStart, b.Line) }

const markerStart = "#define KVET_ACTIVE_"

// IsMarker reports whether a line is the Marker of some branch.
func IsMarker(line []byte) bool { return bytes.HasPrefix(line, []byte(markerStart)) }

// Lines describes each line of a file.
func Lines(src []byte) []Line {
	r := lineReader{lexer: lexer{src: src}}
	r.lines = slices.Grow(r.lines, bytes.Count(src, []byte("\n"))+1)
	afterBackslash := false
	for text := range bytes.Lines(src) {
		backslash := bytes.HasSuffix(bytes.TrimRight(text, " \t\r\n"), []byte(`\`))
		r.lines = append(r.lines, Line{Code: backslash || afterBackslash, Continued: true})
		afterBackslash = backslash
	}
	for r.at < len(src) {
		r.readLogicalLine()
	}
	return r.lines
}

type lineReader struct {
	lexer
	lines []Line
	// number is that of the line in which the offset counted lies, from 0.
	number, counted int
	branch          *Branch
	sawCode         bool
}

func (r *lineReader) lineAt(offset int) int {
	r.number += bytes.Count(r.src[r.counted:offset], []byte("\n"))
	r.counted = offset
	return r.number
}

// readLogicalLine reads up to the next newline that is neither in a comment nor after a backslash.
func (r *lineReader) readLogicalLine() {
	first := r.lineAt(r.at)
	r.lines[first].Continued = false
	tokens := 0
	var directive []string // its words, from the # on
	for t := r.next(); t.kind != 0 && t.kind != newline; t = r.next() {
		r.lines[r.lineAt(t.start)].Code = true
		word := r.src[t.start:t.end]
		if directive != nil || tokens == 0 && string(word) == "#" {
			directive = append(directive, string(word))
		}
		tokens++
	}
	last := r.lineAt(r.at - 1)
	if len(directive) > 1 {
		r.followDirective(directive[1:], first+1, last+1)
	}
	r.sawCode = r.sawCode || tokens > 0
	for n := first; n <= last; n++ {
		r.lines[n].Branch = r.branch
		r.lines[n].Code = r.lines[n].Code || r.openComment // which is an error
	}
}

func (r *lineReader) followDirective(words []string, line, lastLine int) {
	opened := &Branch{Line: line, Directive: "#" + strings.Join(words, " "), lastLine: lastLine, end: r.at}
	switch name := words[0]; {
	case name == "if" || name == "ifdef" || name == "ifndef":
		if name == "ifndef" && len(words) == 2 && !r.sawCode && r.nextDefines(words[1]) {
			opened.Guard = words[1]
		}
		opened.Parent = r.branch
		r.branch = opened
	case r.branch == nil:
	case name == "else" || strings.HasPrefix(name, "elif"):
		opened.Parent = r.branch.Parent
		opened.Previous = r.branch
		r.branch = opened
	case name == "endif":
		r.branch = r.branch.Parent
	}
}

func (r *lineReader) nextDefines(macro string) bool {
	ahead := r.lexer
	words := ahead.line()
	return len(words) > 2 && slices.Equal(words[:3], []string{"#", "define", macro})
}

// Probe returns the file with each branch's marker at that branch's start. The markers that are defined
// after preprocessing tell the active branches.
func Probe(src []byte, lines []Line) []byte {
	var probe []byte
	at := 0
	for _, line := range lines {
		b := line.Branch
		if b != nil && b.end > at {
			probe = append(probe, src[at:b.end]...)
			probe = append(probe, b.Marker()...)
			at = b.end
		}
	}
	return append(probe, src[at:]...)
}
