package rules

import "slices"

// A doubt is one change in an object's symbols that may be a fault, depending on other objects.
// Each kind here mirrors what a rule asks of two objects, and none has to be as exact.
type doubt interface {
	// weigh judges it by the summaries so far.
	weigh() reckoning
	// leadsTo reports whether it would be a fault of that tree.
	leadsTo(tree *symbolTable) bool
}

// A reckoning names the objects that the rules must see, or else what could still make it so.
type reckoning struct {
	object    string
	suspects  []string
	inquiries []Inquiry
	lookup    *Lookup
}

func (r *reckoning) suspect(others ...*member) {
	if len(r.suspects) == 0 {
		r.suspects = []string{r.object}
	}
	for _, m := range others {
		r.suspects = append(r.suspects, m.name)
	}
}

func (r *reckoning) ask(rule string, q Question) {
	r.inquiries = append(r.inquiries, Inquiry{Question: q, Rule: rule, Object: r.object})
}

// A changeIn says where a doubt arises: in an object, on the way from one tree to another.
type changeIn struct {
	object   *member
	from, to *symbolTable
}

func (c changeIn) leadsTo(tree *symbolTable) bool { return c.to == tree }

func doubtsAbout(object string, old, now *Summary, from, to *symbolTable) []doubt {
	c := changeIn{to.members[object], from, to}
	var doubts []doubt
	needed := map[string]Need{}
	for _, need := range old.Needs {
		needed[need.Name] = need
	}
	for _, need := range now.Needs {
		if gain := need.beyond(needed[need.Name]); gain != (Need{Name: need.Name}) {
			doubts = append(doubts, newNeed{c, gain})
		}
	}
	was, is := definitionsByName(old), definitionsByName(now)
	for _, d := range old.Defines {
		if _, kept := is[d.Name]; !kept {
			doubts = append(doubts, lostDefinition{c, d})
		}
	}
	for _, d := range now.Defines {
		if _, existed := was[d.Name]; !existed {
			doubts = append(doubts, newDefinition{c, d})
		}
	}
	for _, e := range old.Exports {
		if !slices.Contains(now.Exports, e) {
			doubts = append(doubts, lostExport{c, e})
		}
	}
	for _, e := range now.Exports {
		if !slices.Contains(old.Exports, e) {
			doubts = append(doubts, newExport{c, e})
		}
	}
	return doubts
}

// beyond returns what a need asks for that an earlier one did not.
func (n Need) beyond(old Need) Need {
	gain := Need{
		Name:     n.Name,
		Required: n.Required && !old.Required,
		From:     n.From &^ old.From,
		Pointers: max(0, n.Pointers-old.Pointers),
		Bare:     n.Bare && !old.Bare,
	}
	// What lasting code could refer to is in neither an init nor an exit section.
	if old.From&lasting.bit() != 0 {
		gain.From = 0
	}
	return gain
}

type newNeed struct {
	changeIn
	Need
}

func (n newNeed) weigh() reckoning {
	r := reckoning{object: n.object.name}
	definitions := n.to.definitionsIn(n.object, n.Name)
	exports := n.to.exports[n.Name]
	fromOtherLink := len(definitions) == 0 && n.object.inModule() && len(exports) > 0
	if fromOtherLink {
		definitions = n.to.definitionsIn(exports[0].object, n.Name)
		n.weighImport(&r, exports[0])
	}
	for _, d := range definitions {
		if n.mayNotUse(d, !fromOtherLink) {
			r.suspect(d.object)
		}
	}
	if len(r.suspects) > 0 && fromOtherLink {
		r.suspect(exports[0].object)
	}
	if len(definitions) == 0 {
		n.askForDefinition(&r, fromOtherLink)
	}
	return r
}

func (n newNeed) weighImport(r *reckoning, e exportedBy) {
	for _, module := range n.object.modules {
		if n.Required && e.Namespace != "" && !n.to.imports[importOf{module, e.Namespace}] {
			r.suspect(e.object)
		}
	}
}

func (n newNeed) mayNotUse(d definedIn, inSameLink bool) bool {
	mayOutlive := d.Lifetime.ends() && n.From&^d.Lifetime.bit() != 0
	endsCaller := d.DeadEnd && n.Required
	return inSameLink && (mayOutlive || endsCaller) || n.Pointers > 0 && d.Exposed || n.Bare && !d.Noinstr
}

func (n newNeed) askForDefinition(r *reckoning, exported bool) {
	for _, module := range n.object.modules {
		switch {
		case n.Bare:
			r.ask("noinstr", Question{Kind: EveryProvider, Module: module, Symbol: n.Name})
		case exported:
		case n.Required:
			r.ask("link", Question{Kind: Providers, Module: module, Symbol: n.Name})
		case n.From != 0:
			r.ask("section", Question{Kind: Neighbours, Module: module, Symbol: n.Name})
		}
	}
	if n.Pointers > 0 {
		r.lookup = &Lookup{Kind: Definers, Symbols: []string{n.Name}, Relation: mayDefineTaken}
	}
}

type lostDefinition struct {
	changeIn
	Definition
}

func (l lostDefinition) weigh() reckoning {
	r := reckoning{object: l.object.name}
	heirs := l.to.definitionsIn(l.object, l.Name)
	for _, heir := range heirs {
		if heir.Definition != l.Definition {
			r.suspect(heir.object)
		}
	}
	if len(heirs) > 0 {
		return r
	}
	if n := slices.IndexFunc(l.to.users[l.Name], l.object.linkedWith); n >= 0 {
		r.suspect(l.to.users[l.Name][n])
	}
	for _, module := range l.object.modules {
		r.ask("link", Question{Kind: Users, Module: module, Symbol: l.Name})
	}
	return r
}

type newDefinition struct {
	changeIn
	Definition
}

func (n newDefinition) weigh() reckoning {
	r := reckoning{object: n.object.name}
	for _, rival := range n.to.definitionsIn(n.object, n.Name) {
		if rival.object != n.object {
			r.suspect(rival.object)
		}
	}
	movedHere := slices.ContainsFunc(n.from.definitionsIn(n.object, n.Name), func(d definedIn) bool { return d.Strong })
	for _, module := range n.object.modules {
		if n.Strong && !movedHere {
			r.ask("link", Question{Kind: Rivals, Module: module, Symbol: n.Name})
		}
	}
	return r
}

type lostExport struct {
	changeIn
	ExportTerms
}

func (l lostExport) weigh() reckoning {
	r := reckoning{object: l.object.name}
	asOpen := func(e exportedBy) bool {
		return (!e.GPLOnly || l.GPLOnly) && (e.Namespace == "" || e.Namespace == l.Namespace)
	}
	if slices.ContainsFunc(l.to.exports[l.Name], asOpen) {
		return r
	}
	isOtherModule := func(user *member) bool { return user.inModule() && !slices.Equal(user.modules, l.object.modules) }
	if n := slices.IndexFunc(l.to.users[l.Name], isOtherModule); n >= 0 {
		r.suspect(l.to.users[l.Name][n])
	}
	r.ask("link", Question{Kind: UsersInModules, Symbol: l.Name})
	return r
}

type newExport struct {
	changeIn
	ExportTerms
}

func (n newExport) weigh() reckoning {
	r := reckoning{object: n.object.name}
	for _, rival := range n.to.exports[n.Name] {
		if rival.object != n.object {
			r.suspect(rival.object)
		}
	}
	if len(n.from.exports[n.Name]) == 0 {
		r.ask("link", Question{Kind: Exporters, Symbol: n.Name})
	}
	return r
}
