package review

import (
	"slices"

	"kvet/rules"
)

// A finding that a build lacks need not be absent from the code. Its object may not compile, and objtool
// may have crashed, or have stopped at another warning.

// mayHide reports whether the build could have a fault without showing it. printed are objtool's warnings
// from a build that does show it, which therefore do not hide it.
func (b *build) mayHide(f rules.Finding, printed []rules.Finding) bool {
	if b.anyFailed(f) {
		return true
	}
	out := b.Output(f.Object)
	if out == nil || rules.Of(f).Scope() != rules.ObjtoolScope {
		return false
	}
	if out.Validation.Trouble != "" {
		return true
	}
	others := subtract(printed, b.objtoolWarnings(f.Object), b.defines).introduced
	return slices.ContainsFunc(others, func(other rules.Finding) bool { return rules.Hides(other, f) })
}

// objtoolWarnings includes those that a report leaves to another rule.
func (b *build) objtoolWarnings(object string) []rules.Finding {
	return rules.CheckValidation(b.validations[object])
}

// onlyHidden reports whether a finding that has gone may still be in the later tree.
func (v *verdict) onlyHidden(old rules.Finding) bool {
	return v.after.mayHide(old, v.before.objtoolWarnings(old.Object))
}

// onlyRevealed reports whether a new warning of objtool may have been in the earlier tree, which compiled.
func (v *verdict) onlyRevealed(f rules.Finding) bool {
	return !v.before.anyFailed(f) && v.before.mayHide(f, v.after.objtoolWarnings(f.Object))
}
