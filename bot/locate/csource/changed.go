package csource

import (
	"strings"

	"kvet/bot/git/linediff"
)

// Changed returns the items that differ between two versions of a file, or that have changed places.
func Changed(before, after []byte) []Item {
	old := Items(before)
	now := Items(after)
	var changed []Item
	for _, h := range linediff.Hunks(spellings(before, old), spellings(after, now)) {
		changed = append(changed, old[h.Old.Start:h.Old.End]...)
		changed = append(changed, now[h.New.Start:h.New.End]...)
	}
	return changed
}

// spellings writes each item on one line, after its conditions. Comments and the amount of space do not
// show. Whether there is space does, as "#define F(x)" is not "#define F (x)".
func spellings(src []byte, items []Item) []string {
	var lines []string
	for _, it := range items {
		var line strings.Builder
		line.WriteString(strings.Join(it.Tokens[:it.body], " ") + ":")
		l := lexer{src: src[:it.end], at: it.start}
		end := it.start
		for t := l.next(); t.kind != 0; t = l.next() {
			if t.kind == newline {
				continue
			}
			if t.start > end {
				line.WriteByte(' ')
			}
			line.Write(src[t.start:t.end])
			end = t.end
		}
		lines = append(lines, strings.ReplaceAll(line.String(), "\n", "")+"\n")
	}
	return lines
}
