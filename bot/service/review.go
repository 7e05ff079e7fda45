package service

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/bot/report"
	"kvet/mail"
	"kvet/rules"
)

// reviewSeries builds the series on its likeliest base, and perhaps again on linux-next. It notes in
// the task which findings may be due to the bot's choice of a base.
func (w *worker) reviewSeries(ctx context.Context, reviewer check.Reviewer, t *task) (*report.Report, error) {
	b, err := w.gatherBases(ctx, t)
	if err != nil {
		return nil, err
	}
	defer b.repo.Close()
	change, err := applySeries(b.repo, t.series, b.hints)
	if err != nil {
		return nil, err
	}
	result, err := b.review(ctx, reviewer, t.series, change)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(result.Findings, dependsOnBase) {
		b.forgetMerged(change.Base)
	}
	if len(b.missing) > 0 {
		result.Base.Why += fmt.Sprintf("; %v is not at hand", b.missing[0])
	}
	base := b.describe(t.series, change)
	t.baseSure = base.Sure()
	nextCanProve := b.nextCurrent && base.NextStandsIn()

	needsProof := nextCanProve && !t.baseSure && slices.ContainsFunc(result.Findings, dependsOnBase)
	watched := t.watched.Commit != ""
	var onNext []rules.Finding
	switch {
	case b.next.Commit == "" || t.series.Backport():
	case b.next.Commit == result.Base.Commit:
		onNext = result.Findings
	case watched || needsProof:
		onNext = tryOnNext(ctx, reviewer, b, t.series, result)
	}
	if watched {
		addOnlyOnNext(result, onNext, b.next.Name)
	}

	for _, f := range result.Findings {
		proven := f.OnlyIn == "" && (t.baseSure || nextCanProve && hasFinding(onNext, f.ID))
		if dependsOnBase(f) && !proven {
			t.unproven = append(t.unproven, f.ID)
		}
	}
	return result, ctx.Err()
}

// review does not let a dependency cause a finding. A series may only answer another, or replace it, and
// then clash with it. So if it is sound without, that is its result.
func (b *bases) review(ctx context.Context, reviewer check.Reviewer, series *mail.Series, change *check.Change) (*report.Report, error) {
	above, err := reviewer.Review(ctx, change)
	if err != nil || len(change.Below) == 0 || !slices.ContainsFunc(above.Findings, dependsOnBase) {
		return above, err
	}
	hints := b.hints
	hints.Dependencies = nil
	plain, misfit := check.FromSeries(b.repo, series, hints)
	if misfit != nil || plain.Base.Hash != change.Base.Hash {
		return above, b.repo.Err()
	}
	alone, err := reviewer.Review(ctx, plain)
	if err != nil || !slices.ContainsFunc(alone.Findings, dependsOnBase) {
		return alone, err
	}
	return above, nil
}

func dependsOnBase(f rules.Finding) bool { return rules.Of(f).DependsOnBase }

func hasFinding(findings []rules.Finding, id string) bool {
	return slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.ID == id })
}

// tryOnNext returns the findings on linux-next, and says in the result how that went. The verdict on
// the series' own base stands, whatever becomes of this second try.
func tryOnNext(ctx context.Context, reviewer check.Reviewer, b *bases, series *mail.Series, result *report.Report) []rules.Finding {
	there, err := reviewOnNext(ctx, reviewer, b, series)
	if err != nil {
		result.Next = fmt.Sprintf("not checked on %s: %v", b.next.Name, err)
		return nil
	}
	result.Next = "also checked on " + b.next.Name
	return there.Findings
}

func reviewOnNext(ctx context.Context, reviewer check.Reviewer, b *bases, series *mail.Series) (*report.Report, error) {
	if b.nextErr != nil {
		return nil, b.nextErr
	}
	change, err := check.FromSeries(b.repo, series, check.Hints{Base: b.next.Commit, Dependencies: b.hints.Dependencies})
	if err != nil {
		return nil, err
	}
	return reviewer.Review(ctx, change)
}

// addOnlyOnNext adds the faults that the series has only together with other trees' work.
func addOnlyOnNext(result *report.Report, onNext []rules.Finding, name string) {
	for _, f := range onNext {
		if f.Scope() != rules.MailScope && f.Scope() != rules.MessageScope && !hasFinding(result.Findings, f.ID) {
			f.OnlyIn = name
			result.Findings = append(result.Findings, f)
		}
	}
}

// errOtherProject ends the review of a series for U-Boot, Xen or the like, which have an arch/ too.
const errOtherProject = skipError("no submission: it changes no file of the tree, and adds none to a directory that it has")

// applySeries is check.FromSeries for mail that may be meant for another project.
func applySeries(r *git.Repo, series *mail.Series, hints check.Hints) (*check.Change, error) {
	change, err := check.FromSeries(r, series, hints)
	var applyErr *check.ApplyError
	switch {
	case err == nil && !concernsTree(series, change.Start):
		return nil, errOtherProject
	case errors.As(err, &applyErr):
		if head, headErr := r.Resolve("HEAD"); headErr == nil && !concernsTree(series, head.Tree) {
			return nil, errOtherProject
		}
	}
	return change, err
}

// concernsTree reports whether the series changes a file of the tree, or adds one to a directory that it has.
func concernsTree(series *mail.Series, tree git.Tree) bool {
	for _, patch := range series.Patches {
		for _, f := range patch.Files {
			if f.IsNew && hasDirectory(tree, path.Dir(f.NewName)) {
				return true
			}
			if !f.IsNew && tree.Lookup(f.OldName).Exists() {
				return true
			}
		}
	}
	return false
}

func hasDirectory(tree git.Tree, dir string) bool { return dir == "." || tree.Lookup(dir).IsDir() }
