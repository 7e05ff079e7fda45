package review

import (
	"context"
	"fmt"
	"slices"

	"kvet/bot/review/plan"
	"kvet/objcheck"
	"kvet/rules"
)

// A tracker follows findings through a series: which patch brings each, and which takes it away.
// It counts steps from 0, where reports count patches from 1.
type tracker struct {
	change *Change
	faults []*fault
	// repaired are faults of the base that a patch removed. If a later one puts them back, they are not new.
	repaired []rules.Identity
	// broken are the objects that a patch has broken, and none has mended yet.
	broken map[string]brokenObject
	// kbuild is the failure of Kbuild itself, while there is one, and kbuildSince the step that brought it.
	kbuild      *fault
	kbuildSince int
}

type brokenObject struct {
	since    int
	lastGood *objcheck.Object
}

// A fault is a finding that the series has brought.
type fault struct {
	rules.Finding
	// latest is how the last build that showed it did. Code moves, and is renamed.
	latest  rules.Finding
	objects []plan.Choice
	// showing means that the last build has it.
	showing bool
	// hidden marks a compile error or a tool's warning that has gone while something may only hide it: an
	// error in its object, or another warning of objtool.
	hidden bool
	// unconfirmed means that it was seen only while something that it rests on did not compile. If that
	// remains so, it is not reported.
	unconfirmed bool
}

func newTracker(c *Change) *tracker { return &tracker{change: c, broken: map[string]brokenObject{}} }

// watched returns the objects that the next comparison must build.
func (t *tracker) watched() []plan.Choice {
	var objects []plan.Choice
	for _, f := range t.faults {
		if f.showing || f.hidden {
			objects = append(objects, f.objects...)
		}
	}
	return objects
}

func (t *tracker) lastGoodObjects() map[string]*objcheck.Object {
	objects := map[string]*objcheck.Object{}
	for name, b := range t.broken {
		objects[name] = b.lastGood
	}
	return objects
}

// open returns the faults that the series leaves.
func (t *tracker) open() []*fault {
	return slices.DeleteFunc(slices.Clone(t.faults), func(f *fault) bool { return !f.showing || f.unconfirmed })
}

func (t *tracker) patchOf(step int) int { return t.change.Steps[step].Patch.Number }

func (t *tracker) add(f rules.Finding, step int) *fault {
	added := &fault{Finding: f, latest: f}
	added.Patch = t.patchOf(step)
	if t.change.Doubtful && rules.Of(f).DependsOnBase {
		added.Severity = rules.Warning
		added.Advice = "A prerequisite of the series was not at hand, which may be the cause."
	}
	t.faults = append(t.faults, added)
	return added
}

// noteBrokenBuild takes the failure of Kbuild on a step, which leaves nothing to compare.
func (t *tracker) noteBrokenBuild(step int, f rules.Finding) {
	if t.kbuild == nil {
		newKconfigFiles(t.change.Start).locate(&f, t.change.treeBefore(step), t.change.Steps[step].Commit.Tree)
		t.kbuild = t.add(f, step)
		t.kbuildSince = step
	}
}

// blame pins what a comparison has found to the steps that brought or repaired it.
func (t *tracker) blame(ctx context.Context, w *workspace, step int, v *verdict) error {
	if v.after != nil {
		if err := w.refine(ctx, v); err != nil {
			return err
		}
		search := &culpritSearch{workspace: w, change: t.change, last: step}
		if err := t.follow(ctx, search, v); err != nil {
			return err
		}
		if err := t.addIntroduced(ctx, search, v); err != nil {
			return err
		}
		t.confirm(v, step)
		t.noteBrokenObjects(step, v)
	}
	if t.kbuild != nil {
		t.kbuild.FixedBy = t.patchOf(step)
		t.kbuild = nil
	}
	return nil
}

// firstSuspect returns the earliest step whose effect on the objects is only now seen.
func (t *tracker) firstSuspect(step int, objects []string) int {
	first := step
	if t.kbuild != nil {
		first = t.kbuildSince
	}
	for _, object := range objects {
		if b, ok := t.broken[object]; ok {
			first = min(first, b.since)
		}
	}
	return first
}

