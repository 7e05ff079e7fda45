package lab

import (
	"fmt"
	"strings"
)

// UnitsHeader is included by each source of AddUnits.
const UnitsHeader = "include/linux/units.h"

// AddUnits adds that many sources to the stub kernel's master, and returns their names.
func (r *Repo) AddUnits(count int) (sources []string) {
	edits := []Edit{Create(UnitsHeader, "/* for all units */\n")}
	for n := range count {
		name := fmt.Sprintf("unit%03d", n)
		sources = append(sources, "drivers/"+name+".c")
		edits = append(edits, Create(sources[n], fmt.Sprintf("#include <linux/units.h>\nint %s(void) { return 0; }\n", name)))
	}
	objects := strings.NewReplacer("drivers/", "", ".c", ".o").Replace(strings.Join(sources, " "))
	edits = append(edits, Append("drivers/Makefile", "obj-y += "+objects+"\n"))
	r.Git("update-ref", "refs/heads/master", r.Commit("master", "drivers: Add units", edits...))
	return sources
}

// ChangeUnits returns a harmless edit for each source of AddUnits.
func ChangeUnits(sources []string) []Edit {
	var edits []Edit
	for _, source := range sources {
		edits = append(edits, Replace(source, "return ", "return 1 + "))
	}
	return edits
}

// BareReturn adds a ret that lacks its int3 to a C source.
func BareReturn(source string) Edit { return Append(source, `asm("ret; nop");`+"\n") }
