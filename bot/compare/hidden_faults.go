package compare

import (
	"slices"

	"kvet/rules"
)

// A finding that a build lacks need not be absent from the code. Its object may not compile, and objtool
// may have crashed, or have stopped at another warning.

// MayHide reports whether the build could have a fault without showing it. The other build, if any, does show it,
// so the warnings of that do not hide it.
func (b *Build) MayHide(f rules.Finding, other *Build) bool {
	v := b.versions[f.Object]
	switch {
	case b.AnyFailed(f):
		return true
	case v == nil || f.Scope() != rules.ObjtoolScope:
		return false
	case v.objtool.Trouble != "":
		return true
	}
	var printed []rules.Finding
	if other != nil {
		printed = rules.CheckValidation(other.validations[f.Object])
	}
	others := subtract(printed, rules.CheckValidation(b.validations[f.Object]), b.defines).introduced
	return slices.ContainsFunc(others, func(warning rules.Finding) bool { return rules.Hides(warning, f) })
}

// OnlyRevealed reports whether a new warning of objtool may have been in the earlier tree, which compiled.
func (r *Result) OnlyRevealed(f rules.Finding) bool {
	return r.Broken == nil && !r.Before.AnyFailed(f) && r.Before.MayHide(f, r.After)
}
