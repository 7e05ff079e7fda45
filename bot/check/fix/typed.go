package fix

import (
	"regexp"
	"strings"

	"kvet/rules"
)

const (
	plainStart = "SYM_FUNC_START("
	typedStart = "SYM_TYPED_FUNC_START("
)

// typed starts the target with SYM_TYPED_FUNC_START. That emits an ENDBR, so a bare one after it goes.
func (t *text) typed(f rules.Finding) []Proposal {
	n, _ := t.label(f.Target)
	if n < 0 || !t.assembly || !strings.Contains(t.lines[n], plainStart) {
		return nil
	}
	return []Proposal{t.addType(n, f.Target+" gets SYM_TYPED_FUNC_START, as C takes its address. That gives it "+typeBrings(f)+".")}
}

// retyped puts back a SYM_TYPED_FUNC_START that the patch replaced. That also reaches into macros, where
// the function's name is a parameter.
func (t *text) retyped(f rules.Finding) []Proposal {
	removed := surplus(t.old, t.lines)
	label, _ := t.label(f.Target)
	var all []Proposal
	for n, line := range t.lines {
		fits := label < 0 || n == label
		if fits && strings.Contains(line, plainStart) && removed[strings.Replace(line, plainStart, typedStart, 1)] {
			all = append(all, t.addType(n, "It puts back SYM_TYPED_FUNC_START, which gives "+f.Target+" "+typeBrings(f)+"."))
		}
	}
	return all
}

// typeBrings says what SYM_TYPED_FUNC_START does for the finding. One that wants just a type may be of any architecture.
func typeBrings(f rules.Finding) string {
	if f.Repair == rules.AddType {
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
