package fix

import (
	"fmt"
	"strings"

	"kvet/bot/git/linediff"
)

const context = 3

// Diff writes merged edits as a diff that git apply takes.
func Diff(edits []Edit, read func(file string) []byte) string {
	var b strings.Builder
	for len(edits) > 0 {
		file := edits[0].File
		lines := linediff.Split(read(file))
		fmt.Fprintf(&b, "diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n", file)
		shift := 0
		for len(edits) > 0 && edits[0].File == file {
			n := 1
			for n < len(edits) && shareHunk(edits[n-1], edits[n]) {
				n++
			}
			shift += writeHunk(&b, lines, edits[:n], shift)
			edits = edits[n:]
		}
	}
	return b.String()
}

func shareHunk(a, b Edit) bool { return a.File == b.File && b.Line-a.Line <= 2*context+1 }

// writeHunk returns the number of lines that the hunk adds to the file.
func writeHunk(b *strings.Builder, lines []string, edits []Edit, shift int) (grown int) {
	first := max(1, edits[0].Line-context)
	last := min(len(lines), edits[len(edits)-1].Line+context)
	if edits[0].Insert {
		first = max(1, edits[0].Line-context+1)
	}
	var body strings.Builder
	write := func(op, text string) (count int) {
		for line := range strings.Lines(text) {
			count++
			if !strings.HasSuffix(line, "\n") {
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
	length := last - first + 1
	fmt.Fprintf(b, "@@ -%d,%d +%d,%d @@\n%s", first, length, first+shift, length+grown, body.String())
	return grown
}
