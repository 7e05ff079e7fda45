// Package stub gives tests the tiny kernel of testdata/stub, in which gcc and make are real and a whole
// review takes a fraction of a second. Nothing but tests may import it.
package stub

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/lab"
)

// A Kernel is a repository with the stub kernel on master, and a cache to build it in.
type Kernel struct {
	Base    *git.Commit
	Options kbuild.Options
}

// New makes one that is built in the sandbox.
func New(t testing.TB) *Kernel {
	r, err := git.Open(lab.Stub(t).Dir)
	lab.Must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	base, err := r.Resolve("master")
	lab.Must(t, err)
	box, err := sandbox.New(t.Context(), sandbox.DefaultLimits)
	lab.Must(t, err)
	return &Kernel{Base: base, Options: kbuild.Options{Cache: filepath.Join(t.TempDir(), "cache"), Box: box, Jobs: 2}}
}

// Target returns the default one, with some parts of --kconfig.
func Target(kconfig ...string) kbuild.Target {
	return kbuild.Target{Arch: kbuild.DefaultArch, Kconfig: kconfig}
}

// Commit makes a commit in memory. Its hash is the same in every run.
func Commit(t testing.TB, parent *git.Commit, title string, edits ...lab.Edit) *git.Commit {
	t.Helper()
	tree := parent.Tree
	for _, e := range edits {
		old := string(tree.Read(e.File))
		text := e.Apply(old)
		if text == old {
			t.Fatalf("the edit of %s in %q changes nothing", e.File, title)
		}
		var content git.Content
		if text != "" {
			content = tree.Repo.NewFile(filemode.Regular, []byte(text))
		}
		tree = tree.With(map[string]git.Content{e.File: content})
	}
	author := object.Signature{Name: "Patch Author", Email: "author@example.org", When: time.Unix(0, 0).UTC()}
	c, err := tree.Repo.NewCommit(parent, tree, author, title+"\n")
	lab.Must(t, err)
	return c
}
