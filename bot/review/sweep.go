package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// A sweep goes through all the objects of a scan, and holds on to none. It compares their summaries, and
// leaves the evidence of what was compiled and the few suspects that the rules must see.
type sweep struct {
	*workspace
	planner       *plan.Planner
	before, after side
	// earlier is how closely a summary must fit the earlier tree.
	earlier likeness
	screen  *rules.Screen
	units   map[string]*kbuild.Unit // by object, of the later tree if that has it
	// broken are the first few objects that fail with each error. One bad header breaks thousands.
	broken     []string
	brokenWith map[string]int
	// everything means that no object of either tree is left out.
	everything bool
}

// A side is one of a sweep's two trees.
type side struct {
	*memory
	results *kbuild.Results
}

func (w *workspace) newSweep(ctx context.Context, ends Ends) (*sweep, error) {
	planner, before, after, err := w.newPlanner(ctx, ends.Old.Tree, ends.New.Tree, w.limits)
	if err != nil {
		return nil, err
	}
	s := &sweep{
		workspace:  w,
		planner:    planner,
		earlier:    bySource,
		screen:     rules.NewScreen(),
		units:      map[string]*kbuild.Unit{},
		brokenWith: map[string]int{},
		everything: ends.Full,
	}
	// The suspects are wanted again at once, but a whole kernel's objects would fill the cache.
	retention := kbuild.KeepObjects
	if ends.Full {
		retention = kbuild.DropObjects
		s.earlier = exactly
	}
	s.before.results, s.after.results = before.Results, after.Results
	s.before.memory, err = w.newMemory(ctx, ends.Old.Tree, ends.Old, retention)
	if err != nil {
		return nil, err
	}
	s.after.memory, err = w.newMemory(ctx, ends.New.Tree, ends.Old, retention)
	if err != nil {
		return nil, err
	}
	if ends.Only != nil {
		planner.Resume(ends.Only)
	}
	return s, s.before.trust(ends.Trusted)
}

// run compiles what the planner chooses, and then what it takes to settle the screen's doubts.
func (s *sweep) run(ctx context.Context) error {
	if s.everything {
		return s.runOverAll(ctx)
	}
	begun := time.Now()
	for {
		if err := s.planner.AddNext(ctx, s.nextShare(begun)); err != nil {
			return err
		}
		chosen := s.planner.Take()
		if len(chosen) == 0 {
			break
		}
		if err := s.compare(ctx, "compiling what has changed", chosen); err != nil {
			return err
		}
	}
	for {
		if err := s.planner.AddIncluders(ctx, s.before.results, s.after.results); err != nil {
			return err
		}
		chosen := s.planner.Take()
		if len(chosen) == 0 {
			return s.hearWitnesses(ctx)
		}
		if err := s.compare(ctx, "compiling an includer of each changed header", chosen); err != nil {
			return err
		}
	}
}

// nextShare returns how many objects to choose next. With a deadline, that is what should take half of
// the time that is left.
func (s *sweep) nextShare(begun time.Time) int {
	if s.limits.Deadline.IsZero() {
		return math.MaxInt
	}
	done := len(s.units)
	share := int(float64(done) * time.Until(s.limits.Deadline).Seconds() / time.Since(begun).Seconds() / 2)
	const mostGrowth = 4 // as what was remembered says little of the pace
	return max(2*s.builder.Jobs, min(share, mostGrowth*done))
}

func (s *sweep) runOverAll(ctx context.Context) error {
	var all []plan.Choice
	seen := map[plan.Choice]bool{}
	for _, side := range []side{s.before, s.after} {
		units, err := side.kernel.AllUnits(ctx)
		if err != nil {
			return err
		}
		for _, u := range units {
			if c := plan.ChoiceOf(u); !seen[c] {
				seen[c] = true
				all = append(all, c)
			}
		}
	}
	// The planner only says which objects are the evidence for which file.
	if err := s.planner.Attribute(ctx); err != nil {
		return err
	}
	return s.compare(ctx, "compiling every object", all)
}

