package rules

import (
	"iter"
	"slices"

	"kvet/objcheck"
)

// A Question is one that a link answers by having every object. A review answers it by compiling those
// that the source suggests.
type Question struct {
	Kind QuestionKind
	// Module is the link that it is asked for, or "" for vmlinux.
	Module    string
	Symbol    string
	Namespace string
}

// A QuestionKind says which objects are wanted.
type QuestionKind uint8

// The kinds of question.
const (
	// Providers define or export the symbol. They may be spared if the source shows one plain export,
	// or a plain definition with no section of its own, that the link can use.
	Providers      QuestionKind = iota + 1
	EveryProvider               // the same, with none spared
	Neighbours                  // like Providers, but only those in the link itself
	Rivals                      // they are in the link, and spell out a definition of the symbol or paste its name
	Exporters                   // they spell out an export of the symbol, into the namespace if there is one
	Users                       // they are in the link, and refer to the symbol
	UsersInModules              // they are in any module, and refer to it
	Members                     // they are in the module
	Importers                   // they are in the module, and may import the namespace
	NoinstrCode                 // they are in vmlinux, and their source marks a function as noinstr or __cpuidle
)

// IsAboutOffer reports whether it is about what a changed object defines or exports, and not what it needs.
func (q Question) IsAboutOffer() bool {
	return slices.Contains([]QuestionKind{Rivals, Exporters, Users, UsersInModules}, q.Kind)
}

// An Inquiry is a Question as a rule asks it. A rule asks again for as long as it wants more objects.
type Inquiry struct {
	Question
	// Rule is the one that asks.
	Rule string
	// Object is the changed one on whose behalf it is asked.
	Object string
	// Definers are the objects at hand that define the symbol, before the change or after it.
	Definers []string
	// UserAtHand means that an object at hand already shows the fault for which users are sought.
	UserAtHand bool
	// Again means that a finding rests on it, so it is known that no generator defines the symbol.
	Again bool
	// Undoing means that it is asked of the earlier tree, to find the faults that the change has mended.
	Undoing bool
}

// A Comparison is the objects at hand, before a change and after it.
type Comparison struct {
	Before, After *Program
	// Earlier are the questions of findings so far, which are asked again to see what becomes of those.
	Earlier []Question
}

// Ask returns what the rules want to know besides the objects at hand.
func (c Comparison) Ask() []Inquiry {
	var all []Inquiry
	for _, r := range All {
		if r.ask != nil && r.Needs.metBy(c.After) {
			for _, inquiry := range r.ask(c) {
				inquiry.Rule = r.Name
				inquiry.Again = slices.Contains(c.Earlier, inquiry.Question)
				all = append(all, inquiry)
			}
		}
	}
	return all
}

// revisions yields the objects that differ, or that go into another link.
func (c Comparison) revisions() iter.Seq[Revision] {
	return func(yield func(Revision) bool) {
		old := map[string]*objcheck.Object{}
		for _, o := range c.Before.Objects {
			old[o.Name] = o
		}
		for _, o := range c.After.Objects {
			was := old[o.Name]
			same := was == o && c.Before.Module(was) == c.After.Module(o)
			delete(old, o.Name)
			if !same && !yield(Revision{Old: was, New: o}) {
				return
			}
		}
		for _, o := range c.Before.Objects {
			if old[o.Name] != nil && !yield(Revision{Old: o}) {
				return
			}
		}
	}
}

// answered returns the first of the questions that has been answered in full.
func (p *Program) answered(questions ...Question) (Question, bool) {
	for _, q := range questions {
		if _, ok := p.Answers[q]; ok {
			return q, true
		}
	}
	return Question{}, false
}

// restingOn notes that the finding holds only because nothing is lacking from the answer to a question.
func (f Finding) restingOn(p *Program, q Question) Finding {
	f.Questions = append(slices.Clone(f.Questions), q)
	f.Witnesses = slices.Concat(f.Witnesses, p.Answers[q])
	return f
}
