package rules

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "bti",
	Summary: "arm64 code that is reached through a pointer has no landing pad",
	Doc: `Finds arm64 code that an indirect branch can reach, and that does not start with
a landing pad for it: bti c, bti j, bti jc or paciasp. That is code which is
branched to where its address is taken, exported code, which modules reach
through a PLT, and code that returns like a function and whose address is stored
or passed on, as that of ftrace_caller is. Either end may be the one that changed.

Why: with branch target identification (CONFIG_ARM64_BTI_KERNEL) such a branch
raises an exception, and the kernel dies. No build warns of that. Only clang
builds such a kernel, but assembly has its pads with any compiler, so it is
judged with gcc too.

Fix: start the code with SYM_FUNC_START, which brings bti c. After
SYM_CODE_START, write bti c, or bti j for a br that uses neither x16 nor x17.
arm64 has no annotation for an address that nothing branches to, so this is only
ever a warning.

Cannot see: what becomes of a pointer once it is stored or passed on. So it is
silent on code that never returns to a caller, unless that is declared a function
or the branch is in sight. Where assembly loses a pad that has no global label,
and no object shows a branch to it, the file is listed as unchecked.
It accepts direct calls, addresses that are only compared, returned to or made
physical, return trampolines, and code that runs before pages are guarded.
Without CONFIG_ARM64_BTI_KERNEL it leaves out compiled code, and any file that
tests that symbol.`,
	Needs:              Needs{Machines: onlyARM64},
	MessageNamesSymbol: true,
	check:              perProgram(checkBTI),
	demands:            []*demand{padFor(objcheck.PadForCall, false), padFor(objcheck.PadForJump, true)},
	note:               notePads,
	doubt:              lostInnerPad,
	rank:               2,
})

const btiSymbol = "ARM64_BTI_KERNEL"

// An arrival is a way in which an indirect branch may come to some code.
type arrival struct {
	from, to objcheck.Addr
	needs    objcheck.Pad
	// how follows the name of the place that it comes from.
	how string
}

func checkBTI(p *Program) []Finding {
	var found []Finding
	reported := map[objcheck.Addr]bool{}
	for _, o := range p.Objects {
		for ref := range p.addressesTaken(o) {
			to, resolved := p.Resolve(o, ref.To)
			if !resolved || to.Kind() == 0 {
				continue
			}
			for _, a := range arrivals(ref, to) {
				if a.to.Pad()&a.needs == 0 && !reported[a.to] && p.shouldHavePad(a.to) {
					reported[a.to] = true
					found = append(found, p.missingPad(ref, a))
				}
			}
		}
	}
	return found
}

// arrivals returns the branches that a reference to code shows, or else the one that it suggests.
func arrivals(ref objcheck.Reference, to objcheck.Addr) []arrival {
	if ref.From.Section.Exports() {
		return []arrival{{ref.From, to, objcheck.PadForVeneer, "exports it, and a module that is loaded far away calls it through a PLT"}}
	}
	var all []arrival
	for _, b := range ref.Branches() {
		if !guarded(b.From) {
			b.Needs = objcheck.PadForVeneer
		}
		all = append(all, arrival{b.From, to.Add(b.Offset), b.Needs, "branches to it through a register"})
	}
	if len(all) > 0 || to.Pad()&objcheck.PadForCall != 0 || ref.Use().NeverCalled() || !looksCalled(ref.To, to) {
		return all
	}
	if ref.From.Section.Code {
		// It may as well go into a PLT, so either pad will do.
		return []arrival{{ref.From, to, objcheck.PadForVeneer, "stores or passes on its address"}}
	}
	if ref.From.Section.Object.FromC() {
		return []arrival{{ref.From, to, objcheck.PadForCall, "holds its address"}}
	}
	return []arrival{{ref.From, to, objcheck.PadForVeneer, "holds its address"}}
}

// looksCalled reports whether the target is the start of code that is written to be called. Vectors, entry
// points, return trampolines and labels that mark a place in other code are not.
func looksCalled(named objcheck.Target, at objcheck.Addr) bool {
	labels := at.Labels()
	if len(labels) == 0 {
		return false
	}
	code := labels[len(labels)-1]
	if outer := at.Enclosing(); outer != nil && outer.Addr != at {
		return false
	}
	marksRange := func(s *objcheck.Symbol) bool { return s.Size == 0 && s.Name == named.Name() }
	if code.Size > 0 && slices.ContainsFunc(labels, marksRange) {
		return false
	}
	return code.ReturnsToCaller() || at.Function() != nil && !code.MakesReturnAddress()
}

