package cli_test

import (
	"fmt"
	"testing"

	"kvet/bot/check"
	"kvet/bot/cli"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// withFixes returns the toy series in a work tree, and a report with a fix for each patch.
func withFixes(t *testing.T) (dir string, change *check.Change, r *report.Report) {
	toy, _ := toySeries(t)
	dir = checkout(t, toy)
	lab.Run(t, dir, "git", "checkout", "-q", "topic")
	change, _, err := cli.Input{Args: []string{"master..topic"}}.Change(t.Context(), offline(t), open(t, dir))
	lab.Must(t, err)
	r = &report.Report{}
	for n, file := range []string{armFile, riscvFile} {
		patch := change.Steps[n].Patch
		diff := fmt.Sprintf("diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -3,2 +3,2 @@\n three\n-four\n+fixed\n", file)
		r.Patches = append(r.Patches, patch)
		r.Findings = append(r.Findings, rules.Finding{Patch: patch.Number, Fix: diff})
	}
	return dir, change, r
}

func TestApplyFixesMakesAllOrNone(t *testing.T) {
	dir, change, report := withFixes(t)
	lab.Write(t, dir+"/"+riscvFile, "rewritten since\n")
	_, err := cli.ApplyFixes(change.Start, report)
	lab.Fails(t, err, "patch 2 does not fit")
	lab.Equal(t, "changed files", lab.Run(t, dir, "git", "diff", "--name-only"), riscvFile)

	lab.Write(t, dir+"/"+riscvFile, "uncommitted\nthree\nfour\n")
	changed, err := cli.ApplyFixes(change.Start, report)
	lab.Must(t, err)
	lab.Equal(t, "changed files", changed, []string{armFile, riscvFile})
	lab.Equal(t, riscvFile, lab.Read(t, dir+"/"+riscvFile), "uncommitted\nthree\nfixed\n")
}

func TestGitSquashesTheFixups(t *testing.T) {
	dir, change, report := withFixes(t)
	files, err := cli.WriteFixups(t.TempDir(), change, report)
	lab.Must(t, err)
	lab.Run(t, dir, append([]string{"git", "am", "-q"}, files...)...)
	lab.Equal(t, "author", lab.Run(t, dir, "git", "log", "-1", "--format=%an <%ae>"), lab.Author)
	lab.Run(t, dir, "env", "GIT_SEQUENCE_EDITOR=true", "git", "rebase", "-q", "-i", "--autosquash", "master")
	lab.Equal(t, "commits", lab.Run(t, dir, "git", "log", "--format=%s", "master.."), "riscv: Two\narm64: One")
	lab.Contains(t, lab.Run(t, dir, "git", "show", "HEAD~1:"+armFile), "fixed")
}
