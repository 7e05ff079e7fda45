package rules

import (
	"slices"
	"strings"

	"kvet/objcheck"
)

// A linkage is what ld and modpost would make of the objects at hand.
type linkage struct {
	// links are vmlinux and the modules, in the order of their first objects.
	links    []*link
	byModule map[string]*link
	exports  map[string][]export
}

// A link is vmlinux or one module, as far as its objects are at hand.
type link struct {
	module      string // "" for vmlinux
	objects     []*objcheck.Object
	definitions map[string][]definition
}

type definition struct {
	*objcheck.Symbol
	object *objcheck.Object
}

type export struct {
	objcheck.Export
	link *link
}

// modulesOf returns the links that an object goes into. Kbuild joins the names of several with colons.
func (p *Program) modulesOf(o *objcheck.Object) []string { return strings.Split(p.Module(o), ":") }

func (p *Program) linkage() *linkage {
	all := &linkage{byModule: map[string]*link{}, exports: map[string][]export{}}
	for _, o := range p.Objects {
		for _, module := range p.modulesOf(o) {
			l := all.byModule[module]
			if l == nil {
				l = &link{module: module, definitions: map[string][]definition{}}
				all.byModule[module] = l
				all.links = append(all.links, l)
			}
			l.add(o)
			for _, e := range o.Exports() {
				all.exports[e.Name] = append(all.exports[e.Name], export{e, l})
			}
		}
	}
	return all
}

func (l *link) add(o *objcheck.Object) {
	l.objects = append(l.objects, o)
	for _, s := range globalDefinitions(o) {
		l.definitions[s.Name] = append(l.definitions[s.Name], definition{s, o})
	}
}

// globalDefinitions returns the symbols that an object offers to its link. The object may be nil.
func globalDefinitions(o *objcheck.Object) []*objcheck.Symbol {
	if o == nil {
		return nil
	}
	var symbols []*objcheck.Symbol
	for n := range o.Symbols {
		if s := &o.Symbols[n]; s.Global() && s.Defined() {
			symbols = append(symbols, s)
		}
	}
	return symbols
}

func (l *link) isModule() bool { return l.module != "" }

// name is the file that the link makes.
func (l *link) name() string {
	if l.isModule() {
		return strings.TrimSuffix(l.module, ".ko") + ".ko"
	}
	return "vmlinux"
}

// defines reports whether a link has the symbol. The link may be nil.
func (l *link) defines(symbol string) bool { return l != nil && len(l.definitions[symbol]) > 0 }

// modinfo returns the values that the link's objects give to a tag. The link may be nil.
func (l *link) modinfo(tag string) []string {
	if l == nil {
		return nil
	}
	var values []string
	for _, o := range l.objects {
		values = append(values, o.Modinfo(tag)...)
	}
	return values
}

// gplCompatible reports whether no licence at hand keeps the module from GPL-only symbols.
func (l *link) gplCompatible() bool {
	compatible := []string{"GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL"}
	return !slices.ContainsFunc(l.modinfo("license"), func(licence string) bool { return !slices.Contains(compatible, licence) })
}

// forNamedModules starts a namespace that cannot be imported, as it lists the modules that may use it.
const forNamedModules = "module:"

// imports reports whether the objects at hand show that the module may use the namespace.
func (l *link) imports(namespace string) bool {
	list, named := strings.CutPrefix(namespace, forNamedModules)
	if !named {
		return namespace == "" || slices.Contains(l.modinfo("import_ns"), namespace)
	}
	// Kbuild's records spell a module's name with underscores.
	patterns := strings.Split(strings.ReplaceAll(list, "-", "_"), ",")
	return matchesAny(strings.ReplaceAll(l.module, "-", "_"), patterns...)
}

// needs returns the first reference of an object to each symbol that it leaves to others. The object may be nil.
func (l *link) needs(o *objcheck.Object) []objcheck.Reference {
	if o == nil {
		return nil
	}
	var first []objcheck.Reference
	seen := map[*objcheck.Symbol]bool{}
	collect := func(from func(*objcheck.Section) bool) {
		for ref := range o.Relocations(from, l.leavesToOthers) {
			if !seen[ref.To.Symbol] {
				seen[ref.To.Symbol] = true
				first = append(first, ref)
			}
		}
	}
	collect(func(s *objcheck.Section) bool { return s.Code && !discarded(s) })
	collect(func(s *objcheck.Section) bool { return !s.Code && !discarded(s) })
	// modpost goes by a module's symbol table, before anything is discarded.
	if l.isModule() {
		collect(discarded)
	}
	return append(first, staticCallKeys(o, first, seen)...)
}

// staticCallKeys returns the references that objtool adds: from each static call to its key.
func staticCallKeys(o *objcheck.Object, references []objcheck.Reference, seen map[*objcheck.Symbol]bool) []objcheck.Reference {
	var keys []objcheck.Reference
	for _, ref := range references {
		name, isTrampoline := strings.CutPrefix(ref.To.Symbol.Name, "__SCT__")
		if kind := ref.From.Kind(); !isTrampoline || kind != objcheck.Call && kind != objcheck.Jump {
			continue
		}
		key := "__SCK__" + name
		n := slices.IndexFunc(o.Symbols, func(s objcheck.Symbol) bool { return s.Name == key })
		if n >= 0 && o.Symbols[n].Undefined() && !seen[&o.Symbols[n]] {
			keys = append(keys, objcheck.Reference{From: ref.From, To: objcheck.Target{Symbol: &o.Symbols[n]}})
		}
	}
	return keys
}

// leavesToOthers reports whether the symbol is undefined, and not one that the last step of the link makes.
func (l *link) leavesToOthers(s *objcheck.Symbol) bool {
	switch {
	case !s.Undefined(), madeByLinker(s.Name):
		return false
	case l.isModule():
		return s.Name != "__this_module" && !matchesAny(s.Name, "__start_*", "__stop_*")
	}
	return true
}

// madeByLinker is true for the bases of position-independent code, and for the helpers that compilers for
// powerpc and s390 call to save registers and to branch. Every link gets those, from ld or from Kbuild.
func madeByLinker(symbol string) bool {
	if symbol == "_GLOBAL_OFFSET_TABLE_" || symbol == ".TOC." || strings.HasPrefix(symbol, "__s390_indirect_jump_") {
		return true
	}
	if !strings.HasPrefix(symbol, "_save") && !strings.HasPrefix(symbol, "_rest") {
		return false
	}
	return matchesAny(symbol[len("_save"):], "gpr_*", "gpr[01]_*", "32gpr_*", "fpr_*", "vr_*")
}

func discarded(s *objcheck.Section) bool {
	return !s.Loaded || strings.HasPrefix(s.Name, ".discard") || s.Name == ".exitcall.exit"
}

// exportFor returns the export that would serve a module's reference to a symbol.
func (all *linkage) exportFor(l *link, symbol string) (export, bool) {
	exports := all.exports[symbol]
	if !l.isModule() || l.defines(symbol) || len(exports) == 0 {
		return export{}, false
	}
	return exports[0], true
}
