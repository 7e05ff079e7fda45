package fix

import (
	"regexp"
	"strings"

	"kvet/rules"
)

func note(symbol string, repair rules.Repair) string {
	switch repair {
	case rules.AddEndbr:
		return symbol + " gets ENDBR, as it is exported or reached by an indirect branch."
	case rules.Annotate:
		return symbol + " gets ANNOTATE_NOENDBR, as its address is compared or returned to, and no call through it was seen."
	}
	return "ENDBR for " + symbol + " is a guess: its address is kept or passed on. If nothing branches to it, use ANNOTATE_NOENDBR."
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
	rest := strings.TrimSpace(line[end:])
	endsLine := rest == "" || quoted && emptyAfter.FindString(rest) == rest
	var edit Edit
	switch {
	case endsLine:
		edit = t.insertAfter(n, "\t"+macro+"\n")
	case quoted:
		edit = t.replace(n, splice(line[:end], macro, line[end:]))
	default:
		edit = t.replace(n, line[:end]+" "+macro+";"+line[end:])
	}
	p := Proposal{Edits: []Edit{edit}, Note: note(symbol, repair), BareEndbr: repair != rules.Annotate, rank: unrelated}
	return t.variants(p, header)
}

var endbrOrAnnotation = regexp.MustCompile(`^\s*(?:(?:ASM_)?ENDBR|ANNOTATE_NOENDBR)\b`)

// restored puts back a line that the patch took out. That also reaches into macros, where no label is spelled out.
func (t *text) restored(symbol string, repair rules.Repair) []Proposal {
	removed := surplus(t.old, t.lines)
	label, _ := t.label(symbol)
	var all []Proposal
	for n, line := range t.old {
		macro := endbrOrAnnotation.FindString(line)
		if macro == "" || !removed[line] {
			continue
		}
		was := rules.AddEndbr
		if strings.HasSuffix(macro, "ANNOTATE_NOENDBR") {
			was = rules.Annotate
		}
		at, gone := t.formerPlace(n)
		if !gone || repair == rules.AddEndbr && was == rules.Annotate {
			continue
		}
		p := Proposal{Edits: []Edit{t.insertAfter(at-1, line)}, Note: note(symbol, was), rank: distance(at, label)}
		if was != repair {
			p.Note = "It puts back a line that the patch removed; the choice between ENDBR and the annotation is a guess."
		}
		all = append(all, p)
	}
	return all
}

// formerPlace finds the index in the new text that has the longest run of the same lines above it as
// old line n has, and reports whether that old line is missing there.
func (t *text) formerPlace(n int) (place int, gone bool) {
	const enough = 40
	longest := 0
	for at := 1; at <= len(t.lines); at++ {
		run := 0
		for run < min(at, n, enough) && t.lines[at-1-run] == t.old[n-1-run] {
			run++
		}
		nearer := distance(at, n) < distance(place, n)
		if run > longest || run > 0 && run == longest && nearer {
			longest = run
			place = at
		}
	}
	if longest == 0 {
		return 0, false
	}
	return place, place == len(t.lines) || t.lines[place] != t.old[n]
}

func distance(a, b int) int { return max(a-b, b-a) }
