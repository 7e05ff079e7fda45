// Package fix proposes edits to the source for faults whose repair is mechanical. A proposal is a
// guess from text; the review rebuilds it before anyone sees it.
package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Edit puts Text, one or more whole lines, in place of a line or after it.
type Edit struct {
	File   string
	Line   int // from 1, in the file before any edit
	Insert bool
	Text   string
}

// Merge returns the edits of both lists in order. It reports false if two rewrite one line.
func Merge(a, b []Edit) ([]Edit, bool) {
	all := slices.Concat(a, b)
	order := func(e Edit) int {
		if e.Insert {
			return 2*e.Line + 1
		}
		return 2 * e.Line
	}
	slices.SortFunc(all, func(x, y Edit) int {
		return cmp.Or(cmp.Compare(x.File, y.File), order(x)-order(y), cmp.Compare(x.Text, y.Text))
	})
	all = slices.Compact(all)
	for n := 1; n < len(all); n++ {
		if x, y := all[n-1], all[n]; x.File == y.File && order(x) == order(y) && !x.Insert {
			return nil, false
		}
	}
	return all, true
}

const context = 3

// Diff writes merged edits as a diff that git apply takes.
func Diff(edits []Edit, read func(file string) []byte) string {
	var b strings.Builder
	for len(edits) > 0 {
		file := edits[0].File
		lines := splitLines(read(file))
		fmt.Fprintf(&b, "diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n", file)
		for shift := 0; len(edits) > 0 && edits[0].File == file; {
			n := 1
			for n < len(edits) && edits[n].File == file && edits[n].Line-edits[n-1].Line <= 2*context+1 {
				n++
			}
			shift += writeHunk(&b, lines, edits[:n], shift)
			edits = edits[n:]
		}
	}
	return b.String()
}

func splitLines(text []byte) []string { return slices.Collect(strings.Lines(string(text))) }

// writeHunk returns the number of lines that the hunk adds to the file.
func writeHunk(b *strings.Builder, lines []string, edits []Edit, shift int) (grown int) {
	first, last := max(1, edits[0].Line-context), min(len(lines), edits[len(edits)-1].Line+context)
	if edits[0].Insert {
		first = max(1, edits[0].Line-context+1)
	}
	var body strings.Builder
	write := func(op, text string) (count int) {
		for line := range strings.Lines(text) {
			if count++; !strings.HasSuffix(line, "\n") {
				line += "\n\\ No newline at end of file\n"
			}
			body.WriteString(op + line)
		}
		return count
	}
	for n := first; n <= last; n++ {
		if len(edits) > 0 && edits[0].Line == n && !edits[0].Insert {
			grown -= write("-", lines[n-1])
		} else {
			write(" ", lines[n-1])
		}
		for ; len(edits) > 0 && edits[0].Line == n; edits = edits[1:] {
			grown += write("+", edits[0].Text)
		}
	}
	fmt.Fprintf(b, "@@ -%d,%d +%d,%d @@\n%s", first, last-first+1, first+shift, last-first+1+grown, body.String())
	return grown
}
