package reach

import (
	"path"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/targets/kconfig"
)

// A kconfigPlanner finds the risks of changed Kconfig entries.
type kconfigPlanner struct{ *riskPlanner }

// A redefinition is a symbol that the change defines anew or in another way, on one architecture.
type redefinition struct {
	// old has no name if the symbol is new.
	old, now kconfig.Definition
	// file is the changed one that is behind it.
	file  string
	arch  *kbuild.Arch
	model *kconfig.Model
}

// forKconfig looks at what the changed Kconfig files newly allow.
func (p kconfigPlanner) forKconfig() {
	byArch := map[*kbuild.Arch][]string{}
	for _, file := range p.Files {
		if kbuild.IsKconfig(file) && len(p.platforms(file)) > 0 {
			arch := p.platforms(file)[0].arch
			byArch[arch] = append(byArch[arch], file)
		}
	}
	for _, arch := range kbuild.Arches {
		if byArch[arch] == nil || p.whyUnusable(arch) != nil { // its lines say so
			continue
		}
		for _, d := range p.redefinitions(arch, byArch[arch]) {
			p.forLostDependencies(d)
			p.forLostSelects(d)
			p.forUnmetDependencies(d)
			if !p.hasRiskFor(d.now.Name) {
				p.placeSomewhere(d.risk(d.now.Name+" in its smallest configuration", kconfig.Enabled(d.now.Name)))
			}
		}
	}
}

func (p kconfigPlanner) redefinitions(arch *kbuild.Arch, files []string) []redefinition {
	old, now := p.model(p.Old, arch.MakeName(), arch.Dir), p.model(p.New, arch.MakeName(), arch.Dir)
	var all []redefinition
	for _, name := range now.ChangedSince(old) {
		d := redefinition{arch: arch, model: now, file: files[0]}
		d.old, _ = old.Definition(name)
		d.now, _ = now.Definition(name)
		if slices.Contains(files, d.now.File) {
			d.file = d.now.File
		}
		// An entry of an unchanged file changes with a menu around it. A backlog names only some changed files.
		if d.now.Name != "" && (d.file == d.now.File || p.Old.Lookup(d.now.File) == p.New.Lookup(d.now.File)) {
			all = append(all, d)
		}
	}
	return all
}

// risk returns one for Kconfig alone.
func (d redefinition) risk(why string, terms ...*kconfig.Expr) *risk {
	return &risk{file: d.file, arch: d.arch, terms: terms, about: terms[0], why: why, entry: d.now.Name, evenIfMet: true}
}

func (p kconfigPlanner) hasRiskFor(entry string) bool {
	return slices.ContainsFunc(p.configs, func(s *Small) bool {
		return slices.ContainsFunc(s.risks, func(r *risk) bool { return r.entry == entry })
	})
}

// forLostDependencies builds the symbol with each lost one off, and built in with that as a module. A bool is built
// in even if what it depends on is a module.
func (p kconfigPlanner) forLostDependencies(d redefinition) {
	if d.old.Name == "" {
		return
	}
	name := d.now.Name
	for _, term := range dependencies(d.old) {
		kept := slices.ContainsFunc(dependencies(d.now), term.Equal)
		if !kept {
			off := kconfig.IsN(term)
			p.placeSomewhere(p.withObjects(d, d.risk(name+" without "+words(term), off, kconfig.Enabled(name))))
			p.forOpenedArches(d, term)
		}
		if !kept || d.old.Tristate && !d.now.Tristate {
			asModule := kconfig.IsM(term)
			p.place(p.withObjects(d, d.risk(name+"=y with "+words(term)+" as a module", asModule, kconfig.Is(name, kconfig.Y))))
		}
	}
}

// dependencies returns those of a symbol, with the conditions of its prompt.
func dependencies(d kconfig.Definition) []*kconfig.Expr {
	if d.HasPrompt {
		return d.Visible.Terms()
	}
	return d.Depends.Terms()
}

