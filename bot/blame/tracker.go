package blame

import (
	"context"
	"fmt"
	"slices"

	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/rules"
)

// A Series is the patches that a Tracker follows. Step n leads from Trees[n-1] to Trees[n], and is numbered Patches[n].
type Series struct {
	Trees   []git.Tree
	Patches []int
	// Doubtful means that a prerequisite may be missing, so a compile error proves nothing.
	Doubtful bool
}

// A Tracker follows findings through a series, on one target: which patch brings each, and which takes it away.
type Tracker struct {
	series  Series
	builder *compare.Builder
	faults  []*Fault
	// step is the latest, and built the latest tree that Kbuild could prepare before that.
	step, built int
	// repaired are faults of the base that a patch removed. If a later one puts them back, they are not new.
	repaired []rules.Identity
	// broken has, for the objects that a patch has broken and none has mended yet, the last tree before that.
	broken map[string]int
	// kbuild is the failure of Kbuild itself, while there is one.
	kbuild *Fault
}

// A Fault is a finding that the series has brought.
type Fault struct {
	rules.Finding
	Watch compare.Watch
	// latest is how the last build that showed it did. Code moves, and is renamed.
	latest rules.Finding
	// showing means that the last build has it.
	showing bool
	// hidden marks a compile error or a tool's warning that has gone while something may only hide it: an
	// error in its object, or another warning of objtool.
	hidden bool
	// unconfirmed means that it was seen only while something that it rests on did not compile. If that
	// remains so, it is not reported.
	unconfirmed bool
}

// NewTracker starts before the first patch.
func NewTracker(s Series, b *compare.Builder) *Tracker {
	return &Tracker{series: s, builder: b, broken: map[string]int{}}
}

// Request returns the comparison for the next step.
func (t *Tracker) Request() compare.Request {
	r := compare.Request{Before: t.series.Trees[t.built], After: t.series.Trees[t.step+1], LastGood: map[string]git.Tree{}}
	for _, f := range t.faults {
		if f.showing || f.hidden {
			r.Watch = r.Watch.And(f.Watch)
		}
	}
	for object, tree := range t.broken {
		r.LastGood[object] = t.series.Trees[tree]
	}
	return r
}

// Open returns the faults that the series leaves.
func (t *Tracker) Open() []*Fault {
	return slices.DeleteFunc(slices.Clone(t.faults), func(f *Fault) bool { return !f.showing || f.unconfirmed })
}

func (t *Tracker) add(f rules.Finding, step int) *Fault {
	added := &Fault{Finding: f, latest: f}
	added.Patch = t.series.Patches[step]
	if t.series.Doubtful && rules.Of(f).DependsOnBase {
		added.Severity = rules.Warning
		added.Advice = "A prerequisite of the series was not at hand, which may be the cause."
	}
	t.faults = append(t.faults, added)
	return added
}

// Blame takes the result of the next step, and pins what that has found to the steps that brought or repaired it.
func (t *Tracker) Blame(ctx context.Context, r *compare.Result) error {
	t.step++
	if r.Broken != nil {
		if t.kbuild == nil {
			t.kbuild = t.add(r.New[0], t.step)
		}
		return nil
	}
	if r.After != nil {
		if err := t.follow(ctx, r); err != nil {
			return err
		}
		if err := t.addNew(ctx, r); err != nil {
			return err
		}
		t.confirm(r)
		t.noteBrokenObjects(r)
	}
	if t.kbuild != nil {
		t.kbuild.FixedBy = t.series.Patches[t.step]
		t.kbuild = nil
	}
	t.built = t.step
	return nil
}

// lastSeen returns the latest tree before this step in which all the objects compiled.
func (t *Tracker) lastSeen(objects []string) int {
	last := t.built
	for _, object := range objects {
		if tree, isBroken := t.broken[object]; isBroken {
			last = min(last, tree)
		}
	}
	return last
}

func (t *Tracker) lineFrom(tree int) Line {
	return Line{Trees: t.series.Trees[tree : t.step+1], CleanStart: true}
}

func (t *Tracker) probe(f rules.Finding, w compare.Watch) *Probe {
	return &Probe{Builder: t.builder, Tree: t.series.Trees[t.step], Finding: f, Watch: w}
}

