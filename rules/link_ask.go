package rules

import (
	"cmp"
	"slices"
	"strings"
)

// A linkChange works out which objects the link rule lacks. It takes the earlier kernel to link, so what
// that already referred to is there, unless the change takes it away.
type linkChange struct {
	Comparison
	// doubted has the changed object that took something from a symbol: its definition, its export or its terms.
	doubted map[string]string
	// placed are the sections that the earlier vmlinux is known to have.
	placed    map[string]bool
	inquiries []Inquiry
}

func askLink(c Comparison) []Inquiry {
	change := linkChange{Comparison: c, doubted: map[string]string{}, placed: map[string]bool{}}
	for _, o := range c.Before.byModule[""].orEmpty().objects {
		for _, s := range o.Sections {
			change.placed[s.Name] = true
		}
	}
	var modules []string
	changedIn := map[string]string{} // an object of each link that has changed
	for r := range c.revisions() {
		if r.old != nil {
			change.askAboutLosses(r.old)
		}
		if r.now != nil {
			change.askAboutRivals(r.now)
			change.askAboutScript(r)
			change.askAboutNamesakes(r.now)
		}
		for _, module := range slices.Concat(cmp.Or(r.old, r.now).modules, cmp.Or(r.now, r.old).modules) {
			if module != "" && changedIn[module] == "" {
				modules = append(modules, module)
			}
			changedIn[module] = r.name()
		}
	}
	for _, l := range c.After.links {
		change.askAboutNeeds(l)
	}
	for _, module := range modules {
		if change.mayLackModinfo(module) {
			change.ask(changedIn[module], Question{Kind: Members, Module: module})
		}
	}
	return change.inquiries
}

func (c *linkChange) ask(object string, q Question) {
	inquiry := Inquiry{Question: q, Object: object, Required: q.Kind == Providers, Lost: q.Kind == Users}
	inquiry.UserAtHand = q.Kind == Users && c.After.byModule[q.Module].requires(q.Symbol)
	c.inquiries = append(c.inquiries, inquiry)
}

// askAboutLosses asks for the users of what an object offered, and nothing at hand offers any more.
func (c *linkChange) askAboutLosses(old *member) {
	for _, module := range old.modules {
		for _, d := range old.Defines {
			if !d.Padding && !isModuleEntry(d.Name) && !c.After.defines(module, d.Name) {
				c.doubted[d.Name] = old.name
				c.ask(old.name, Question{Kind: Users, Module: module, Symbol: d.Name})
			}
		}
	}
	for _, was := range old.Exports {
		asOpen := func(e export) bool {
			return (!e.GPLOnly || was.GPLOnly) && (e.Namespace == "" || e.Namespace == was.Namespace)
		}
		if !slices.ContainsFunc(c.After.exports[was.Name], asOpen) {
			c.doubted[was.Name] = old.name
			c.ask(old.name, Question{Kind: UsersInModules, Symbol: was.Name})
		}
	}
}

// askAboutRivals asks for other definitions and exports of what an object newly offers.
func (c *linkChange) askAboutRivals(o *member) {
	for _, module := range o.modules {
		for _, d := range o.Defines {
			hadOne := slices.ContainsFunc(c.Before.definitionsIn(module, d.Name), func(old definition) bool { return old.Strong })
			switch {
			case !d.Strong || hadOne:
			case isModuleEntry(d.Name):
				c.ask(o.name, Question{Kind: Members, Module: module})
			default:
				c.ask(o.name, Question{Kind: Rivals, Module: module, Symbol: d.Name})
			}
		}
	}
	for _, e := range o.Exports {
		if len(c.Before.exports[e.Name]) == 0 {
			c.ask(o.name, Question{Kind: Exporters, Symbol: e.Name})
		}
	}
}

