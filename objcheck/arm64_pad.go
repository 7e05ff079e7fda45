package objcheck

import (
	"bytes"
	"debug/elf"
)

// A Pad is the set of indirect branches that may land on an arm64 instruction under BTI.
type Pad uint8

// The kinds of indirect branch.
const (
	PadForCall   Pad = 1 << iota // blr
	PadForJump                   // br
	PadForVeneer                 // br through x16 or x17, as in a PLT, or from a page that is not guarded
)

const (
	btiNone = 0xd503241f
	btiC    = 0xd503245f
	btiJ    = 0xd503249f
	btiJC   = 0xd50324df
	paciasp = 0xd503233f
	pacibsp = 0xd503237f
)

// Pad returns the branches that the instruction at a accepts. Other architectures have no such pads.
func (a Addr) Pad() Pad {
	if a.Section == nil || a.Section.isa != (arm64{}) {
		return 0
	}
	switch a64At(a) {
	case btiC, paciasp, pacibsp:
		return PadForCall | PadForVeneer
	case btiJ:
		return PadForJump | PadForVeneer
	case btiJC:
		return PadForCall | PadForJump | PadForVeneer
	}
	return 0
}

// BuiltWithBTI reports whether the compiler has noted that it gave all of the object's functions their pads.
func (o *Object) BuiltWithBTI() bool {
	const featureProperty, btiFeature = 0xc0000000, 1
	s := o.Section(".note.gnu.property")
	if s == nil || o.Machine != elf.EM_AARCH64 {
		return false
	}
	// A property is its type, its size and its value.
	start := make([]byte, 8)
	o.file.ByteOrder.PutUint32(start, featureProperty)
	o.file.ByteOrder.PutUint32(start[4:], 4)
	_, value, _ := bytes.Cut(s.Data, start)
	return len(value) >= 4 && o.file.ByteOrder.Uint32(value)&btiFeature != 0
}
