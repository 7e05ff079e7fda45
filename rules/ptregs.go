package rules

import (
	"cmp"
	"fmt"
	"slices"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "ptregs",
	Summary: "a hand-built pt_regs has no valid selector in ss",
	Doc: `Finds assembly that builds a full struct pt_regs on the stack and hands it on
with something in ss other than __KERNEL_DS, __USER_DS, the null selector or the
live %ss. The frame is judged at the first call, or where its address is first
copied into an argument register. Templates kept in .rodata are checked too.

Why: whoever gets the frame may read regs->ss, print it, or restore from it. A
frame that ends one slot early also lets a write to regs->ss corrupt the
caller's stack. No other tool checks this.

Fix: push $__KERNEL_DS before the stack pointer, and drop eight more bytes when
the frame is taken down. If the selector is there but in a lower slot, add the
push that is missing after it.

Cannot see: a value that comes from an argument or from memory, a frame whose
top the CPU pushed, or one that is not on the stack. A partial frame, without
flags and sp, is no pt_regs to this rule.`,
	Needs:           Needs{Machines: onlyX86},
	MailedByDefault: true,
	check:           perObject(checkPtregs),
	rank:            5,
})

func checkPtregs(o Object) []Finding {
	frames := o.Frames()
	// A label in the middle of the pushes sees only some of them, so one good path clears a frame.
	settled := map[objcheck.Addr]bool{}
	for _, frame := range frames {
		if wrongSS(frame) == "" {
			settled[frame.At] = true
		}
	}
	var found []Finding
	for _, frame := range frames {
		if !settled[frame.At] {
			settled[frame.At] = true
			found = append(found, badFrame(frame))
		}
	}
	return found
}

// wrongSS says what the ss slot holds, if that is certainly no selector.
func wrongSS(frame objcheck.Frame) string {
	switch ss := frame.Slots[objcheck.SlotSS]; {
	case ss.Selector(), ss.Kind == objcheck.Unknown, ss.Kind == objcheck.Register:
		return ""
	default:
		return describe(ss.Value, frame)
	}
}

func describe(v objcheck.Value, frame objcheck.Frame) string {
	switch v.Kind {
	case objcheck.Register:
		return v.Reg.String()
	case objcheck.Constant:
		return fmt.Sprintf("the constant %#x", v.Number)
	case objcheck.Address:
		return "the address of " + v.Target.String()
	case objcheck.StackAddress:
		return "a stack address"
	case objcheck.Flags:
		return "the flags"
	case objcheck.StackSegment:
		return "%ss"
	case objcheck.Unwritten:
		return "nothing that was ever written"
	case objcheck.CallerStack:
		if v.Number == 0 && frame.Start.Function() == frame.Start {
			return "the caller's return address"
		}
		return "a word of the caller's stack"
	}
	return "an unknown value"
}

func badFrame(frame objcheck.Frame) Finding {
	f := errorAt(frame.At, "bad pt_regs->ss",
		"The frame is handed on as a struct pt_regs, whose last slot must hold a stack segment selector. "+
			"If one is in a lower slot, a push after it is missing. "+
			"If not, push $__KERNEL_DS before the stack pointer, and drop that slot again on the way out.")
	if frame.At.Enclosing() == nil && frame.At.Section == frame.Start.Section && frame.At.Offset >= frame.Start.Offset {
		f.Symbol, f.Offset = frame.Start.Name, frame.At.Offset-frame.Start.Offset
	}
	f.Message = fmt.Sprintf("pt_regs->ss holds %s, not a segment selector", wrongSS(frame))
	f.Frame = slots(frame)
	f.Listing = draw(f.Frame)
	return f
}

// A Slot is one word of a pt_regs, in words.
type Slot struct {
	Name  string `json:"name"`
	Holds string `json:"holds"`
	// By is the instruction that filled it.
	By string `json:"by,omitempty"`
}

func slots(frame objcheck.Frame) []Slot {
	var all []Slot
	for n, slot := range slices.Backward(frame.Slots[:]) {
		s := Slot{Name: objcheck.FrameSlots[n], Holds: describe(slot.Value, frame)}
		switch slot.Kind {
		case objcheck.Address:
			s.Holds = "&" + slot.Target.String()
		case objcheck.Unwritten:
			s.Holds = "(not written)"
		}
		if i, ok := slot.By.Decode(); ok {
			s.By = i.Text()
		}
		all = append(all, s)
	}
	return all
}

func draw(frame []Slot) []string {
	const row = "%-2s%-8s %-28s %s"
	lines := []string{fmt.Sprintf(row, "", "slot", "holds", "written by")}
	for n, s := range frame {
		pointer := ""
		if n == 0 {
			pointer = ">"
		}
		lines = append(lines, fmt.Sprintf(row, pointer, s.Name, s.Holds, cmp.Or(s.By, "-")))
	}
	return lines
}
