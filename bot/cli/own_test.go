package cli

import (
	"strings"
	"testing"

	"kvet/bot/git"
	"kvet/bot/lab"
)

func TestOwnCommits(t *testing.T) {
	for _, setting := range lab.Env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	// This commit bears the user's name, and was made elsewhere.
	toy := lab.Toy(t)
	toy.Git("branch", "fetched", toy.Commit("master", "Fetched", lab.Append("Makefile", "four\n")))
	dir := t.TempDir()
	lab.Run(t, "", "git", "clone", "-q", toy.Dir, dir)
	r, err := git.Open(dir)
	lab.Must(t, err)
	defer r.Close()

	for script, want := range map[string]string{
		"git commit --allow-empty -m Mine":                                            "",
		"git cherry-pick -x origin/fetched":                                           "",
		"git commit --allow-empty -m Theirs --author='Other <other@example.org>'":     "its author is <other@example.org>",
		"GIT_COMMITTER_EMAIL=other@example.org git commit --allow-empty -m Committed": "its committer is",
		"git merge --ff-only origin/fetched":                                          "may have been fetched",
		"git cherry-pick --ff origin/fetched":                                         "may have been fetched",
		"git merge --no-ff -m Merge origin/fetched":                                   `("Fetched")`,
	} {
		t.Run(script, func(t *testing.T) {
			lab.Run(t, dir, "sh", "-c", "git reset -q --hard origin/master && "+script)
			err := checkOwn(t.Context(), r, "HEAD", "origin/master")
			if want == "" {
				lab.Must(t, err)
			} else {
				lab.Fails(t, err, want)
			}
		})
	}
}
