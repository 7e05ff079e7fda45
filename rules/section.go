package rules

import (
	"fmt"
	"strings"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "section",
	Summary: "code or data that stays refers to an init or exit section",
	Doc: `Finds modpost's section mismatches: lasting code or data refers to __init or
__exit code or data, one of those two refers to the other, or such a symbol is
exported. Either end may be the one that changed.

Why: init sections are freed after boot, and exit sections of built-in code are
thrown away. A reference that outlives them points at whatever comes next.

Fix: mark the referrer __init too, or take the mark off what it refers to. If
the reference is never followed after boot, mark the referrer __ref.

Cannot see: a reference from an object that was not compiled. Like modpost, it
accepts references from const data, and from variables whose names end as the
tree's scripts/mod/modpost.c allows, such as *_ops.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              perProgram(checkSections),
	demands:            []*demand{outlasting(initOnly), outlasting(memoryInit), outlasting(exitOnly)},
	rank:               7,
	fault: func(f Finding) string {
		return fmt.Sprintln("section of", f.Target, f.TargetFile, f.Commit, f.OtherCommit, f.OnlyIn)
	},
})

// A lifetime says how long a section is there.
type lifetime uint8

const (
	unwatched lifetime = iota // modpost does not look at its references
	lasting
	initOnly
	memoryInit // Linux 6.1 keeps these if memory can be plugged in
	exitOnly
)

func lifetimeOf(s *objcheck.Section) lifetime {
	if s == nil {
		return unwatched
	}
	switch name := s.Name; {
	case strings.HasPrefix(name, ".init."):
		return initOnly
	case strings.HasPrefix(name, ".meminit."):
		return memoryInit
	case strings.HasPrefix(name, ".exit."):
		return exitOnly
	case isData(s), strings.HasPrefix(name, ".text."), strings.HasPrefix(name, ".ltext"):
		return lasting
	}
	switch s.Name {
	case ".text", ".sched.text", ".kprobes.text", ".cpuidle.text", ".noinstr.text":
		return lasting
	}
	return unwatched
}

func isData(s *objcheck.Section) bool { return s.Name == ".data" || s.Name == ".data.rel" }

// isPCIFixup reports whether the section lists quirks, which also run for devices that come after boot.
func isPCIFixup(s *objcheck.Section) bool {
	return strings.HasPrefix(s.Name, ".pci_fixup_") && s.Name != ".pci_fixup_suspend_late"
}

func watched(s *objcheck.Section) bool { return lifetimeOf(s) != unwatched || isPCIFixup(s) }

func (l lifetime) ends() bool { return l >= initOnly }

func mismatched(from *objcheck.Section, target lifetime) bool {
	source := lifetimeOf(from)
	switch {
	case isPCIFixup(from):
		return target == initOnly
	case source == initOnly && target == memoryInit:
		return false
	}
	return target.ends() && source != target
}

// resolveInLink is Resolve without the module loader, as modpost sees one link at a time.
func (p *Program) resolveInLink(o *objcheck.Object, t objcheck.Target) (objcheck.Addr, bool) {
	to, resolved := p.Resolve(o, t)
	return to, resolved && to.Section != nil && p.Module(to.Section.Object) == p.Module(o)
}

func checkSections(p *Program) []Finding {
	return p.eachObject(func(o *objcheck.Object) []Finding {
		return append(p.mismatches(o), p.shortLivedExports(o)...)
	})
}

func (p *Program) mismatches(o *objcheck.Object) []Finding {
	var found []Finding
	type pair struct{ from, to string }
	seen := map[pair]bool{}
	mayEnd := func(s *objcheck.Symbol) bool {
		to, resolved := p.Resolve(o, objcheck.Target{Symbol: s, Local: s.Addr})
		return resolved && lifetimeOf(to.Section).ends()
	}
	for ref := range o.Relocations(watched, mayEnd) {
		to, resolved := p.resolveInLink(o, ref.To)
		if !resolved || !mismatched(ref.From.Section, lifetimeOf(to.Section)) {
			continue
		}
		f := sectionMismatch(ref, to)
		if !seen[pair{f.Symbol, f.Target}] && !p.excused(ref.From.Section, f.Symbol, to.Section, f.Target) {
			seen[pair{f.Symbol, f.Target}] = true
			found = append(found, unlessOverridden(p, o, ref.To, f)...)
		}
	}
	return found
}

// excused reports whether modpost lets the reference pass.
func (p *Program) excused(from *objcheck.Section, referrer string, to *objcheck.Section, referent string) bool {
	switch {
	case matchesAny(referent, "__init_begin", "_sinittext", "_einittext"):
		return true
	case !isData(from): // gcc makes these copies for one caller, and forgets that caller's section
		return strings.Contains(referrer, ".constprop.") && lifetimeOf(to) != exitOnly
	case strings.HasPrefix(referrer, "__param_ops_") && to.Name == ".init.text":
		return true
	case strings.HasPrefix(referrer, "__param") && !to.Code && lifetimeOf(to) != exitOnly:
		return true
	}
	return p.Modpost.exempts(referrer, to.Name)
}

func sectionMismatch(ref objcheck.Reference, to objcheck.Addr) Finding {
	target, _ := to.Place()
	if ref.To.Symbol != nil {
		target = ref.To.Symbol.Name
	}
	f := Finding{Severity: Warning, Kind: "section mismatch", Target: target}
	f.placeAt(ref.From)
	f.Cause = to
	f.Message = fmt.Sprintf("section mismatch in reference: %s+%#x (section: %s) -> %s (section: %s)",
		f.Symbol, f.Offset, ref.From.Section.Name, target, to.Section.Name)
	f.Advice = fmt.Sprintf("%s can be gone while the code that refers to it is still in use. "+
		"Give both the same annotation, or use __ref if the reference is never followed then.", target)
	return f
}

func (p *Program) shortLivedExports(o *objcheck.Object) []Finding {
	var found []Finding
	for _, e := range o.Exports() {
		to, resolved := p.resolveInLink(o, objcheck.Target{Symbol: e.Symbol, Local: e.Symbol.Addr})
		life := lifetimeOf(to.Section)
		if !resolved || life != initOnly && life != exitOnly {
			continue
		}
		mark := "init"
		if life == exitOnly {
			mark = "exit"
		}
		message := fmt.Sprintf("EXPORT_SYMBOL used for %s symbol '%s'. Remove __%s or EXPORT_SYMBOL.", mark, e.Name, mark)
		f := Finding{Severity: Warning, Kind: "exported " + mark + " symbol", Target: e.Name, Message: message}
		f.Advice = "A module can be loaded after it is gone."
		f.placeAt(e.At)
		f.Cause = to
		found = append(found, f)
	}
	return found
}

// outlasting is what a reference demands that would outlive a section of that kind. Some variables are let pass
// by their names, so each of them counts as a place.
func outlasting(life lifetime) *demand {
	return &demand{
		made: func(_ *Program, c Compiled) []remark {
			var all []remark
			outlives := func(s *objcheck.Section) bool { return watched(s) && mismatched(s, life) || s.Exports() }
			for ref := range c.Object.Relocations(outlives, mayLeadElsewhere) {
				r := remark{symbol: ref.To.Symbol.Name}
				if isData(ref.From.Section) {
					holder, _ := ref.From.Place()
					r.detail = BaseName(holder)
				}
				all = append(all, r)
			}
			return all
		},
		unmet: func(_ *Program, c Compiled) []remark {
			return symbolsWhere(globalDefinitions(c.Object), func(s *objcheck.Symbol) bool { return lifetimeOf(s.Section) == life })
		},
		users: []QuestionKind{Users},
	}
}
