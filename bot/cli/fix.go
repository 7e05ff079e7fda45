package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/bot/report"
)

type patchFix struct {
	patch report.Patch
	diff  string
}

func fixes(r *report.Report) []patchFix {
	var all []patchFix
	for _, patch := range r.Patches {
		for _, diff := range report.Fixes(report.OfPatch(r, patch.Number)) {
			all = append(all, patchFix{patch, diff})
		}
	}
	return all
}

var diffTarget = regexp.MustCompile(`(?m)^\+\+\+ b/(.*)$`)

// ApplyFixes makes the report's fixes in the work tree, all or none, and returns the files changed.
// This is the only place where kvet writes there.
func ApplyFixes(base git.Tree, r *report.Report) ([]string, error) {
	var names []string
	for _, fix := range fixes(r) {
		for _, m := range diffTarget.FindAllStringSubmatch(fix.diff, -1) {
			names = append(names, m[1])
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	tree, err := base.WithWorkTree(names)
	if err != nil {
		return nil, err
	}
	for _, fix := range fixes(r) {
		var fits bool
		tree, fits = check.ApplyFix(tree, fix.diff)
		if !fits {
			return nil, fmt.Errorf("the fix for patch %d does not fit the work tree, which is left as it was; --fix=fixup writes it to a file", fix.patch.Number)
		}
	}
	root, err := os.OpenRoot(base.Repo.WorkTree)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range names {
		if err := root.WriteFile(name, tree.Read(name), 0o644); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// WriteFixups writes each fix into dir as a patch for git am and git rebase --autosquash, and returns the files.
func WriteFixups(dir string, change *check.Change, r *report.Report) ([]string, error) {
	var names []string
	for n, fix := range fixes(r) {
		text := strings.Join([]string{
			"From: " + authorOf(change, fix.patch),
			"Subject: [PATCH] fixup! " + report.Clean(fix.patch.Subject),
			"Content-Type: text/plain; charset=utf-8",
			"",
			"---",
			fix.diff,
		}, "\n")
		name := filepath.Join(dir, fmt.Sprintf("kvet-fixup-%04d.patch", n+1))
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func authorOf(change *check.Change, patch report.Patch) string {
	for _, step := range change.Steps {
		author := step.Commit.Author
		if step.Patch == patch && author.Email != "" {
			return report.Clean(author.Name + " <" + author.Email + ">")
		}
	}
	return "kvet <kvet@localhost>"
}
