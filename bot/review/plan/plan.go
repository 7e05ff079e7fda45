// Package plan chooses the objects that can tell two kernels apart, and says what its limits left out.
//
// It works from source text and Makefiles, which only suggest. Verdicts come from what is then compiled.
package plan

import (
	"context"
	"slices"
	"sync"
	"time"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A Choice is an object, and the directory whose Makefile builds it. It names a unit in any kernel.
type Choice struct{ Dir, Object string }

// ChoiceOf returns the name of a unit.
func ChoiceOf(u *kbuild.Unit) Choice { return Choice{u.Dir.Path, u.Object} }

// Limits bound the objects of one comparison.
type Limits struct {
	// Sources is for the objects that are built from changed files.
	Sources int
	// Users is for those that use what changed in headers, and once more for those that get other flags.
	Users int
	// Includers is for those that only show that a changed header still compiles.
	Includers int
	// Dirs is for the Makefiles that are read to find what is built in another way.
	Dirs int
	// Deadline, if set, ends all of the above.
	Deadline time.Time
	// Symbols and SearchTime are for those at the other end of a reference.
	Symbols    int
	SearchTime time.Duration
	// Batch is how many of those are compiled between two looks at the clock.
	Batch int
}

// Values for Limits.
const (
	Unlimited = 1 << 24
	UsualDirs = 200
)

// A Planner chooses the objects for one comparison. AddChanges makes the first choice. After each round
// of compiling, Ask and Widen add to it, until Take returns nothing.
type Planner struct {
	before, after *kbuild.Kernel
	search        *csource.Search
	remembered    Remembered
	changes       []git.Change
	selected      map[string][]string
	limits        Limits

	chosen     map[Choice]bool
	pending    []Choice
	chosenFor  map[string][]string // objects, by the changed file that they were chosen for
	shortfalls []Shortfall
	// generatedWords has for each word the generated headers with it, once those have been read.
	generatedWords map[string][]string
	units          map[sourceIn][]*kbuild.Unit
	// alteredSinceIndex calls findAltered once.
	alteredSinceIndex func() ([]string, bool)

	step step
	// waiting are the changed sources that have not had their turn, and headerUsers the same for headers.
	waiting     []sourceFor
	headerUsers []*request
	// served are the sources whose units are all chosen, and skipped the files that a limit left out whole.
	served, skipped map[string]bool

	sources   budget
	users     budget
	includers budget
	samples   []*sample
	symbols   symbolSearch
}

// New starts with nothing chosen. The search is that of the later tree.
func New(before, after *kbuild.Kernel, search *csource.Search, remembered Remembered, changes []git.Change, limits Limits) *Planner {
	p := &Planner{
		before:     before,
		after:      after,
		search:     search,
		remembered: remembered,
		changes:    slices.Clone(changes),
		limits:     limits,
		chosen:     map[Choice]bool{},
		chosenFor:  map[string][]string{},
		units:      map[sourceIn][]*kbuild.Unit{},
		served:     map[string]bool{},
		skipped:    map[string]bool{},
		sources:    newBudget(limits.Sources).until(limits.Deadline),
		users:      newBudget(limits.Users).until(limits.Deadline),
		includers:  newBudget(limits.Includers).until(limits.Deadline),
		symbols: symbolSearch{
			budget:        newBudget(limits.Symbols),
			asked:         map[question]bool{},
			inquiryBudget: newBudget(limits.Symbols),
			sourceOf:      map[Choice]string{},
			byQuestion:    map[rules.Question]*inquiry{},
		},
	}
	p.alteredSinceIndex = sync.OnceValues(p.findAltered)
	p.prioritise()
	return p
}

// Add chooses objects at no cost to any limit.
func (p *Planner) Add(choices ...Choice) {
	for _, c := range choices {
		if !p.chosen[c] {
			p.chosen[c] = true
			p.pending = append(p.pending, c)
		}
	}
}

// Attribute is for a caller that compiles every object anyway. It finds out, with no limit, which of them
// ChosenFor is to name for the changed sources and Makefiles.
func (p *Planner) Attribute(ctx context.Context) error {
	p.limits = Limits{Users: Unlimited, Dirs: Unlimited, Symbols: Unlimited, Batch: p.limits.Batch}
	p.sources = newBudget(Unlimited)
	// Nothing is left out, and the caller does not take these choices.
	defer func() {
		p.shortfalls = nil
		p.pending = nil
		clear(p.chosen)
	}()
	if err := p.AddSources(ctx); err != nil {
		return err
	}
	generated, err := p.before.GeneratedChanges(p.after)
	if err != nil {
		return err
	}
	return p.addRebuilt(ctx, generated)
}

// Widen chooses more, now that what was taken has been compiled. Headers come first, and then symbols.
func (p *Planner) Widen(ctx context.Context, before, after *kbuild.Results) error {
	if err := p.AddIncluders(ctx, before, after); err != nil {
		return err
	}
	if len(p.pending) > 0 {
		return nil
	}
	return p.addBySymbols(ctx)
}

// Take returns what has been chosen since the last call.
func (p *Planner) Take() []Choice {
	taken := p.pending
	p.pending = nil
	return taken
}

// ChosenFor returns the objects that were chosen because of a changed file.
func (p *Planner) ChosenFor(file string) []string { return p.chosenFor[file] }

// Shortfalls returns what the limits left out.
func (p *Planner) Shortfalls() []Shortfall { return p.shortfalls }

// choose adds a unit on behalf of some changed files, and charges the budget if it is new.
func (p *Planner) choose(u *kbuild.Unit, b *budget, files []string) {
	if !p.chosen[ChoiceOf(u)] {
		b.charge(u)
		p.Add(ChoiceOf(u))
	}
	for _, file := range files {
		if !slices.Contains(p.chosenFor[file], u.Object) {
			p.chosenFor[file] = append(p.chosenFor[file], u.Object)
		}
	}
}

// prioritise puts first the changes that the rules are most likely to find fault with: assembly, then
// inline assembly, and of each the architecture's own.
func (p *Planner) prioritise() {
	if len(p.changes) < 2 {
		return
	}
	const assembly, inlineAssembly, other = 0, 2, 4
	hasAsm := map[string]bool{}
	for _, name := range p.search.FilesWithAsm() {
		hasAsm[name] = true
	}
	rank := map[string]int{}
	for _, c := range p.changes {
		switch {
		case csource.IsAssembly(c.Path):
			rank[c.Path] = assembly
		case hasAsm[c.Path]:
			rank[c.Path] = inlineAssembly
		default:
			rank[c.Path] = other
		}
		if p.after.Target().Arch.Owns(c.Path) {
			rank[c.Path]--
		}
	}
	slices.SortStableFunc(p.changes, func(a, b git.Change) int { return rank[a.Path] - rank[b.Path] })
}
