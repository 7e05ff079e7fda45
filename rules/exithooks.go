package rules

import (
	"fmt"
	"slices"

	"kvet/objcheck"
)

// patchableJump is the length of a jump that can be turned into a call.
const patchableJump = 5

// exitHooks checks the half of the tailcall rule that is about tracing, in one object.
type exitHooks struct {
	*tracing
	object              *objcheck.Object
	patchSites, returns map[objcheck.Addr]bool
}

// hooksOf returns nil for an object that uses no exit hooks.
func (t *tracing) hooksOf(o *objcheck.Object) *exitHooks {
	if !usesExitHooks(o) {
		return nil
	}
	return &exitHooks{t, o, set(o.Pointers("__ftail_loc")), set(o.Pointers("__return_loc"))}
}

func (h *exitHooks) recordsExit(i *objcheck.Insn) bool {
	return goesTo(i, objcheck.Call, exitHook, returnHook) || i.Kind == objcheck.Nop && h.returns[i.Addr]
}

// hookedReturn reports whether i starts "call __fexit__; ret" or "jmp __fexit__".
func (h *exitHooks) hookedReturn(i objcheck.Insn) bool {
	next := i.Next()
	return h.recordsExit(&i) && next.Returns() || goesTo(&i, objcheck.Jump, exitHook, returnHook)
}

// detour returns the tail call of "call 1f; call __fexit__; ret; 1: jmp B", if i is that first call.
func (h *exitHooks) detour(i objcheck.Insn) (objcheck.Addr, bool) {
	if i.Kind != objcheck.Call || !h.hookedReturn(i.Next()) {
		return objcheck.Addr{}, false
	}
	to := i.Destination().Local
	return to, to.Section != nil && to != i.Addr && objcheck.SameFunction(i.Addr, to) && to != to.Function().Addr
}

// pushForm returns the two callees of "push $B; jmp __ftail__; jmp B", if i is the push.
func pushForm(i objcheck.Insn) (pushed objcheck.Target, jump objcheck.Insn, ok bool) {
	pushed, ok = i.Pushed()
	hook := i.Next()
	return pushed, hook.Next(), ok && goesTo(&hook, objcheck.Jump, tailHook)
}

// pushesCallee reports whether the exit is in a form that has one more word on the stack on purpose.
func (h *exitHooks) pushesCallee(exit objcheck.Exit) bool {
	if exit.Depth < 8 {
		return false
	}
	if before, ok := exit.Previous(); ok {
		if _, _, ok := pushForm(before); ok {
			return true
		}
	}
	fn := exit.Function()
	return fn != nil && slices.ContainsFunc(slices.Collect(fn.Insns(objcheck.Call)), func(i objcheck.Insn) bool {
		to, ok := h.detour(i)
		return ok && to == exit.Addr
	})
}

// check finds the exits that some path reaches with nothing done about the hook, or with only a mark.
func (h *exitHooks) check(fn *objcheck.Symbol) []Finding {
	var found []Finding
	pushes := map[objcheck.Addr]bool{}
	settled := func(i *objcheck.Insn) bool {
		form := *i
		if i.Kind == objcheck.Jump { // a form that is disabled until the tracer patches this jump out
			form = i.Next()
		}
		over := func(end objcheck.Addr) bool { return form.Addr == i.Addr || i.Destination().Local == end }
		if pushed, jump, ok := pushForm(form); ok && over(jump.Addr) {
			if !pushes[form.Addr] {
				found = append(found, h.checkPush(form, pushed, jump)...)
			}
			pushes[form.Addr] = true
			return true
		}
		end, ok := h.detour(form)
		return ok && over(end) || h.recordsExit(i)
	}
	bare := objcheck.Paths{Until: func(i *objcheck.Insn) bool { return settled(i) || goesTo(i, objcheck.Call, tailHook) }}.Exits(fn)
	for _, exit := range (objcheck.Paths{Until: settled}).Exits(fn) {
		switch marked := !slices.ContainsFunc(bare, func(e objcheck.Exit) bool { return e.Addr == exit.Addr }); {
		case slices.Contains([]string{exitHook, returnHook}, exit.To.Name()):
		case !exit.Tail:
			found = append(found, errorAt(exit.Addr, "return from a traced function without an exit hook",
				"The tracer sees this function start and never end. Call __fexit__ before the return."))
		case marked:
			found = append(found, h.checkCallee(exit.Addr, exit.To)...)
		default:
			found = append(found, h.checkPatchSite(exit)...)
		}
	}
	return found
}

func tailFinding(at objcheck.Addr, callee objcheck.Target, kind, advice string) []Finding {
	f := errorAt(at, kind, advice)
	f.Target, _ = callee.Place()
	if f.Target != "" {
		f.Message += ": " + f.Target
	}
	return []Finding{f}
}

func (h *exitHooks) checkPush(push objcheck.Insn, pushed objcheck.Target, jump objcheck.Insn) []Finding {
	if jump.Kind == objcheck.Jump && jump.Destination().String() == pushed.String() {
		return h.checkCallee(jump.Addr, pushed)
	}
	return tailFinding(push.Addr, pushed, "the callee pushed for __ftail__ is not the one jumped to",
		"With tracing on, this goes to the function that it pushes, and with tracing off to the one that it jumps to. Name the same function twice.")
}

// checkCallee judges a marked tail call, whose exit the callee must record together with its own.
func (h *exitHooks) checkCallee(at objcheck.Addr, callee objcheck.Target) []Finding {
	const advice = "A mark leaves it to the callee's exit hook to record both exits. %s Call the hook first, or use a detour or a patch site."
	to, resolved := h.program.Resolve(h.object, callee)
	switch {
	case !resolved:
		return nil
	case to.Section == nil:
		found := tailFinding(at, callee, "marked tail call through a pointer", fmt.Sprintf(advice, "If this one is notrace, the exit is lost."))
		found[0].Severity = Warning
		return found
	case h.traced(to) && usesExitHooks(to.Section.Object):
		return nil
	}
	found := tailFinding(at, callee, "marked tail call to a function with no exit hook", fmt.Sprintf(advice, "This one has none, so the exit is lost."))
	found[0].Cause = to
	return found
}

func (h *exitHooks) checkPatchSite(exit objcheck.Exit) []Finding {
	kind, advice := "tail call skips the exit hook", "The tracer sees this function start and never end. Call the hook first, or use another form that \"kvet explain tailcall\" lists."
	switch listed, followed := h.patchSites[exit.Addr], h.hookedReturn(exit.Next()); {
	case listed && followed && exit.Kind == objcheck.Jump && exit.Len() == patchableJump:
		return nil
	case listed && followed:
		kind, advice = "tail call in __ftail_loc cannot be patched into a call", "Only a direct jmp of five bytes can become a call. Force the long form with jmp.d32."
	case listed:
		kind, advice = "tail call in __ftail_loc is not followed by the exit hook", "Once it is patched into a call it returns here, so \"call __fexit__; ret\" must follow."
	case followed && exit.Kind == objcheck.Jump:
		kind, advice = "tail call is missing from __ftail_loc", "The tracer will not know to patch this jump into a call. List it in __ftail_loc."
	}
	return tailFinding(exit.Addr, exit.To, kind, advice)
}
