package rules

import (
	"fmt"
	"slices"
	"strings"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "trampoline",
	Summary: "a series adds a return trampoline",
	Doc: `Finds a series that adds a return trampoline and removes none, and names those
that exist. A return trampoline is code whose address is written over a return
address. It is known by a store of its address through a pointer, together with
code that pushes a return address of its own, or that has no ENDBR and is stored
in a bare word, not a field.

Why: each one breaks under shadow stacks and needs its own case in the
unwinders, so maintainers want fewer.

Fix: build on an existing one. This is only ever a warning.

Cannot see: an address that passes through a variable or a call before it is
stored. It needs a before and an after, so "kvet objects" does not run it.`,
	Needs:              Needs{Machines: onlyX86},
	MessageNamesSymbol: true,
	MailedByDefault:    true,
	check:              perChange{list: listTrampolines, present: storedWithEndbr, survey: surveyTrampolines, judge: judgeTrampolines},
	demands:            []*demand{plainFunction},
	note:               noteTrampolines,
	rank:               7,
})

// listTrampolines returns those that the program's objects both define and install.
func listTrampolines(p *Program) []Item {
	var found []Item
	for _, o := range p.Objects {
		for ref := range p.addressesTaken(o) {
			to, resolved := p.Resolve(o, ref.To)
			if !resolved || to.Kind() == 0 || slices.ContainsFunc(found, func(it Item) bool { return it.At == to }) {
				continue
			}
			if !objcheck.SameFunction(ref.From, to) && returnTrampoline(ref.Use(), to) {
				name, _ := to.Place()
				found = append(found, Item{Name: name, At: to})
			}
		}
	}
	return found
}

// storedWithEndbr reports whether the program stores the same code, and that starts with an ENDBR. To gain or
// lose one does not change what the address is for.
func storedWithEndbr(p *Program, it Item) bool {
	if makesReturnAddress(it.At) {
		return false
	}
	for _, o := range p.Objects {
		for ref := range p.addressesTaken(o) {
			to, resolved := p.Resolve(o, ref.To)
			if !resolved || to.Kind() != objcheck.Endbr {
				continue
			}
			name, _ := to.Place()
			if name == it.Name && ref.Use().Stored {
				return true
			}
		}
	}
	return false
}

func makesReturnAddress(at objcheck.Addr) bool {
	labels := at.Labels()
	return len(labels) > 0 && labels[len(labels)-1].MakesReturnAddress()
}

// surveyTrampolines asks for the code that tells the unwinder that it has made a return address, and
// then for what refers to the symbols that really do.
func surveyTrampolines(p *Program) []Question {
	questions := []Question{{Kind: Mentions, Symbol: "UNWIND_HINT_FUNC ANNOTATE_NOENDBR"}}
	for _, o := range p.Objects {
		for _, s := range GlobalCode(o) {
			if s.Size > 0 && s.MakesReturnAddress() {
				// Only code of the architecture knows where a return address is.
				questions = append(questions, Question{Kind: PointersInArch, Symbol: s.Name})
			}
		}
	}
	return questions
}

// plainFunction is what a pointer must lead to for it to be no trampoline's.
var plainFunction = &demand{
	made: anyPointer,
	unmet: func(p *Program, c Compiled) []remark {
		isHandWritten := handWritten(p)
		return symbolsWhere(GlobalCode(c.Object), func(s *objcheck.Symbol) bool {
			return isHandWritten(s.Addr) && (s.Kind() != objcheck.Endbr || s.MakesReturnAddress())
		})
	},
}

func noteTrampolines(p *Program, _ *objcheck.Object, s *Summary) {
	for _, it := range listTrampolines(p) {
		s.Alone = append(s.Alone, "trampoline: "+it.Name)
	}
}

func returnTrampoline(use objcheck.Use, at objcheck.Addr) bool {
	if !use.Stored || len(at.Labels()) == 0 {
		return false
	}
	if makesReturnAddress(at) {
		return true
	}
	// With no ENDBR anywhere in sight, its absence here says nothing.
	neverCalled := at.Kind() != objcheck.Endbr && (at.Has(objcheck.NoEndbr) || at.Function() == nil)
	return use.Direct && neverCalled
}

func judgeTrampolines(c *Census) []Finding {
	replacements := min(c.removed, len(c.added))
	var found []Finding
	for _, added := range c.added[replacements:] {
		f := errorAt(added.At, "new return trampoline",
			"Its address is written over return addresses. Every such trampoline breaks under shadow stacks, "+
				"so maintainers want fewer of them. Consider building on an existing one.")
		f.Severity = Warning
		f.Patch = added.Patch
		f.Listing = nil
		f.Message = fmt.Sprintf("%s is a new return trampoline", added.Name)
		if len(c.existing) > 0 {
			f.Message += "; the kernel already has " + strings.Join(c.existing, " and ")
		}
		found = append(found, f)
	}
	return found
}
