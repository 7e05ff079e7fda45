package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"kvet/bot/review"
	"kvet/bot/service/store"
)

// Work takes reviews from a shared queue until ctx ends. It needs no mail credentials.
func (s *Service) Work(ctx context.Context) error {
	if !s.store.Shared {
		return errors.New("kvet worker needs a postgres:// database; with SQLite, kvet serve does the reviews itself")
	}
	if err := s.openQueue(ctx); err != nil {
		return err
	}
	if err := s.CheckPolicy(ctx); err != nil {
		return err
	}
	if err := s.startWorker(ctx); err != nil {
		return err
	}
	defer s.stopWorker(ctx)
	s.log.Info("waiting for reviews")
	var group sync.WaitGroup
	s.keepTrees(ctx, &group)
	s.useIdleTime(ctx, &group)
	s.repeat(ctx, "checking the clone", 24*time.Hour, s.warnOfStaleClone)
	group.Wait()
	return nil
}

// runJob makes one attempt at a review, and records how it went. It returns only errors of the store.
func (s *Service) runJob(ctx context.Context, job reviewJob) error {
	defer s.wakeCoordinator()
	t, err := s.claimTask(ctx, job)
	if err != nil || t == nil {
		return err
	}
	s.wakeCoordinator() // to queue the sender's next review
	s.log.Info("reviewing", "review", job.Review, "title", t.review.Title)
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	renew := func(ctx context.Context) (bool, error) { return s.renewLease(ctx, job, t) }
	stop := s.keepLease(running, renew, cancel)
	defer stop()
	s.workload.beginReview()
	defer s.workload.endReview()
	start := time.Now()
	result, failure := s.performInTime(running, t)

	// The outcome is recorded even if the bot is being stopped.
	ctx = context.WithoutCancel(ctx)
	return s.store.Do(ctx, func(tx *store.Tx) {
		r := tx.Review(job.Review)
		if !job.wantedBy(r) {
			return
		}
		r.Seconds = time.Since(start).Seconds()
		r.Subject.Progress = store.Progress{}
		if t.outline != nil {
			r.Subject.Outline = t.outline
			// Only now is it known whose a pull request is. Even a failure may have to be private.
			d := t.policy.Decide(t.outline.Paths, t.series.Messages())
			r.Subsystems = d.Names()
			r.Subject.Withheld = d.Skip == "" && d.Withheld()
		}
		var skip skipError
		switch {
		case failure == nil:
			r.Subject.BaseSure = t.baseSure
			r.Subject.Unproven = t.unproven
			s.recordReport(tx, r, result)
			if r.Kind == store.Scan {
				saveBacklog(tx, r, result)
			}
		case running.Err() != nil:
			r.MoveTo(store.Ready, interrupted)
		case errors.As(failure, &skip):
			s.conclude(r, store.Skipped, skip.Error())
		case errors.Is(failure, errTagGone):
			s.leaveToNextScan(r, failure.Error())
		case hopeless(failure):
			s.conclude(r, store.Failed, failure.Error())
		default:
			s.logFailure(ctx, fmt.Sprintf("review %d", r.ID), failure)
			r.MoveTo(store.Ready, failure.Error())
			r.Due = s.Now().Add(backoff(r.Attempt))
		}
		tx.Save(r)
	})
}

// performInTime keeps one slow series from holding up the queue. A scan is the operator's own wish,
// and may take as long as any job.
func (s *Service) performInTime(ctx context.Context, t *task) (*review.Report, error) {
	if t.review.Kind == store.Scan {
		return s.perform(ctx, t)
	}
	limit := s.config.Policy.ReviewTime.Duration
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := s.perform(limited, t)
	// Even a report is not to be trusted if some of its steps may have been cut short.
	if errors.Is(limited.Err(), context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("%w within policy.review_time_limit, %v", errHopeless, limit)
	}
	return result, err
}

// claimTask starts the job's lease and loads its task. It returns nil if the job is no longer wanted.
func (s *Service) claimTask(ctx context.Context, job reviewJob) (*task, error) {
	var t *task
	err := s.store.Do(ctx, func(tx *store.Tx) {
		r := tx.Review(job.Review)
		if !job.wantedBy(r) {
			return
		}
		r.Started = true
		r.Subject.Progress = store.Progress{} // of a worker that died
		s.extendLease(r)
		tx.Save(r)
		t = s.loadTask(tx, r)
	})
	return t, err
}

func (s *Service) recordReport(tx *store.Tx, r *store.Review, result *review.Report) {
	r.MoveTo(store.Reviewed, "")
	r.Rules = ruleNames(result)
	r.Subject.Config = tx.AddText(result.DotConfig, s.Now())
	r.Subject.Log = tx.AddText(result.Log, s.Now())
	tx.SaveReport(r.ID, result)
}

// ruleNames returns the rules that found something.
func ruleNames(r *review.Report) []string {
	var names []string
	for _, f := range r.Findings {
		if !slices.Contains(names, f.Rule) {
			names = append(names, f.Rule)
		}
	}
	return names
}
