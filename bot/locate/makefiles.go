package locate

import (
	"context"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// forRebuilt wants the objects that a changed Makefile or Kconfig symbol adds, removes or compiles in another way.
func (l *Locator) forRebuilt(ctx context.Context, generated []string) ([]*plan.Want, error) {
	w := dirWalk{locator: l, known: map[string]dirChange{}}
	for _, change := range l.changes {
		if kbuild.IsMakefile(change.Path) {
			if err := w.fromMakefiles(ctx, []string{change.Path}, []string{change.Path}); err != nil {
				return nil, err
			}
		}
	}
	if slices.Contains(generated, kbuild.Autoconf) {
		if err := w.fromMakefiles(ctx, l.makefilesOfChangedSymbols(), l.causes(kbuild.Autoconf)); err != nil {
			return nil, err
		}
	}
	// The top Makefile and the architecture's are read by no directory, but set every directory's flags.
	old, err := l.before.Makefiles.Root(ctx)
	if err != nil {
		return nil, err
	}
	now, err := l.after.Makefiles.Root(ctx)
	if err == nil && !old.SameSetting(now) {
		err = w.walk(ctx, w.newWant(l.causes("")), []string{"."}, true)
	}
	return w.wants, err
}

func (l *Locator) makefilesOfChangedSymbols() []string {
	var makefiles []string
	for _, symbol := range csource.Changed(l.before.Generated(kbuild.Autoconf), l.after.Generated(kbuild.Autoconf)).Names() {
		makefiles = append(makefiles, l.search.MakefilesUsing(strings.TrimSuffix(symbol, "_MODULE"))...)
	}
	slices.Sort(makefiles)
	return slices.Compact(makefiles)
}

// causes returns the changed files that may be behind a change in a generated header, or with "" in the
// flags that every directory gets.
func (l *Locator) causes(generated string) []string {
	var kconfigs, others, programs []string
	for _, change := range l.changes {
		switch {
		case kbuild.IsKconfig(change.Path):
			kconfigs = append(kconfigs, change.Path)
		case generated == "" && kbuild.IsCode(change.Path):
		case kbuild.IsCode(change.Path) && strings.HasPrefix(change.Path, "scripts/"): // such as Kconfig's own source
			programs = append(programs, change.Path)
		case l.after.PreparedFrom(change.Path):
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
	return []string{l.changes[0].Path}
}

// A dirWalk compares directories as the two kernels build them.
type dirWalk struct {
	locator *Locator
	known   map[string]dirChange
	// found counts the units so far. Once they fill their limit, no more Makefiles are read.
	found int
	wants []*plan.Want
}

// A dirChange is how a directory is built in the later kernel, compared with the earlier.
type dirChange struct {
	// rebuilt are the units that are new or get another command, and removed those that are gone.
	rebuilt, removed []*kbuild.Unit
	// reentered are the subdirectories that are new, gone, or entered with other flags.
	reentered, subdirs []string
}

// rebuilt is a want whose units are known beforehand.
type rebuilt struct {
	*plan.Want
	units map[string][]plan.Candidate // by source
}

func (w *dirWalk) newWant(changed []string) rebuilt {
	r := rebuilt{&plan.Want{Limit: plan.Rebuilt, Files: changed, Relation: "may be built differently"}, map[string][]plan.Candidate{}}
	r.Units = func(_ context.Context, source string) ([]plan.Candidate, error) { return r.units[source], nil }
	w.wants = append(w.wants, r.Want)
	return r
}

func (r rebuilt) add(units []*kbuild.Unit) {
	for _, u := range units {
		if r.units[u.Source] == nil {
			r.Sources = append(r.Sources, u.Source)
		}
		r.units[u.Source] = append(r.units[u.Source], candidateOf(u))
	}
}

// leaveOut takes the sources below a directory whose Makefile is not read.
func (w *dirWalk) leaveOut(r rebuilt, dir string) {
	k := w.locator.after
	for f := range k.Tree.Files(dir, k.Target().Arch.BuildsBelow) {
		if kbuild.IsCode(f.Path) && !kbuild.IsHeader(f.Path) {
			r.Cut = append(r.Cut, f.Path)
		}
	}
}

// fromMakefiles walks from the directories that read the Makefiles, on behalf of the changed files.
func (w *dirWalk) fromMakefiles(ctx context.Context, makefiles, changed []string) error {
	l := w.locator
	r := w.newWant(changed)
	var starts []string
	everywhere := false
	for _, makefile := range makefiles {
		if len(w.known)+len(starts) >= l.limits.Dirs {
			w.leaveOut(r, path.Dir(makefile))
			continue
		}
		everywhere = everywhere || strings.HasPrefix(makefile, "scripts/")
		for _, k := range []*kbuild.Kernel{l.before, l.after} {
			readers, err := l.readersOf(ctx, k, makefile)
			if err != nil {
				return err
			}
			for _, d := range readers {
				starts = append(starts, d.Path)
			}
		}
	}
	return w.walk(ctx, r, starts, everywhere)
}

// walk compares some directories, and those below that are entered differently, or with everywhere all
// of them. It goes to the architecture's first, as the budget seldom lasts.
func (w *dirWalk) walk(ctx context.Context, r rebuilt, starts []string, everywhere bool) error {
	limits := w.locator.limits
	var removed []*kbuild.Unit
	visited := map[string]bool{}
	for todo := slices.Clone(starts); len(todo) > 0; {
		dir := todo[0]
		todo = todo[1:]
		if visited[dir] {
			continue
		}
		visited[dir] = true
		if !slices.Contains(starts, dir) && (w.found >= limits.Objects[plan.Rebuilt] || len(w.known) >= limits.Dirs) {
			w.leaveOut(r, dir)
			continue
		}
		change, err := w.compare(ctx, dir)
		if err != nil {
			return err
		}
		r.add(change.rebuilt)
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
	r.add(removed)
	return nil
}

func (w *dirWalk) compare(ctx context.Context, dir string) (dirChange, error) {
	if change, ok := w.known[dir]; ok {
		return change, nil
	}
	old, err := planned(ctx, w.locator.before, dir)
	if err != nil {
		return dirChange{}, err
	}
	now, err := planned(ctx, w.locator.after, dir)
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
	w.found += len(change.rebuilt)
	return change, nil
}

// planned returns the directory, or an empty one if the kernel does not enter it.
func planned(ctx context.Context, k *kbuild.Kernel, dir string) (*kbuild.Dir, error) {
	dirs, err := k.Makefiles.Along(ctx, dir)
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
		case before.Command() != u.Command(), before.Linked != u.Linked, before.ModuleFile != u.ModuleFile, !slices.Equal(before.Sources, u.Sources):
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
