package rules

import (
	"regexp"
	"slices"
	"strings"

	"kvet/objcheck"
)

// widenCFI asks for the objects at the other end of a pointer, as either end may be the one that changed.
func widenCFI(p *Program, r Revision) []Lookup {
	var lookups []Lookup
	if !p.Mitigations.IBT { // or else the rule endbr has asked
		lookups = append(lookups, p.definersOfTaken(r))
	}
	known := map[string]bool{}
	for _, s := range GlobalCode(r.Old) {
		known[s.Name] = lacksType(s.Addr)
	}
	var untyped []string
	for _, s := range GlobalCode(r.New) {
		if !known[s.Name] && lacksType(s.Addr) && assemblyFunction(s.Addr) {
			untyped = append(untyped, s.Name)
		}
	}
	return append(lookups, Lookup{Kind: Referrers, Symbols: untyped, Relation: "may point at its assembly"})
}

func assemblyFunction(a objcheck.Addr) bool {
	return len(a.Labels()) > 0 && a.HandWritten() && callable(a)
}

// A Suspect is a function that a build without kCFI cannot clear, as no function has a type there.
type Suspect struct {
	// Rule is the one that a build with kCFI would settle it by.
	Rule     *Rule
	Function string
	// Objects are those to build that way. The first defines the function.
	Objects []string
}

// A Removal is the lines that a change takes out of one file, and the objects that read that file.
type Removal struct {
	Lines   []string
	Objects []*objcheck.Object
}

// SuspectCFI compares two builds without kCFI. It returns the assembly functions that C newly points at,
// and those that may have lost their type. The second kind leaves no trace in such objects, so there the
// source has to suggest it.
func SuspectCFI(before, after *Program, removals []Removal) []Suspect {
	if !cfi.Needs.metBy(after) {
		return nil
	}
	suspects := newPointers(before, after)
	for _, removal := range removals {
		suspects = append(suspects, removal.mayUntype()...)
	}
	return suspects
}

// A pointerName is a pointer in terms that stay the same from one build to the next.
type pointerName struct{ caller, holder, definer, function string }

func (ptr pointer) name() pointerName {
	holder, _ := ptr.from.Origin().Place()
	function, _ := ptr.to.Place()
	return pointerName{ptr.from.Section.Object.Name, BaseName(holder), ptr.to.Section.Object.Name, function}
}

func (p *Program) pointersInC() []pointer {
	var all []pointer
	for _, o := range p.Objects {
		if o.FromC() {
			all = append(all, p.untypedPointers(o)...)
		}
	}
	return all
}

func newPointers(before, after *Program) []Suspect {
	known := map[pointerName]bool{}
	for _, ptr := range before.pointersInC() {
		known[ptr.name()] = true
	}
	var suspects []Suspect
	for _, ptr := range after.pointersInC() {
		name := ptr.name()
		if !known[name] && assemblyFunction(ptr.to) {
			objects := append([]string{name.definer, name.caller}, after.exportersFor(ptr)...)
			suspects = append(suspects, Suspect{cfi, name.function, objects})
		}
	}
	return suspects
}

var (
	typeWord = regexp.MustCompile(`SYM_TYPED_|__CFI_TYPE|__kcfi_typeid_|\b__cfi_|CONFIG_CFI`)
	// A macro of the file's own may start a function, with a type or without.
	macroUse   = regexp.MustCompile(`^\s*(\w+)[\s(]+(\w+)`)
	startsNone = regexp.MustCompile(`^(?:SYM_|\w*EXPORT|call|j[a-z]{1,3}$|bl?$|NOKPROBE|STACK_FRAME|_ASM_NOKPROBE)`)
)

// mayUntype returns for each object one function that the removal may have taken the type from.
func (r Removal) mayUntype() []Suspect {
	typeLines := slices.DeleteFunc(slices.Clone(r.Lines), func(line string) bool { return !typeWord.MatchString(line) })
	started := map[string]bool{}
	for _, line := range r.Lines {
		use := macroUse.FindStringSubmatch(line)
		if use != nil && !startsNone.MatchString(use[1]) {
			started[use[2]] = true
		}
	}
	var suspects []Suspect
	for _, o := range r.Objects {
		functions := slices.DeleteFunc(GlobalCode(o), func(s *objcheck.Symbol) bool {
			suggested := len(typeLines) > 0 || started[s.Name] && !o.FromC()
			return !suggested || !lacksType(s.Addr) || !assemblyFunction(s.Addr)
		})
		if len(functions) == 0 {
			continue
		}
		named := slices.IndexFunc(functions, func(s *objcheck.Symbol) bool {
			return slices.ContainsFunc(typeLines, func(line string) bool { return strings.Contains(line, s.Name) })
		})
		suspects = append(suspects, Suspect{cfi, functions[max(named, 0)].Name, []string{o.Name}})
	}
	return suspects
}

// WidenFor is Widen for some of the rules.
func (p *Program) WidenFor(only []*Rule, revision Revision) []Lookup {
	var lookups []Lookup
	for _, r := range only {
		if r.widen != nil && r.Needs.metBy(p) {
			lookups = append(lookups, r.widen(p, revision)...)
		}
	}
	return lookups
}
