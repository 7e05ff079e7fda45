package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kvet/objcheck"
)

// A Summary is what the rest of a kernel can tell of one object, and what the rules find in it alone.
// It is small enough to keep for every object. A Screen compares summaries, and no finding comes from one.
type Summary struct {
	// Module is the link that it goes into, or "" for vmlinux.
	Module  string
	Defines []Definition
	Needs   []Need
	Exports []ExportTerms
	// Imports are the namespaces that it imports for its module.
	Imports []string
	// Terms are the other things that it says of its link, such as the licence.
	Terms []string
	// Findings are those that it has alone, and Warnings the compiler's. Equal faults have equal texts.
	Findings, Warnings []string
	// Trouble says why objtool did not see all of it.
	Trouble string
	// Intricate means that it has code of which a summary says too little, such as assembly.
	Intricate bool
}

// A Definition is a global symbol, with all that a referrer can be at fault for.
type Definition struct {
	Name     string
	Lifetime lifetime
	Weak     bool
	// Strong means that a second definition is an error.
	Strong  bool
	Noinstr bool
	DeadEnd bool
	// Exposed code may lack what a pointer to it calls for: a landing pad or a kCFI type.
	Exposed bool
}

// A Need is a symbol that an object leaves to others.
type Need struct {
	Name string
	// Required means that the link fails without it.
	Required bool
	// From has a bit for each lifetime of the sections that refer to it.
	From uint8
	// Pointers counts the places that take its address.
	Pointers int
	// Bare means that noinstr code calls it with instrumentation off.
	Bare bool
}

// ExportTerms say which modules may use an export.
type ExportTerms struct {
	Name      string
	GPLOnly   bool
	Namespace string
}

// Summarise sums up an object from what the tools said of it, and from its code if it is linked.
// The program must have no objects: it only says how the kernel is built.
func (p Program) Summarise(o *objcheck.Object, module string, c Compilation, v Validation) *Summary {
	s := &Summary{Module: module}
	for _, f := range CheckCompilations([]Compilation{c}) {
		s.Warnings = append(s.Warnings, fmt.Sprintln(f.Kind, f.Symbol, f.Detail, f.Message))
	}
	slices.Sort(s.Warnings)
	if o == nil {
		s.Terms = []string{"not linked"}
		return s
	}
	p.Answers = map[Question][]string{}
	p.Add(o, module)
	for _, f := range append(p.Check(), CheckValidation(v)...) {
		s.Findings = append(s.Findings, fmt.Sprintln(f.Identity(), f.Detail))
	}
	for _, faulty := range []faultyReferences{(*Program).instrumentedCallees, (*Program).mismatchedTargets} {
		for _, doubt := range p.doubtfulDefaults(faulty) {
			s.Findings = append(s.Findings, "unless overridden: "+doubt.Symbol)
		}
	}
	for _, gap := range o.Gaps {
		s.Findings = append(s.Findings, fmt.Sprintf("gap %x", gap.Section.Data[gap.Offset:][:gap.Size]))
	}
	slices.Sort(s.Findings)

	l := p.linkage().links[0]
	s.Defines = p.summariseDefinitions(o)
	s.Needs = p.summariseNeeds(l, o)
	s.Imports = o.Modinfo("import_ns")
	s.Terms = termsOf(l, o)
	for _, e := range o.Exports() {
		s.Exports = append(s.Exports, ExportTerms{e.Name, e.GPLOnly, e.Namespace})
		if e.Symbol.Undefined() {
			s.Terms = append(s.Terms, "exports another's "+e.Name)
		}
	}
	s.Intricate = !o.FromC() || !l.gplCompatible() || usesExitHooks(o) || len(paravirtStores(o)) > 0 ||
		slices.ContainsFunc(s.Defines, Definition.isIntricate) || p.pointsAtOwnAssembly(o)
	return s
}

// isIntricate is false for the trampoline of a static call. Each tracepoint has one, and all are alike.
func (d Definition) isIntricate() bool { return d.Exposed && !strings.HasPrefix(d.Name, "__SCT__") }

// pointsAtOwnAssembly reports whether only a build with kCFI can clear the object.
func (p *Program) pointsAtOwnAssembly(o *objcheck.Object) bool {
	tracer := newTracing(&p.Program)
	return cfi.Needs.metBy(p) && slices.ContainsFunc(p.untypedPointers(o), func(ptr pointer) bool {
		name, _ := ptr.to.Place()
		return !strings.HasPrefix(name, "__SCT__") && !tracer.traced(ptr.to) && assemblyFunction(ptr.to)
	})
}

func (p *Program) summariseDefinitions(o *objcheck.Object) []Definition {
	deadEnds := DeadEnds(o)
	withoutEndbr := exposed(o)
	tracer := newTracing(&p.Program)
	var all []Definition
	for _, s := range globalDefinitions(o) {
		if s.Padding() || isModuleEntry(s.Name) {
			continue
		}
		// Only a compiler makes traced functions, and knowing that spares a look at the line numbers.
		handWritten := s.Kind() != 0 && !tracer.traced(s.Addr) && s.HandWritten()
		all = append(all, Definition{
			Name:     s.Name,
			Lifetime: lifetimeOf(s.Section),
			Weak:     s.Weak(),
			Strong:   strong(s),
			Noinstr:  isNoinstr(s.Section),
			DeadEnd:  slices.Contains(deadEnds, s),
			Exposed:  handWritten || p.Mitigations.IBT && slices.Contains(withoutEndbr, s.Name),
		})
	}
	return all
}

func (p *Program) summariseNeeds(l *link, o *objcheck.Object) []Need {
	needs := map[string]*Need{}
	need := func(name string) *Need {
		if needs[name] == nil {
			needs[name] = &Need{Name: name}
		}
		return needs[name]
	}
	for _, ref := range l.needs(o) {
		need(ref.To.Symbol.Name).Required = !ref.To.Symbol.Weak()
	}
	for ref := range o.Relocations(watched, (*objcheck.Symbol).Undefined) {
		need(ref.To.Symbol.Name).From |= lifetimeOf(ref.From.Section).bit()
	}
	for _, use := range p.addressUses(o) {
		need(use.to).Pointers++
	}
	if p.validatesNoinstr() {
		for _, callee := range p.unresolvedCallees(o) {
			need(callee).Bare = true
		}
	}
	var all []Need
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		all = append(all, *needs[name])
	}
	return all
}

func (l lifetime) bit() uint8 { return 1 << l }

func termsOf(l *link, o *objcheck.Object) []string {
	terms := slices.Clone(o.Modinfo("license"))
	if len(o.Modinfo("description")) > 0 {
		terms = append(terms, "described")
	}
	for _, entry := range []string{"init_module", "cleanup_module"} {
		if l.defines(entry) {
			terms = append(terms, entry)
		}
	}
	return terms
}
