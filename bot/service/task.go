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
	return errors.Is(err, errHopeless) || errors.As(err, &apply) ||
		errors.Is(err, sandbox.ErrLimit) || errors.Is(err, review.ErrBadObject) || errors.Is(err, review.ErrBug)
}

// loadTask reads from the store all that the review needs. What cannot be read is left in the task's err.
func (s *Service) loadTask(tx *store.Tx, r *store.Review) *task {
	t := &task{review: r, hints: review.Hints{Trees: r.Subject.Trees}}
	t.err = s.catchPanic(func() error { return s.fillTask(tx, t) })
	return t
}

func (s *Service) fillTask(tx *store.Tx, t *task) error {
	t.policy = s.Policy(tx)
	series, err := LoadSeries(tx, t.review)
	if err != nil {
		return err
	}
	t.series = series
	if t.review.Kind != store.Series {
		return nil
	}
	if len(s.config.Watches) > 0 {
		watch := s.config.Watches[0]
		decision := t.policy.Decide(t.review.Subject.Outline.Paths, nil)
		if decision.Follows(watch.Name) {
			t.next = lastTag(tx, watch)
		}
	}
	t.hints.Others = []*mail.Series{loadPrerequisites(tx, series)}
	return nil
}

// loadPrerequisites returns the patches that the series builds on, as far as the store has them.
func loadPrerequisites(tx *store.Tx, series *mail.Series) *mail.Series {
	patchIDs := series.Base().Prerequisites
	if len(patchIDs) > mail.MaxPatches {
		patchIDs = patchIDs[:mail.MaxPatches]
	}
	found := &mail.Series{}
	for _, patchID := range patchIDs {
		stored := tx.WithPatchID(patchID)
		if m, err := mail.Parse(tx.Raw(stored.Envelope.ID)); err == nil {
			found.Patches = append(found.Patches, m)
		}
	}
	return found
}

// perform does the review. A panic makes it hopeless.
func (s *Service) perform(ctx context.Context, reviewer review.Reviewer, t *task) (*review.Report, error) {
	if t.err != nil {
		return nil, fmt.Errorf("%w: %w", errHopeless, t.err)
	}
	var result *review.Report
	err := s.catchPanic(func() (err error) {
		switch t.review.Kind {
		case store.Scan:
			result, err = s.scanTree(ctx, reviewer, t.review)
		case store.Pull:
			result, err = s.reviewPull(ctx, reviewer, t)
		default:
			result, err = s.reviewSeries(ctx, reviewer, t)
		}
		return err
	})
	if errors.Is(err, errPanic) {
		return nil, fmt.Errorf("%w: %w", errHopeless, err)
	}
	return result, err
}

func (s *Service) reviewSeries(ctx context.Context, reviewer review.Reviewer, t *task) (*review.Report, error) {
	var r *repo.Repo
	var nextErr error
	if t.next.Commit != "" {
		r, nextErr = s.withTags(ctx, s.config.Watches[0], t.next)
		if nextErr == nil {
			t.hints.Next = t.next.Commit
		}
	}
	if r == nil {
		var err error
		r, err = repo.Open(s.config.Tree)
		if err != nil {
			return nil, err
		}
	}
	defer r.Close()
	change, err := applySeries(r, t.series, t.hints)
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
	result.Next = "also checked on " + t.next.Name
	if nextErr != nil {
		result.Next = fmt.Sprintf("not checked on %s: %v", t.next.Name, nextErr)
		return result, ctx.Err()
	}
	for _, f := range there.Findings {
		if rules.Of(f).Scope() != rules.MailScope && !slices.ContainsFunc(result.Findings, func(known rules.Finding) bool { return known.ID == f.ID }) {
			f.OnlyIn = t.next.Name
			result.Findings = append(result.Findings, f)
		}
	}
	return result, nil
}
