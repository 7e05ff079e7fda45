package git

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
)

// IsShallow reports whether the history may end before its root.
func (r *Repo) IsShallow() bool {
	for _, objects := range r.layout.objects {
		if readText(filepath.Join(objects, "..", "shallow")) != "" {
			return true
		}
	}
	return false
}

// IsAncestor runs git, which can use a commit graph. The commit may be twenty years old.
func (r *Repo) IsAncestor(ctx context.Context, older, newer *Commit) (bool, error) {
	cmd := r.Git(ctx, "merge-base", "--is-ancestor", older.Hash.String(), newer.Hash.String())
	cmd.Env = append(cmd.Env, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(r.layout.objects, ":"))
	err := cmd.Run()
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}

// ErrNoCommit is wrapped by the error for a revision that names none.
var ErrNoCommit = errors.New("the repository has no commit")
