package kbuild

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"kvet/bot/review/repo"
	"kvet/bot/review/sandbox"
)

// A Batch is some units of one kernel.
type Batch struct {
	Kernel *Kernel
	Units  []*Unit
}

// CompileAhead fills the cache for several trees at once, though there is one checkout. That holds
// one of them, and the jobs for the others get their own files mounted over it.
func (b *Builder) CompileAhead(ctx context.Context, batches []Batch) error {
	var group []compilation
	for _, batch := range batches {
		_, missing := batch.Kernel.findCompiled(batch.Units)
		if len(missing) == 0 {
			continue
		}
		if len(group) > 0 && !b.canOverlay(group[0].kernel.Tree, batch.Kernel.Tree) {
			if err := b.compileAll(ctx, group); err != nil {
				return err
			}
			group = nil
		}
		group = append(group, missing...)
	}
	return b.compileAll(ctx, group)
}

func checkedOutChanges(from, to repo.Tree) []repo.Change {
	return slices.DeleteFunc(from.Diff(to), func(c repo.Change) bool { return !checkedOut(c.Path) })
}

// canOverlay reports whether mounts can make one tree look like the other. They cannot add or remove a file.
func (b *Builder) canOverlay(held, t repo.Tree) bool {
	const mostMounts = 32 // each slows the start of a job
	changes := checkedOutChanges(held, t)
	addsOrRemoves := slices.ContainsFunc(changes, func(c repo.Change) bool { return !c.Old.IsFile() || !c.New.IsFile() })
	return b.Box.Confined() && len(changes) <= mostMounts && !addsOrRemoves
}

// overlay writes into dir the files of t that are not as in the tree that the checkout holds.
func (b *Builder) overlay(ctx context.Context, held, t repo.Tree, dir string) ([]sandbox.Input, error) {
	var mounts []sandbox.Input
	for n, c := range checkedOutChanges(held, t) {
		host := filepath.Join(dir, strconv.Itoa(n))
		if err := b.sync(ctx, held, area(c.Path)); err != nil {
			return nil, err
		}
		if err := os.WriteFile(host, t.Repo.Blob(c.New), permissions(c.New)); err != nil {
			return nil, err
		}
		mounts = append(mounts, sandbox.Input{Name: c.Path, Host: host})
	}
	return mounts, t.Repo.Err()
}
