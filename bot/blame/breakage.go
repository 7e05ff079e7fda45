package blame

import (
	"context"
	"maps"
	"slices"

	"kvet/bot/compare"
	"kvet/rules"
)

// This is the part of the tracker for the time in which an object does not compile. A compile error can
// hide other faults, and it can cause what looks like more.

// mendsAnything reports whether a compile error has gone from one of the finding's objects.
func mendsAnything(r *compare.Result, f rules.Finding) bool {
	return slices.ContainsFunc(r.Gone, func(old rules.Finding) bool {
		return old.IsCompileError() && slices.Contains(f.Objects(), old.Object)
	})
}

// reveal reports whether a finding is one that had only been hidden, and if so opens that again.
func (t *Tracker) reveal(found rules.Finding, r *compare.Result) bool {
	for _, f := range t.faults {
		same := compare.PlaceOf(f.latest) == compare.PlaceOf(found) || found.IsToolWarning() && compare.IdentityOf(f.latest) == compare.IdentityOf(found)
		if f.hidden && same {
			f.latest = found
			f.Watch = r.Watch(found)
			f.hidden = false
			f.showing = true
			f.FixedBy = 0
			return true
		}
	}
	return false
}

// needsConfirming reports whether a new fault may be no more than the effect of a compile error.
func (t *Tracker) needsConfirming(ctx context.Context, r *compare.Result, f *Fault) (bool, error) {
	if !f.IsCompileError() {
		return r.After.AnyFailed(f.Finding), nil // it was seen with the help of a last good object
	}
	earlier := t.earlierErrors(f)
	if len(earlier) == 0 {
		return false, nil
	}
	// It is its own fault if it is still there with those patches taken out.
	p := t.probe(f.latest, f.Watch)
	trial := p.Tree
	for step := t.step - 1; step > 0; step-- {
		if !slices.Contains(earlier, t.series.Patches[step]) {
			continue
		}
		var ok bool
		if trial, ok = undo(trial, p.editsOf(t.series.Trees[step-1], t.series.Trees[step]), restore); !ok {
			return true, nil
		}
	}
	answer, err := p.Test(ctx, trial)
	return answer != Happened, err
}

// earlierErrors returns the patches before a compile error's own whose errors its object still has.
func (t *Tracker) earlierErrors(f *Fault) []int {
	var patches []int
	for _, other := range t.faults {
		same := other.IsCompileError() && other.latest.Object == f.latest.Object
		if same && other.showing && other.Patch < f.Patch && !slices.Contains(patches, other.Patch) {
			patches = append(patches, other.Patch)
		}
	}
	return patches
}

// confirm settles what had to wait for objects to compile.
func (t *Tracker) confirm(r *compare.Result) {
	for _, f := range t.faults {
		switch {
		case f.hidden && f.IsToolWarning():
			f.hidden = r.After.MayHide(f.latest, nil)
			if !f.hidden {
				f.FixedBy = t.series.Patches[t.step]
			}
		case f.hidden:
			// After a fatal error the compiler stops, so the absence of others shows nothing.
			if f.FixedBy == 0 && !r.After.StoppedEarly(f.latest.Object) {
				f.FixedBy = t.series.Patches[t.step]
			}
			f.hidden = r.After.Failed(f.latest.Object)
		case !f.unconfirmed || !f.showing:
		case f.IsCompileError():
			f.unconfirmed = len(t.earlierErrors(f)) > 0
		case !r.After.AnyFailed(f.latest):
			f.unconfirmed = false
			// Its place was read from the last good object, and the source has changed since.
			r.After.Locate(&f.latest)
			f.TargetFile = f.latest.TargetFile
		}
	}
}

func (t *Tracker) noteBrokenObjects(r *compare.Result) {
	maps.DeleteFunc(t.broken, func(object string, _ int) bool { return !r.After.Failed(object) })
	for _, out := range r.After.Outputs {
		if out.Failed() && !r.Before.Failed(out.Unit.Object) {
			t.broken[out.Unit.Object] = t.built
		}
	}
}
