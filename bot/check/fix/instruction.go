package fix

import (
	"regexp"
	"strings"

	"kvet/rules"
)

// The first group of each is the instruction. It starts a statement, and ends one.
const (
	statementStart = `(?:^|[;:"]|\\[nt])\s*`
	statementEnd   = `\s*(?:$|[;"#]|/[*/]|\\)`
)

var (
	bareReturn   = regexp.MustCompile(statementStart + `((?:repz?;?\s+)?retq?)` + statementEnd)
	indirectJump = regexp.MustCompile(statementStart + `((?:notrack\s+)?jmpq?\s+\*(?:[^;"\\#/]|\\\w)*?)` + `\s*(?:$|[;"#]|/[*/]|\\[n\s])`)
)

// A rewriter repairs the instruction in line[start:end]. It names the header that the new line needs, if any.
type rewriter func(line string, start, end int) (rewritten, header string)

// atInstruction proposes each line that has the instruction: first those that the patch brought, and
// among them the nearest after the finding's line or symbol.
func (t *text) atInstruction(f rules.Finding, pattern *regexp.Regexp, rewrite rewriter) []Proposal {
	anchor, _ := t.label(f.Symbol)
	if f.File == t.name && f.Line > 0 {
		anchor = f.Line - 1
	}
	added := surplus(t.lines, t.old)
	var all []Proposal
	for n, line := range t.lines {
		at := pattern.FindStringSubmatchIndex(line)
		if at == nil {
			continue
		}
		start, end := at[2], at[3]
		mayBeAssembly := t.assembly || inString(line, start) || strings.HasSuffix(t.name, ".h")
		if !mayBeAssembly {
			continue
		}
		rank := n - anchor
		if anchor < 0 || n < anchor {
			rank = unrelated
		}
		if !added[line] && rank != 0 {
			rank += 2 * unrelated
		}
		rewritten, header := rewrite(line, start, end)
		p := Proposal{Edits: []Edit{t.replace(n, rewritten)}, rank: rank}
		all = append(all, t.variants(p, header)...)
	}
	return all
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
