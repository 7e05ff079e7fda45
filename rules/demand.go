package rules

import (
	"slices"
	"sync"

	"kvet/objcheck"
)

// A demand is something that a reference asks of the symbol at its other end, as a pointer asks for an ENDBR.
// Either end may be the one that changed. So a new demand brings in the definer, a definition that stops
// meeting one brings in the users, and where the two meet, both objects are loaded for the rule's check.
type demand struct {
	// made returns the symbols on which an object makes it. Its detail tells one place from another.
	made func(*Program, Compiled) []remark
	// unmet returns the object's global symbols that may fail it. One whose detail changes fails it anew.
	unmet func(*Program, Compiled) []remark
	// users are the questions that find the objects which make it.
	users []QuestionKind
	// seldomMet means that ordinary functions fail it too, so that a new one calls for no search.
	seldomMet bool
	// eitherWay means that a definition which starts to meet it can bring a fault as well.
	eitherWay bool
}

// A remark is about one symbol of an object.
type remark struct{ symbol, detail string }

// symbolsWhere returns a remark for each of the symbols that passes the test.
func symbolsWhere(symbols []*objcheck.Symbol, test func(*objcheck.Symbol) bool) []remark {
	var all []remark
	for _, s := range symbols {
		if test(s) {
			all = append(all, remark{symbol: s.Name})
		}
	}
	return all
}

// A demandSet has a bit for each of allDemands.
type demandSet uint32

// A mark is how a summary holds the remarks with one symbol and detail.
type mark struct {
	Demands demandSet
	Detail  string
}

type ruleDemand struct {
	*demand
	rule *Rule
	bit  demandSet
}

var allDemands = sync.OnceValue(func() []ruleDemand {
	var all []ruleDemand
	for _, r := range All {
		for _, d := range r.demands {
			all = append(all, ruleDemand{d, r, 1 << len(all)})
		}
	}
	return all
})

func bitOf(d *demand) demandSet {
	return allDemands()[slices.IndexFunc(allDemands(), func(each ruleDemand) bool { return each.demand == d })].bit
}

func addMark(marks []mark, bit demandSet, detail string) []mark {
	n := slices.IndexFunc(marks, func(m mark) bool { return m.Detail == detail })
	if n < 0 {
		return append(marks, mark{bit, detail})
	}
	marks[n].Demands |= bit
	return marks
}

func union(marks []mark) (all demandSet) {
	for _, m := range marks {
		all |= m.Demands
	}
	return all
}

// beyond returns the demands of some marks that others lack, or have with another detail.
func beyond(marks, others []mark) (more demandSet) {
	for _, m := range marks {
		for _, other := range others {
			if other.Detail == m.Detail {
				m.Demands &^= other.Demands
			}
		}
		more |= m.Demands
	}
	return more
}

// markDemands adds to a summary what its object demands, and what it fails to meet.
func (s *Summary) markDemands(p *Program, c Compiled) {
	made, unmet := map[string][]mark{}, map[string][]mark{}
	for _, d := range allDemands() {
		if !d.rule.Needs.metBy(p) {
			continue
		}
		for _, r := range d.made(p, c) {
			made[r.symbol] = addMark(made[r.symbol], d.bit, r.detail)
		}
		for _, r := range d.unmet(p, c) {
			unmet[r.symbol] = addMark(unmet[r.symbol], d.bit, r.detail)
		}
	}
	for n := range s.Needs {
		s.Needs[n].Demands = made[s.Needs[n].Name]
	}
	for n := range s.Defines {
		d := &s.Defines[n]
		d.Unmet = unmet[d.Name]
		if d.Weak && made[d.Name] != nil {
			s.Needs = append(s.Needs, Need{Name: d.Name, Demands: made[d.Name]})
		}
	}
}

// heededDemands returns those of the set whose rules have a say.
func (c Comparison) heededDemands(set demandSet) []ruleDemand {
	var all []ruleDemand
	for _, d := range allDemands() {
		if set&d.bit != 0 && c.heeds(d.rule) {
			all = append(all, d)
		}
	}
	return all
}

