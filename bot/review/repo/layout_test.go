package repo_test

import (
	"testing"

	"kvet/bot/lab"
	"kvet/bot/review/repo"
)

func TestAReftableRepositoryIsNamed(t *testing.T) {
	dir := t.TempDir()
	lab.Run(t, dir, "git", "init", "-q", "main")
	lab.Run(t, dir, "git", "-C", "main", "commit", "-q", "--allow-empty", "-m", "a")
	lab.Run(t, dir, "git", "-C", "main", "worktree", "add", "-q", "../linked")
	setFormat := func(format string) {
		// Git before 2.45 cannot make such a repository. This setting is how a newer one knows it.
		lab.Run(t, dir, "git", "config", "-f", "main/.git/config", "extensions.refstorage", format)
	}

	setFormat("reftable")
	for _, tree := range []string{"main", "linked"} {
		_, err := repo.Open(dir + "/" + tree)
		lab.Fails(t, err, "main/.git", "reftable", "git refs migrate --ref-format=files")
	}
	setFormat("files")
	lab.Equal(t, "branch", head(t, dir+"/linked").Tree.Repo.Branch(), "linked")
}

func TestASHA256RepositoryIsNamed(t *testing.T) {
	dir := t.TempDir()
	lab.Run(t, dir, "git", "init", "-q", "--object-format=sha256")
	_, err := repo.Open(dir)
	lab.Fails(t, err, "SHA-256")
}
