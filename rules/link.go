package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "link",
	Summary: "ld or modpost would refuse a symbol or a module",
	Doc: `Finds what stops the build after every object has compiled:

- built-in code refers to a symbol that no built-in object defines;
- vmlinux, or one module, has two strong definitions of a symbol;
- a module uses a symbol that nothing exports, that is GPL-only while its licence
  is not, or that is in a namespace which it does not import;
- on a 32-bit target, a 64-bit division needs __udivdi3 or one of its kin;
- a symbol is exported twice, is static, or has no definition;
- a module has no MODULE_LICENSE(). No MODULE_DESCRIPTION() is a warning, where
  the tree's modpost asks for one.

Why: "make foo.o" shows none of these, and the files that break are often ones
that the patch does not touch.

Fix: define, export or import the symbol, or stop using it. To divide, use
div_u64() or another function of <linux/math64.h>.

Cannot see: a reference from an object that was not compiled, and whether the
#if around a linker script's symbol is true. A symbol counts as undefined only
once every file that might define it has been compiled, pasted names and weak
defaults included. If a generator may write it, the file is listed as unchecked.
A second definition is found only where the source spells out its name.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              perProgram(checkLink),
	ask:                askLink,
	rank:               1,
	// One lost export breaks many modules. A missing import is each module's own fault.
	fault: func(f Finding) string {
		if f.Namespace != "" || f.Target == "" {
			return fmt.Sprintln("module", f.Object, f.Kind, f.Namespace)
		}
		return fmt.Sprintln("symbol", f.Target, f.Commit, f.OtherCommit, f.OnlyIn)
	},
})

// knowsItsLinks reports whether a review chose the objects. Any others may be of several builds, or one may have
// been linked from the rest.
func (p *Program) knowsItsLinks() bool { return p.Answers != nil }

func checkLink(p *Program) []Finding {
	// With one object there is nothing to link, unless a review has looked for the others.
	if len(p.Objects) < 2 && !p.knowsItsLinks() {
		return nil
	}
	all := p.linkage()
	var found []Finding
	for _, l := range all.links {
		for _, o := range l.objects {
			found = append(found, l.secondDefinitions(p, o)...)
			found = append(found, all.badExports(p, l, o)...)
			for _, ref := range l.needs(o) {
				found = append(found, all.judgeReference(p, l, ref)...)
			}
		}
		found = append(found, l.missingModinfo(p)...)
	}
	return found
}

// symbolError starts a finding about the use of a symbol at some place.
func symbolError(at objcheck.Addr, symbol, kind, message, advice string) Finding {
	f := errorAt(at, kind, advice)
	f.Target = symbol
	f.Message = message
	f.Listing = nil
	f.Words = []string{BaseName(f.Symbol), symbol}
	if at.Section.Exports() {
		f.Symbol = symbol
		f.Offset = 0
		f.Words = []string{"EXPORT_*", symbol}
	}
	return f
}

const undefinedReference = "undefined reference"

// Undefined reports whether the finding says that a link lacks its Target.
func (f *Finding) Undefined() bool { return f.Kind == undefinedReference }

func (all *linkage) judgeReference(p *Program, l *link, ref objcheck.Reference) []Finding {
	symbol := ref.To.Symbol.Name
	e, exported := all.exportFor(l, symbol)
	switch {
	case exported && e.link != l:
		return l.forbiddenUses(p, ref, e)
	case l.defines(symbol), ref.To.Symbol.Weak(), l.isModule() && p.Modpost.exportsTrimmed:
		return nil
	}
	q, known := p.answered(Question{Kind: Providers, Module: l.module, Symbol: symbol}, Question{Kind: EveryProvider, Module: l.module, Symbol: symbol})
	if !known {
		return nil
	}
	message := fmt.Sprintf("undefined reference to `%s'", symbol)
	switch {
	case exported:
		message = fmt.Sprintf("\"%s\" [%s] was exported without definition", symbol, l.name())
	case l.isModule():
		message = fmt.Sprintf("\"%s\" [%s] undefined!", symbol, l.name())
	}
	f := symbolError(ref.From, symbol, undefinedReference, message, all.whyUndefined(l, symbol))
	return []Finding{f.restingOn(p, q)}
}

// divisionHelper matches libgcc's routines for 64-bit division, under their usual names and under arm's.
var divisionHelper = regexp.MustCompile(`^__u?(?:divdi3|moddi3|divmoddi4)$|^__aeabi_u?ldivmod$`)

func (all *linkage) whyUndefined(from *link, symbol string) string {
	for _, l := range all.links {
		if !l.defines(symbol) {
			continue
		}
		object := l.definitions[symbol][0].object.Name
		if from.isModule() {
			return fmt.Sprintf("%s defines %s, and does not export it to modules.", object, symbol)
		}
		return fmt.Sprintf("%s defines %s, but is part of the module %s, which built-in code cannot use.", object, symbol, l.name())
	}
	if divisionHelper.MatchString(symbol) {
		return fmt.Sprintf("A 32-bit machine cannot divide 64-bit numbers, so for / and %% the compiler calls %s, "+
			"which the kernel does not have. Use div_u64(), div64_u64() or one of their kin from <linux/math64.h>.", symbol)
	}
	return fmt.Sprintf("In this configuration no object has a global definition of %s.", symbol)
}

