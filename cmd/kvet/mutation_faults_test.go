//go:build measure

package main

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/objcheck"
	"kvet/rules"
)

// A linkedKernel turns the places that both tools name into the symbols that hold them, so that
// aliases and section offsets compare equal.
type linkedKernel map[string][]objcheck.Addr

func readLinked(t *testing.T, name string) linkedKernel {
	o, err := objcheck.Parse(name, []byte(lab.Read(t, name)))
	lab.Must(t, err)
	l := linkedKernel{}
	for _, s := range o.Symbols {
		if s.Section != nil {
			l[s.Name] = append(l[s.Name], s.Addr)
		}
	}
	for _, s := range o.Sections {
		l[s.Name] = []objcheck.Addr{{Section: s}}
	}
	return l
}

func (l linkedKernel) symbol(name string, offset int) string {
	if places := l[name]; len(places) == 1 {
		name, _ = places[0].Add(offset).Origin().Place()
	}
	return rules.BaseName(name)
}

// endsAnother reports whether the symbol really lacks ENDBR, and the link has put it right after one
// that does not. objtool then takes its address for the end of that other symbol, and says nothing.
func (l linkedKernel) endsAnother(name string) bool {
	if len(l[name]) == 0 {
		return false
	}
	at := l[name][0]
	before := at.Add(-1).Enclosing()
	return !at.Landing() && before != nil && before.Add(before.Size) == at && before.Landing()
}

var (
	objtoolWarning = regexp.MustCompile(`(?m)objtool: ([\w.]+?)(?:\(\))?(?:\+0x([0-9a-f]+))?:? (.*)$`)
	// In current kernels an entry point without ENDBR ends objtool's run, before it looks at any reference.
	objtoolStopped = regexp.MustCompile(`error: objtool: .*without ENDBR`)
	coveredByRule  = regexp.MustCompile(`relocation to !ENDBR|without ENDBR|missing int3|'naked' return|indirect (call|jump) found|sibling call from`)
	dataToNoEndbr  = regexp.MustCompile(`^data relocation to !ENDBR: ([\w.]+)\+0x([0-9a-f]+)`)
)

func hex(digits string) int {
	n, _ := strconv.ParseInt(digits, 16, 64)
	return int(n)
}

// fault names a warning by the function that it is in. One in data is named by what it points to.
func (l linkedKernel) fault(symbol string, offset int, message string) string {
	if match := dataToNoEndbr.FindStringSubmatch(message); match != nil {
		return "data -> " + l.symbol(match[1], hex(match[2]))
	}
	return l.symbol(symbol, offset)
}

// A comparison sorts the faults of one mutation by which tool reports them.
type comparison struct {
	found, missed []string
	hidden        []string // real, though the order of the link hides them from objtool
	wrong         []string
}

func (l linkedKernel) compare(objtoolLog string, findings []rules.Finding) comparison {
	warned := map[string]bool{}   // by objtool, for any reason
	expected := map[string]bool{} // for a reason that a rule covers
	entries := map[string]bool{}  // for an entry point's unwind hint
	for _, match := range objtoolWarning.FindAllStringSubmatch(objtoolLog, -1) {
		message := match[3]
		fault := l.fault(match[1], hex(match[2]), message)
		warned[fault] = true
		if coveredByRule.MatchString(message) {
			expected[fault] = true
		}
		if strings.Contains(message, "IRET_REGS") {
			entries[fault] = true
		}
	}

	stopped := objtoolStopped.MatchString(objtoolLog)
	var result comparison
	reported := map[string]bool{}
	targets := map[string]bool{}
	for _, f := range findings {
		if f.Severity != rules.Error {
			continue
		}
		target := l.symbol(f.Target, 0)
		targets[target] = true
		fault := l.fault(f.Symbol, f.Offset, f.Message)
		switch {
		case warned[fault] || reported[fault]:
		case f.Rule == "endbr" && stopped && entries[target]:
		case f.Rule == "endbr" && l.endsAnother(f.Target):
			result.hidden = append(result.hidden, fault)
		default:
			result.wrong = append(result.wrong, fault)
		}
		reported[fault] = true
	}
	for _, fault := range slices.Sorted(maps.Keys(expected)) {
		// kvet reports an entry point's unwind hint only where no reference to it shows the fault.
		if reported[fault] || entries[fault] && targets[fault] {
			result.found = append(result.found, fault)
		} else {
			result.missed = append(result.missed, fault)
		}
	}
	return result
}
