package rules

import (
	"slices"
	"strings"

	"kvet/objcheck"
)

// unlessOverridden returns a finding about a reference, or nothing if that may lead elsewhere in the end.
// A weak definition is only a default. An object that is not at hand may override it, as an architecture
// does arch_cpu_idle(). So a fault in a reference to one is reported only once the others have been looked for.
func unlessOverridden(p *Program, o *objcheck.Object, t objcheck.Target, f Finding) []Finding {
	if t.Symbol == nil || p.Linkage == nil {
		return []Finding{f}
	}
	to, _ := p.Resolve(o, objcheck.Target{Symbol: t.Symbol, Local: t.Symbol.Addr})
	isDefault := func(s *objcheck.Symbol) bool { return s.Name == t.Symbol.Name && s.Weak() }
	if to.Section == nil || !slices.ContainsFunc(globalDefinitions(to.Section.Object), isDefault) {
		return []Finding{f}
	}
	module, _, _ := strings.Cut(p.Module(to.Section.Object), ":")
	f, answered := f.restingOn(p.Linkage, Question{Kind: Rivals, Module: module, Symbol: t.Symbol.Name})
	if !answered {
		return nil
	}
	return []Finding{f}
}

// mayLeadElsewhere reports whether another object can have the definition of a symbol. The symbol may be nil.
func mayLeadElsewhere(s *objcheck.Symbol) bool { return s != nil && (s.Section == nil || s.Weak()) }
