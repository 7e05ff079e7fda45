package rules

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"kvet/objcheck"
)

// Noinstr is the rule that a build with KASAN is for.
var Noinstr = register(&Rule{
	Name:    "noinstr",
	Summary: "a call leaves code that must not be instrumented",
	Doc: `Finds a call from .noinstr.text, .entry.text or .cpuidle.text to a function
outside those sections, unless it lies between instrumentation_begin() and
instrumentation_end(). Either end may be the one that changed. A call through a
pointer counts too, and one through pv_ops is judged by what its slot can hold.
It also finds a return with instrumentation still on.

Why: this code runs before RCU is watching, or on a stack that cannot take a
breakpoint. A tracer or a sanitizer in the callee would run there too. objtool
says so only when vmlinux.o is linked.

Fix: make the callee noinstr or __always_inline. If instrumentation is safe at
that point, put instrumentation_begin() and instrumentation_end() around it.

Cannot see: a caller that was not compiled, and what a static call leads to.
It runs only with CONFIG_NOINSTR_VALIDATION, without which there are no markers.`,
	Needs:         Needs{Machines: onlyX86, Optional: true},
	DependsOnBase: true,
	ofObjtool:     true,
	check:         perProgram(checkNoinstr),
	demands:       []*demand{noinstrCallee},
	ask:           askAboutSlots,
	suspects:      objectsWithSlots,
	note:          noteSlots,
	rank:          7,
	fault: func(f Finding) string {
		if f.Cause == f.At {
			return sameInstruction(f)
		}
		return fmt.Sprintln("callee", f.Target, f.TargetFile, f.Commit, f.OtherCommit, f.OnlyIn)
	},
})

func isNoinstr(s *objcheck.Section) bool {
	if s == nil {
		return false
	}
	return s.Name == ".noinstr.text" || s.Name == ".entry.text" || s.Name == ".cpuidle.text" || strings.HasPrefix(s.Name, ".text..__x86.")
}

func (p *Program) validatesNoinstr() bool {
	return p.NoinstrValidation || slices.ContainsFunc(p.Objects, (*objcheck.Object).HasInstrumentationMarkers)
}

// noinstrFunctions yields those of an object.
func noinstrFunctions(o *objcheck.Object) iter.Seq[*objcheck.Symbol] {
	return func(yield func(*objcheck.Symbol) bool) {
		for _, s := range o.Sections {
			if !isNoinstr(s) {
				continue
			}
			for _, fn := range s.Functions() {
				if !fn.Cold() && !fn.Padding() && !fn.Has(objcheck.NonStandardFrame) && !yield(fn) {
					return
				}
			}
		}
	}
}

// bareCalls returns the calls and tail calls that an object's noinstr code makes with instrumentation off.
func bareCalls(o *objcheck.Object) []objcheck.Insn {
	var calls []objcheck.Insn
	for fn := range noinstrFunctions(o) {
		for _, d := range fn.Departures(true) {
			harmless := d.Kind == objcheck.Return || isDirect(&d.Insn) && harmlessCallee(d.Destination())
			if !d.Instrumented && !harmless {
				calls = append(calls, d.Insn)
			}
		}
	}
	// Entry code is no function, and has no markers.
	for _, s := range o.Sections {
		if !isNoinstr(s) {
			continue
		}
		for i := range s.Insns(objcheck.Call) {
			if i.Function() == nil && isDirect(&i) && !harmlessCallee(i.Destination()) {
				calls = append(calls, i)
			}
		}
	}
	return calls
}

func isDirect(i *objcheck.Insn) bool {
	return i.Kind != objcheck.IndirectCall && i.Kind != objcheck.IndirectJump && !i.Destination().IndirectThunk()
}

// harmlessCallee is true for a return thunk, a static call, and the calls that objtool takes out or
// that come only once all is lost.
func harmlessCallee(t objcheck.Target) bool {
	return t.ReturnThunk() || matchesAny(t.Name(), "__SCT__*", "__sanitizer_cov_*", "__ubsan_handle_*")
}