// askAboutScript asks for the linker script where a built-in object's sections change, and about each new one.
func (c *linkChange) askAboutScript(r revision) {
	if !r.now.Linked || r.now.Module != "" || slices.Equal(r.old.sections(), r.now.Sections) {
		return
	}
	c.ask(r.now.name, Question{Kind: Script})
	for _, s := range r.now.Sections {
		if !c.placed[s.Name] {
			c.ask(r.now.name, Question{Kind: Script, Symbol: s.Name})
		}
	}
}

// askAboutNamesakes asks for the other modules of that name, if the object's module is new.
func (c *linkChange) askAboutNamesakes(o *member) {
	if o.ModuleFile != "" && !slices.Contains(c.Before.byModule[o.modules[0]].orEmpty().files(), o.ModuleFile) {
		c.ask(o.name, Question{Kind: Namesakes, Module: o.modules[0], Symbol: o.ModuleFile})
	}
}

// askAboutNeeds asks for the providers of what a link newly needs, and for the imports that those call for.
func (c *linkChange) askAboutNeeds(l *link) {
	was := c.Before.byModule[l.module]
	lostLicence := was.orEmpty().proprietary == "" && l.proprietary != ""
	lostImports := c.lostImports(l.module)
	for _, o := range l.objects {
		for _, need := range o.Needs {
			inDoubt := lostLicence || c.doubted[need.Name] != "" || !was.requires(need.Name)
			if !need.Undefined || !inDoubt && len(lostImports) == 0 {
				continue
			}
			cause := cmp.Or(c.doubted[need.Name], o.name)
			e, exported := c.After.exportFor(l.module, need.Name)
			switch {
			case exported && e.link != l:
				inDoubt = inDoubt || slices.Contains(lostImports, e.Namespace)
				if inDoubt && !l.mayUse(e.Namespace) && !strings.HasPrefix(e.Namespace, forNamedModules) {
					c.ask(cause, Question{Kind: Importers, Module: l.module, Namespace: e.Namespace})
				}
			case !need.Required, c.After.defines(l.module, need.Name):
			case inDoubt:
				c.ask(cause, Question{Kind: Providers, Module: l.module, Symbol: need.Name})
			default:
				for _, namespace := range lostImports {
					c.ask(o.name, Question{Kind: Exporters, Symbol: need.Name, Namespace: namespace})
				}
			}
		}
	}
}

// lostImports returns the namespaces that the module's objects at hand no longer import.
func (c *linkChange) lostImports(module string) []string {
	was, now := c.Before.byModule[module].orEmpty(), c.After.byModule[module].orEmpty()
	return slices.DeleteFunc(slices.Clone(was.imports), func(namespace string) bool { return slices.Contains(now.imports, namespace) })
}

// mayLackModinfo reports whether it takes the rest of a changed module to see that it has its licence and imports.
func (c *linkChange) mayLackModinfo(module string) bool {
	isNew := c.Before.byModule[module] == nil
	was, now := c.Before.byModule[module].orEmpty(), c.After.byModule[module].orEmpty()
	lost := func(had, has bool) bool { return !has && (isNew || had) }
	if lost(was.licensed, now.licensed) || lost(was.described, now.described) {
		return true
	}
	return len(c.lostImports(module)) > 0 || was.proprietary == "" && now.proprietary != ""
}

// AskForProviders returns an inquiry for each symbol that an object cannot be linked without, and that no object
// at hand provides. That is for one whose configuration has changed, so that no need of it can be taken to be met.
func (all *Linkage) AskForProviders(object string) []Inquiry {
	var inquiries []Inquiry
	o := all.byName[object]
	for _, need := range o.needs() {
		for _, module := range o.modules {
			_, exported := all.exportFor(module, need.Name)
			if need.Required && !exported && !all.defines(module, need.Name) {
				q := Question{Kind: Providers, Module: module, Symbol: need.Name}
				inquiries = append(inquiries, Inquiry{Question: q, Rule: linkRule, Object: object, Required: true})
			}
		}
	}
	return inquiries
}
