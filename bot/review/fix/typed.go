package fix

import (
	"regexp"
	"slices"
	"strings"
)

const (
	plainStart = "SYM_FUNC_START("
	typedStart = "SYM_TYPED_FUNC_START("
)

// typed starts the symbol with SYM_TYPED_FUNC_START. That emits an ENDBR, so a bare one after it goes.
func (t *text) typed(symbol string) []Proposal {
	n, _ := t.label(symbol)
	if n < 0 || !t.assembly || !strings.Contains(t.lines[n], plainStart) {
		return nil
	}
	return []Proposal{t.addType(n, symbol+" gets SYM_TYPED_FUNC_START, as C takes its address. That gives it "+t.typeBrings()+".")}
}

// retyped puts back a SYM_TYPED_FUNC_START that the patch replaced. That also reaches into macros, where
// the function's name is a parameter.
func (t *text) retyped(symbol string) []Proposal {
	removed := surplus(t.old, t.lines)
	label, _ := t.label(symbol)
	var all []Proposal
	for n, line := range t.lines {
		fits := label < 0 || n == label
		if fits && strings.Contains(line, plainStart) && removed[strings.Replace(line, plainStart, typedStart, 1)] {
			all = append(all, t.addType(n, "It puts back SYM_TYPED_FUNC_START, which gives "+symbol+" "+t.typeBrings()+"."))
		}
	}
	return all
}

// typeBrings says what SYM_TYPED_FUNC_START has that SYM_FUNC_START lacks.
func (t *text) typeBrings() string {
	if slices.Contains(strings.Split(t.name, "/"), "arm64") {
		return "a kCFI type"
	}
	return "ENDBR and a kCFI type"
}

var bareEndbr = regexp.MustCompile(`^\s*ENDBR\s*$`)

func (t *text) addType(n int, note string) Proposal {
	p := Proposal{Note: note, Typed: true, rank: first}
	p.Edits = []Edit{t.replace(n, strings.Replace(t.lines[n], plainStart, typedStart, 1))}
	if n+1 < len(t.lines) && bareEndbr.MatchString(t.lines[n+1]) {
		p.Edits = append(p.Edits, t.replace(n+1, ""))
	}
	// Without the header the macro does not expand, so that is tried only where there is no place for it.
	variants := t.variants(p, "linux/cfi_types.h")
	return variants[len(variants)-1]
}