func checkNoinstr(p *Program) []Finding {
	if !p.validatesNoinstr() {
		return nil
	}
	slots := p.paravirtSlots()
	return p.eachObject(func(o *objcheck.Object) []Finding {
		var found []Finding
		for _, call := range bareCalls(o) {
			found = append(found, p.judgeCall(o, call, slots)...)
		}
		for fn := range noinstrFunctions(o) {
			for _, d := range fn.Departures(false) {
				if d.Instrumented && d.Returns() {
					f := errorAt(d.Addr, "return with instrumentation enabled", "An instrumentation_end() is missing on this path.")
					f.Severity = Warning
					found = append(found, f)
				}
			}
		}
		return found
	})
}

func (p *Program) judgeCall(o *objcheck.Object, call objcheck.Insn, slots map[int][]objcheck.Addr) []Finding {
	if isDirect(&call) {
		to, leaves := p.leadsOut(o, call)
		if !leaves {
			return nil
		}
		name, _ := call.Destination().Place()
		return unlessOverridden(p, o, call.Destination(), leavingCall(call, name, name, to))
	}
	slot, paravirt := paravirtSlot(&call)
	if !paravirt {
		f := leavingCall(call, "{dynamic}", "", call.Addr)
		f.Advice = "A pointer may lead anywhere, so such a call needs instrumentation_begin() before it."
		return []Finding{f}
	}
	var found []Finding
	for _, to := range slots[slot] {
		if !isNoinstr(to.Section) {
			name, _ := to.Place()
			found = append(found, leavingCall(call, fmt.Sprintf("pv_ops[%d]", slot), name, to))
		}
	}
	return found
}

// leadsOut returns the callee of a direct call, if that is at hand and may be instrumented.
func (p *Program) leadsOut(o *objcheck.Object, call objcheck.Insn) (objcheck.Addr, bool) {
	to, resolved := p.Resolve(o, call.Destination())
	return to, resolved && !isNoinstr(to.Section) && to.Origin() == to
}

func leavingCall(call objcheck.Insn, spelled, callee string, to objcheck.Addr) Finding {
	f := errorAt(call.Addr, "call leaves .noinstr.text", fmt.Sprintf(
		"%s can be traced, and is called where that is not safe. Make it noinstr or __always_inline, "+
			"or call it between instrumentation_begin() and instrumentation_end().", callee))
	f.Severity = Warning
	f.Message = fmt.Sprintf("call to %s() leaves .noinstr.text section", spelled)
	f.Target = callee
	f.Cause = to
	return f
}

// noinstrCallee is what a call demands that is made with instrumentation off.
var noinstrCallee = &demand{
	made: func(p *Program, c Compiled) []remark {
		if !p.validatesNoinstr() {
			return nil
		}
		var all []remark
		for _, call := range bareCalls(c.Object) {
			if callee := call.Destination().Symbol; isDirect(&call) && mayLeadElsewhere(callee) {
				caller, _ := call.Place()
				all = append(all, remark{callee.Name, BaseName(caller)})
			}
		}
		return all
	},
	unmet: func(p *Program, c Compiled) []remark {
		if !p.validatesNoinstr() {
			return nil
		}
		return symbolsWhere(GlobalCode(c.Object), func(s *objcheck.Symbol) bool { return !isNoinstr(s.Section) })
	},
	users:     []QuestionKind{Users, UsersInModules},
	seldomMet: true,
}

// HasNoinstr reports whether an object of vmlinux has code that must not be instrumented.
func (all *Linkage) HasNoinstr(object string) bool {
	return slices.ContainsFunc(all.byName[object].sections(), func(s Section) bool {
		return s.Size > 0 && isNoinstr(&objcheck.Section{Name: s.Name})
	})
}
