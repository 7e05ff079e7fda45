//go:build measure

package measure

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/lab"
)

// A cause is what an unchecked entry must name, in order to excuse the miss of a fault.
type cause struct {
	files   []string // the sources of the objects that the fault is in
	symbols []string
}

// wholeWord takes a path as one word, so that kernel/panic.c does not name panic. A full stop is no part of one.
var wholeWord = regexp.MustCompile(`[\w$./-]*[\w$]`)

func (c cause) namedIn(unchecked []evidence.Unchecked) bool {
	return slices.ContainsFunc(unchecked, func(u evidence.Unchecked) bool {
		return overlap(c.files, []string{u.File}) || overlap(c.files, u.LeftOut) || overlap(c.symbols, wholeWord.FindAllString(u.Reason, -1))
	})
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

func (t *trial) causeOf(c complaint) cause {
	switch c.topic {
	case failedObject:
		return cause{files: t.sources(func(u unit) bool { return u.object == c.where })}
	case compilerWarning:
		return cause{files: []string{c.where}}
	case badSymbol:
		return cause{t.sourcesOfBadSymbol(c), []string{c.subject}}
	case sectionMismatch:
		return cause{t.definers(c), []string{c.subject, c.target}}
	case objtoolFault:
		if pointee, inData := strings.CutPrefix(c.subject, dataPointsTo); inData { // objtool does not say whose data
			return cause{symbols: []string{pointee}}
		}
		return cause{t.definers(c), []string{c.subject}}
	}
	return cause{}
}

// sourcesOfBadSymbol puts a missing symbol in the objects that need it, and not in the one that had it.
func (t *trial) sourcesOfBadSymbol(c complaint) []string {
	linked := t.object(t.answer, c.where+".o") // some of modpost's lines name no module
	missing := exists(linked) && readSymbols(t.t, linked).undefined[c.subject]
	return t.sources(func(u unit) bool {
		if u.module != c.where {
			return false
		}
		now := t.symbolsNow(u)
		return missing && now.undefined[c.subject] || now.defined[c.subject].global
	})
}

// definers returns the sources that define the complaint's symbol in its module.
func (t *trial) definers(c complaint) []string {
	return t.sources(func(u unit) bool { return u.module == c.where && t.symbolsNow(u).definesPartOf(c.subject) })
}

func (t *trial) sources(wanted func(unit) bool) (files []string) {
	for _, u := range t.units {
		if wanted(u) {
			files = append(files, u.source)
		}
	}
	return files
}

// symbolsNow returns the unit's symbols with the slip.
func (t *trial) symbolsNow(u unit) symbolTable {
	if rebuilt := t.answer.object(u.object); exists(rebuilt) {
		return readSymbols(t.t, rebuilt)
	}
	return u.symbols
}

func TestMethodExcusesOnlyWhatIsNamed(t *testing.T) {
	missed := cause{files: []string{"fs/user.c"}, symbols: []string{"panic"}}
	for _, c := range []struct {
		entry   evidence.Unchecked
		excuses bool
	}{
		{evidence.Unchecked{File: "fs/user.c", Reason: "no object has it"}, true},
		{evidence.Unchecked{File: "a.h", Reason: "over the budget", LeftOut: []string{"fs/other.c", "fs/user.c"}}, true},
		{evidence.Unchecked{File: "a.c", Reason: "the budget left out users of panic."}, true},
		{evidence.Unchecked{File: "a.c", Reason: "who calls panic(), is not known"}, true},
		{evidence.Unchecked{File: "a.h", Reason: "over the budget", LeftOut: []string{"fs/other.c"}}, false},
		{evidence.Unchecked{File: "mm/user.c", Reason: "no object has it"}, false},
		{evidence.Unchecked{File: "a.c", Reason: "users of panic_timeout and nmi_panic"}, false},
		{evidence.Unchecked{File: "a.c", Reason: "kernel/panic.c does not compile"}, false},
		{evidence.Unchecked{}, false},
	} {
		unchecked := []evidence.Unchecked{{File: "README", Reason: "unrelated"}, c.entry}
		lab.Equal(t, c.entry.File+": "+c.entry.Reason, missed.namedIn(unchecked), c.excuses)
	}
	lab.Equal(t, "with nothing unchecked", missed.namedIn(nil), false)
}
