package rules

import "kvet/objcheck"

// A Lookup is a rule's request for more objects. A review has only a handful, where a link has all.
type Lookup struct {
	Kind    LookupKind
	Symbols []string
	// ArchOnly keeps to the architecture's own sources.
	ArchOnly bool
	// Relation completes "files that ..." in the report of what a limit left out.
	Relation string
	// Rule names the one that asks, unless every subsystem hears of that. Widen fills it in.
	Rule string
}

// A LookupKind says what the wanted objects have to do with the symbols.
type LookupKind uint8

// The kinds of lookup.
const (
	Definers  LookupKind = iota + 1 // they may define one of them in assembly, or with an attribute
	Referrers                       // they may take the address of one of them
	Namers                          // they may name one of them in any way, be it through a macro or an inline function
	Mentions                        // their source has all of these words
)

// A Revision is one object before and after a change. It is nil on a side that lacks it.
type Revision struct {
	Old, New *objcheck.Object
}

// Widen returns what the rules need besides a changed object in order to judge it.
func (p *Program) Widen(revision Revision) []Lookup {
	var lookups []Lookup
	for _, r := range All {
		if r.widen == nil || !r.Needs.metBy(p) {
			continue
		}
		for _, l := range r.widen(p, revision) {
			if !r.MailedByDefault {
				l.Rule = r.Name
			}
			lookups = append(lookups, l)
		}
	}
	return lookups
}
