package git_test

import (
	"testing"

	"kvet/bot/git"
	"kvet/bot/lab"
)

func TestAReftableRepositoryIsNamed(t *testing.T) {
	dir := t.TempDir()
	lab.Run(t, dir, "git", "init", "-q", "main")
	lab.Run(t, dir, "git", "-C", "main", "commit", "-q", "--allow-empty", "-m", "a")
	lab.Run(t, dir, "git", "-C", "main", "worktree", "add", "-q", "../linked")
	hash := lab.Run(t, dir, "git", "-C", "main", "rev-parse", "HEAD")
	// Git before 2.45 cannot make such a repository. A newer one writes this setting, and a HEAD that leads nowhere.
	lab.Run(t, dir, "git", "config", "-f", "main/.git/config", "extensions.refstorage", "reftable")
	for _, head := range []string{"HEAD", "worktrees/linked/HEAD"} {
		lab.Write(t, dir+"/main/.git/"+head, "ref: refs/heads/.invalid\n")
	}
	for _, tree := range []string{"main", "linked"} {
		r, err := git.Open(dir + "/" + tree)
		lab.Must(t, err)
		_, err = r.Resolve("HEAD")
		lab.Fails(t, err, "main/.git", "reftable", "git refs migrate --ref-format=files")
		_, err = r.Resolve(hash)
		lab.Must(t, err)
	}
}

func TestASHA256RepositoryIsNamed(t *testing.T) {
	dir := t.TempDir()
	lab.Run(t, dir, "git", "init", "-q", "--object-format=sha256")
	_, err := git.Open(dir)
	lab.Fails(t, err, "SHA-256")
}
