package fix

import (
	"strings"

	"kvet/bot/targets/kconfig"
	"kvet/rules"
)

// Dependency proposes a "select" or a "depends on" for a symbol's entry in a Kconfig file. It goes after the last
// of its kind, or else after the line that gives the type.
func Dependency(d rules.Dependency, source Source) []Proposal {
	t := newText(source)
	after := 0
	for _, l := range kconfig.Lines(d.File, string(source.New)) {
		if l.Entry != d.Entry && after > 0 {
			break
		}
		isSelect := strings.HasPrefix(d.Statement, "select")
		if l.Entry == d.Entry && l.Keyword != "default" && l.Keyword != "imply" && (isSelect || !l.Selects()) {
			after = l.Line
		}
	}
	for after > 0 && after < len(t.lines) && strings.HasSuffix(t.lines[after-1], "\\\n") {
		after++
	}
	if after == 0 || !strings.HasSuffix(t.lines[after-1], "\n") {
		return nil
	}
	const note = "If the code is meant to work without that, it needs a stub or an #ifdef instead."
	return []Proposal{{Edits: []Edit{t.insertAfter(after-1, "\t"+d.Statement+"\n")}, Note: note}}
}
