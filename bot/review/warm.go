package review

import (
	"cmp"
	"context"
	"slices"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// Warm does ahead of time what any review on this base would: it checks the tree out, indexes it, and
// configures and prepares it. The report holds only what was built for, and as Unchecked why a further
// target could not be.
func (rv Reviewer) Warm(ctx context.Context, base git.Tree) (*Report, error) {
	if err := kbuild.CheckTree(base); err != nil {
		return nil, err
	}
	if len(rv.Targets) == 0 {
		return nil, errNoTarget
	}
	first := rv.newWorkspace(rv.Targets[0], base, rv.patchLimits())
	defer first.close()
	r, err := rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		w := first.sibling(target)
		if err := w.warm(ctx); err != nil {
			return nil, err
		}
		r := &Report{lines: evidence.NewLedger(target.Arch)}
		w.describe(r)
		return r, nil
	})
	if err != nil {
		return nil, err
	}
	for _, v := range rv.Further.usual(base) {
		w, err := first.warmFurther(ctx, v)
		if err != nil {
			r.Unchecked = append(r.Unchecked, Unchecked{File: v.Arch.Dir, Reason: whyUnbuilt(v, base, err)})
			continue
		}
		r.Further = append(r.Further, FurtherTarget{Variant: v.String(), Name: w.name(), Compiler: w.builder.Compiler()})
	}
	return r, cmp.Or(ctx.Err(), base.Repo.Err())
}

func (w *workspace) warmFurther(ctx context.Context, v kbuild.Variant) (*workspace, error) {
	target, err := w.target.For(ctx, v)
	if err != nil {
		return nil, err
	}
	further := w.sibling(target)
	return further, further.warm(ctx)
}

func (w *workspace) warm(ctx context.Context) error {
	b, err := w.newBuild(ctx, w.base)
	if err == nil {
		_, err = b.Kernel.Along(ctx, w.target.Arch.Dir+"/kernel")
	}
	return err
}

// usual returns the further targets that most reviews on a base need, or that the user has named.
func (c *TargetChoice) usual(base git.Tree) []kbuild.Variant {
	all := slices.Clone(c.Named)
	for _, arch := range []*kbuild.Arch{kbuild.I386, kbuild.ARM64} {
		v := kbuild.Variant{Arch: arch}
		if c.chooses(arch) && !c.names(v) && arch.IsIn(base) {
			all = append(all, v)
		}
	}
	return all
}

// WarmAll remembers every object of a base, so that scans from it need not compile their earlier side.
// What has been done stays if it is interrupted.
func (rv Reviewer) WarmAll(ctx context.Context, commit *git.Commit) (*Report, error) {
	base := commit.Tree
	if err := kbuild.CheckTree(base); err != nil {
		return nil, err
	}
	return rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		w := rv.newWorkspace(target, base, rv.patchLimits())
		defer w.close()
		objects, err := w.rememberAll(ctx, commit)
		if err != nil {
			return nil, err
		}
		r := &Report{Objects: objects, lines: evidence.NewLedger(target.Arch)}
		w.describe(r)
		return r, base.Repo.Err()
	})
}

// rememberAll returns the number of objects that have a summary. One from an earlier base will do if its
// source is the same, so that going from one day to the next costs only what the scans have not compiled.
func (w *workspace) rememberAll(ctx context.Context, commit *git.Commit) (int, error) {
	m, err := w.newMemory(ctx, w.base, commit, kbuild.DropObjects)
	if err != nil {
		return 0, err
	}
	if err := m.trust(commit); err != nil {
		return 0, err
	}
	units, err := m.kernel.AllUnits(ctx)
	if err != nil {
		return 0, err
	}
	w.meter.start("looking for what is remembered", 0)
	missing, err := m.lacking(ctx, units, bySource)
	if err != nil {
		return 0, err
	}
	w.meter.start("compiling every object", len(missing))
	defer w.meter.finish()
	if err := m.learn(ctx, missing); err != nil {
		return 0, err
	}
	return len(m.known), m.saveIndex(ctx, units)
}
