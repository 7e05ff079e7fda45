package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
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

Cannot see: a reference from an object that was not compiled. A symbol counts as
undefined only once the linker script has been preprocessed, and every file that
might define it has been compiled, pasted names and weak defaults included. If a
generator may write it, the file is listed as unchecked.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              perProgram(checkLink),
	ask:                askLink,
	suspects:           objectsInLinkFaults,
	rank:               1,
	// One lost export breaks many modules. A missing import is each module's own fault.
	fault: func(f Finding) string {
		if f.Namespace != "" || f.Target == "" {
			return fmt.Sprintln("module", f.Object, f.Kind, f.Namespace)
		}
		return fmt.Sprintln("symbol", f.Target, f.Commit, f.OtherCommit, f.OnlyIn)
	},
})

// A linkFault is a finding that the summaries show. Loading its objects gives it a place.
type linkFault struct {
	Finding
	at, cause site
}

// faults returns what is wrong with the links, as far as the objects at hand prove it.
func (all *Linkage) faults() []linkFault {
	var found []linkFault
	for _, l := range all.links {
		for _, o := range l.objects {
			found = append(found, all.secondDefinitions(l, o)...)
			found = append(found, all.badExports(l, o)...)
			for _, need := range o.Needs {
				found = append(found, all.judgeNeed(l, o, need)...)
			}
		}
		found = append(found, all.missingModinfo(l)...)
	}
	return found
}

// isReviewed reports whether a review chose the objects. Any others may be of several builds, or one may have
// been linked from the rest.
func (all *Linkage) isReviewed() bool { return all != nil && all.Answers != nil }

func newLinkFault(at site, kind, message, advice string) linkFault {
	f := Finding{Severity: Error, Object: at.object, Target: at.symbol, Kind: kind, Message: message, Advice: advice}
	return linkFault{Finding: f, at: at}
}

// ifAnswered returns the fault, unless an object that is not at hand may still refute it.
func (all *Linkage) ifAnswered(q Question, f linkFault) []linkFault {
	var answered bool
	f.Finding, answered = f.restingOn(all, q)
	if !answered {
		return nil
	}
	return []linkFault{f}
}

const undefinedReference = "undefined reference"

// Undefined reports whether the finding says that a link lacks its Target.
func (f *Finding) Undefined() bool { return f.Kind == undefinedReference }

func (all *Linkage) judgeNeed(l *link, o *member, need Need) []linkFault {
	at := site{o.name, need.Name, atReference}
	e, exported := all.exportFor(l.module, need.Name)
	q := Question{Kind: Providers, Module: l.module, Symbol: need.Name}
	_, answered := all.Answers[q]
	switch {
	case exported && e.link != l && need.Undefined:
		return all.forbiddenUses(l, at, e)
	case !answered, !need.Required, all.defines(l.module, need.Name), l.isModule() && all.modpost.exportsTrimmed:
		return nil
	}
	message := fmt.Sprintf("undefined reference to `%s'", need.Name)
	switch {
	case exported:
		message = fmt.Sprintf("\"%s\" [%s] was exported without definition", need.Name, l.name())
	case l.isModule():
		message = fmt.Sprintf("\"%s\" [%s] undefined!", need.Name, l.name())
	}
	return all.ifAnswered(q, newLinkFault(at, undefinedReference, message, all.whyUndefined(l, need.Name)))
}

// divisionHelper matches libgcc's routines for 64-bit division, under their usual names and under arm's.
var divisionHelper = regexp.MustCompile(`^__u?(?:divdi3|moddi3|divmoddi4)$|^__aeabi_u?ldivmod$`)

func (all *Linkage) whyUndefined(from *link, symbol string) string {
	if definitions := all.definitions[symbol]; len(definitions) > 0 {
		o := definitions[0].object
		if from.isModule() {
			return fmt.Sprintf("%s defines %s, and does not export it to modules.", o.name, symbol)
		}
		module := all.byModule[o.modules[0]].name()
		return fmt.Sprintf("%s defines %s, but is part of the module %s, which built-in code cannot use.", o.name, symbol, module)
	}
	if divisionHelper.MatchString(symbol) {
		return fmt.Sprintf("A 32-bit machine cannot divide 64-bit numbers, so for / and %% the compiler calls %s, "+
			"which the kernel does not have. Use div_u64(), div64_u64() or one of their kin from <linux/math64.h>.", symbol)
	}
	return fmt.Sprintf("In this configuration no object has a global definition of %s.", symbol)
}

