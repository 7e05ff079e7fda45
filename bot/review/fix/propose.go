package fix

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/review/csource"
	"kvet/rules"
)

// A Source is a file in which the fault may be written, before and after the patch.
type Source struct {
	Name     string
	Old, New []byte
}

// A Proposal is one way to repair a fault.
type Proposal struct {
	Edits []Edit
	// Note explains a choice, if one was made.
	Note string
	rank int // lower is likelier
}

// Propose returns the likeliest ways to make the repair, best first.
func Propose(f rules.Finding, repair rules.Repair, sources []Source) []Proposal {
	var all []Proposal
	for _, source := range sources {
		t := newText(source)
		switch repair {
		case rules.UseRET:
			all = append(all, t.atInstruction(f, bareReturn, t.useRET)...)
		case rules.AddInt3:
			all = append(all, t.atInstruction(f, indirectJump, t.addInt3)...)
		case rules.GuessEndbr, rules.Annotate, rules.AddEndbr:
			all = append(all, t.restored(f.Target, repair)...)
			all = append(all, t.atLabel(f.Target, repair)...)
		}
	}
	slices.SortStableFunc(all, func(a, b Proposal) int { return a.rank - b.rank })
	return all
}

type text struct {
	name       string
	lines, old []string
	assembly   bool
}

func newText(s Source) *text {
	t := &text{name: s.Name, lines: splitLines(s.New), old: splitLines(s.Old)}
	t.assembly = csource.IsAssembly(s.Name)
	return t
}

// surplus returns the lines that a has more often than b.
func surplus(a, b []string) map[string]bool {
	count := map[string]int{}
	for _, line := range b {
		count[line]++
	}
	more := map[string]bool{}
	for _, line := range a {
		if count[line]--; count[line] < 0 {
			more[line] = true
		}
	}
	return more
}

// The first group of each is the instruction. It starts a statement, and ends one.
const (
	statementStart = `(?:^|[;:"]|\\[nt])\s*`
	statementEnd   = `\s*(?:$|[;"#]|/[*/]|\\)`
)

var (
	bareReturn   = regexp.MustCompile(statementStart + `((?:repz?;?\s+)?retq?)` + statementEnd)
	indirectJump = regexp.MustCompile(statementStart + `((?:notrack\s+)?jmpq?\s+\*(?:[^;"\\#/]|\\\w)*?)` + `\s*(?:$|[;"#]|/[*/]|\\[n\s])`)
)

// label returns the index of the line that defines the symbol, and where in it the definition ends.
func (t *text) label(symbol string) (line, end int) {
	name := regexp.QuoteMeta(symbol)
	definition := regexp.MustCompile(`\bSYM_\w*(?:START|LABEL)\w*\(\s*` + name + `\s*[,)].*|(?:^|[\s;"]|\\[nt])` + name + `:`)
	for n, line := range t.lines {
		if at := definition.FindStringIndex(line); at != nil {
			return n, at[1]
		}
	}
	return -1, 0
}

// atInstruction proposes each line that has the instruction: first those that the patch brought, and
// among them the nearest after the finding's line or symbol.
func (t *text) atInstruction(f rules.Finding, pattern *regexp.Regexp, rewrite func(line string, start, end int) (string, string)) []Proposal {
	anchor, _ := t.label(f.Symbol)
	if f.File == t.name && f.Line > 0 {
		anchor = f.Line - 1
	}
	const far = 1 << 20
	added := surplus(t.lines, t.old)
	var all []Proposal
	for n, line := range t.lines {
		at := pattern.FindStringSubmatchIndex(line)
		if at == nil || !t.assembly && !inString(line, at[2]) && !strings.HasSuffix(t.name, ".h") {
			continue
		}
		rank := n - anchor
		if anchor < 0 || n < anchor {
			rank = far
		}
		if !added[line] && rank != 0 {
			rank += 2 * far
		}
		rewritten, header := rewrite(line, at[2], at[3])
		all = append(all, t.variants(Proposal{Edits: []Edit{{t.name, n + 1, false, rewritten}}, rank: rank}, header)...)
	}
	return all
}

// variants adds to a proposal one that also includes the header with its macro, if the file does not.
func (t *text) variants(p Proposal, header string) []Proposal {
	include, last := "#include <"+header+">\n", 0
	for n, line := range t.lines[:p.Edits[0].Line] {
		if strings.HasPrefix(line, "#include <") || n == 0 && strings.Contains(line, "SPDX") {
			last = n + 1
		}
	}
	if header == "" || last == 0 || slices.Contains(t.lines, include) {
		return []Proposal{p}
	}
	return []Proposal{p, {append(slices.Clone(p.Edits), Edit{t.name, last, true, include}), p.Note, p.rank}}
}