// follow closes the faults that have gone, and notes where the others now are.
func (t *Tracker) follow(ctx context.Context, r *compare.Result) error {
	waiting := map[compare.Place][]*Fault{}
	for _, f := range t.faults {
		if place := compare.PlaceOf(f.latest); f.showing {
			waiting[place] = append(waiting[place], f)
		}
	}
	take := func(old rules.Finding) *Fault {
		queue := waiting[compare.PlaceOf(old)]
		if len(queue) == 0 {
			return nil
		}
		waiting[compare.PlaceOf(old)] = queue[1:]
		return queue[0]
	}
	for _, old := range r.Gone {
		switch f := take(old); {
		case f == nil && old.IsCompileError():
		case f == nil:
			t.repaired = append(t.repaired, compare.IdentityOf(old))
		case old.IsCompileError() || old.IsToolWarning() && r.After.MayHide(old, r.Before):
			f.showing = false
			f.hidden = true // until confirm has looked at its object
		default:
			if err := t.close(ctx, f); err != nil {
				return err
			}
		}
	}
	for _, p := range r.Kept {
		if f := take(p.Old); f != nil {
			f.latest = p.Now
			f.Watch = r.Watch(p.Now)
		}
	}
	return nil
}

func (t *Tracker) close(ctx context.Context, f *Fault) error {
	f.showing = false
	// It was not repaired before it was brought.
	from := max(t.lastSeen(f.latest.Objects()), slices.Index(t.series.Patches, f.Patch))
	p := t.probe(f.latest, f.Watch)
	p.Repair = true
	step, certain, err := p.Find(ctx, t.lineFrom(from))
	f.FixedBy = t.series.Patches[t.step] // by which it is repaired, if no sooner
	if certain {
		f.FixedBy = t.series.Patches[from+step]
	}
	return err
}

func (t *Tracker) addNew(ctx context.Context, r *compare.Result) error {
	for _, found := range r.New {
		if n := slices.Index(t.repaired, compare.IdentityOf(found)); n >= 0 {
			t.repaired = slices.Delete(t.repaired, n, n+1)
			continue
		}
		if t.reveal(found, r) {
			continue
		}
		from := t.built
		if t.kbuild != nil || mendsAnything(r, found) { // or else nothing was hiding it
			from = t.lastSeen(found.Objects())
		}
		line := t.lineFrom(from)
		step, certain, err := t.probe(found, r.Watch(found)).Find(ctx, line)
		if err != nil {
			return err
		}
		// Whoever wrote the line is the likeliest, but a macro or a label elsewhere may be the cause.
		if author, ok := line.authorOf(found.File, found.Line); ok && !certain {
			step = author
		}
		f := t.add(found, from+step)
		f.showing = true
		f.Watch = r.Watch(found)
		if f.unconfirmed, err = t.needsConfirming(ctx, r, f); err != nil {
			return err
		}
		if !certain {
			f.Severity = rules.Warning
			f.Advice += fmt.Sprintf(" The code does not compile before patch %d, so any patch from %d on may have brought this.",
				t.series.Patches[t.step], t.series.Patches[from+1])
		}
	}
	return nil
}

// Findings returns what is to be reported. Of the compile errors that one patch brings to an object, that
// is the first of those that last longest.
func (t *Tracker) Findings() []rules.Finding {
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
		if !f.IsCompileError() {
			findings = append(findings, f.Finding)
			continue
		}
		n, seen := shown[breakage{f.Object, f.Patch}]
		if !seen {
			shown[breakage{f.Object, f.Patch}] = len(findings)
			findings = append(findings, f.Finding)
		} else if Outlasts(f.Finding, findings[n]) {
			findings[n] = f.Finding
		}
	}
	findings = slices.DeleteFunc(findings, compare.RepeatedWarning())
	for n := range findings {
		// Repaired within the series, a fault hurts only bisection.
		if f := &findings[n]; f.FixedBy != 0 && f.Severity == rules.Error {
			f.Severity = rules.Warning
		}
	}
	return findings
}

// Outlasts reports whether a series repairs one finding later than another, or never.
func Outlasts(a, b rules.Finding) bool {
	return b.FixedBy != 0 && (a.FixedBy == 0 || a.FixedBy > b.FixedBy)
}
