package plan

import (
	"bytes"
	"context"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// A sourceFor is a source that is compiled on behalf of a changed file, which is most often itself.
type sourceFor struct{ source, file string }

// AddSources chooses what is built from each changed file, in either kernel.
func (p *Planner) AddSources(ctx context.Context) error {
	for p.step == addingSources {
		if err := p.addSources(ctx, math.MaxInt); err != nil {
			return err
		}
	}
	return nil
}

// addSources takes the next of them, and moves on to the next step if those were the last.
func (p *Planner) addSources(ctx context.Context, most int) error {
	if p.waiting == nil {
		p.waiting = p.changedSources()
	}
	share := p.waiting[:min(len(p.waiting), most-len(p.pending))]
	p.waiting = p.waiting[len(share):]
	if len(p.waiting) == 0 {
		p.step = addingRebuilt
	}
	if !p.sources.spent() {
		if err := p.planAhead(ctx, share[:min(len(share), p.sources.room())]); err != nil {
			return err
		}
	}
	for _, s := range share {
		if p.sources.spent() {
			p.skip(s.file)
			continue
		}
		p.sources.misses--
		if err := p.addSource(ctx, s.source, s.file, &p.sources); err != nil {
			return err
		}
	}
	return nil
}

func (p *Planner) changedSources() []sourceFor {
	var all []sourceFor
	for _, change := range p.changes {
		if file := change.Path; !kbuild.IsMakefile(file) && !kbuild.IsKconfig(file) && !kbuild.IsHeader(file) {
			all = append(all, sourceFor{file, file})
		}
	}
	for _, file := range slices.Sorted(maps.Keys(p.selected)) {
		for _, source := range p.selected[file] {
			all = append(all, sourceFor{source, file})
		}
	}
	return all
}

// planAhead reads the Makefiles for many sources side by side.
func (p *Planner) planAhead(ctx context.Context, sources []sourceFor) error {
	for _, k := range []*kbuild.Kernel{p.before, p.after} {
		var files []string
		for _, s := range sources {
			if k.Tree.Lookup(s.source).Exists() {
				files = append(files, s.source)
			}
		}
		if err := k.PlanAlong(ctx, files); err != nil {
			return err
		}
	}
	return nil
}

// addSource chooses what is built from a source, on behalf of a changed file.
func (p *Planner) addSource(ctx context.Context, source, file string, b *budget) error {
	partial := false
	for _, k := range []*kbuild.Kernel{p.before, p.after} {
		if !k.Tree.Lookup(source).Exists() {
			continue
		}
		units, whole, err := p.unitsOf(ctx, k, source)
		if err != nil {
			return err
		}
		partial = partial || !whole
		for _, u := range units {
			p.choose(u, b, []string{file})
		}
		p.served[source] = k == p.after && whole && len(units) > 0
	}
	p.reportLeftOut(&request{Answer: csource.Answer{Partial: partial}, changed: []string{file}, relation: "include it"}, outOfObjects)
	return nil
}

// unitsOf returns what is built from the file, and from the sources that #include it. It is not whole
// if those are too many.
func (p *Planner) unitsOf(ctx context.Context, k *kbuild.Kernel, file string) (units []*kbuild.Unit, whole bool, err error) {
	if known, ok := p.units[sourceIn{k, file}]; ok {
		return known, true, nil
	}
	if kbuild.IsDeviceTree(file) {
		units = k.DeviceTreesWith(file)
		return units[:min(len(units), p.limits.Users)], len(units) <= p.limits.Users, nil
	}
	includers := p.search.Includers(file)
	for _, source := range append([]string{file}, includers.Sources...) {
		if len(units) > p.limits.Symbols {
			return units, false, nil
		}
		more, err := p.builtFrom(ctx, k, source)
		if err != nil {
			return nil, false, err
		}
		units = append(units, more...)
	}
	if !includers.Partial {
		p.units[sourceIn{k, file}] = units
	}
	return units, !includers.Partial, nil
}

type sourceIn struct {
	kernel *kbuild.Kernel
	file   string
}

// builtFrom looks in the directories on the way to the file, then beside them, then wherever a Makefile
// names its object: an architecture's kvm builds the sources in virt/kvm.
func (p *Planner) builtFrom(ctx context.Context, k *kbuild.Kernel, file string) ([]*kbuild.Unit, error) {
	dirs, err := k.Along(ctx, file)
	if err != nil {
		return nil, err
	}
	if units := kbuild.BuiltFrom(dirs, file); units != nil {
		return units, nil
	}
	dirs, err = k.Around(ctx, file)
	if err != nil {
		return nil, err
	}
	if units := kbuild.BuiltFrom(dirs, file); units != nil {
		return units, nil
	}
	for _, makefile := range p.makefilesFor(k, file) {
		readers, err := p.readersOf(ctx, k, makefile)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, readers...)
	}
	return kbuild.BuiltFrom(dirs, file), nil
}

// makefilesFor returns the Makefiles that may build a source.
func (p *Planner) makefilesFor(k *kbuild.Kernel, file string) []string {
	object := strings.TrimSuffix(path.Base(file), path.Ext(file)) + ".o"
	makefiles := p.search.MakefilesNaming(object)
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
func (p *Planner) readersOf(ctx context.Context, k *kbuild.Kernel, makefile string) ([]*kbuild.Dir, error) {
	places := []string{makefile}
	if !strings.HasPrefix(makefile, "scripts/") {
		const mostIncluders = 8
		includers := p.search.MakefilesNaming(path.Base(makefile))
		places = append(places, includers[:min(len(includers), mostIncluders)]...)
	}
	var readers []*kbuild.Dir
	for _, place := range places {
		dirs, err := k.Around(ctx, place)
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
