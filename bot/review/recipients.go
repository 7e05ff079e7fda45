package review

import (
	"strings"
	"sync"

	"kvet/bot/review/repo"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// Owners reads MAINTAINERS and .mailmap.
func Owners(t repo.Tree) *maintainers.File {
	return maintainers.Parse(string(t.Read("MAINTAINERS")), string(t.Read(".mailmap")))
}

// checkRecipients runs the rules about people on each patch that changes an architecture.
func checkRecipients(change *Change) (findings []rules.Finding) {
	// Never those of the patched tree, which its author controls.
	owners := sync.OnceValue(func() *maintainers.File { return Owners(change.Base.Tree) })
	for n, step := range change.Steps {
		for _, c := range change.treeBefore(n).Diff(step.Commit.Tree) {
			if strings.HasPrefix(c.Path, "arch/") {
				step.People.Files = append(step.People.Files, c.Path)
			}
		}
		if len(step.People.Files) == 0 {
			continue
		}
		for _, f := range rules.CheckMail(step.People, owners()) {
			f.Patch = step.Patch.Number
			findings = append(findings, f)
		}
	}
	return findings
}
