package rules

import (
	"slices"

	"kvet/objcheck"
)

// A weak definition is only a default. An object that is not at hand may override it, as an architecture
// does arch_cpu_idle(). So a fault in a reference to one is reported only once the others have been looked for.

// overriders returns the question that would find them, if the reference leads to a weak definition.
func (p *Program) overriders(o *objcheck.Object, t objcheck.Target) (q Question, weak bool) {
	if t.Symbol == nil {
		return q, false
	}
	to, resolved := p.Resolve(o, objcheck.Target{Symbol: t.Symbol, Local: t.Symbol.Addr})
	if !resolved || to.Section == nil {
		return q, false
	}
	definer := to.Section.Object
	isDefault := func(s *objcheck.Symbol) bool { return s.Name == t.Symbol.Name && s.Weak() }
	if !slices.ContainsFunc(globalDefinitions(definer), isDefault) {
		return q, false
	}
	return Question{Kind: Rivals, Module: p.modulesOf(definer)[0], Symbol: t.Symbol.Name}, true
}

// unlessOverridden returns a finding about a reference, or nothing if that may lead elsewhere in the end.
func (p *Program) unlessOverridden(o *objcheck.Object, t objcheck.Target, f Finding) []Finding {
	q, weak := p.overriders(o, t)
	if !weak || !p.knowsItsLinks() {
		return []Finding{f}
	}
	if _, answered := p.answered(q); !answered {
		return nil
	}
	return []Finding{f.restingOn(p, q)}
}

// faultyReferences returns those of an object that a rule would report, if they led where they seem to.
type faultyReferences func(*Program, *objcheck.Object) []objcheck.Target

func (p *Program) doubtfulDefaults(faulty faultyReferences) []Inquiry {
	var all []Inquiry
	for _, o := range p.Objects {
		for _, t := range faulty(p, o) {
			if q, weak := p.overriders(o, t); weak {
				all = append(all, Inquiry{Question: q, Object: o.Name})
			}
		}
	}
	return all
}

// askAboutDefaults asks what overrides the weak definitions that are newly at fault.
func (c Comparison) askAboutDefaults(faulty faultyReferences) []Inquiry {
	old := c.Before.doubtfulDefaults(faulty)
	return slices.DeleteFunc(c.After.doubtfulDefaults(faulty), func(in Inquiry) bool {
		same := func(was Inquiry) bool { return was.Question == in.Question && was.Object == in.Object }
		return slices.ContainsFunc(old, same) && !slices.Contains(c.Earlier, in.Question)
	})
}