// follow closes the faults that have gone, and notes where the others now are.
func (t *tracker) follow(ctx context.Context, search *culpritSearch, v *verdict) error {
	waiting := map[place][]*fault{}
	for _, f := range t.faults {
		if f.showing {
			waiting[placeOf(f.latest)] = append(waiting[placeOf(f.latest)], f)
		}
	}
	take := func(old rules.Finding) *fault {
		queue := waiting[placeOf(old)]
		if len(queue) == 0 {
			return nil
		}
		waiting[placeOf(old)] = queue[1:]
		return queue[0]
	}
	for _, old := range v.gone {
		f := take(old)
		if f == nil {
			if !isCompileError(old) {
				t.repaired = append(t.repaired, identityOf(old))
			}
			continue
		}
		if isCompileError(old) || isToolWarning(old) && v.onlyHidden(old) {
			f.showing = false
			f.hidden = true // until confirm has looked at its object
			continue
		}
		if err := t.close(ctx, search, f); err != nil {
			return err
		}
	}
	for _, p := range v.kept {
		if f := take(p.old); f != nil {
			f.latest = p.now
			f.objects = v.after.involved(p.now)
		}
	}
	return nil
}

func (t *tracker) close(ctx context.Context, search *culpritSearch, f *fault) error {
	f.showing = false
	step, err := search.whoRepaired(ctx, f, t.firstSuspect(search.last, f.latest.Objects()))
	f.FixedBy = t.patchOf(step)
	return err
}

func (t *tracker) addIntroduced(ctx context.Context, search *culpritSearch, v *verdict) error {
	for _, found := range v.introduced {
		if n := slices.Index(t.repaired, identityOf(found)); n >= 0 {
			t.repaired = slices.Delete(t.repaired, n, n+1)
			continue
		}
		if t.reveal(found, v.after) {
			continue
		}
		first := t.firstSuspect(search.last, found.Objects())
		if t.kbuild == nil && !mendsAnything(v, found) {
			first = search.last // so nothing was hiding it
		}
		step, certain, err := search.whoBrought(ctx, found, v.after.involved(found), first)
		if err != nil {
			return err
		}
		f := t.add(found, step)
		f.showing = true
		f.objects = v.after.involved(found)
		f.unconfirmed, err = t.needsConfirming(ctx, search, v, f)
		if err != nil {
			return err
		}
		if !certain {
			f.Severity = rules.Warning
			f.Advice += fmt.Sprintf(" The code does not compile before patch %d, so any patch from %d on may have brought this.",
				t.patchOf(search.last), t.patchOf(first))
		}
	}
	return nil
}

// findings returns what is to be reported. Of the compile errors that one patch brings to an object, that
// is the first of those that last longest.
func (t *tracker) findings() []rules.Finding {
	type breakage struct {
		object string
		patch  int
	}
	shown := map[breakage]int{}
	var findings []rules.Finding
	for _, f := range t.faults {
		if f.unconfirmed {
			continue
		}
		if !isCompileError(f.Finding) {
			findings = append(findings, f.Finding)
			continue
		}
		n, seen := shown[breakage{f.Object, f.Patch}]
		if !seen {
			shown[breakage{f.Object, f.Patch}] = len(findings)
			findings = append(findings, f.Finding)
		} else if outlasts(f.Finding, findings[n]) {
			findings[n] = f.Finding
		}
	}
	findings = slices.DeleteFunc(findings, repeatedWarning())
	for n := range findings {
		// Repaired within the series, a fault hurts only bisection.
		if f := &findings[n]; f.FixedBy != 0 && f.Severity == rules.Error {
			f.Severity = rules.Warning
		}
	}
	return findings
}

func outlasts(a, b rules.Finding) bool {
	return b.FixedBy != 0 && (a.FixedBy == 0 || a.FixedBy > b.FixedBy)
}
