package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/report"
)

// Warm does ahead of time what any review on this base would: it checks the tree out, indexes it, and
// configures and prepares it. The report holds only what was built for, and as Unchecked why a further
// target could not be.
func (s Settings) Warm(ctx context.Context, base git.Tree) (*report.Report, error) {
	if err := kbuild.CheckTree(base); err != nil {
		return nil, err
	}
	schedule := s.NewSchedule(Span{Trusted: base, Start: base, Tip: base})
	defer schedule.Close()
	for _, t := range schedule.own() {
		if err := t.warm(ctx, base); err != nil {
			return nil, inTarget(t.Target, err)
		}
	}
	for _, v := range schedule.usual(ctx, base) {
		t, err := schedule.open(ctx, v)
		if err == nil {
			err = t.warm(ctx, base)
		}
		if err == nil {
			continue
		}
		why, _, _ := strings.Cut(err.Error(), "\n")
		if broken := (*kbuild.BrokenError)(nil); errors.As(err, &broken) {
			why = whyBroken(broken, base)
		}
		schedule.lines.Note(0, plan.Gap{File: v.Arch.Dir, Reason: fmt.Sprintf("not compiled for %s: %.300s", v, why)})
	}
	return schedule.Report(), cmp.Or(ctx.Err(), base.Repo.Err())
}

func (t *target) warm(ctx context.Context, base git.Tree) error {
	k, err := t.Prepare(ctx, base)
	if err == nil {
		_, err = k.Makefiles.Along(ctx, t.Target.Arch.Dir+"/kernel")
	}
	t.latest = k
	t.hasEvidence = err == nil
	return err
}

// usual returns the further targets that most reviews on a base need, or that the user has named.
func (s *Schedule) usual(ctx context.Context, base git.Tree) []kbuild.Variant {
	c := &s.settings.Further
	all := slices.Clone(c.Named)
	for _, arch := range []*kbuild.Arch{kbuild.I386, kbuild.ARM64} {
		v := kbuild.Variant{Arch: arch}
		if c.chooses(arch) && !c.names(v) && arch.IsIn(base) {
			all = append(all, v)
		}
	}
	if v, found := s.portableTarget(ctx); found && !s.settings.Quick && v.Clang {
		all = append(all, v)
	}
	return all
}

// WarmAll remembers every object of a base, so that scans from it need not compile their earlier side.
func (s Settings) WarmAll(ctx context.Context, base git.Tree) (*report.Report, error) {
	if err := kbuild.CheckTree(base); err != nil {
		return nil, err
	}
	schedule := s.NewSchedule(Span{Trusted: base, Start: base, Tip: base})
	defer schedule.Close()
	total := 0
	for _, t := range schedule.own() {
		objects, err := t.Remember(ctx, base)
		if err != nil {
			return nil, inTarget(t.Target, err)
		}
		total += objects
	}
	r := schedule.Report()
	r.Objects = total
	return r, base.Repo.Err()
}

// Summarise does a batch for a scan that another process leads, and publishes the result.
func (s Settings) Summarise(ctx context.Context, r *git.Repo, b compare.Batch) error {
	n := slices.IndexFunc(s.Targets, func(t kbuild.Target) bool { return t.Name == b.Profile || b.Variant != "" })
	if n < 0 {
		return fmt.Errorf("this worker's config has no profile %q", b.Profile)
	}
	t := s.Targets[n]
	if b.Variant != "" {
		v, err := kbuild.ParseVariant(b.Variant)
		if err != nil {
			return err
		}
		if t, err = t.For(ctx, v); err != nil {
			return err
		}
	}
	trusted, trustedErr := r.TreeNamed(b.Trusted)
	tree, err := r.TreeNamed(b.Tree)
	if err := cmp.Or(trustedErr, err); err != nil {
		return err
	}
	w := compare.NewWorkspace(s.buildOptions(), trusted)
	defer w.Close()
	return compare.CatchBugs(func() error { return w.NewBuilder(t, b.Variant).Summarise(ctx, tree, b) })
}
