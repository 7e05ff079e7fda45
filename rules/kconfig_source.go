package rules

import (
	"strings"
)

// A KconfigLine is one statement of a Kconfig file.
type KconfigLine struct {
	Position
	// Entry is the symbol whose entry it starts or is part of, or "".
	Entry   string
	Keyword string
	// Symbols are those that it names, in their order.
	Symbols []string
}

// Defines reports whether the line starts the entry of a symbol.
func (l KconfigLine) Defines() bool { return l.Keyword == "config" || l.Keyword == "menuconfig" }

// Selects reports whether the line selects the first of its symbols.
func (l KconfigLine) Selects() bool { return l.Keyword == "select" }

// UndefinedSelects returns the lines that select a symbol which none of them defines.
func UndefinedSelects(all []KconfigLine) []KconfigLine {
	defined := map[string]bool{}
	for _, l := range all {
		if l.Defines() {
			defined[l.Entry] = true
		}
	}
	var undefined []KconfigLine
	for _, l := range all {
		if l.Selects() && !defined[l.Symbols[0]] && !strings.Contains(l.Symbols[0], "$") {
			undefined = append(undefined, l)
		}
	}
	return undefined
}
