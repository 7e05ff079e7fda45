package csource

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// A Branch is a run of lines that an #if, #elif or #else switches on or off.
type Branch struct {
	Line      int // of the directive
	Directive string
	// Needs lists, between spaces, the options that switch it on where "?" stands for any other condition.
	Needs string
	end   int // the offset just after the directive
}

// Marker is the macro that Probe defines if the branch is active.
func (b Branch) Marker() string { return fmt.Sprintf("#define KVET_ACTIVE_%d 1\n", b.Line) }

// guard reports whether the branch looks like a header's include guard.
func (b Branch) guard(src []byte) bool {
	name, ok := strings.CutPrefix(b.Directive, "#ifndef ")
	return ok && bytes.HasPrefix(bytes.TrimSpace(src[b.end:]), []byte("#define "+name))
}

// branches returns the code of each branch, without comments and without the branches inside it.
func branches(src []byte) map[Branch][]string {
	code := map[Branch][]string{}
	l := lexer{src: src}
	var open []Branch
	for line := 0; l.at < len(src); {
		start := l.at
		words := l.line()
		line += bytes.Count(src[start:l.at], []byte("\n"))
		directive := ""
		if len(words) > 1 && words[0] == "#" {
			directive = words[1]
		}
		switch last := len(open) - 1; {
		case directive == "if" || directive == "ifdef" || directive == "ifndef":
			b := Branch{line, "#" + strings.Join(words[1:], " "), "", l.at}
			if last >= 0 {
				b.Needs = open[last].Needs
			}
			if option, simple := strings.CutPrefix(b.Directive, "#ifdef CONFIG_"); simple && len(b.Needs) < 200 {
				b.Needs += " " + option
			} else if !b.guard(src) {
				b.Needs = "?"
			}
			open = append(open, b)
		case last < 0:
		case directive == "else" || directive == "elif":
			open[last] = Branch{line, "#" + strings.Join(words[1:], " "), "?", l.at}
		case directive == "endif":
			open = open[:last]
		default:
			code[open[last]] = append(code[open[last]], words...)
		}
	}
	return code
}

// ChangedBranches returns, in order, the branches of after whose code is not as it was before.
func ChangedBranches(before, after []byte) []Branch {
	key := func(b Branch, code []string) string { return b.Directive + "\n" + strings.Join(code, " ") }
	old := map[string]bool{}
	for b, code := range branches(before) {
		old[key(b, code)] = true
	}
	var changed []Branch
	for b, code := range branches(after) {
		if len(code) > 0 && !old[key(b, code)] && !b.guard(after) {
			changed = append(changed, b)
		}
	}
	slices.SortFunc(changed, func(a, b Branch) int { return a.end - b.end })
	return changed
}

// Probe returns the file with each branch's marker at the branch's start.
func Probe(src []byte, branches []Branch) []byte {
	var out []byte
	at := 0
	for _, b := range branches {
		out, at = append(append(out, src[at:b.end]...), b.Marker()...), b.end
	}
	return append(out, src[at:]...)
}
