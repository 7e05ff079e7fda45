package rules

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sourcegraph/conc"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "tailcall",
	Summary: "a tail call leaves the stack frame behind, or skips an exit hook",
	Doc: `Finds a jump that leaves a function, directly or not, while the stack is not as
it was on entry or a callee-saved register is still saved on it.

In an object that uses exit hooks (__fexit__, or __return__ from gcc's
-minstrument-return=call) it also finds each way out of a traced function that
is in none of these forms:

    hook first   call __return__; jmp B
    mark         call __ftail__; jmp B                    B is traced
    push         push $B; jmp __ftail__; jmp B            B is traced, and is
                 (or with a jump over the first two)      the same both times
    detour       jmp 1f; call 1f; call __fexit__; ret; 1: jmp B
    patch site   jmp B; call __fexit__; ret               a 5-byte jmp, listed
                                                          in __ftail_loc
    inhibited    call B; call __fexit__; ret    or    call B; jmp __fexit__

Why: the callee returns through whatever is on top of the stack. And a tracer
that misses one exit pairs every later exit with the wrong entry.

Fix: pop what was pushed before the jump, or use call and RET. With exit hooks,
use one of the forms.

Cannot see: code outside functions, the frames of functions marked
STACK_FRAME_NON_STANDARD, places where paths disagree about the stack or the
stack was switched, and whether a callee that was not compiled is traced.
An indirect jump in a function that has a jump table, or takes the address of
one of its own labels, may be a switch or a computed goto, and is left alone.
Without exit hooks, a traced function's tail call is no finding.`,
	Needs:           Needs{Machines: onlyX86},
	MailedByDefault: true,
	check:           perProgram(checkTailCalls),
	demands:         []*demand{hookedCallee},
	rank:            6,
})

func checkTailCalls(p *Program) []Finding {
	tracing := newTracing(&p.Program)
	return p.eachObject(func(o *objcheck.Object) []Finding {
		hooks := tracing.hooksOf(o)
		return eachFunction(o, func(fn *objcheck.Symbol) []Finding {
			var found []Finding
			if hooks != nil && tracing.traced(fn.Addr) {
				found = hooks.check(fn)
			}
			if !fn.MayTailCall() || fn.Has(objcheck.NonStandardFrame) {
				return found
			}
			for _, exit := range fn.Exits() {
				if hooks != nil && hooks.pushesCallee(exit) {
					exit.Depth -= 8
				}
				if exit.Tail && exit.Known && (exit.Depth != 0 || len(exit.Saved) > 0) {
					found = append(found, modifiedFrame(exit).unlessAnnotated(o))
				}
			}
			return found
		})
	})
}

// eachFunction gathers, in order, the findings of a check that it runs on every core.
func eachFunction(o *objcheck.Object, check func(*objcheck.Symbol) []Finding) []Finding {
	const batch = 512
	all := slices.Collect(functions(o))
	found := make([][]Finding, len(all)/batch+1)
	var group conc.WaitGroup
	for n := range found {
		group.Go(func() {
			for _, fn := range all[n*batch : min(len(all), (n+1)*batch)] {
				found[n] = append(found[n], check(fn)...)
			}
		})
	}
	group.Wait()
	return slices.Concat(found...)
}

// functions yields those that can be called: no cold parts, and no padding.
func functions(o *objcheck.Object) iter.Seq[*objcheck.Symbol] {
	return func(yield func(*objcheck.Symbol) bool) {
		for _, s := range o.Sections {
			for _, fn := range s.Functions() {
				if s.Code && !fn.Cold() && !fn.Padding() && !yield(fn) {
					return
				}
			}
		}
	}
}

func modifiedFrame(exit objcheck.Exit) Finding {
	var state []string
	switch {
	case exit.Depth > 0:
		state = append(state, fmt.Sprintf("%d bytes are left on the stack", exit.Depth))
	case exit.Depth < 0:
		state = append(state, fmt.Sprintf("%d bytes too many were popped", -exit.Depth))
	}
	for _, r := range exit.Saved {
		state = append(state, r.String()+" is still saved")
	}
	f := errorAt(exit.Addr, "sibling call from callable instruction with modified stack frame", fmt.Sprintf(
		"At this jump %s, so the callee cannot return as this function would. "+
			"Undo the frame before the jump, or use call and RET.", strings.Join(state, " and ")))
	f.Target, _ = exit.To.Place()
	return f
}
