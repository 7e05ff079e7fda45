package fix

import (
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git/linediff"

	"kvet/bot/locate/csource"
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
	// Typed means that it gives a function a kCFI type, which only a build with kCFI shows.
	Typed bool
	// BareEndbr means that it adds an ENDBR which was not there before the patch, and no type.
	BareEndbr bool
	rank      int // lower is likelier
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
		case rules.AddBarrier:
			all = append(all, t.barriers(f)...)
		case rules.AddPadForCall:
			all = append(all, t.pads(f.Target, "bti c")...)
		case rules.AddPadForJump:
			all = append(all, t.pads(f.Target, "bti j")...)
		case rules.GuessEndbr, rules.Annotate, rules.AddEndbr:
			all = append(all, t.retyped(f)...)
			all = append(all, t.restored(f.Target, repair)...)
			all = append(all, t.atLabel(f.Target, repair)...)
		case rules.AddType:
			all = append(all, t.retyped(f)...)
			all = append(all, t.typed(f)...)
		}
	}
	slices.SortStableFunc(all, func(a, b Proposal) int { return a.rank - b.rank })
	return all
}

// These rank a proposal before and after all those that are some number of lines from the fault.
const first, unrelated = -1, 1 << 20

// A text is a Source, in lines.
type text struct {
	name       string
	lines, old []string
	assembly   bool
}

func newText(s Source) *text {
	return &text{name: s.Name, lines: linediff.Split(s.New), old: linediff.Split(s.Old), assembly: csource.IsAssembly(s.Name)}
}

// replace and insertAfter take the index of a line.
func (t *text) replace(n int, with string) Edit { return Edit{File: t.name, Line: n + 1, Text: with} }

func (t *text) insertAfter(n int, line string) Edit {
	return Edit{File: t.name, Line: n + 1, Insert: true, Text: line}
}

// surplus returns the lines that a has more often than b.
func surplus(a, b []string) map[string]bool {
	count := map[string]int{}
	for _, line := range b {
		count[line]++
	}
	more := map[string]bool{}
	for _, line := range a {
		count[line]--
		if count[line] < 0 {
			more[line] = true
		}
	}
	return more
}

// label returns the index of the line that defines the symbol, and where in it the definition ends.
func (t *text) label(symbol string) (line, end int) {
	name := regexp.QuoteMeta(string([]rune(symbol))) // the assembler takes bytes that a pattern cannot have
	definition := regexp.MustCompile(`\bSYM_\w*(?:START|LABEL)\w*\(\s*` + name + `\s*[,)].*|(?:^|[\s;"]|\\[nt])` + name + `:`)
	for n, line := range t.lines {
		if at := definition.FindStringIndex(line); at != nil {
			return n, at[1]
		}
	}
	return -1, 0
}

// variants adds to a proposal one that also includes the header with its macro, if the file does not.
func (t *text) variants(p Proposal, header string) []Proposal {
	last := -1
	for n, line := range t.lines[:p.Edits[0].Line] {
		if strings.HasPrefix(line, "#include <") || n == 0 && strings.Contains(line, "SPDX") {
			last = n
		}
	}
	include := "#include <" + header + ">\n"
	if header == "" || last < 0 || slices.Contains(t.lines, include) {
		return []Proposal{p}
	}
	including := p
	including.Edits = append(slices.Clone(p.Edits), t.insertAfter(last, include))
	return []Proposal{p, including}
}

func inString(line string, at int) bool {
	quotes := strings.Count(line[:at], `"`) - strings.Count(line[:at], `\"`)
	return quotes%2 == 1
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
