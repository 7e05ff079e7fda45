package rules

import (
	"cmp"
	"fmt"
)

var _ = register(&Rule{
	Name:    "duplicate",
	Summary: "one patch has come through two trees",
	Doc: `Finds, in a scan, a new commit that has the subject and the changed lines of
another, where neither is an ancestor of the other. It is reported once, however
often either tree is rebased.

Why: both copies go to Linus, and later changes to those lines conflict.

Fix: drop one of them, or share a branch between the two trees.

Cannot see: a copy that was edited, or one that is older than the newest 50,000
commits. It is only ever a warning.`,
	check: perMessage(checkDuplicate),
	rank:  32,
})

func checkDuplicate(m Message) []Finding {
	other := m.Duplicate
	if other.Commit == "" {
		return nil
	}
	message := fmt.Sprintf("the same patch is also commit %.12s, in %s", other.Commit, cmp.Or(other.Tree, "another tree"))
	return []Finding{{Severity: Warning, Kind: "the same patch in two trees", Message: message}}
}