// forbiddenUses judges a module's use of an export.
func (l *link) forbiddenUses(p *Program, ref objcheck.Reference, e export) []Finding {
	var found []Finding
	if e.GPLOnly && !l.gplCompatible() {
		message := fmt.Sprintf("GPL-incompatible module %s uses GPL-only symbol '%s'", l.name(), e.Name)
		f := symbolError(ref.From, e.Name, "GPL-only symbol", message, "The module's MODULE_LICENSE() does not allow that.")
		for _, o := range l.objects {
			if len(o.Modinfo("license")) > 0 {
				f.Witnesses = append(f.Witnesses, o.Name)
			}
		}
		found = append(found, f)
	}
	if f, missing := l.missingImport(p, ref, e); missing {
		found = append(found, f)
	}
	for n := range found {
		found[n].Cause = e.At
	}
	return found
}

func (l *link) missingImport(p *Program, ref objcheck.Reference, e export) (Finding, bool) {
	if l.imports(e.Namespace) {
		return Finding{}, false
	}
	message := fmt.Sprintf("module %s uses symbol %s from namespace %s, but does not import it.", l.module, e.Name, e.Namespace)
	f := symbolError(ref.From, e.Name, "namespace not imported", message, "")
	if modules, named := strings.CutPrefix(e.Namespace, forNamedModules); named {
		f.Advice = fmt.Sprintf("%s is exported only for the modules %s.", e.Name, modules)
		return f, true
	}
	f.Advice = fmt.Sprintf("The module needs MODULE_IMPORT_NS for %s.", e.Namespace)
	f.Namespace = e.Namespace
	f.Repair = ImportNamespace
	q, known := p.answered(Question{Kind: Importers, Module: l.module, Namespace: e.Namespace})
	return f.restingOn(p, q), known
}

// strong reports whether a second definition of the symbol is an error.
func strong(s *objcheck.Symbol) bool {
	return s.Section != nil && !s.Weak() && !s.Section.Grouped() && !s.Padding()
}

// secondDefinitions returns those of an object that an object with an earlier name has too.
func (l *link) secondDefinitions(p *Program, o *objcheck.Object) []Finding {
	if !p.knowsItsLinks() {
		return nil
	}
	var found []Finding
	for _, s := range globalDefinitions(o) {
		rivals := l.definitions[s.Name]
		n := slices.IndexFunc(rivals, func(d definition) bool { return d.object.Name < o.Name && strong(d.Symbol) })
		if n < 0 || !strong(s) {
			continue
		}
		first := rivals[n]
		message := fmt.Sprintf("multiple definition of `%s'; %s: first defined here", s.Name, first.object.Name)
		f := symbolError(s.Addr, s.Name, "multiple definition", message, "Make one of them static, or rename it.")
		f.Words = []string{s.Name}
		f.Cause = first.Addr
		found = append(found, f)
	}
	return found
}

func (all *linkage) badExports(p *Program, l *link, o *objcheck.Object) []Finding {
	var found []Finding
	for _, e := range o.Exports() {
		if !e.Symbol.Global() {
			message := fmt.Sprintf("local symbol '%s' was exported", e.Name)
			found = append(found, symbolError(e.At, e.Name, "local symbol exported", message, "Drop either static or the export."))
		}
		others := all.exports[e.Name]
		n := slices.IndexFunc(others, func(other export) bool { return other.At.Section.Object.Name < o.Name })
		// Within one link, ld's complaint about the two definitions comes first.
		if n >= 0 && p.knowsItsLinks() && (others[n].link != l || len(l.definitions[e.Name]) < 2) {
			message := fmt.Sprintf("'%s' exported twice. Previous export was in %s", e.Name, others[n].link.name())
			f := symbolError(e.At, e.Name, "exported twice", message, "Exported names are shared by the whole kernel.")
			f.Cause = others[n].At
			found = append(found, f)
		}
	}
	return found
}

// A modinfoTag is one that modpost wants of every module.
type modinfoTag struct {
	name, macro string
	severity    Severity
}

func (p *Program) requiredModinfo() []modinfoTag {
	tags := []modinfoTag{{"license", "MODULE_LICENSE", Error}}
	if p.Modpost.wantsDescription {
		tags = append(tags, modinfoTag{"description", "MODULE_DESCRIPTION", Warning})
	}
	return tags
}

func (l *link) missingModinfo(p *Program) []Finding {
	q, known := p.answered(Question{Kind: Members, Module: l.module})
	if !known {
		return nil
	}
	main := l.mainObject()
	var found []Finding
	for _, tag := range p.requiredModinfo() {
		if len(l.modinfo(tag.name)) > 0 {
			continue
		}
		f := Finding{
			Severity: tag.severity,
			Object:   main.Name,
			Kind:     "missing " + tag.macro,
			Message:  fmt.Sprintf("missing %s() in %s", tag.macro, l.name()),
			Advice:   "One object of each module must have it.",
			At:       objcheck.Addr{Section: main.Sections[0]},
			Words:    []string{"MODULE_*"},
		}
		f.Cause = f.At
		found = append(found, f.restingOn(p, q))
	}
	return found
}

// mainObject returns the one in which a module's licence belongs.
func (l *link) mainObject() *objcheck.Object {
	if l.defines("init_module") {
		return l.definitions["init_module"][0].object
	}
	return slices.MinFunc(l.objects, func(a, b *objcheck.Object) int { return strings.Compare(a.Name, b.Name) })
}