// forOpenedArches builds the symbol for each architecture that could not have it, and that has a compiler.
func (p kconfigPlanner) forOpenedArches(d redefinition, lost *kconfig.Expr) {
	on := kconfig.Enabled(d.now.Name)
	for _, arch := range p.otherArches(d.file, d.arch) {
		if p.whyUnusable(arch) == nil && p.meet(p.New, arch, kconfig.IsN(lost), on) != nil && p.meet(p.Old, arch, on) == nil {
			d.arch = arch
			p.place(p.withObjects(d, d.risk(d.now.Name+" without "+words(lost), kconfig.IsN(lost), on)))
		}
	}
}

// placeSomewhere goes on to other architectures, and last to those that have no compiler.
func (p kconfigPlanner) placeSomewhere(r *risk) {
	if p.place(r) {
		return
	}
	for _, usable := range []bool{true, false} {
		for _, arch := range p.otherArches(r.file, r.arch) {
			elsewhere := *r
			elsewhere.arch = arch
			if (p.whyUnusable(arch) == nil) == usable && p.place(&elsewhere) {
				return
			}
		}
	}
}

// forLostSelects builds the symbol with what it used to select off, and built in with that as a module.
func (p kconfigPlanner) forLostSelects(d redefinition) {
	name := d.now.Name
	for _, lost := range d.old.Selects {
		if slices.ContainsFunc(d.now.Selects, lost.Equal) {
			continue
		}
		selected := kconfig.And(kconfig.Symbol(name), lost.If)
		off := p.withObjects(d, d.risk(name+" without "+lost.Name, kconfig.Is(lost.Name, kconfig.N), selected))
		asModule := p.withObjects(d, d.risk(name+"=y with "+lost.Name+"=m", kconfig.Is(lost.Name, kconfig.M), kconfig.IsY(selected)))
		if wasPlaced := p.place(off); !p.place(asModule) && !wasPlaced && p.meet(p.New, d.arch, selected) == nil {
			p.placeSomewhere(off)
		}
	}
}

// forUnmetDependencies has Kconfig itself say whether a select now goes past a dependency: one of the symbol's
// own selects, or another symbol's select of it.
func (p kconfigPlanner) forUnmetDependencies(d redefinition) {
	for _, each := range d.now.Selects {
		p.forSelect(d, d.now, each)
	}
	if d.old.Name == "" || d.old.Depends.Equal(d.now.Depends) {
		return
	}
	for _, name := range d.model.Selectors(d.now.Name) {
		selector, _ := d.model.Definition(name)
		for _, each := range selector.Selects {
			if each.Name == d.now.Name {
				p.forSelect(d, selector, each)
			}
		}
	}
}

func (p kconfigPlanner) forSelect(d redefinition, selector kconfig.Definition, s kconfig.Select) {
	target, defined := d.model.Definition(s.Name)
	if !defined {
		return
	}
	selected := kconfig.And(kconfig.Symbol(selector.Name), selector.Depends, s.If)
	for _, term := range target.Depends.Terms() {
		ways := [][]*kconfig.Expr{{kconfig.IsN(term), selected}}
		if target.Tristate {
			ways = append(ways, []*kconfig.Expr{kconfig.IsM(term), kconfig.IsY(selected)})
		}
		for _, terms := range ways {
			if p.meet(p.New, d.arch, terms...) != nil && !p.wasUnmet(d.arch, selector.Name, s, term, terms) {
				r := d.risk(selector.Name+" selecting "+s.Name+" without "+words(term), terms...)
				r.lacksDependency = true
				p.place(r)
				return
			}
		}
	}
}