// guarded reports whether the code runs from pages in which BTI is enforced. The identity map has none,
// and the early C code, all of whose symbols objcopy renames, is what sets them up.
func guarded(a objcheck.Addr) bool {
	if a.Section.Name == ".idmap.text" || a.Section.Name == ".head.text" {
		return false
	}
	f := a.Function()
	early := f != nil && strings.HasPrefix(a.Section.Name, ".init") &&
		!slices.ContainsFunc(f.Labels(), func(s *objcheck.Symbol) bool { return !strings.HasPrefix(s.Name, "__pi_") })
	return !early
}

// shouldHavePad reports whether a pad that is missing in this build would be so in one with BTI too.
func (p *Program) shouldHavePad(a objcheck.Addr) bool {
	o := a.Section.Object
	switch {
	case a.Kind() == 0 || !guarded(a):
		return false
	case p.Mitigations.BTI:
		return true
	case p.SourceOf != nil && bytes.Contains(p.SourceOf(o.Name), []byte("CONFIG_"+btiSymbol)):
		return false
	case !o.FromC() || a.Function() == nil: // a compiler declares all its code as functions
		return true
	}
	return p.SourceOf != nil && o.HasLines() && a.HandWritten()
}

func (p *Program) missingPad(ref objcheck.Reference, a arrival) Finding {
	name, offset := a.to.Place()
	if ref.To.Symbol != nil && ref.To.Addend == 0 && offset == 0 {
		name = ref.To.Symbol.Name
	}
	referrer := a.from.Section.Object
	holder, _ := a.from.Origin().Place()
	who := fmt.Sprintf("%s, in %s,", BaseName(holder), referrer.Name)
	if a.from.Section.Exports() {
		who = referrer.Name
	}
	pad, repair := "bti c", AddPadForCall
	if a.needs == objcheck.PadForJump {
		pad, repair = "bti j", AddPadForJump
	}
	f := errorAt(a.to, "no landing pad", fmt.Sprintf(
		"%s %s. With CONFIG_%s, an indirect branch to code without the right pad is fatal. Start it with %s.", who, a.how, btiSymbol, pad))
	f.Severity = Warning
	f.Symbol = name
	f.Target = name
	f.Message = fmt.Sprintf("no BTI landing pad at %s+%#x", name, offset)
	if a.to.Pad() != 0 {
		f.Message = fmt.Sprintf("wrong kind of BTI landing pad at %s+%#x", name, offset)
		f.Advice += " bti jc would take both kinds of branch."
	} else {
		f.Repair = repair
	}
	f.Words = []string{name}
	f.Witnesses = append(p.exportersFor(pointer{a.from, a.to}), referrer.Name)
	return f
}

// padFor is what a pointer may demand, by the kind of branch that goes through it.
func padFor(branch objcheck.Pad, seldomMet bool) *demand {
	return &demand{
		made: anyPointer,
		unmet: func(p *Program, c Compiled) []remark {
			return symbolsWhere(GlobalCode(c.Object), func(s *objcheck.Symbol) bool { return s.Pad()&branch == 0 && p.shouldHavePad(s.Addr) })
		},
		users:     []QuestionKind{Pointers},
		seldomMet: seldomMet,
	}
}

// innerPads counts the landing pads that have no global label of their own, in an object made from assembly.
func innerPads(o *objcheck.Object) (count int) {
	if o.FromC() {
		return 0
	}
	for i := range o.Insns() {
		if i.Pad() != 0 && !slices.ContainsFunc(i.Labels(), (*objcheck.Symbol).Global) {
			count++
		}
	}
	return count
}

func notePads(_ *Program, o *objcheck.Object, s *Summary) {
	if count := innerPads(o); count > 0 {
		s.Alone = append(s.Alone, fmt.Sprint("landing pads: ", count))
	}
}

func lostInnerPad(old, now *objcheck.Object) string {
	if innerPads(now) >= innerPads(old) {
		return ""
	}
	return "it loses a landing pad to which no object shows a branch, and one may be computed or patched in at boot"
}
