package rules

import (
	"debug/elf"
	"fmt"
	"strings"

	"kvet/objcheck"
)

var cfi = register(&Rule{
	Name:    "cfi",
	Summary: "assembly that C calls through a pointer has no kCFI type",
	Doc: `Finds a function written in assembly, in a .S file or in asm() at file scope,
whose address C code takes and that has no kCFI type. Only clang builds with
kCFI, so where a patch raises the question, the function and the C code are
compiled with it as well. Without clang, the file is listed as unchecked.

Why: with kCFI (CONFIG_CFI, earlier CONFIG_CFI_CLANG) each indirect call from C
first compares a hash of the pointer's type with the one before the function.
If there is none, the kernel dies with "CFI failure". No build warns of that,
and an ENDBR or a bti does not help.

Fix: start the function with SYM_TYPED_FUNC_START, from <linux/cfi_types.h>.
If it is never called through a pointer, say so with ANNOTATE_NOENDBR, or on
arm64 with SYM_CODE_START. This is only ever a warning.

Cannot see: what becomes of a pointer once it is stored or passed on, so it
warns even if only assembly or a __nocfi function elsewhere calls it. Nor does
it see a wrong type. It accepts addresses that are compared or returned to,
exports, static calls, paravirt operations, code that SYM_CODE_START declares to
be no C function, and calls from a function that is __nocfi or has
ANNOTATE_NOCFI_SYM. A new pointer raises no question if gcc turns every call
through it into a direct one. On arm64 it also accepts an address that is only
made physical, as that of an entry point for firmware is.`,
	Needs:              Needs{Machines: x86AndARM64},
	MessageNamesSymbol: true,
	check:              perProgram(checkCFI),
	demands:            []*demand{typedCallee},
	note:               noteOwnPointers,
	rank:               7,
})

func checkCFI(p *Program) []Finding {
	var found []Finding
	reported := map[objcheck.Addr]bool{}
	for _, o := range p.Objects {
		// The compiler has listed what it knows as a function, and takes the address of.
		declared := o.TypeIDs()
		if len(declared) == 0 {
			continue
		}
		for _, ptr := range append(p.untypedPointers(o), p.inlinedPointers(o, declared)...) {
			name := ptr.nameIn(declared)
			if name != "" && !reported[ptr.to] && callable(ptr.to) && !ptr.madeUnchecked() {
				reported[ptr.to] = true
				f := missingType(ptr, name)
				f.Witnesses = p.exportersFor(ptr)
				found = append(found, f)
			}
		}
	}
	return found
}

// A pointer is the address of a function, taken in one place.
type pointer struct {
	from, to objcheck.Addr
}

// nameIn returns that name of the function which is in the set, or "".
func (ptr pointer) nameIn(names map[string]bool) string {
	for _, label := range ptr.to.Labels() {
		if names[label.Name] {
			return label.Name
		}
	}
	return ""
}

// exportersFor returns the objects without which a pointer from one module into another would not resolve.
func (p *Program) exportersFor(ptr pointer) []string {
	definer := ptr.to.Section.Object
	if p.Module(definer) == "" || p.Module(definer) == p.Module(ptr.from.Section.Object) {
		return nil
	}
	var exporters []string
	for _, o := range p.Objects {
		for ref := range p.addressesTaken(o) {
			to, resolved := p.Resolve(o, ref.To)
			if resolved && to == ptr.to && ref.From.Section.Exports() {
				exporters = append(exporters, o.Name)
			}
		}
	}
	return exporters
}

// untypedPointers returns those that an object may call through, and that lead to code with no kCFI type.
func (p *Program) untypedPointers(o *objcheck.Object) []pointer {
	var all []pointer
	for ref := range p.addressesTaken(o) {
		to, resolved := p.Resolve(o, ref.To)
		if resolved && lacksType(to) && mayCall(ref, to) {
			all = append(all, pointer{ref.From, to})
		}
	}
	return all
}

