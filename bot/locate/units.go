package locate

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

func everyUnit(*kbuild.Unit) bool { return true }

// unitsFor returns the Units of a want: those that either kernel builds from a source, and that count.
func (l *Locator) unitsFor(w *plan.Want, counts func(*kbuild.Unit) bool) func(context.Context, string) ([]plan.Candidate, error) {
	return func(ctx context.Context, source string) ([]plan.Candidate, error) {
		var all []plan.Candidate
		// The earlier kernel comes first, as the later one can use its plans and not the other way round.
		for _, k := range []*kbuild.Kernel{l.before, l.after} {
			units, whole, err := l.unitsOf(ctx, k, source)
			if err != nil {
				return nil, err
			}
			w.Partial = w.Partial || !whole
			for _, u := range units {
				if counts(u) && !slices.Contains(all, candidateOf(u)) {
					all = append(all, candidateOf(u))
				}
			}
		}
		return all, nil
	}
}

// unitsOf returns what is built from the file, and from the sources that #include it. It is not whole if
// those cannot all be named.
func (l *Locator) unitsOf(ctx context.Context, k *kbuild.Kernel, file string) (units []*kbuild.Unit, whole bool, err error) {
	units, known := l.units[sourceIn{k, file}]
	switch {
	case known || !k.Tree.Lookup(file).Exists():
		return units, true, nil
	case kbuild.IsDeviceTree(file):
		return kbuild.DeviceTreesOf(k).With(file), true, nil
	}
	reach := l.search.Includes.ReachOf(file)
	for _, source := range append([]string{file}, l.search.Includes.Includers(file).Sources...) {
		more, err := l.builtFrom(ctx, k, source)
		if err != nil {
			return nil, false, err
		}
		units = append(units, slices.DeleteFunc(more, func(u *kbuild.Unit) bool { return !admits(k, reach, source, u) })...)
		if reach.Partial {
			return units, false, nil
		}
	}
	l.units[sourceIn{k, file}] = units
	return units, true, nil
}

// admits reports whether a unit that is built from the source has the -I that it takes to be in a reach.
func admits(k *kbuild.Kernel, reach csource.Reach, source string, u *kbuild.Unit) bool {
	return !reach.NeedsFlag(source) || u.Generated() || reach.Admits(source, k.IncludeDirs(u))
}

// builtFrom looks in the directories on the way to the file, then beside them, then wherever a Makefile
// names its object: an architecture's kvm builds the sources in virt/kvm.
func (l *Locator) builtFrom(ctx context.Context, k *kbuild.Kernel, file string) ([]*kbuild.Unit, error) {
	dirs, err := k.Makefiles.Along(ctx, file)
	if err != nil {
		return nil, err
	}
	if units := kbuild.BuiltFrom(dirs, file); units != nil {
		return units, nil
	}
	dirs, err = k.Makefiles.Around(ctx, file)
	if err != nil {
		return nil, err
	}
	if units := kbuild.BuiltFrom(dirs, file); units != nil {
		return units, nil
	}
	for _, makefile := range l.makefilesFor(k, file) {
		readers, err := l.readersOf(ctx, k, makefile)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, readers...)
	}
	return kbuild.BuiltFrom(dirs, file), nil
}

// makefilesFor returns the Makefiles that may build a source.
func (l *Locator) makefilesFor(k *kbuild.Kernel, file string) []string {
	object := strings.TrimSuffix(path.Base(file), path.Ext(file)) + ".o"
	makefiles := l.search.MakefilesNaming(object)
	const few = 4
	if len(makefiles) <= few {
		return makefiles
	}
	// A name like core.o is in hundreds of Makefiles, nearly all of which mean their own.
	qualified := []byte(path.Base(path.Dir(file)) + "/" + object)
	return slices.DeleteFunc(makefiles, func(makefile string) bool {
		return path.Dir(makefile) != path.Dir(file) && !bytes.Contains(k.Tree.Read(makefile), qualified)
	})
}

// readersOf returns the directories whose Makefile is, or includes, the named one.
func (l *Locator) readersOf(ctx context.Context, k *kbuild.Kernel, makefile string) ([]*kbuild.Dir, error) {
	places := []string{makefile}
	if !strings.HasPrefix(makefile, "scripts/") {
		places = append(places, l.search.MakefilesNaming(path.Base(makefile))...)
	}
	var readers []*kbuild.Dir
	for _, place := range places {
		dirs, err := k.Makefiles.Around(ctx, place)
		if err != nil {
			return nil, err
		}
		for _, d := range dirs {
			if slices.Contains(d.Makefiles, makefile) && !slices.Contains(readers, d) {
				readers = append(readers, d)
			}
		}
	}
	return readers, nil
}
