package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var _ = register(&Rule{
	Name:    "signoff",
	Summary: "a Signed-off-by is missing",
	Doc: `Finds a patch whose author has not signed it off. In a tree, the committer must
have signed off too. The name or the address is enough, in any letter case.

Why: the sign-off certifies that the code may be contributed. linux-next mails
every tree that has a commit without it.

Fix: git commit --amend --signoff, or for a branch git rebase --signoff.

Cannot see: whether the sign-offs are in the order in which the patch travelled.
Merges and uncommitted work are exempt. It is only ever a warning.`,
	check: perMessage(checkSignoff),
	rank:  31,
})

var signedOff = regexp.MustCompile(`(?im)^[ \t]*signed-off-by:([^<\n]*)(?:<([^>\n]*)>)?`)

func checkSignoff(m Message) []Finding {
	var found []Finding
	lacks := func(role string, p Person) {
		message := fmt.Sprintf("no Signed-off-by from its %s, %.200s", role, strings.TrimSpace(p.Name+" <"+p.Email+">"))
		found = append(found, Finding{Severity: Warning, Kind: "no sign-off from the " + role, Message: message})
	}
	if !hasSigned(m.Text, m.Author) {
		lacks("author", m.Author)
	}
	if c := m.Committer; c != nil && !strings.EqualFold(c.Email, m.Author.Email) && !hasSigned(m.Text, *c) {
		lacks("committer", *c)
	}
	return found
}

func hasSigned(text string, p Person) bool {
	plain := func(name string) string { return strings.Join(strings.Fields(strings.ReplaceAll(name, `"`, "")), " ") }
	return slices.ContainsFunc(signedOff.FindAllStringSubmatch(text, -1), func(m []string) bool {
		name := plain(m[1])
		return name != "" && strings.EqualFold(name, plain(p.Name)) || strings.EqualFold(m[2], p.Email) || strings.EqualFold(name, p.Email)
	})
}