// forbiddenUses judges a module's use of an export.
func (all *Linkage) forbiddenUses(l *link, at site, e export) []linkFault {
	var found []linkFault
	if e.GPLOnly && !l.gplCompatible() {
		message := fmt.Sprintf("GPL-incompatible module %s uses GPL-only symbol '%s'", l.name(), e.Name)
		f := newLinkFault(at, "GPL-only symbol", message, "The module's MODULE_LICENSE() does not allow that.")
		for _, o := range l.objects {
			if len(o.Licences) > 0 {
				f.Witnesses = append(f.Witnesses, o.name)
			}
		}
		found = append(found, f)
	}
	if !l.mayUse(e.Namespace) {
		found = append(found, all.missingImport(l, at, e)...)
	}
	for n := range found {
		found[n].cause = site{e.object.name, e.Name, atExport}
	}
	return found
}

func (all *Linkage) missingImport(l *link, at site, e export) []linkFault {
	message := fmt.Sprintf("module %s uses symbol %s from namespace %s, but does not import it.", l.module, e.Name, e.Namespace)
	f := newLinkFault(at, "namespace not imported", message, "")
	if modules, named := strings.CutPrefix(e.Namespace, forNamedModules); named {
		f.Advice = fmt.Sprintf("%s is exported only for the modules %s.", e.Name, modules)
		return []linkFault{f}
	}
	f.Advice = fmt.Sprintf("The module needs MODULE_IMPORT_NS for %s.", e.Namespace)
	f.Namespace = e.Namespace
	f.Repair = ImportNamespace
	return all.ifAnswered(Question{Kind: Importers, Module: l.module, Namespace: e.Namespace}, f)
}

// secondDefinitions returns those of an object that an object with an earlier name has too.
func (all *Linkage) secondDefinitions(l *link, o *member) []linkFault {
	var found []linkFault
	for _, d := range o.Defines {
		if !d.Strong || len(all.definitions[d.Name]) < 2 || !all.isReviewed() {
			continue
		}
		rivals := all.definitionsIn(l.module, d.Name)
		n := slices.IndexFunc(rivals, func(rival definition) bool { return rival.Strong && rival.object.name < o.name })
		if n < 0 {
			continue
		}
		first := rivals[n].object.name
		message := fmt.Sprintf("multiple definition of `%s'; %s: first defined here", d.Name, first)
		f := newLinkFault(site{o.name, d.Name, atDefinition}, "multiple definition", message, "Make one of them static, or rename it.")
		f.cause = site{first, d.Name, atDefinition}
		found = append(found, f)
	}
	return found
}

func (all *Linkage) badExports(l *link, o *member) []linkFault {
	var found []linkFault
	for _, e := range o.Exports {
		at := site{o.name, e.Name, atExport}
		if e.Local {
			message := fmt.Sprintf("local symbol '%s' was exported", e.Name)
			found = append(found, newLinkFault(at, "local symbol exported", message, "Drop either static or the export."))
		}
		others := all.exports[e.Name]
		n := slices.IndexFunc(others, func(other export) bool { return other.object.name < o.name })
		// Within one link, ld's complaint about the two definitions comes first.
		if n >= 0 && all.isReviewed() && (others[n].link != l || len(all.definitionsIn(l.module, e.Name)) < 2) {
			message := fmt.Sprintf("'%s' exported twice. Previous export was in %s", e.Name, others[n].link.name())
			f := newLinkFault(at, "exported twice", message, "Exported names are shared by the whole kernel.")
			f.cause = site{others[n].object.name, e.Name, atExport}
			found = append(found, f)
		}
	}
	return found
}

func (all *Linkage) missingModinfo(l *link) []linkFault {
	var found []linkFault
	lacks := func(macro string, severity Severity) {
		at := site{object: all.mainObject(l), kind: atObject}
		f := newLinkFault(at, "missing "+macro, fmt.Sprintf("missing %s() in %s", macro, l.name()), "One object of each module must have it.")
		f.Severity = severity
		found = append(found, all.ifAnswered(Question{Kind: Members, Module: l.module}, f)...)
	}
	if l.isModule() && len(l.licences) == 0 {
		lacks("MODULE_LICENSE", Error)
	}
	if l.isModule() && len(l.descriptions) == 0 && all.modpost.wantsDescription {
		lacks("MODULE_DESCRIPTION", Warning)
	}
	return found
}

// mainObject returns the one in which a module's licence belongs.
func (all *Linkage) mainObject(l *link) string {
	if entries := all.definitionsIn(l.module, "init_module"); entries != nil {
		return entries[0].object.name
	}
	return slices.MinFunc(l.objects, func(a, b *member) int { return strings.Compare(a.name, b.name) }).name
}
