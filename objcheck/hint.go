package objcheck

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A Hint is what an UNWIND_HINT says about the stack at an instruction.
type Hint uint8

// The hints that kvet tells apart. The zero Hint means that there is none.
const (
	HintOther   Hint = iota + 1 // a stack that is not a callable function's
	HintIret                    // the stack holds the frame that the CPU pushes
	HintFunc                    // the stack is as on entry to a function
	HintSave                    // remember the state here
	HintRestore                 // the state is the one last remembered
)

// A rawHint is the start of struct unwind_hint, which all kernels share.
type rawHint struct {
	at     Addr
	offset int16
	hasReg bool
	kind   uint8
}

// The type numbers changed in Linux 6.4, and nothing in an object says which are in use. But each type
// is only ever written with, or only without, a base register, and that tells the numberings apart.
type hintNumbering [8]struct {
	hint Hint
	fits func(rawHint) bool
}

func withReg(h rawHint) bool    { return h.hasReg }
func withoutReg(h rawHint) bool { return !h.hasReg }
func callFrame(h rawHint) bool  { return h.hasReg && h.offset >= 8 }
func entryFrame(h rawHint) bool { return h.hasReg && h.offset == 8 }

var (
	earlyHints = hintNumbering{
		{HintOther, func(rawHint) bool { return true }}, {HintOther, withReg}, {HintIret, withReg},
		{HintFunc, entryFrame}, {HintOther, withoutReg}, {HintSave, withoutReg}, {HintRestore, withoutReg},
		{HintOther, func(rawHint) bool { return false }},
	}
	laterHints = hintNumbering{
		{HintOther, withoutReg}, {HintOther, withoutReg}, {HintOther, callFrame}, {HintOther, withReg},
		{HintIret, withReg}, {HintFunc, entryFrame}, {HintSave, withoutReg}, {HintRestore, withoutReg},
	}
)

func (n *hintNumbering) explains(hints []rawHint) bool {
	return !slices.ContainsFunc(hints, func(h rawHint) bool { return !n[h.kind].fits(h) })
}

func (o *Object) readHints() {
	o.hints = map[Addr]Hint{}
	s := o.Section(".discard.unwind_hints")
	if s == nil {
		return
	}
	var raw []rawHint
	for _, r := range s.relocs {
		if r.Symbol.Section == nil || int(r.Offset)+8 > len(s.Data) {
			continue
		}
		b := s.Data[r.Offset+4:]
		o.hints[r.addr()] = HintOther
		if int(b[3]) < len(laterHints) {
			offset := int16(binary.LittleEndian.Uint16(b))
			raw = append(raw, rawHint{at: r.addr(), offset: offset, hasReg: b[2] != 0, kind: b[3]})
		}
	}
	early, later := earlyHints.explains(raw), laterHints.explains(raw)
	for _, h := range raw {
		// Where both numberings fit and disagree, the hint stays HintOther, which only silences checks.
		switch a, b := earlyHints[h.kind].hint, laterHints[h.kind].hint; {
		case early && (!later || a == b):
			o.hints[h.at] = a
		case later && !early:
			o.hints[h.at] = b
		}
	}
}

// Hinted returns the instructions that carry the hint, in address order.
func (o *Object) Hinted(hint Hint) []Addr {
	all := slices.SortedFunc(maps.Keys(o.hints), Addr.compare)
	return slices.DeleteFunc(all, func(a Addr) bool { return o.hints[a] != hint })
}
