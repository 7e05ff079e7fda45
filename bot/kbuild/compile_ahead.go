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

// A Batch is some units of one kernel.
type Batch struct {
	Kernel *Kernel
	Units  []*Unit
}

// CompileAhead fills the cache for several trees at once, though there is one checkout. That holds
// one of them, and the jobs for the others get their own files mounted over it.
// Cores that the last round would leave idle go to the units of siblings, which are asked for only then.
func (b *Builder) CompileAhead(ctx context.Context, batches []Batch, ofSiblings func() []Batch) error {
	compileAll := func(group []compilation) error {
		if len(group) == 0 {
			return nil
		}
		return b.fill(ctx, group[0].kernel.Tree, group, KeepObjects, func(int, *Output) error { return nil })
	}
	var group []compilation
	for _, batch := range batches {
		missing := batch.missing()
		if len(group) > 0 && len(missing) > 0 && !b.canOverlay(group[0].kernel.Tree, batch.Kernel.Tree) {
			if err := compileAll(group); err != nil {
				return err
			}
			group = nil
		}
		group = append(group, missing...)
	}
	if len(group)%b.Jobs == 0 {
		return compileAll(group)
	}
	for _, batch := range ofSiblings() {
		idle := (b.Jobs - len(group)%b.Jobs) % b.Jobs
		held, t := group[0].kernel.Tree, batch.Kernel.Tree
		if idle > 0 && (held == t || b.canOverlay(held, t)) {
			missing := batch.missing()
			group = append(group, missing[:min(len(missing), idle)]...)
		}
	}
	return compileAll(group)
}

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
