package kbuild

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
)

func checkedOutChanges(from, to git.Tree) []git.Change {
	return slices.DeleteFunc(from.Diff(to), func(c git.Change) bool { return !checkedOut(c.Path) })
}

// canOverlay reports whether mounts can make one tree look like the other. They cannot add or remove a file.
func (b *Builder) canOverlay(held, t git.Tree) bool {
	const mostMounts = 32 // each slows the start of a job
	changes := checkedOutChanges(held, t)
	addsOrRemoves := slices.ContainsFunc(changes, func(c git.Change) bool { return !c.Old.IsFile() || !c.New.IsFile() })
	return b.Box.Confined() && len(changes) <= mostMounts && !addsOrRemoves
}

// overlay has a job see the tree t while the checkout holds another. The job needs dir until it has run.
func (b *Builder) overlay(ctx context.Context, job *sandbox.Job, held, t git.Tree) (dir string, err error) {
	if held == t {
		return "", nil
	}
	if dir, err = b.scratch(); err != nil {
		return "", err
	}
	for n, c := range checkedOutChanges(held, t) {
		host := filepath.Join(dir, strconv.Itoa(n))
		if err := b.sync(ctx, held, area(c.Path)); err != nil {
			return dir, err
		}
		if err := os.WriteFile(host, t.Repo.Blob(c.New), permissions(c.New)); err != nil {
			return dir, err
		}
		job.Overlay = append(job.Overlay, sandbox.Input{Name: c.Path, Host: host})
	}
	return dir, t.Repo.Err()
}