func (c Comparison) askAboutDemands() []Inquiry {
	var all []Inquiry
	for _, o := range c.After.objects {
		all = append(all, c.askForDefiners(o)...)
		if c.changed(o.name) {
			all = append(all, c.askForUsers(o)...)
		}
	}
	return all
}

// askForDefiners asks for the other end of each new demand. A weak definition is only a default, so
// it also asks what overrides one that is newly at fault.
func (c Comparison) askForDefiners(o *member) []Inquiry {
	var all []Inquiry
	changed := c.changed(o.name)
	for _, need := range o.Needs {
		if need.Demands == nil {
			continue
		}
		for _, module := range o.modules {
			q := Question{Kind: Providers, Module: module, Symbol: need.Name}
			var open demandSet
			if changed {
				open = beyond(need.Demands, c.Before.byModule[module].demandsOn(need.Name))
			}
			if now, found := c.After.resolve(module, need.Name); found && !now.Weak {
				continue
			} else if found {
				was, _ := c.Before.resolve(module, need.Name)
				open |= union(need.Demands) & beyond(now.Unmet, was.Unmet)
				q = Question{Kind: Rivals, Module: now.object.modules[0], Symbol: need.Name}
			}
			if demands := c.heededDemands(open); demands != nil {
				all = append(all, Inquiry{Question: q, Rule: demands[0].rule.Name, Object: o.name})
			}
		}
	}
	return all
}

// askForUsers asks who refers to the definitions that have stopped meeting a demand.
func (c Comparison) askForUsers(o *member) []Inquiry {
	var all []Inquiry
	for _, now := range o.Defines {
		if now.Padding || isModuleEntry(now.Name) {
			continue
		}
		was, existed := c.Before.resolve(o.modules[0], now.Name)
		for _, d := range c.Before.definitions[now.Name] {
			if d.object.name == o.name { // which may be a default that another overrides
				was = d
			}
		}
		worse, better := beyond(now.Unmet, was.Unmet), beyond(was.Unmet, now.Unmet)
		for _, d := range c.heededDemands(worse | better) {
			if d.seldomMet && !existed || worse&d.bit == 0 && !d.eitherWay {
				continue
			}
			for _, kind := range d.users {
				q := Question{Kind: kind, Symbol: now.Name}
				if kind == Users {
					q.Module = o.modules[0]
				}
				all = append(all, Inquiry{Question: q, Rule: d.rule.Name, Object: o.name})
			}
		}
	}
	return all
}

// clashes returns, for each need of an object that some definition fails, all that define or export the symbol.
// With fewer at hand, the reference might seem to lead elsewhere.
func (c Comparison) clashes(object string) []string {
	var others []string
	for _, side := range []*Linkage{c.Before, c.After} {
		for _, need := range side.byName[object].needs() {
			made := union(need.Demands)
			definitions := side.definitions[need.Name]
			if !slices.ContainsFunc(definitions, func(d definition) bool { return c.heededDemands(made&union(d.Unmet)) != nil }) {
				continue
			}
			for _, d := range slices.Concat(c.Before.definitions[need.Name], c.After.definitions[need.Name]) {
				others = append(others, d.object.name)
			}
			for _, e := range side.exports[need.Name] {
				others = append(others, e.object.name)
			}
		}
	}
	return others
}

// usersInClashes returns the objects that make a demand which is not met, where either end has changed.
func (c Comparison) usersInClashes() []string {
	var users []string
	for _, o := range slices.Concat(c.After.objects, c.Before.objects) {
		if others := c.clashes(o.name); others != nil && (c.changed(o.name) || slices.ContainsFunc(others, c.changed)) {
			users = append(users, o.name)
		}
	}
	return users
}

// withOtherEnds adds the objects that these clash with, and so on. It lists each once.
func (c Comparison) withOtherEnds(objects []string) []string {
	var all []string
	seen := map[string]bool{}
	for ; len(objects) > 0; objects = objects[1:] {
		if name := objects[0]; !seen[name] {
			seen[name] = true
			all = append(all, name)
			objects = append(objects, c.clashes(name)...)
		}
	}
	return all
}