// wasUnmet reports whether the select could go past that dependency before the change.
func (p kconfigPlanner) wasUnmet(arch *kbuild.Arch, selector string, s kconfig.Select, term *kconfig.Expr, terms []*kconfig.Expr) bool {
	old := p.model(p.Old, arch.MakeName(), arch.Dir)
	from, _ := old.Definition(selector)
	to, defined := old.Definition(s.Name)
	if !defined || !slices.ContainsFunc(from.Selects, s.Equal) || !slices.ContainsFunc(to.Depends.Terms(), term.Equal) {
		return false
	}
	return p.meet(p.Old, arch, terms...) != nil
}

// withObjects adds to a risk the sources that may count on what the symbol has lost: its own, those that it
// selects, and those of the symbols that select it or depend on it. They are looked for only once the risk turns out
// to be possible.
func (p kconfigPlanner) withObjects(d redefinition, r *risk) *risk {
	r.lacksDependency = true
	r.wishes = func(r *risk) wishes {
		s := p.sourceOf(p.New, r.arch, d.file)
		if s == nil {
			return wishes{}
		}
		var sources []string
		for _, name := range slices.Concat([]string{d.now.Name}, p.newlySelected(d, r), d.model.Selectors(d.now.Name), d.model.Dependents(d.now.Name)) {
			sources = append(sources, s.sourcesFor(name)...)
		}
		r.sources = p.limit(d.file, sources)
		return p.wishesFor(s, d, r)
	}
	return r
}

// newlySelected returns the symbols that one selects, also through others, and that could not be built in before
// without what it has lost. Many a library has no dependency of its own, as all its selectors have that.
func (p kconfigPlanner) newlySelected(d redefinition, r *risk) []string {
	if len(d.now.Selects) == 0 {
		return nil
	}
	without := p.withoutLost(d, r)
	var found []string
	for todo := slices.Clone(d.now.Selects); len(todo) > 0; todo = todo[1:] {
		name := todo[0].Name
		if slices.Contains(found, name) || p.meet(p.Old, r.arch, without, kconfig.Is(name, kconfig.Y)) != nil {
			continue
		}
		found = append(found, name)
		selected, _ := d.model.Definition(name)
		todo = append(todo, selected.Selects...)
	}
	return found
}

// withoutLost holds where a symbol lacks its lost dependency, and all that came with that.
func (p kconfigPlanner) withoutLost(d redefinition, r *risk) *kconfig.Expr {
	had := p.meet(p.Old, r.arch, kconfig.Enabled(d.now.Name))
	has := p.meet(p.New, r.arch, r.terms...)
	if had == nil || has == nil {
		return r.about
	}
	return kconfig.And(append([]*kconfig.Expr{r.about}, has.Lacks(had)...)...)
}

// wishesFor wants each source built, and built in if the symbol is. What the symbol was sure to have before the
// change is doubtful, as that may have come with what it has lost.
func (p kconfigPlanner) wishesFor(s *source, d redefinition, r *risk) (w wishes) {
	for _, file := range r.sources {
		w.sure = append(w.sure, s.presence(file).builtIn, s.presence(file).any())
	}
	had := p.meet(p.Old, r.arch, kconfig.Enabled(d.now.Name))
	const mostRead = 16
	for _, file := range r.sources[:min(len(r.sources), mostRead)] {
		for _, wish := range p.withoutDeadCode(s, file) {
			if had != nil && had.Holds(wish) {
				w.doubtful = append(w.doubtful, wish)
			} else {
				w.sure = append(w.sure, wish)
			}
		}
	}
	return w
}

// sourcesFor returns the sources that a Makefile builds for a symbol, and then those that test it.
func (s *source) sourcesFor(symbol string) []string {
	var sources []string
	for _, makefile := range s.search.MakefilesUsing("CONFIG_" + symbol) {
		for _, a := range s.makefile(makefile) {
			if slices.Contains(a.applies().Symbols(), symbol) {
				sources = append(sources, s.sourcesOf(path.Dir(makefile), a)...)
			}
		}
	}
	for _, file := range s.search.SourcesWith("CONFIG_" + symbol) {
		if isC(file) && s.builds(file) {
			sources = append(sources, file)
		}
	}
	return sources
}
