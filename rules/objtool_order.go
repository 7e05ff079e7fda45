package rules

import "regexp"

// objtool does not say all that it could. It decodes an object, and gives up at the first error in that.
// It then follows each function's branches, and has one warning for a function. Only if that brought none
// does it look for code that no branch reached, and in 6.1 it stops at the first such place.
var (
	ofBranches = regexp.MustCompile(`stack|UACCESS|with DF set|STD$|CLD$|CFI|frame pointer|BP used|falls through|` +
		`unexpected end of section|in callable function|ELF size annotation|instrumentation|found in \w+ build|no-cfi`)
	ofUnreachedCode = regexp.MustCompile(`unreachable instruction|__noreturn`)
	// This check comes after all the others.
	ofSpeculation = regexp.MustCompile(`missing int3`)
)

// Hides reports whether objtool, having printed one warning about an object, may leave another unsaid.
func Hides(printed, unsaid Finding) bool {
	sameFunction := BaseName(printed.Symbol) == BaseName(unsaid.Symbol)
	switch {
	case ofSpeculation.MatchString(printed.Message):
		return sameFunction && ofSpeculation.MatchString(unsaid.Message)
	case ofUnreachedCode.MatchString(printed.Message):
		return ofUnreachedCode.MatchString(unsaid.Message) || sameFunction && ofSpeculation.MatchString(unsaid.Message)
	case ofBranches.MatchString(printed.Message):
		return sameFunction || ofUnreachedCode.MatchString(unsaid.Message)
	}
	return true // it may be an error in decoding
}
