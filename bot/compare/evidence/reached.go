package evidence

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A further target is built for lines that nothing else compiles. If the series breaks their object there,
// the error is the verdict on them, provided that the compiler got to them.

// ifReached takes the outcome of a line whose objects do not compile, and marks it if that is so.
func (f *fileCheck) ifReached(ctx context.Context, failed *outcome, at int) (*outcome, error) {
	object := failed.failed[0]
	if f.BrokenAlready(object) {
		return failed, nil
	}
	if !isBuildFile(f.file) {
		branch := f.after.branchAt(at)
		reached, err := f.after.reachedIn(ctx, f.After.Output(object), branch)
		if err != nil {
			return nil, err
		}
		if !reached {
			passed := *failed
			passed.unbuilt = branch != nil // which another target may take
			return f.share(fmt.Sprint("passed over in ", object, " ", passed.unbuilt), passed), nil
		}
	}
	marked := *failed
	marked.reached = true
	return f.share("reached in "+object, marked), nil
}

// reachedIn reports whether the compiler read the branch, in an object that it then refused.
func (v *version) reachedIn(ctx context.Context, out *kbuild.Output, b *csource.Branch) (bool, error) {
	if b == nil && out.Unit.Source == v.file || v.hasErrorIn(out, b) {
		return true, nil
	}
	if b == nil {
		return false, nil
	}
	if v.markersOfFailed == nil {
		macros, err := kbuild.ProbeOf(v.results.Kernel).Macros(ctx, out.Unit, v.file, csource.Probe(v.text(), v.cLines))
		if err != nil {
			return false, err
		}
		v.markersOfFailed = append([]byte{}, markersIn(macros)...)
	}
	return bytes.Contains(v.markersOfFailed, []byte(b.Marker())), nil
}

// hasErrorIn reports whether the compiler names a line of the branch, or of one inside it.
func (v *version) hasErrorIn(out *kbuild.Output, b *csource.Branch) bool {
	return slices.ContainsFunc(rules.CheckFailure(rules.Failure{Log: out.Failure}), func(f rules.Finding) bool {
		if f.File != v.file {
			return false
		}
		inner := v.branchAt(f.Line - 1)
		for inner != nil && inner != b {
			inner = inner.Parent
		}
		return inner == b
	})
}
