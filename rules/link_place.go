package rules

import (
	"slices"

	"kvet/objcheck"
)

// A site says where in an object a fault of the link sits, in the terms of a summary.
type site struct {
	object, symbol string
	kind           siteKind
}

type siteKind uint8

const (
	atReference siteKind = iota + 1
	atDefinition
	atExport
	atObject
)

// objectsInLinkFaults returns those that checkLink needs.
func objectsInLinkFaults(c Comparison) []string {
	var objects []string
	for _, f := range slices.Concat(c.Before.faults(), c.After.faults()) {
		objects = append(objects, f.at.object)
		if f.cause.object != "" {
			objects = append(objects, f.cause.object)
		}
	}
	return objects
}

// checkLink places the faults that sit in the program's objects.
func checkLink(p *Program) []Finding {
	all := p.Linkage
	loaded := map[string]*objcheck.Object{}
	for _, o := range p.Objects {
		loaded[o.Name] = o
	}
	if all == nil {
		all = NewLinkage(p.Modpost)
		if len(p.Objects) > 1 { // or else there is nothing to link
			for _, o := range p.Objects {
				all.Add(o.Name, summariseSymbols(o, p.Module(o)))
			}
		}
	}
	var found []Finding
	for _, fault := range all.faults() {
		f, o := fault.Finding, loaded[fault.at.object]
		if o == nil {
			continue
		}
		f.placeAt(fault.at.in(p, o))
		switch fault.at.kind {
		case atDefinition:
			f.Words = []string{f.Target}
		case atObject:
			f.Symbol = ""
			f.Words = []string{"MODULE_*"}
		}
		if other := loaded[fault.cause.object]; other != nil {
			f.Cause = fault.cause.in(p, other)
		}
		found = append(found, f)
	}
	return found
}

// in returns the site's address. The object must be the one that the summary was made from.
func (s site) in(p *Program, o *objcheck.Object) objcheck.Addr {
	switch s.kind {
	case atReference:
		all := firstReferences(o, p.Module(o) != "")
		return all[slices.IndexFunc(all, func(ref objcheck.Reference) bool { return ref.To.Symbol.Name == s.symbol })].From
	case atDefinition:
		all := globalDefinitions(o)
		return all[slices.IndexFunc(all, func(d *objcheck.Symbol) bool { return d.Name == s.symbol })].Addr
	case atExport:
		all := o.Exports()
		return all[slices.IndexFunc(all, func(e objcheck.Export) bool { return e.Name == s.symbol })].At
	}
	return objcheck.Addr{Section: o.Sections[0]}
}

// placeAt puts a finding about the use of its Target at some address.
func (f *Finding) placeAt(at objcheck.Addr) {
	f.Object = at.Section.Object.Name
	f.At = at
	f.Cause = at
	f.Symbol, f.Offset = at.Origin().Place()
	f.Words = []string{BaseName(f.Symbol), BaseName(f.Target)}
	if at.Section.Exports() {
		f.Symbol = f.Target
		f.Offset = 0
		f.Words = []string{"EXPORT_*", f.Target}
	}
}
