package fix

import (
	"fmt"
	"regexp"
	"strings"
)

// ModuleHeader is the file that defines MODULE_IMPORT_NS.
const ModuleHeader = "include/linux/module.h"

var (
	// The macro either makes a string of its argument, or is given one.
	quotesItself = regexp.MustCompile(`(?m)^#\s*define\s+MODULE_IMPORT_NS\(\w+\)(?:.*\\\n)*.*(?:__stringify|#\w)`)
	namespace    = regexp.MustCompile(`^[\w.-]+$`)
	moduleMacro  = regexp.MustCompile(`^MODULE_(IMPORT_NS|LICENSE)\(.*\);\s*$`)
)

// Import proposes a MODULE_IMPORT_NS for a C source, spelled as the tree's ModuleHeader wants it.
func Import(name string, source Source, moduleHeader []byte) []Proposal {
	t := newText(source)
	if !namespace.MatchString(name) || t.assembly || len(t.lines) == 0 {
		return nil
	}
	argument := `"` + name + `"`
	if quotesItself.Match(moduleHeader) {
		argument = name
	}
	line := fmt.Sprintf("MODULE_IMPORT_NS(%s);\n", argument)

	// It goes after the last import or the licence, and else at the end.
	last := len(t.lines) - 1
	atEnd := t.insertAfter(last, "\n"+line)
	if !strings.HasSuffix(t.lines[last], "\n") {
		atEnd = t.replace(last, t.lines[last]+"\n\n"+line)
	}
	all := t.variants(Proposal{Edits: []Edit{atEnd}}, "linux/module.h")
	for n := last; n >= 0; n-- {
		if moduleMacro.MatchString(t.lines[n]) && strings.HasSuffix(t.lines[n], "\n") {
			return append([]Proposal{{Edits: []Edit{t.insertAfter(n, line)}}}, all...)
		}
	}
	return all
}
