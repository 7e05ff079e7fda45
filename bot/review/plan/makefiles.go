package plan

import (
	"context"
	"path"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// addRebuilt chooses the objects that a changed Makefile or Kconfig symbol adds, removes or compiles
// in another way.
func (p *Planner) addRebuilt(ctx context.Context, generated []string) error {
	w := dirWalk{planner: p, budget: newBudget(p.limits.Users).until(p.limits.Deadline), known: map[string]dirChange{}}
	w.ahead = map[string]bool{}
	for _, change := range p.changes {
		if kbuild.IsMakefile(change.Path) {
			if err := w.fromMakefiles(ctx, []string{change.Path}, []string{change.Path}); err != nil {
				return err
			}
		}
	}
	if slices.Contains(generated, kbuild.Autoconf) {
		if err := w.fromMakefiles(ctx, p.makefilesOfChangedSymbols(), p.causes(kbuild.Autoconf)); err != nil {
			return err
		}
	}
	// The top Makefile and the architecture's are read by no directory, but set every directory's flags.
	old, err := p.before.Root(ctx)
	if err != nil {
		return err
	}
	now, err := p.after.Root(ctx)
	if err != nil || old.SameSetting(now) {
		return err
	}
	return w.walk(ctx, []string{"."}, p.causes(""), true)
}

func (p *Planner) makefilesOfChangedSymbols() []string {
	var makefiles []string
	for _, it := range csource.Changed(p.before.Generated(kbuild.Autoconf), p.after.Generated(kbuild.Autoconf)) {
		for _, symbol := range it.Names {
			makefiles = append(makefiles, p.search.MakefilesUsing(strings.TrimSuffix(symbol, "_MODULE"))...)
		}
	}
	slices.Sort(makefiles)
	return slices.Compact(makefiles)
}

// causes returns the changed files that may be behind a change in a generated header, or with "" in the
// flags that every directory gets.
func (p *Planner) causes(generated string) []string {
	var kconfigs, others, programs []string
	for _, change := range p.changes {
		switch {
		case kbuild.IsKconfig(change.Path):
			kconfigs = append(kconfigs, change.Path)
		case generated == "" && kbuild.IsCode(change.Path):
		case kbuild.IsCode(change.Path) && strings.HasPrefix(change.Path, "scripts/"): // such as Kconfig's own source
			programs = append(programs, change.Path)
		case p.after.PreparedFrom(change.Path):
			others = append(others, change.Path)
		}
	}
	likely, unlikely := others, kconfigs
	if generated == kbuild.Autoconf {
		likely, unlikely = kconfigs, others
	}
	switch {
	case len(likely) > 0:
		return likely
	case len(unlikely) > 0:
		return unlikely
	case len(programs) > 0:
		return programs
	}
	return []string{p.changes[0].Path}
}

// A dirWalk compares directories as the two kernels build them.
type dirWalk struct {
	planner *Planner
	budget  budget
	known   map[string]dirChange
	// ahead are the directories that planAhead has had.
	ahead map[string]bool
}

// A dirChange is how a directory is built in the later kernel, compared with the earlier.
type dirChange struct {
	// rebuilt are the units that are new or get another command, and removed those that are gone.
	rebuilt, removed []*kbuild.Unit
	// reentered are the subdirectories that are new, gone, or entered with other flags.
	reentered, subdirs []string
}

const builtDifferently = "or directories are built differently"

// fromMakefiles walks from the directories that read the Makefiles, on behalf of the changed files.
func (w *dirWalk) fromMakefiles(ctx context.Context, makefiles, changed []string) error {
	p := w.planner
	var starts []string
	everywhere := false
	for n, makefile := range makefiles {
		if len(w.known)+len(starts) >= p.limits.Dirs {
			var rest csource.Answer
			for _, unread := range makefiles[n:] {
				rest.Sources = append(rest.Sources, path.Dir(unread)+"/")
			}
			p.reportLeftOut(&request{Answer: rest, changed: changed, relation: builtDifferently}, p.whyLeftOut())
			break
		}
		everywhere = everywhere || strings.HasPrefix(makefile, "scripts/")
		for _, k := range []*kbuild.Kernel{p.before, p.after} {
			readers, err := p.readersOf(ctx, k, makefile)
			if err != nil {
				return err
			}
			for _, d := range readers {
				starts = append(starts, d.Path)
			}
		}
	}
	return w.walk(ctx, starts, changed, everywhere)
}

// walk compares some directories, and those below that are entered differently, or with everywhere all
// of them. It goes to the architecture's first, as the budget seldom lasts.
func (w *dirWalk) walk(ctx context.Context, starts, changed []string, everywhere bool) error {
	p := w.planner
	leftOut := &request{changed: changed, relation: builtDifferently}
	var removed []*kbuild.Unit
	visited := map[string]bool{}
	for todo := slices.Clone(starts); len(todo) > 0; {
		dir := todo[0]
		todo = todo[1:]
		if visited[dir] {
			continue
		}
		visited[dir] = true
		if !slices.Contains(starts, dir) && (w.budget.spent() || len(w.known) >= p.limits.Dirs) {
			leftOut.Sources = append(leftOut.Sources, dir+"/")
			continue
		}
		if err := w.planAhead(ctx, dir, todo); err != nil {
			return err
		}
		change, err := w.compare(ctx, dir)
		if err != nil {
			return err
		}
		leftOut.Sources = append(leftOut.Sources, w.chooseAll(change.rebuilt, changed)...)
		removed = append(removed, change.removed...)
		below := change.reentered
		if everywhere {
			below = change.subdirs
		}
		for _, sub := range below {
			if strings.HasPrefix(sub, "arch/") {
				todo = slices.Insert(todo, 0, sub)
			} else {
				todo = append(todo, sub)
			}
		}
	}
	// What is no longer built comes last. Others may still need its symbols.
	leftOut.Sources = append(leftOut.Sources, w.chooseAll(removed, changed)...)
	p.reportLeftOut(leftOut, p.whyLeftOut())
	return nil
}

// planAhead reads the next Makefiles side by side, where no limit may make that needless.
func (w *dirWalk) planAhead(ctx context.Context, dir string, next []string) error {
	p := w.planner
	if p.limits.Dirs != Unlimited || w.ahead[dir] {
		return nil
	}
	const atOnce = 64
	var dirs []string
	for _, name := range append([]string{dir}, next[:min(len(next), atOnce)]...) {
		w.ahead[name] = true
		dirs = append(dirs, name+"/")
	}
	if err := p.before.PlanAlong(ctx, dirs); err != nil {
		return err
	}
	return p.after.PlanAlong(ctx, dirs)
}

// chooseAll returns the sources of the units that the budget leaves out.
func (w *dirWalk) chooseAll(units []*kbuild.Unit, changed []string) (leftOut []string) {
	for _, u := range units {
		if w.budget.spent() && !w.planner.chosen[ChoiceOf(u)] {
			leftOut = append(leftOut, u.Source)
		} else {
			w.planner.choose(u, &w.budget, changed)
		}
	}
	return leftOut
}

func (w *dirWalk) compare(ctx context.Context, dir string) (dirChange, error) {
	if change, ok := w.known[dir]; ok {
		return change, nil
	}
	old, err := planned(ctx, w.planner.before, dir)
	if err != nil {
		return dirChange{}, err
	}
	now, err := planned(ctx, w.planner.after, dir)
	if err != nil {
		return dirChange{}, err
	}
	var change dirChange
	change.rebuilt, change.removed = compareUnits(old.Units, now.Units)
	for _, sub := range now.Subdirs {
		change.subdirs = append(change.subdirs, sub.Path)
		same := func(d *kbuild.Dir) bool { return d.Path == sub.Path && d.SameSetting(sub) }
		if !slices.ContainsFunc(old.Subdirs, same) {
			change.reentered = append(change.reentered, sub.Path)
		}
	}
	for _, sub := range old.Subdirs {
		if !slices.Contains(change.subdirs, sub.Path) {
			change.reentered = append(change.reentered, sub.Path)
		}
	}
	w.known[dir] = change
	return change, nil
}

// planned returns the directory, or an empty one if the kernel does not enter it.
func planned(ctx context.Context, k *kbuild.Kernel, dir string) (*kbuild.Dir, error) {
	dirs, err := k.Along(ctx, dir)
	for _, d := range dirs {
		if d.Path == dir {
			return d, nil
		}
	}
	return &kbuild.Dir{}, err
}

// compareUnits puts the new units before those that only get another command.
func compareUnits(old, now []*kbuild.Unit) (rebuilt, removed []*kbuild.Unit) {
	was := map[string]*kbuild.Unit{}
	for _, u := range old {
		was[u.Object] = u
	}
	var added, altered []*kbuild.Unit
	for _, u := range now {
		before := was[u.Object]
		delete(was, u.Object)
		switch {
		case before == nil:
			added = append(added, u)
		case before.Command() != u.Command() || before.Linked != u.Linked || !slices.Equal(before.Sources, u.Sources):
			altered = append(altered, u)
		}
	}
	for _, u := range old {
		if was[u.Object] != nil {
			removed = append(removed, u)
		}
	}
	return append(added, altered...), removed
}
