package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kvet/bot/review"
	"kvet/bot/review/repo"
	"kvet/bot/review/sandbox"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// A task is all that a worker needs from the store for one review.
type task struct {
	review *store.Review
	series *mail.Series
	hints  review.Hints
	err    error
	policy *policy.Policy
	// next is the newest tag of the first watched tree, if the series is to be tried there.
	next store.Tag
	// outline is set by the review of a pull request, which learns only then what it touches.
	outline *mail.Outline
}

// errHopeless marks a failure that lies in what was submitted, so that trying again is of no use.
var errHopeless = errors.New("it cannot be reviewed")

func hopeless(err error) bool {
	var apply *review.ApplyError
	return errors.Is(err, errHopeless) || errors.As(err, &apply) || errors.Is(err, sandbox.ErrLimit) || errors.Is(err, review.ErrBadObject)
}

func (s *Service) loadTask(tx *store.Tx, r *store.Review) *task {
	t := &task{review: r, hints: review.Hints{Trees: r.Subject.Trees}, policy: s.Policy(tx)}
	if t.series, t.err = LoadSeries(tx, r); t.err != nil || r.Kind != store.Series {
		return t
	}
	if w := s.config.Watches; len(w) > 0 && t.policy.Decide(r.Subject.Outline.Paths, nil).Follows(w[0].Name) {
		_, t.next = watchCursor(tx, w[0])
	}
	prerequisites := &mail.Series{}
	for _, id := range t.series.Base().Prerequisites[:min(len(t.series.Base().Prerequisites), mail.MaxPatches)] {
		if m, err := mail.Parse(tx.Raw(tx.WithPatchID(id).Envelope.ID)); err == nil {
			prerequisites.Patches = append(prerequisites.Patches, m)
		}
	}
	t.hints.Others = []*mail.Series{prerequisites}
	return t
}

func (s *Service) perform(ctx context.Context, reviewer review.Reviewer, t *task) (result *review.Report, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: a bug in kvet: %v", errHopeless, cause)
		}
	}()
	if t.err != nil {
		return nil, fmt.Errorf("%w: %w", errHopeless, t.err)
	}
	switch t.review.Kind {
	case store.Scan:
		return s.scanTree(ctx, reviewer, t.review)
	case store.Pull:
		return s.reviewPull(ctx, reviewer, t)
	}
	return s.reviewSeries(ctx, reviewer, t)
}

func (s *Service) reviewSeries(ctx context.Context, reviewer review.Reviewer, t *task) (*review.Report, error) {
	var r *repo.Repo
	var nextErr error
	if t.next.Commit != "" {
		if r, nextErr = s.withTags(ctx, s.config.Watches[0], t.next); nextErr == nil {
			t.hints.Next = t.next.Commit
		}
	}
	if r == nil {
		var err error
		if r, err = repo.Open(s.config.Tree); err != nil {
			return nil, err
		}
	}
	defer r.Close()
	change, err := review.FromSeries(r, t.series, t.hints)
	if err != nil {
		return nil, err
	}
	result, err := reviewer.Review(ctx, change)
	if err != nil || t.next.Commit == "" || t.next.Commit == result.Base.Commit || t.series.Backport() {
		return result, err
	}
	// The verdict on the series' own base stands, whatever becomes of this second try.
	var there *review.Report
	if nextErr == nil {
		change, nextErr = review.FromSeries(r, t.series, review.Hints{Base: t.next.Commit})
	}
	if nextErr == nil {
		there, nextErr = reviewer.Review(ctx, change)
	}
	if result.Next = "also checked on " + t.next.Name; nextErr != nil {
		result.Next = fmt.Sprintf("not checked on %s: %v", t.next.Name, nextErr)
		return result, ctx.Err()
	}
	for _, f := range there.Findings {
		if f.Rule != "archcc" && !slices.ContainsFunc(result.Findings, func(known rules.Finding) bool { return known.ID == f.ID }) {
			f.OnlyIn = t.next.Name
			result.Findings = append(result.Findings, f)
		}
	}
	return result, nil
}
