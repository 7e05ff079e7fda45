package review

import (
	"context"
	"slices"

	"kvet/bot/review/plan"
	"kvet/rules"
)

// This is the part of the tracker for the time in which an object does not compile. A compile error can
// hide other faults, and it can cause what looks like more.

// mendsAnything reports whether a compile error has gone from one of the finding's objects.
func mendsAnything(v *verdict, f rules.Finding) bool {
	return slices.ContainsFunc(v.gone, func(old rules.Finding) bool {
		return isCompileError(old) && slices.Contains(f.Objects(), old.Object)
	})
}

// reveal reports whether a finding is one that had only been hidden, and if so opens that again.
func (t *tracker) reveal(found rules.Finding, in *build) bool {
	for _, f := range t.faults {
		same := placeOf(f.latest) == placeOf(found) || isToolWarning(found) && identityOf(f.latest) == identityOf(found)
		if f.hidden && same {
			f.latest = found
			f.objects = in.involved(found)
			f.hidden = false
			f.showing = true
			f.FixedBy = 0
			return true
		}
	}
	return false
}

// needsConfirming reports whether a new fault may be no more than the effect of a compile error.
func (t *tracker) needsConfirming(ctx context.Context, search *culpritSearch, v *verdict, f *fault) (bool, error) {
	if !isCompileError(f.Finding) {
		return v.after.anyFailed(f.Finding), nil // it was seen with the help of a last good object
	}
	earlier := t.earlierErrors(f)
	if len(earlier) == 0 {
		return false, nil
	}
	independent, err := search.showsWithout(ctx, f, earlier)
	return !independent, err
}

// earlierErrors returns the patches before a compile error's own whose errors its object still has.
func (t *tracker) earlierErrors(f *fault) []int {
	var patches []int
	for _, other := range t.faults {
		same := isCompileError(other.Finding) && other.latest.Object == f.latest.Object
		if same && other.showing && other.Patch < f.Patch && !slices.Contains(patches, other.Patch) {
			patches = append(patches, other.Patch)
		}
	}
	return patches
}

// confirm settles what had to wait for objects to compile.
func (t *tracker) confirm(v *verdict, step int) {
	for _, f := range t.faults {
		switch {
		case f.hidden && isToolWarning(f.Finding):
			f.hidden = v.after.mayHide(f.latest, nil)
			if !f.hidden {
				f.FixedBy = t.patchOf(step)
			}
		case f.hidden:
			// After a fatal error the compiler stops, so the absence of others shows nothing.
			if f.FixedBy == 0 && !v.after.stoppedEarly(f.latest.Object) {
				f.FixedBy = t.patchOf(step)
			}
			f.hidden = v.after.Failed(f.latest.Object)
		case !f.unconfirmed || !f.showing:
		case isCompileError(f.Finding):
			f.unconfirmed = len(t.earlierErrors(f)) > 0
		case !v.after.anyFailed(f.latest):
			f.unconfirmed = false
			// Its place was read from the last good object, and the source has changed since.
			v.after.locate(&f.latest)
			f.TargetFile = f.latest.TargetFile
		}
	}
}

func (t *tracker) noteBrokenObjects(step int, v *verdict) {
	watched := t.watched()
	for object := range t.broken {
		stillWatched := slices.ContainsFunc(watched, func(c plan.Choice) bool { return c.Object == object })
		if !v.after.Failed(object) || !stillWatched {
			delete(t.broken, object)
		}
	}
	for _, failure := range v.after.failures {
		object := failure.Object
		if !v.before.Failed(object) {
			t.broken[object] = brokenObject{since: t.firstSuspect(step, nil), lastGood: v.before.objects[object]}
		}
	}
}
