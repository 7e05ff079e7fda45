package rules

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var _ = register(&Rule{
	Name:    "kconfig",
	Summary: "Kconfig has a new complaint",
	Doc: `Finds what Kconfig newly says of the patched tree: a symbol that is selected
though its dependencies are not met, a recursive dependency, and its other
warnings. It also finds a select of a symbol that no Kconfig file defines, on
which Kconfig is silent. A recursive dependency is an error, as it stops make.

Why: select turns a symbol on whatever that depends on, so its code is built
without what it needs. A select of an undefined symbol does nothing.

Fix: give the selecting symbol the dependencies of the selected one, or write
"depends on" in place of "select".

Cannot see: dependencies that are unmet only in a configuration that kvet's
search does not find. With --quick, it does not search.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              perConfiguration(kconfigComplaints),
	// One symbol may be selected in many places.
	fault: func(f Finding) string { return fmt.Sprintln("kconfig", f.Kind) },
	rank:  22,
})

var (
	unmetHeading   = regexp.MustCompile(`^WARNING: (unmet direct dependencies detected for (\w+))$`)
	unmetLevel     = regexp.MustCompile(`^  (Depends on|Selected by) \[([nmy])\]:`)
	unmetSelector  = regexp.MustCompile(`^  - (\w+)`)
	cycleHeading   = regexp.MustCompile(`^(?:\S+:\d+:)?error: recursive dependency detected!$`)
	cycleLink      = regexp.MustCompile(`^(?:\S+:\d+:)?\t((?:symbol|choice) (\S+) .*)$`)
	kconfigWord    = regexp.MustCompile(`\w+`)
	kconfigWarning = regexp.MustCompile(`^([^\s:]+):(\d+): ?warning: (.*)$`)
)

func kconfigComplaints(c Configuration) []Finding {
	var found []Finding
	lines := strings.Split(c.Log, "\n")
	for n, line := range lines {
		if m := unmetHeading.FindStringSubmatch(line); m != nil {
			found = append(found, unmetDependencies(m[1], m[2], lines[n+1:])...)
		} else if cycleHeading.MatchString(line) {
			found = append(found, recursiveDependency(lines[n+1:]))
		} else if m := kconfigWarning.FindStringSubmatch(line); m != nil && strings.HasPrefix(path.Base(m[1]), "Kconfig") {
			at := newPosition(m[1], m[2])
			found = append(found, Finding{Severity: Warning, File: at.File, Line: at.Line, Message: m[3], Kind: at.File + ": " + m[3]})
		}
	}
	for _, l := range c.Undefined {
		message := l.Symbols[0] + " is selected, and no Kconfig file defines it"
		found = append(found, Finding{
			Severity: Warning, File: l.File, Line: l.Line, Symbol: l.Entry, Target: l.Symbols[0], Message: message, Kind: message,
			Advice: "Kconfig ignores this line without a word.",
		})
	}
	// make runs Kconfig several times.
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(f Finding) bool {
		key := fmt.Sprintln(f.Kind, f.Symbol, f.Line)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// unmetDependencies gives a finding for each symbol that selects the target beyond what that allows.
func unmetDependencies(message, target string, lines []string) []Finding {
	const levels = "nmy"
	var found []Finding
	var depends, selected string
	allowed, asked := 0, 0
	for _, line := range lines {
		level := unmetLevel.FindStringSubmatch(line)
		selector := unmetSelector.FindStringSubmatch(line)
		switch {
		case level != nil && level[1] == "Depends on":
			allowed = strings.Index(levels, level[2])
			depends = clip(line)
		case level != nil:
			asked = strings.Index(levels, level[2])
			selected = clip(line)
		case selector == nil:
			return found
		case asked > allowed:
			found = append(found, Finding{
				Severity: Warning, Symbol: selector[1], Target: target, Message: message, Kind: message,
				Listing: []string{depends, selected, clip(line)},
				Advice:  fmt.Sprintf("%s turns %s on, though what that depends on is off or only a module.", selector[1], target),
			})
		}
	}
	return found
}

func clip(line string) string {
	const longest = 200
	if len(line) > longest {
		line = line[:longest] + " ..."
	}
	return strings.ToValidUTF8(strings.TrimSpace(line), "?")
}

func recursiveDependency(lines []string) Finding {
	const longestCycle = 50
	f := Finding{Severity: Error, Advice: "Kconfig gives up, so nothing can be built."}
	var symbols []string
	for _, line := range lines[:min(len(lines), longestCycle)] {
		m := cycleLink.FindStringSubmatch(line)
		if m == nil {
			break
		}
		f.Listing = append(f.Listing, clip(m[1]))
		symbols = append(symbols, m[2])
	}
	// Kconfig may enter the cycle anywhere.
	slices.Sort(symbols)
	f.Message = clip("recursive dependency detected among " + strings.Join(symbols, ", "))
	f.Kind = f.Message
	return f
}

// KconfigPlaces returns the lines that may be the cause of a finding, for one that Kconfig gave no line.
func KconfigPlaces(f Finding, all []KconfigLine) []KconfigLine {
	involved := []string{f.Symbol, f.Target}
	if f.Target == "" {
		involved = kconfigWord.FindAllString(f.Message, -1)
	}
	isInvolved := func(symbol string) bool { return slices.Contains(involved, symbol) }
	var links, definitions []KconfigLine
	for _, l := range all {
		switch {
		case !isInvolved(l.Entry):
		case l.Defines():
			definitions = append(definitions, l)
		case f.Target == "" && slices.ContainsFunc(l.Symbols, isInvolved):
			links = append(links, l)
		case l.Entry == f.Symbol && l.Selects() && l.Symbols[0] == f.Target:
			links = slices.Insert(links, 0, l)
		case l.Entry == f.Target && l.Keyword == "depends":
			links = append(links, l)
		}
	}
	return append(links, definitions...)
}
