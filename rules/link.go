package rules

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var _ = register(&Rule{
	Name:    linkRule,
	Summary: "ld or modpost would refuse a symbol, a section or a module",
	Doc: `Finds what stops the build after every object has compiled:

- built-in code refers to a symbol that no built-in object defines, or a module
  to one that nothing exports. On a 32-bit target that may be __udivdi3;
- vmlinux, or one module, has two strong definitions of a symbol;
- whatever the tree's own modpost newly says, in its words: of licences,
  namespaces and exports, of a device table with no terminator, and more;
- the linker script does not place a section;
- two modules have one name, or a function is named like a compiler's section;
- the vDSO or the purgatory does not link.

What the real build only warns of is a warning.

Why: "make foo.o" shows none of these, and the files that break are often ones
that the patch does not touch.

Fix: define, export or import the symbol, or stop using it. To divide, use
div_u64() or another function of <linux/math64.h>.

Cannot see: a reference from an object that was not compiled. A symbol counts as
undefined only once the linker script has been preprocessed, and every file that
might define it has been compiled, pasted names and weak defaults included. If a
generator may write it, the file is listed as unchecked. So is one that can move
an assertion of the linker script.`,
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

// objectsInLinkFaults returns those that checkLink needs. A suspicion that the change leaves as it is was no
// fault before, as the kernel is taken to link.
func objectsInLinkFaults(c Comparison) []string {
	type suspicion struct {
		at, cause   site
		kind, terms string
	}
	faults := slices.Concat(c.Before.faults(), c.After.faults())
	sides := map[suspicion]int{}
	for _, f := range faults {
		sides[suspicion{f.at, f.cause, f.Kind, f.terms}]++
	}
	var objects []string
	for _, f := range faults {
		if f.Message != "" || sides[suspicion{f.at, f.cause, f.Kind, f.terms}] == 1 {
			objects = append(objects, f.at.object, f.cause.object, f.licensed)
		}
	}
	return slices.DeleteFunc(objects, func(object string) bool { return object == "" })
}

// checkLink places the faults that sit in the program's objects.
func checkLink(p *Program) []Finding {
	all := p.Linkage
	if all == nil {
		all = NewLinkage(false)
		if len(p.Objects) > 1 { // or else there is nothing to link
			for _, o := range p.Objects {
				all.Add(o.Name, summariseSymbols(o, p.Module(o)))
			}
		}
	}
	loaded := p.byName()
	complaints := map[string][]complaint{}
	for name, log := range p.Logs.Trials {
		complaints[name] = readComplaints(log)
	}
	found := p.eachObject(p.toolsAlone)
	for _, fault := range all.faults() {
		o := loaded[fault.at.object]
		if o == nil {
			continue
		}
		f := fault.inWordsOf(complaints[all.byName[o.Name].file()])
		if f.Message == "" {
			continue
		}
		fault.at.place(&f, p, o)
		if other := loaded[fault.cause.object]; other != nil {
			f.Cause = fault.cause.in(p, other)
		}
		found = append(found, f)
	}
	return found
}

// inWordsOf returns the finding as the tools have it. If they have not, a suspicion stays without a message.
func (f linkFault) inWordsOf(complaints []complaint) Finding {
	// A later release may word it in a way that has no kind yet.
	for _, c := range append(ofKind(complaints, f.Kind), ofKind(complaints, "")...) {
		isReworded := c.kind == "" && f.Message == "" && f.at.symbol != "" && f.at.kind == atReference
		if c.kind == "" && !isReworded || f.at.symbol != "" && !c.names(f.at.symbol) || f.Kind == orphanSection && !strings.Contains(c.text, f.Object) {
			continue
		}
		f.Message = c.text
		f.Severity = c.severity
		if f.Kind == notImported && c.severity == Warning {
			f.Advice += " Without CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS this stops the build."
		}
		break
	}
	return f.Finding
}

// undefinedByLd matches ld's line for a symbol, with the source's position if the object has one.
var undefinedByLd = regexp.MustCompile("(?m)(?:([^\\s:]+):(\\d+):\\S* )?(undefined reference to [`']([^']+)')$")

// failedLink returns the findings for a link of its own that make has run, as for the vDSO.
func failedLink(failure Failure) []Finding {
	var found []Finding
	for _, m := range undefinedByLd.FindAllStringSubmatch(failure.Log, mostErrors) {
		line, _ := strconv.Atoi(m[2]) // which may be absent
		f := compileError(failure, path.Clean(cmp.Or(m[1], failure.Source)), line, m[3])
		f.Rule = linkRule
		f.Kind = undefinedReference
		f.Target = m[4]
		f.Advice = "This code is linked by itself, so it cannot call the rest of the kernel."
		f.failed = true
		if failure.Object != "" && !slices.ContainsFunc(found, func(other Finding) bool { return other.Target == f.Target }) {
			found = append(found, f)
		}
	}
	return found
}