// inlinedPointers returns those that the source has and the object has not, as the compiler could turn all
// calls through them into direct ones. Whether it does depends on its version and its flags.
func (p *Program) inlinedPointers(o *objcheck.Object, declared map[string]bool) []pointer {
	// An address that is still there has been judged, and one that an alternative calls was an operand of asm().
	explained := map[string]bool{}
	for _, s := range o.Sections {
		for ref := range s.References() {
			explained[ref.To.Name()] = true
		}
	}
	var calls []objcheck.Insn
	for call := range o.Insns(objcheck.Call, objcheck.Jump) {
		if name := call.Destination().Name(); declared[name] {
			explained[name] = explained[name] || call.Patched()
			calls = append(calls, call)
		}
	}
	var all []pointer
	for _, call := range calls {
		to, resolved := p.Resolve(o, call.Destination())
		if resolved && !explained[call.Destination().Name()] && lacksType(to) {
			all = append(all, pointer{call.Addr, to})
		}
	}
	return all
}

// lacksType reports whether a labels code that has no type, and no annotation that excuses it.
func lacksType(a objcheck.Addr) bool {
	return a.Kind() != 0 && len(a.Labels()) > 0 && !a.Typed() && !a.Has(objcheck.NoEndbr)
}

// mayCall reports whether a reference gives a pointer that a call with a kCFI check may go through.
func mayCall(ref objcheck.Reference, to objcheck.Addr) bool {
	if ref.From.Section.Exports() || objcheck.SameFunction(ref.From, to) {
		return false
	}
	return !ref.Use().NeverCalled() && !patchedToDirectCall(ref.Recipient())
}

// madeUnchecked reports whether the pointer is taken by a function that opts out of kCFI for its own calls.
func (ptr pointer) madeUnchecked() bool {
	caller := ptr.from.Function()
	return caller != nil && (caller.NoCFI() || caller.CallsUnchecked())
}

// patchedToDirectCall reports whether a variable or function takes the target of a static call or of a
// paravirt operation. The calls to those are rewritten at run time, and have no check.
func patchedToDirectCall(recipient string) bool {
	return strings.HasPrefix(recipient, "__SCK__") || recipient == "__static_call_update" || strings.HasPrefix(recipient, "pv_ops")
}

// callable reports whether the code at a label is a function, which returns to its caller. Entry points,
// return trampolines and labels inside other code are not.
func callable(a objcheck.Addr) bool {
	labels := a.Labels()
	code := labels[len(labels)-1]
	onlyForJumps := a.Pad() != 0 && a.Pad()&objcheck.PadForCall == 0
	if onlyForJumps || code.Padding() || code.NoCFI() || code.MakesReturnAddress() {
		return false
	}
	if function := a.Function(); function != nil {
		return function.Addr == a
	}
	// In a .S file that is SYM_CODE_START, which declares the code unfit for C to call. asm() often just omits .type.
	if !a.Section.Object.FromC() {
		return false
	}
	return code.ReturnsToCaller()
}

// excuses say how an architecture lets code do without a type.
var excuses = map[elf.Machine]string{
	elf.EM_X86_64:  "add ANNOTATE_NOENDBR",
	elf.EM_AARCH64: "with SYM_CODE_START",
}

func missingType(ptr pointer, name string) Finding {
	holder, _ := ptr.from.Origin().Place()
	caller := ptr.from.Section.Object.Name
	f := errorAt(ptr.to, "no kCFI type", fmt.Sprintf(
		"%s, in %s, takes its address. With kCFI, a call from C through that pointer ends in a CFI failure. "+
			"Start it with SYM_TYPED_FUNC_START, or %s if it is never called that way.",
		BaseName(holder), caller, excuses[ptr.to.Section.Object.Machine]))
	if kind := ptr.from.Kind(); kind == objcheck.Call || kind == objcheck.Jump {
		f.Advice += " This compiler happened to make the calls direct, which another may not."
	}
	f.Severity = Warning
	f.Symbol = name
	f.Target = name
	f.Message = fmt.Sprintf("C takes the address of %s, which has no kCFI type", name)
	f.Listing = nil
	f.Words = []string{name}
	f.Caller = caller
	f.Repair = AddType
	return f.unlessAnnotated(ptr.to.Section.Object)
}
