package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// ErrBare is the error for asking a bare repository about its work tree.
var ErrBare = errors.New("the repository is bare, so it has no work tree")

// Uncommitted lists the files that differ from HEAD, and the untracked ones that git does not ignore.
// It asks git: go-git takes seconds for this, and fails on split and sparse indexes.
func (r *Repo) Uncommitted(ctx context.Context) (changed, untracked []string, err error) {
	return r.status(ctx, "--untracked-files=all")
}

func (r *Repo) status(ctx context.Context, untrackedOption string) (changed, untracked []string, err error) {
	if r.WorkTree == "" {
		return nil, nil, ErrBare
	}
	list, err := Output(Git(ctx, "-C", r.WorkTree, "status", "--porcelain", "-z", "--no-renames", untrackedOption, "--ignore-submodules"))
	for line := range strings.SplitSeq(list, "\x00") {
		if name, ok := strings.CutPrefix(line, "?? "); ok {
			untracked = append(untracked, name)
		} else if len(line) > 3 {
			changed = append(changed, line[3:])
		}
	}
	return changed, untracked, err
}

// Modified lists the tracked files that differ from HEAD. It takes a fraction of the time of Uncommitted.
func (r *Repo) Modified(ctx context.Context) ([]string, error) {
	changed, _, err := r.status(ctx, "--untracked-files=no")
	return changed, err
}

// WithWorkTree returns t with the named files as they are in the work tree.
func (t Tree) WithWorkTree(names []string) (Tree, error) {
	if t.Repo.WorkTree == "" {
		return t, ErrBare
	}
	files := map[string]Content{}
	for _, name := range names {
		content, err := t.Repo.fromDisk(filepath.Join(t.Repo.WorkTree, name))
		if err != nil {
			return t, fmt.Errorf("the work tree: %w", err)
		}
		files[name] = content
	}
	return t.With(files), t.Repo.Err()
}

func (r *Repo) fromDisk(name string) (Content, error) {
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && info.IsDir():
		return Content{}, nil
	case err != nil:
		return Content{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(name)
		return r.NewFile(filemode.Symlink, []byte(target)), err
	}
	mode, err := filemode.NewFromOSFileMode(info.Mode())
	if err != nil {
		return Content{}, err
	}
	data, err := os.ReadFile(name)
	return r.NewFile(mode, data), err
}
