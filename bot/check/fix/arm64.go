package fix

import (
	"regexp"
	"strings"

	"kvet/rules"
)

var (
	exceptionReturn = regexp.MustCompile(statementStart + `(eret(?:a[ab])?)` + statementEnd)
	barrier         = regexp.MustCompile(`^\s*sb\b`)
	landingPad      = regexp.MustCompile(`^[\s"]*(?:\\t|\w+\(\s*)?bti\s+[cj]`)
)

// barriers proposes an sb after each eret that has none. That is a macro which only assembly files have.
func (t *text) barriers(f rules.Finding) []Proposal {
	if !t.assembly {
		return nil
	}
	var all []Proposal
	for _, p := range t.atInstruction(f, exceptionReturn, addBarrier) {
		next := p.Edits[0].Line // as an index, the line after it
		if next == len(t.lines) || !barrier.MatchString(t.lines[next]) {
			all = append(all, p)
		}
	}
	return all
}

func addBarrier(line string, _, end int) (rewritten, header string) {
	rest := strings.TrimSpace(line[end:])
	if rest == "" || strings.HasPrefix(rest, "//") {
		return strings.TrimSuffix(line, "\n") + "\n\tsb\n", ""
	}
	return line[:end] + "; sb" + line[end:], ""
}

// pads puts back a landing pad that the patch took out, which also reaches into macros. Or else it puts
// a new one after the symbol's definition.
func (t *text) pads(symbol, pad string) []Proposal {
	label, end := t.label(symbol)
	removed := surplus(t.old, t.lines)
	var all []Proposal
	for n, line := range t.old {
		if !removed[line] || !landingPad.MatchString(line) {
			continue
		}
		if at, gone := t.formerPlace(n); gone {
			all = append(all, Proposal{Edits: []Edit{t.insertAfter(at-1, line)}, rank: distance(at, label)})
		}
	}
	if label < 0 {
		return all
	}
	line := t.lines[label]
	edit := t.replace(label, line[:end]+" "+pad+";"+line[end:])
	if t.assembly && strings.TrimSpace(line[end:]) == "" {
		edit = t.insertAfter(label, "\t"+strings.Replace(pad, " ", "\t", 1)+"\n")
	}
	return append(all, Proposal{Edits: []Edit{edit}, rank: unrelated})
}
