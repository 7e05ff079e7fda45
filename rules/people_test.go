package rules_test

import (
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
	"kvet/rules/maintainers"
)

var owners = maintainers.Parse(strings.ReplaceAll(`ARM64 PORT
M:	"Owner, Arm" <Owner@example.org>
R:	reviewer@example.org
L:	arm@example.org (moderated for non-subscribers)
L:	linux-kernel@example.org
F:	arch/arm64/
X:	arch/arm64/boot/dts/

BOARDS
M:	boards@example.org
N:	rockpile

CRYPTO
M:	crypto@example.org
F:	arch/*/crypto/

TRACING
M:	tracing@example.org
F:	arch/*/*/*ftrace*
`, "\n", "\r\n"), "Arm Owner <owner@example.org> <former@example.org>\n")

func verdicts(findings []rules.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, string(f.Severity)+": "+f.Message)
	}
	return strings.Join(all, "\n")
}

func TestArchcc(t *testing.T) {
	const ftrace, board = "arch/arm64/kernel/ftrace.c", "arch/arm64/boot/dts/rockpile/a.dts"
	for _, c := range []struct{ name, file, to, involved, cover, want string }{
		{"maintainer", ftrace, "OWNER@example.org", "", "", ""},
		{"former address", ftrace, "former@example.org", "", "", ""},
		{"reviewer acked", ftrace, "x@example.org", "reviewer@example.org", "", ""},
		{"list only", ftrace, "arm@example.org", "", "", "warning"},
		{"linux-kernel", ftrace, "linux-kernel@example.org", "", "", "error"},
		{"wildcard entry", ftrace, "tracing@example.org", "", "", "error: arch/arm64 is changed, but none of its maintainers was copied; add owner@example.org, reviewer@example.org, arm@example.org"},
		{"delegated directory", "arch/arm64/crypto/a.S", "crypto@example.org", "", "", "warning"},
		{"not sent yet", ftrace, "", "", "", "note"},
		{"cover only", ftrace, "x@example.org", "", "owner@example.org", "the cover letter reached them"},
		{"device tree", board, "boards@example.org", "", "", ""},
		{"device tree, excluded owner", board, "owner@example.org", "", "", "add boards@example.org"},
		{"name outside a board", "arch/arm64/kernel/rockpile.c", "boards@example.org", "", "", "error"},
		{"no owner", "arch/other/a.c", "x@example.org", "", "", ""},
	} {
		patch := rules.Patch{Files: []string{c.file}, Recipients: strings.Fields(c.to), Involved: strings.Fields(c.involved), CoverRecipients: strings.Fields(c.cover)}
		if got := verdicts(rules.CheckMail(patch, owners)); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		patch.Exempt = true
		lab.Equal(t, c.name+", exempt", verdicts(rules.CheckMail(patch, owners)), "")
	}
}

func TestArchack(t *testing.T) {
	commit := rules.Commit{Files: []string{"arch/arm64/a.c", "arch/arm64/b.c", "kernel/a.c"}, Involved: []string{"tracing@example.org"}}
	lab.Equal(t, "no ack", verdicts(rules.CheckCommit(commit, owners)), "warning: arch/arm64 is changed without an ack from any of its maintainers: owner@example.org, reviewer@example.org")
	commit.Involved = []string{"former@example.org"}
	lab.Equal(t, "acked", verdicts(rules.CheckCommit(commit, owners)), "")
	commit.Late = true
	lab.Equal(t, "late", verdicts(rules.CheckCommit(commit, owners)), "note: this change to arch/arm64 first appears during the merge window")
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, file string
		want          bool
	}{
		{"a/", "a/b/c", true}, {"a", "a/b/c", true}, {"a", "ab/c", false}, {"a/*", "a/b", true}, {"a/*", "a/b/c", false},
		{"a/*/c/", "a/b/c/d/e", true}, {"a/b?.[ch]", "a/b1.h", true}, {"*/", "a/b", true}, {"a/b.c", "a/b.h", false},
	} {
		lab.Equal(t, c.pattern+" on "+c.file, maintainers.Pattern(c.pattern).Match(c.file), c.want)
	}
}

func FuzzMaintainers(f *testing.F) {
	f.Add(lab.Maintainers, "arch/arm64/kernel/ftrace.c")
	f.Fuzz(func(t *testing.T, text, file string) {
		_, found, _ := maintainers.Parse(text, text).ArchOwners(file)
		for _, e := range found {
			if !e.Covers(file) {
				t.Errorf("%q owns %q and does not cover it", e.Name, file)
			}
		}
	})
}
