package csource

import (
	"bytes"
	"regexp"
)

// A Setting says whether a macro is defined in every source, or in none. If neither is sure, it is not known.
type Setting func(macro string) (defined, known bool)

// WithoutInactive returns a file without the lines of the branches that are sure to be inactive. Their own #if or
// #else stays. It knows only those that test one macro.
func WithoutInactive(src []byte, setting Setting) []byte {
	lines := Lines(src)
	// inactive has the outcome for each branch so far, and taken whether it or one before it in its #if is sure to hold.
	inactive, taken := map[*Branch]bool{}, map[*Branch]bool{}
	var kept []byte
	n := 0
	for text := range bytes.Lines(src) {
		b := lines[n].Branch
		n++
		if _, seen := inactive[b]; b != nil && !seen {
			holds, known := b.holds(setting)
			taken[b] = taken[b.Previous] || known && holds
			inactive[b] = inactive[b.Parent] || taken[b.Previous] || known && !holds
		}
		if b != nil && n <= b.lastLine {
			b = b.Parent
		}
		if !inactive[b] {
			kept = append(kept, text...)
		}
	}
	return kept
}

// oneMacro matches a directive as a Branch has it, with a space between its tokens.
var oneMacro = regexp.MustCompile(`^#(?:if(n?)def (\w+)|(?:el)?if (! )?(defined|IS_ENABLED) \( (\w+) \))$`)

func (b *Branch) holds(setting Setting) (holds, known bool) {
	m := oneMacro.FindStringSubmatch(b.Directive)
	if m == nil {
		return false, false
	}
	negated, macro := m[1]+m[3] != "", m[2]+m[5]
	holds, known = setting(macro)
	if m[4] == "IS_ENABLED" && known && !holds {
		holds, known = setting(macro + "_MODULE")
	}
	return holds != negated, known
}
