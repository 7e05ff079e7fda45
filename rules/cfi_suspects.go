package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kvet/objcheck"
)

// typedCallee is what a pointer in C demands. With kCFI the compiler also lists those that it has optimised away.
var typedCallee = &demand{
	made: func(p *Program, c Compiled) []remark {
		if !c.Object.FromC() {
			return nil
		}
		all := anyPointer(p, c)
		for name := range c.Object.TypeIDs() {
			all = append(all, remark{symbol: name})
		}
		return all
	},
	unmet: func(p *Program, c Compiled) []remark {
		isHandWritten := handWritten(p)
		return symbolsWhere(GlobalCode(c.Object), func(s *objcheck.Symbol) bool {
			return isHandWritten(s.Addr) && lacksType(s.Addr) && callable(s.Addr)
		})
	},
	users: []QuestionKind{Pointers},
}

// noteOwnPointers lists the pointers from C to assembly in the same object. Each tracepoint has one to the
// trampoline of a static call, and all of those are alike.
func noteOwnPointers(p *Program, _ *objcheck.Object, s *Summary) {
	isHandWritten := handWritten(p)
	for _, ptr := range pointersInC(p) {
		if name := ptr.name(); !strings.HasPrefix(name.function, "__SCT__") && isHandWritten(ptr.to) {
			s.Alone = append(s.Alone, fmt.Sprint("pointer: ", name))
		}
	}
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
	Objects []string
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
		suspects = append(suspects, removal.mayUntype(after.Linkage)...)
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

func pointersInC(p *Program) []pointer {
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
	for _, ptr := range pointersInC(before) {
		known[ptr.name()] = true
	}
	var suspects []Suspect
	for _, ptr := range pointersInC(after) {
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
func (r Removal) mayUntype(all *Linkage) []Suspect {
	typeLines := slices.DeleteFunc(slices.Clone(r.Lines), func(line string) bool { return !typeWord.MatchString(line) })
	started := map[string]bool{}
	for _, line := range r.Lines {
		use := macroUse.FindStringSubmatch(line)
		if use != nil && !startsNone.MatchString(use[1]) {
			started[use[2]] = true
		}
	}
	var suspects []Suspect
	for _, object := range r.Objects {
		o := all.byName[object]
		if o == nil {
			continue
		}
		functions := slices.DeleteFunc(slices.Clone(o.Defines), func(d Definition) bool {
			suggested := len(typeLines) > 0 || started[d.Name] && !o.FromC
			return !suggested || union(d.Unmet)&bitOf(typedCallee) == 0
		})
		if len(functions) == 0 {
			continue
		}
		named := slices.IndexFunc(functions, func(d Definition) bool {
			return slices.ContainsFunc(typeLines, func(line string) bool { return strings.Contains(line, d.Name) })
		})
		suspects = append(suspects, Suspect{cfi, functions[max(named, 0)].Name, []string{object}})
	}
	return suspects
}
