package objcheck

import (
	"debug/elf"
	"encoding/binary"
)

// An Annotation is a set of remarks that the source made about one instruction.
type Annotation uint16

// The annotations that kvet understands.
const (
	NoEndbr Annotation = 1 << iota
	RetpolineSafe
	IgnoreAlternatives
	IntraFunctionCall
	NonStandardFrame // on the first instruction of a function
	Reachable
	Unreachable
	instrumentationBegin
	instrumentationEnd
)

// Kernels up to 6.12 keep one section for each annotation. Later ones keep a typed table.
var annotationEncodings = []struct {
	annotation Annotation
	section    string
	tableType  uint32
}{
	{NoEndbr, ".discard.noendbr", 1},
	{RetpolineSafe, ".discard.retpoline_safe", 2},
	{instrumentationBegin, ".discard.instr_begin", 3},
	{instrumentationEnd, ".discard.instr_end", 4},
	{IgnoreAlternatives, ".discard.ignore_alts", 6},
	{IntraFunctionCall, ".discard.intra_function_calls", 7},
	{Reachable, ".discard.reachable", 8},
	{Unreachable, ".discard.unreachable", 0},
	{NonStandardFrame, ".discard.func_stack_frame_non_standard", 0},
}

const annotationTable = ".discard.annotate_insn"

// Has reports whether the instruction at a carries the annotation.
func (a Addr) Has(annotation Annotation) bool { return a.Section.Object.notes[a]&annotation != 0 }

// Landing reports whether an address may be taken under IBT: it has an ENDBR or is excused from it.
func (a Addr) Landing() bool { return a.Kind() == Endbr || a.Has(NoEndbr) }

// FinishedModule reports whether the object is a .ko.
func (o *Object) FinishedModule() bool { return o.Section(".gnu.linkonce.this_module") != nil }

// AnnotationsLost reports whether the link of a module has discarded the object's annotations. Only x86 has any.
func (o *Object) AnnotationsLost() bool {
	return o.Machine == elf.EM_X86_64 && o.FinishedModule() && len(o.notes) == 0
}

// HasInstrumentationMarkers reports whether the object was built with CONFIG_NOINSTR_VALIDATION, and shows it.
func (o *Object) HasInstrumentationMarkers() bool {
	for _, annotation := range o.notes {
		if annotation&instrumentationBegin != 0 {
			return true
		}
	}
	return false
}

func (o *Object) readAnnotations() {
	o.notes = map[Addr]Annotation{}
	for _, e := range annotationEncodings {
		for _, a := range o.Pointers(e.section) {
			o.notes[a] |= e.annotation
		}
	}
	for _, s := range o.Sections {
		if s.Name != annotationTable {
			continue
		}
		for _, r := range s.relocs {
			if r.Symbol.Section == nil || int(r.Offset)+8 > len(s.Data) {
				continue
			}
			kind := binary.LittleEndian.Uint32(s.Data[r.Offset+4:])
			for _, e := range annotationEncodings {
				if kind != 0 && e.tableType == kind {
					o.notes[r.addr()] |= e.annotation
				}
			}
		}
	}
}

// SectionPerAnnotation reports whether the object shows the earlier of the two encodings.
func (o *Object) SectionPerAnnotation() bool {
	return o.Section(annotationEncodings[0].section) != nil || o.Section(annotationEncodings[1].section) != nil
}
