package objcheck

import (
	"bytes"
	"debug/elf"
	"maps"
	"slices"
)

// FrameSlots names the slots of struct pt_regs, from the lowest address.
var FrameSlots = [...]string{
	"r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8", "ax", "cx", "dx", "si", "di",
	"orig_ax", "ip", "cs", "flags", "sp", "ss",
}

var frameRegs = [...]Reg{R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI}

const (
	slotCS    = 17
	slotFlags = 18
	slotSP    = 19
	// SlotSS is the index of ss in a frame.
	SlotSS = 20
)

// A Frame is a full struct pt_regs that code built on the stack, as it is handed on.
type Frame struct {
	Start *Symbol // where the path that built it began
	At    Addr    // the call, or the copy of its address into an argument register
	Slots [len(FrameSlots)]Slot
}

// Frames finds hand-built frames. Paths from several labels may lead to the same one.
func (o *Object) Frames() []Frame {
	var frames []Frame
	for _, s := range o.Sections {
		for _, sym := range s.symbols {
			if mayBuildFrame(sym) {
				frames = append(frames, traceFrames(sym)...)
			}
		}
	}
	return frames
}

// mayBuildFrame spares the tracer nearly all compiled code: a frame takes a pushf or a code selector.
func mayBuildFrame(s *Symbol) bool {
	const pushf, pushByte = 0x9c, 0x6a
	data := s.Section.Data
	switch {
	case s.Offset >= len(data) || !s.Section.Loaded && !s.Section.Code:
		return false
	case !s.Section.Code: // a template that is copied before it runs
		const reach = 512
		return !s.is(elf.STT_OBJECT) && bytes.IndexByte(data[s.Offset:min(len(data), s.Offset+reach)], pushf) >= 0
	case !s.is(elf.STT_FUNC) || s.Size == 0:
		return !s.is(elf.STT_OBJECT) && s.Function() == nil
	}
	// It also takes a push of %r11, or a store of it through %rsp or %rbp.
	code := data[s.Offset:min(len(data), s.Offset+s.Size)]
	has := func(forms ...string) bool {
		return slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(code, []byte(form)) })
	}
	if !has("\x9c", "\x6a") || !has("\x41\x53", "\x4c\x89\x5c", "\x4c\x89\x9c", "\x4c\x89\x5d", "\x4c\x89\x9d") {
		return false
	}
	for at := s.Offset; at < min(len(data)-1, s.Offset+s.Size); at++ {
		pushesSelector := data[at] == pushByte && codeSelector(int64(data[at+1]))
		if (data[at] == pushf || pushesSelector) && s.Section.kinds[at] != 0 {
			return true
		}
	}
	return false
}

func codeSelector(n int64) bool { return n == 0x10 || n == 0x23 || n == 0x33 }

// A path is one way through the code, and the frame that it has handed on without a call so far.
type path struct {
	machine
	at     Addr
	handed *Frame
}

// traceLimit bounds the instructions followed from one label. Frames are built within a few hundred.
const traceLimit = 2000

type tracer struct {
	start  *Symbol
	seen   map[Addr]bool
	paths  []path
	frames []Frame
}

func traceFrames(start *Symbol) []Frame {
	t := tracer{start: start, seen: map[Addr]bool{}, paths: []path{{machine: newMachine(), at: start.Addr}}}
	for n := 0; n < len(t.paths); n++ {
		p := t.paths[n]
		for len(t.seen) < traceLimit && !t.seen[p.at] {
			if goesOn := t.advance(&p); !goesOn {
				break
			}
		}
		if p.handed != nil {
			t.frames = append(t.frames, *p.handed)
		}
	}
	return t.frames
}

// advance runs one instruction and reports whether the path goes on.
func (t *tracer) advance(p *path) bool {
	i, ok := p.at.Decode()
	if !ok {
		return false
	}
	t.seen[p.at] = true
	p.at = i.End()
	switch i.Kind {
	case Return, IndirectJump, Stop, Int3:
		return false
	case Jump:
		p.at = i.Destination().Local
		return p.at.Section != nil
	case CondJump:
		if to := i.Destination().Local; to.Section != nil && p.handed == nil {
			t.paths = append(t.paths, path{machine: p.clone(), at: to})
		}
	case Call, IndirectCall:
		if frame := t.anyFrame(p, i.Addr); frame != nil {
			p.handed = frame
			return false
		}
		p.afterCall()
	case Plain:
		p.step(&i)
		t.noteHandOver(p, i.Addr)
	}
	return !t.start.is(elf.STT_FUNC) || t.start.Size == 0 || p.at != t.start.Add(t.start.Size)
}

// noteHandOver records the frame when its address first reaches an argument register. A selector
// stored after that still counts, since nothing has looked at the frame before a call.
func (t *tracer) noteHandOver(p *path, at Addr) {
	for _, r := range []Reg{DI, SI, DX, CX, R8, R9} {
		if v := p.regs[r]; v.Kind == StackAddress {
			frame := t.frameAt(p, v.Number, at)
			if frame != nil && (p.handed == nil || frame.Slots[SlotSS].Selector()) {
				p.handed = frame
			}
		}
	}
}

func (t *tracer) anyFrame(p *path, at Addr) *Frame {
	for _, base := range slices.Sorted(maps.Keys(p.memory)) {
		if frame := t.frameAt(p, base, at); frame != nil {
			return frame
		}
	}
	return nil
}

// frameAt returns the frame at that stack address, if it is full.
func (t *tracer) frameAt(p *path, base int64, at Addr) *Frame {
	// Entry code puts constants in a few slots, such as -ENOSYS in ax, or a scratch value.
	const mayDiffer = 3
	differ := 0
	for n, r := range frameRegs {
		v := p.load(base + 8*int64(n))
		if v.Kind != Register || v.Reg != r {
			differ++
		}
		if differ > mayDiffer || !v.written() {
			return nil
		}
	}
	f := &Frame{Start: t.start, At: at}
	for n := range f.Slots {
		f.Slots[n] = p.load(base + 8*int64(n))
	}
	cs, flags, sp := f.Slots[slotCS], f.Slots[slotFlags], f.Slots[slotSP]
	fromKernel := flags.Kind == Flags && sp.Kind == StackAddress
	fromUser := cs.Kind == Constant && codeSelector(cs.Number) && flags.written() && sp.written()
	if !fromKernel && !fromUser {
		return nil
	}
	return f
}
