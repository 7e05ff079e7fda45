package rules

import (
	"cmp"
	"slices"
	"strings"

	"kvet/objcheck"
)

// A linkChange works out which objects the link rule lacks. It takes the earlier kernel to link, so what
// that already referred to is there, unless the change takes it away.
type linkChange struct {
	Comparison
	before, after *linkage
	// doubted has the changed object that took something from a symbol: its definition, its export or its terms.
	doubted   map[string]string
	inquiries []Inquiry
	// needed and definers are made once, as they are asked for each symbol.
	needed   map[*link]map[string]bool
	definers map[string][]string
}

func askLink(c Comparison) []Inquiry {
	change := linkChange{Comparison: c, before: c.Before.linkage(), after: c.After.linkage(), doubted: map[string]string{}}
	change.needed = map[*link]map[string]bool{}
	change.definers = map[string][]string{}
	for _, l := range slices.Concat(change.before.links, change.after.links) {
		change.needed[l] = l.needed()
		for symbol, definitions := range l.definitions {
			for _, d := range definitions {
				change.definers[symbol] = append(change.definers[symbol], d.object.Name)
			}
		}
	}
	changed := map[string]string{} // an object of each module that has changed
	for r := range c.revisions() {
		if r.Old != nil {
			change.askAboutLosses(r.Old)
			for _, module := range c.Before.modulesOf(r.Old) {
				changed[module] = r.Old.Name
			}
		}
		if r.New != nil {
			change.askAboutRivals(r.New)
			for _, module := range c.After.modulesOf(r.New) {
				changed[module] = r.New.Name
			}
		}
	}
	for _, l := range change.after.links {
		change.askAboutNeeds(l)
	}
	for _, module := range change.modules() {
		change.askAboutModule(module, changed[module])
	}
	return change.inquiries
}

func (c *linkChange) ask(object string, q Question) {
	inquiry := Inquiry{Question: q, Object: object, Definers: c.definers[q.Symbol]}
	if q.Kind == Users {
		inquiry.UserAtHand = c.needed[c.after.byModule[q.Module]][q.Symbol]
	}
	c.inquiries = append(c.inquiries, inquiry)
}

func (c *linkChange) modules() []string {
	var names []string
	for _, l := range slices.Concat(c.before.links, c.after.links) {
		if l.isModule() && !slices.Contains(names, l.module) {
			names = append(names, l.module)
		}
	}
	return names
}

// askAboutLosses asks for the users of what an object offered, and nothing at hand offers any more.
func (c *linkChange) askAboutLosses(old *objcheck.Object) {
	for _, module := range c.Before.modulesOf(old) {
		for _, s := range globalDefinitions(old) {
			if !s.Padding() && !isModuleEntry(s.Name) && !c.after.byModule[module].defines(s.Name) {
				c.doubted[s.Name] = old.Name
				c.ask(old.Name, Question{Kind: Users, Module: module, Symbol: s.Name})
			}
		}
	}
	for _, was := range old.Exports() {
		asOpen := func(e export) bool {
			return (!e.GPLOnly || was.GPLOnly) && (e.Namespace == "" || e.Namespace == was.Namespace)
		}
		if !slices.ContainsFunc(c.after.exports[was.Name], asOpen) {
			c.doubted[was.Name] = old.Name
			c.ask(old.Name, Question{Kind: UsersInModules, Symbol: was.Name})
		}
	}
}

// askAboutRivals asks for other definitions and exports of what an object newly offers.
func (c *linkChange) askAboutRivals(o *objcheck.Object) {
	for _, module := range c.After.modulesOf(o) {
		for _, s := range globalDefinitions(o) {
			switch {
			case !strong(s) || c.before.byModule[module].definesStrongly(s.Name):
			case isModuleEntry(s.Name):
				c.ask(o.Name, Question{Kind: Members, Module: module})
			default:
				c.ask(o.Name, Question{Kind: Rivals, Module: module, Symbol: s.Name})
			}
		}
	}
	for _, e := range o.Exports() {
		if len(c.before.exports[e.Name]) == 0 {
			c.ask(o.Name, Question{Kind: Exporters, Symbol: e.Name})
		}
	}
}

func (l *link) definesStrongly(symbol string) bool {
	return l != nil && slices.ContainsFunc(l.definitions[symbol], func(d definition) bool { return strong(d.Symbol) })
}

// needed returns the symbols that a link cannot do without.
func (l *link) needed() map[string]bool {
	symbols := map[string]bool{}
	for _, o := range l.objects {
		for _, ref := range l.needs(o) {
			if !ref.To.Symbol.Weak() {
				symbols[ref.To.Symbol.Name] = true
			}
		}
	}
	return symbols
}

// askAboutNeeds asks for the providers of what a link newly needs, and for the imports that those call for.
func (c *linkChange) askAboutNeeds(l *link) {
	was := c.before.byModule[l.module]
	neededBefore := c.needed[was]
	kind := Providers
	if !l.gplCompatible() { // a plain export may be GPL-only
		kind = EveryProvider
		if was.gplCompatible() {
			neededBefore = nil
		}
	}
	lostImports := c.lostImports(l.module)
	for _, o := range l.objects {
		for _, ref := range l.needs(o) {
			symbol := ref.To.Symbol.Name
			cause := cmp.Or(c.doubted[symbol], o.Name)
			inDoubt := !neededBefore[symbol] || c.doubted[symbol] != ""
			providers := Question{Kind: kind, Module: l.module, Symbol: symbol}
			e, exported := c.after.exportFor(l, symbol)
			importers := Question{Kind: Importers, Module: l.module, Namespace: e.Namespace}
			switch {
			case exported && e.link != l:
				inDoubt = inDoubt || slices.Contains(lostImports, e.Namespace) || slices.Contains(c.Earlier, importers)
				if inDoubt && !l.imports(e.Namespace) && !strings.HasPrefix(e.Namespace, forNamedModules) {
					c.ask(cause, importers)
				}
			case l.defines(symbol), ref.To.Symbol.Weak():
			case inDoubt || slices.Contains(c.Earlier, providers):
				c.ask(cause, providers)
			default:
				for _, namespace := range lostImports {
					c.ask(o.Name, Question{Kind: Exporters, Symbol: symbol, Namespace: namespace})
				}
			}
		}
	}
}

// lostImports returns the namespaces that the module's objects at hand no longer import.
func (c *linkChange) lostImports(module string) []string {
	kept := c.after.byModule[module].modinfo("import_ns")
	return slices.DeleteFunc(c.before.byModule[module].modinfo("import_ns"), func(namespace string) bool {
		return slices.Contains(kept, namespace)
	})
}

// askAboutModule asks for the rest of a module that may have lost its licence or an import. The cause is
// one of its objects that has changed, if any has.
func (c *linkChange) askAboutModule(module, cause string) {
	was, now := c.before.byModule[module], c.after.byModule[module]
	members := Question{Kind: Members, Module: module}
	if now != nil && cause == "" && slices.Contains(c.Earlier, members) {
		c.ask(now.objects[0].Name, members)
	}
	if cause == "" {
		return
	}
	wanted := len(c.lostImports(module)) > 0 || was.gplCompatible() && !now.gplCompatible()
	for _, tag := range c.After.requiredModinfo() {
		mayBeNew := was == nil || len(was.modinfo(tag.name)) > 0 || slices.Contains(c.Earlier, members)
		wanted = wanted || mayBeNew && len(now.modinfo(tag.name)) == 0
	}
	if wanted {
		c.ask(cause, members)
	}
}