// compare has the objects summarised in both trees, and hands them to the screen.
func (s *sweep) compare(ctx context.Context, stage string, chosen []plan.Choice) error {
	oldUnits, err := s.before.units(ctx, chosen)
	if err != nil {
		return err
	}
	newUnits, err := s.after.units(ctx, chosen)
	if err != nil {
		return err
	}
	if err := s.learnBoth(ctx, stage, oldUnits, newUnits); err != nil {
		return err
	}
	old, now := byObject(oldUnits), byObject(newUnits)
	for _, c := range chosen {
		if err := s.compareOne(ctx, old[c.Object], now[c.Object]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func byObject(units []*kbuild.Unit) map[string]*kbuild.Unit {
	found := make(map[string]*kbuild.Unit, len(units))
	for _, u := range units {
		found[u.Object] = u
	}
	return found
}

func (s *sweep) learnBoth(ctx context.Context, stage string, oldUnits, newUnits []*kbuild.Unit) error {
	s.meter.start("looking for what is remembered", 0)
	defer s.meter.finish()
	oldUnits, err := s.before.lacking(ctx, oldUnits, s.earlier)
	if err != nil {
		return err
	}
	newUnits, err = s.after.lacking(ctx, newUnits, exactly)
	if err != nil {
		return err
	}
	s.meter.start(stage, len(oldUnits)+len(newUnits))
	if err := s.before.learn(ctx, oldUnits); err != nil {
		return err
	}
	// Those that the change does not touch have just been made.
	touched := s.after.recall(newUnits, exactly)
	s.meter.drop(len(newUnits) - len(touched))
	return s.after.learn(ctx, touched)
}

// compareOne takes the two units of an object. Either may be nil.
func (s *sweep) compareOne(ctx context.Context, oldUnit, newUnit *kbuild.Unit) error {
	u := cmp.Or(newUnit, oldUnit)
	if u == nil {
		return nil
	}
	s.units[u.Object] = u
	old, err := s.before.take(ctx, oldUnit)
	if err != nil {
		return err
	}
	now, err := s.after.take(ctx, newUnit)
	if err != nil {
		return err
	}
	oldFailure, newFailure := s.before.failed[oldUnit], s.after.failed[newUnit]
	switch {
	case oldFailure != nil || newFailure != nil:
		s.noteBroken(u.Object, oldFailure, newFailure)
		// The last good version stands in, so that its symbols do not look lost.
		if standIn := cmp.Or(now, old); standIn != nil {
			s.screen.Witness(u.Object, standIn)
		}
	case old != nil && now != nil && s.before.known[oldUnit] == s.after.known[newUnit]:
		s.screen.Witness(u.Object, now)
	default:
		s.screen.Compare(u.Object, old, now)
	}
	return nil
}

// take adds a unit to the evidence, and returns its summary. That is nil if there is no unit, or no object.
func (s side) take(ctx context.Context, u *kbuild.Unit) (*rules.Summary, error) {
	if u == nil {
		return nil, nil //nolint:nilnil // as documented
	}
	if out := s.failed[u]; out != nil {
		s.results.Add(out)
		s.record(out)
		return nil, nil //nolint:nilnil // as documented
	}
	e, err := s.entry(ctx, u)
	if err != nil {
		return nil, err
	}
	s.results.AddRemembered(u, append(e.Read(), u.Sources...))
	s.record(s.results.Output(u.Object))
	return e.Summary, nil
}

func (s *sweep) noteBroken(object string, outputs ...*kbuild.Output) {
	var errors string
	for _, out := range outputs {
		if out != nil {
			errors += fmt.Sprint(rules.FirstError(out.Failure))
		}
		errors += "\n"
	}
	const enough = 8
	s.brokenWith[errors]++
	if s.brokenWith[errors] <= enough {
		s.broken = append(s.broken, object)
	}
}

// hearWitnesses brings in the objects at the other end of the references that have changed. The change has
// not touched those, so one tree's summary serves for both.
func (s *sweep) hearWitnesses(ctx context.Context) error {
	for {
		inquiries, lookups := s.screen.Ask()
		for _, object := range slices.Sorted(maps.Keys(lookups)) {
			s.planner.Ask(s.units[object].Source, lookups[object])
		}
		s.planner.Inquire(inquiries, func(object string) *kbuild.Unit { return s.units[object] })
		if err := s.planner.Widen(ctx, s.before.results, s.after.results); err != nil {
			return err
		}
		chosen := s.planner.Take()
		if len(chosen) == 0 {
			return nil
		}
		if err := s.hear(ctx, chosen); err != nil {
			return err
		}
	}
}

func (s *sweep) hear(ctx context.Context, chosen []plan.Choice) error {
	units, err := s.after.units(ctx, chosen)
	if err != nil {
		return err
	}
	missing, err := s.after.lacking(ctx, units, bySource)
	if err != nil {
		return err
	}
	s.meter.start("compiling the other ends of references", len(missing))
	defer s.meter.finish()
	if err := s.after.learn(ctx, missing); err != nil {
		return err
	}
	for _, u := range units {
		s.units[u.Object] = u
		if out := s.after.failed[u]; out != nil {
			s.noteBroken(u.Object, out)
			continue
		}
		e, err := s.after.entry(ctx, u)
		if err != nil {
			return err
		}
		s.screen.Witness(u.Object, e.Summary)
	}
	return nil
}

// A suspicion is some objects that the rules must see together.
type suspicion = []plan.Choice

// suspects returns the objects that the rules must see, in groups that are small enough to hold in memory.
// There is always one, as a tree has findings of its own, such as Kconfig's.
func (s *sweep) suspects() [][]suspicion {
	answers := s.planner.Answers()
	isAnswered := func(q rules.Question) bool {
		_, answered := answers[q]
		return answered || s.everything
	}
	var sets [][]string
	for _, object := range s.broken {
		sets = append(sets, []string{object})
	}
	sets = append(sets, s.screen.Suspects(isAnswered)...)

	const groupSize = 64
	groups := [][]suspicion{nil}
	size := 0                   // of the last
	groupOf := map[string]int{} // counted from 1
	for _, set := range sets {
		if len(set) == 1 && groupOf[set[0]] > 0 {
			continue
		}
		if size >= groupSize {
			groups = append(groups, nil)
			size = 0
		}
		var together suspicion
		for _, object := range set {
			if groupOf[object] != len(groups) {
				groupOf[object] = len(groups)
				size++
			}
			together = append(together, plan.ChoiceOf(s.units[object]))
		}
		last := len(groups) - 1
		groups[last] = append(groups[last], together)
	}
	return groups
}
