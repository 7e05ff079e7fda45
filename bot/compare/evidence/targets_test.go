package evidence

import (
	"fmt"
	"testing"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
)

// ledgerFor has one file, with a line for each letter: c if it was compiled, and u if not.
func ledgerFor(states string) *Ledger {
	outcomes := map[rune]*outcome{
		'c': {state: IsCompiled, objects: []string{"a.o"}, compiled: 1},
		'u': {state: IsUnchecked, reason: "in a branch that is off", unbuilt: true},
	}
	e := &entry{}
	for n, letter := range states {
		e.lines = append(e.lines, line{number: n + 1, outcome: outcomes[letter]})
	}
	l := NewLedger(kbuild.DefaultArch, func(string) bool { return true })
	l.entries = []*entry{e}
	return l
}

func TestEachLineNamesTheTargetsThatCompiledIt(t *testing.T) {
	l := ledgerFor("cccuu")
	l.NameTarget("x86-64 defconfig")
	l.Adopt(ledgerFor("ccucu"), "x86-64 defconfig (profile clang)")
	var got []string
	for _, r := range l.Records() {
		got = append(got, fmt.Sprintf("%v %q", r.Added, r.Targets))
	}
	lab.Equal(t, "records", got, []string{
		`[[1 2]] ["x86-64 defconfig" "x86-64 defconfig (profile clang)"]`,
		`[[3 3]] ["x86-64 defconfig"]`,
		`[[4 4]] ["x86-64 defconfig (profile clang)"]`,
		`[[5 5]] []`,
	})
}