func inString(line string, at int) bool {
	return (strings.Count(line[:at], `"`)-strings.Count(line[:at], `\"`))%2 == 1
}

var (
	emptyBefore = regexp.MustCompile(`"(?:\s|\\t)*$`)
	emptyAfter  = regexp.MustCompile(`^(?:\s|;|\\[nt])*"`)
)

// splice puts a macro that stands for whole statements into the middle of a C string.
func splice(before, macro, after string) string {
	if at := emptyBefore.FindStringIndex(before); at != nil {
		before = before[:at[0]]
	} else {
		before += `" `
	}
	if at := emptyAfter.FindStringIndex(after); at != nil {
		return before + macro + after[at[1]:]
	}
	return before + macro + ` "` + after
}

func (t *text) useRET(line string, start, end int) (rewritten, header string) {
	if t.assembly || !inString(line, start) {
		return line[:start] + "RET" + line[end:], "linux/linkage.h"
	}
	return splice(line[:start], "ASM_RET", line[end:]), "linux/linkage.h"
}

func (t *text) addInt3(line string, start, end int) (rewritten, header string) {
	switch {
	case !t.assembly && inString(line, start):
		return line[:end] + `\n\tint3` + line[end:], ""
	case strings.TrimSpace(line[end:]) == "":
		return line[:end] + "\n\tint3\n", ""
	}
	return line[:end] + "; int3" + line[end:], ""
}

func note(symbol string, repair rules.Repair) string {
	return fmt.Sprintf(map[rules.Repair]string{
		rules.AddEndbr:   "%s gets ENDBR, as it is exported or reached by an indirect branch.",
		rules.Annotate:   "%s gets ANNOTATE_NOENDBR, as its address is compared or returned to, and no call through it was seen.",
		rules.GuessEndbr: "ENDBR for %s is a guess: its address is kept or passed on. If nothing branches to it, use ANNOTATE_NOENDBR.",
	}[repair], symbol)
}

// atLabel puts the ENDBR or annotation right after the symbol's definition.
func (t *text) atLabel(symbol string, repair rules.Repair) []Proposal {
	n, end := t.label(symbol)
	if n < 0 {
		return nil
	}
	line := t.lines[n]
	quoted := !t.assembly && inString(line, end)
	macro, header := "ENDBR", "asm/ibt.h"
	if repair == rules.Annotate {
		macro, header = "ANNOTATE_NOENDBR", "linux/objtool.h"
	} else if quoted {
		macro = "ASM_ENDBR"
	}
	edit := Edit{t.name, n + 1, true, "\t" + macro + "\n"}
	switch rest := strings.TrimSpace(line[end:]); {
	case quoted && emptyAfter.FindString(rest) == rest:
	case quoted:
		edit.Insert, edit.Text = false, splice(line[:end], macro, line[end:])
	case rest != "":
		edit.Insert, edit.Text = false, line[:end]+" "+macro+";"+line[end:]
	}
	return t.variants(Proposal{[]Edit{edit}, note(symbol, repair), 1 << 20}, header)
}

var landing = regexp.MustCompile(`^\s*(?:(?:ASM_)?ENDBR|(ANNOTATE_NOENDBR))\b`)

// restored puts back a line that the patch took out. That also reaches into macros, where no label is spelled out.
func (t *text) restored(symbol string, repair rules.Repair) []Proposal {
	removed := surplus(t.old, t.lines)
	label, _ := t.label(symbol)
	var all []Proposal
	for n, line := range t.old {
		m := landing.FindStringSubmatch(line)
		if m == nil || !removed[line] {
			continue
		}
		at, gone := t.gap(n)
		was := map[bool]rules.Repair{true: rules.Annotate, false: rules.AddEndbr}[m[1] != ""]
		if !gone || repair == rules.AddEndbr && was == rules.Annotate {
			continue
		}
		p := Proposal{Edits: []Edit{{t.name, at, true, line}}, Note: note(symbol, was), rank: max(at-label, label-at)}
		if was != repair {
			p.Note = "It puts back a line that the patch removed; the choice between ENDBR and the annotation is a guess."
		}
		all = append(all, p)
	}
	return all
}

// gap finds the line of the new text that has the longest run of the same lines above it as old line
// n has, and reports whether old line n is missing after it.
func (t *text) gap(n int) (line int, gone bool) {
	const enough = 40
	best := 0
	for at := 1; at <= len(t.lines); at++ {
		run := 0
		for run < min(at, n, enough) && t.lines[at-1-run] == t.old[n-1-run] {
			run++
		}
		if cmp.Or(run-best, max(line-n, n-line)-max(at-n, n-at)) > 0 && run > 0 {
			best, line = run, at
		}
	}
	return line, best > 0 && (line == len(t.lines) || t.lines[line] != t.old[n])
}
