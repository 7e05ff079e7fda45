package plan

import (
	"fmt"
	"math"
	"time"
)

// A Limit is a kind of object that has a count of its own.
type Limit uint8

// The limits.
const (
	Sources   Limit = iota // built from changed files
	Rebuilt                // added, removed or given other flags by a Makefile or by Kconfig
	Namers                 // that spell out a name which a header removes or changes
	Users                  // that a header's change reaches in another way
	Includers              // a sample of a header's other includers
	Definers               // that may provide what a changed object needs
	Referrers              // that may refer to what a changed object offers
	Witnesses              // that an earlier finding rests on
	limitCount
)

func (l Limit) followsReferences() bool { return l >= Definers }

// Unlimited is more than any kernel has of anything.
const Unlimited = 1 << 24

// Limits bound one comparison. They count work, so that the same input gives the same verdict.
type Limits struct {
	// Objects has a count for each Limit but Witnesses, which has none.
	Objects [Witnesses]int
	// Dirs is for the Makefiles that are read to find what is built in another way.
	Dirs int
	// Configs is for the configurations that reach lines which nothing compiles. Small is for those of one
	// architecture in which a change may break.
	Configs, Small int
	// Reconfigured is for the untouched sources that are built in those for one lost dependency or the like.
	Reconfigured int
	// Few, if set, is all that a header gets of its users where those are too many for their limit in any case.
	Few int

	// These two are set only where the user gives a time. Deadline is for the objects of the change, and
	// SearchTime for those at the other ends of references.
	Deadline   time.Time
	SearchTime time.Duration
}

// DefaultBudget is the number from which the limits of a patch derive.
const DefaultBudget = 32

const usualDirs, objectsPerConfig = 200, 8

// ForPatch returns the limits of one patch on one target. A budget of 0 is the default.
func ForPatch(budget int) Limits {
	if budget <= 0 {
		budget = DefaultBudget
	}
	l := Limits{Dirs: usualDirs, Configs: max(1, budget/objectsPerConfig), Small: max(1, 2*budget/objectsPerConfig)}
	l.Reconfigured = 4 * budget
	l.Objects = [...]int{
		Sources: 16 * budget, Rebuilt: budget, Namers: 10 * budget, Users: budget, Includers: 16 * budget,
		Definers: 16 * budget, Referrers: 4 * budget,
	}
	return l
}

// Quick returns the limits for the edit loop. They leave no file unchecked that these would not.
func (l Limits) Quick() Limits {
	l.Few = max(1, l.Objects[Users]/8)
	return l
}

// mostMisses is the number of sources that may turn out not to be built.
func (l Limits) mostMisses(limit Limit) int { return 8*l.Objects[limit] + 32 }

// UsualForScan is the number of objects that a scan with no budget compiles for each of Rebuilt, Namers and Users.
const UsualForScan = 500

// ForScan returns the limits of a day on one target. A budget of 0 compiles every changed source.
func ForScan(budget int) Limits {
	if budget <= 0 {
		l := None()
		l.Objects[Rebuilt] = UsualForScan
		l.Objects[Namers] = UsualForScan
		l.Objects[Users] = UsualForScan
		l.Reconfigured = 4 * DefaultBudget
		return l
	}
	half := (budget + 1) / 2
	l := Limits{Dirs: usualDirs, Configs: max(1, budget/objectsPerConfig), Small: min(max(1, budget/objectsPerConfig), smallForScan)}
	l.Reconfigured = half
	l.Objects = [...]int{Sources: budget, Rebuilt: half, Namers: half, Users: half, Includers: half, Definers: budget, Referrers: budget}
	return l
}

// smallForScan does not grow with the day, as many files share each configuration.
const smallForScan = 16

// None returns limits that cut no object.
func None() Limits {
	l := Limits{Dirs: Unlimited, Configs: Unlimited, Small: smallForScan, Reconfigured: Unlimited}
	for n := range l.Objects {
		l.Objects[n] = Unlimited
	}
	return l
}

// A use is what has been spent of one limit.
type use struct {
	cost int
	// misses counts the sources that turn out not to be built, as finding that out takes time too.
	misses int
}

// An assembly file compiles in a fraction of the time of a C file, so eight count as one.
const assemblyCost, objectCost = 1, 8

func (u *use) charge(extension string) {
	if extension == ".S" || extension == ".pl" {
		u.cost += assemblyCost
	} else {
		u.cost += objectCost
	}
}

const outOfObjects = "the object budget ran out"

// whySpent returns "" while a limit has room. There is room for one object however late it is, so that every
// scan gets somewhere.
func (p *Plan) whySpent(l Limit) string {
	used := p.used[l]
	switch {
	case l == Witnesses:
		return ""
	case used.cost >= objectCost*p.limits.Objects[l], used.misses >= p.limits.mostMisses(l):
		return outOfObjects
	case l.followsReferences() && isPast(p.searchEnd):
		return fmt.Sprintf("the time budget of %v ran out", p.limits.SearchTime)
	case !l.followsReferences() && len(p.chosen) > 0 && isPast(p.limits.Deadline):
		return "the time budget ran out"
	}
	return ""
}

// hasHadFew reports whether a want is for more users of a header than it can ever get, and has got the few that it may.
func (p *Plan) hasHadFew(w *Want) bool {
	if p.limits.Few == 0 || w.Gradual || w.Limit != Namers && w.Limit != Users {
		return false
	}
	return len(w.Objects) >= p.limits.Few && len(w.Sources) > p.limits.Objects[w.Limit]+p.limits.mostMisses(w.Limit)
}

func isPast(t time.Time) bool { return !t.IsZero() && time.Now().After(t) }

// roundSize returns how many objects to choose before the next look at the clock. With a deadline, that is
// what should take half of the time that is left.
func (p *Plan) roundSize() int {
	const fewest, mostGrowth = 8, 4 // as what was remembered says little of the pace
	end := p.limits.Deadline
	if !p.searchEnd.IsZero() {
		end = p.searchEnd
	}
	if end.IsZero() && p.limits.SearchTime == 0 {
		return math.MaxInt
	}
	done := len(p.chosen)
	share := int(float64(done) * time.Until(end).Seconds() / time.Since(p.begun).Seconds() / 2)
	return len(p.pending) + max(fewest, min(share, mostGrowth*done))
}
