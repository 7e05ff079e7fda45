package blame

import (
	"kvet/bot/git"
	"kvet/rules/maintainers"
)

// Owners reads MAINTAINERS and .mailmap.
func Owners(t git.Tree) *maintainers.File {
	return maintainers.Parse(string(t.Read("MAINTAINERS")), string(t.Read(".mailmap")))
}
