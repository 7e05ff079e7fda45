package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"kvet/bot"
	"kvet/bot/review"
	"kvet/bot/service/store"
)

// River hands each job to one worker. Whether a review is done, and when to try it again, is kept in
// the review itself: River rescues a dead worker's job only by its age, which a long build also has.
// So a running job renews a lease, and the coordinator queues a new attempt when one lapses.
const (
	heartbeat = 5 * time.Second
	lease     = 30 * time.Second
	// longestJob is there because River never cleans up after a job that has no time limit.
	longestJob = 12 * time.Hour
)

type reviewJob struct {
	Review  int64 `json:"review"`
	Attempt int   `json:"attempt"`
}

func (reviewJob) Kind() string { return "review" }

// current returns the job's review, if the job is still the one that it waits for.
func (j reviewJob) current(tx *store.Tx) (*store.Review, bool) {
	r := tx.Review(j.Review)
	return r, r.State == store.Queued && r.Attempt == j.Attempt
}

// startJobs connects to the queue. With work set, it also takes jobs, once before has succeeded.
func (s *Service) startJobs(ctx context.Context, work bool, before func(context.Context) error) (stop func(), err error) {
	settings := &river.Config{Logger: slog.New(slog.DiscardHandler), JobTimeout: longestJob, FetchCooldown: 20 * time.Millisecond, FetchPollInterval: 200 * time.Millisecond}
	if work {
		reviewer, err := bot.NewReviewer(ctx, s.config, false)
		if err == nil {
			err = reviewer.CheckTools(ctx)
		}
		if err != nil {
			return nil, err
		}
		settings.Workers = river.NewWorkers()
		settings.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}} // one review uses every core
		river.AddWorker(settings.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[reviewJob]) error {
			return s.work(ctx, reviewer, job.Args)
		}))
	}
	if s.jobs, err = river.NewClient(s.store.Jobs, settings); err != nil {
		return nil, err
	}
	if err := before(ctx); err != nil || !work {
		return func() {}, err
	}
	return func() { _ = s.jobs.StopAndCancel(context.WithoutCancel(ctx)) }, s.jobs.Start(context.WithoutCancel(ctx))
}

// Work takes reviews from a shared queue until ctx ends. It needs no mail credentials.
func (s *Service) Work(ctx context.Context) error {
	if !s.store.Shared {
		return errors.New("kvet worker needs a postgres:// database; with SQLite, kvet serve does the reviews itself")
	}
	stop, err := s.startJobs(ctx, true, s.CheckPolicy)
	if err != nil {
		return err
	}
	defer stop()
	s.log.Info("waiting for reviews")
	<-ctx.Done()
	return nil
}

func (s *Service) enqueue(ctx context.Context, tx *store.Tx, r *store.Review) {
	if s.stale(r) {
		s.conclude(r, store.Failed, fmt.Sprintf("not reviewed within %v: %s", s.config.Policy.Stale, r.Reason))
		return
	}
	r.State, r.Attempt, r.Due = store.Queued, r.Attempt+1, s.Now().Add(lease)
	// A review that keeps killing its worker must not hold up the others.
	job, err := s.jobs.InsertTx(ctx, tx.SQL, reviewJob{r.ID, r.Attempt}, &river.InsertOpts{MaxAttempts: 1, Priority: min(1+r.Attempt/3, 4)})
	if tx.Fail(err); err == nil {
		r.Job = job.Job.ID
	}
}

func (s *Service) stale(r *store.Review) bool {
	return s.Now().Sub(r.Arrived) > s.config.Policy.Stale.Duration
}

// rescue queues anew the reviews whose worker has gone quiet.
func (s *Service) rescue(ctx context.Context) error {
	return s.eachDue(ctx, store.Queued, func(ctx context.Context, tx *store.Tx, r *store.Review) {
		job, err := s.jobs.JobGetTx(ctx, tx.SQL, r.Job)
		switch {
		case err != nil && !errors.Is(err, river.ErrNotFound):
			tx.Fail(err)
		case r.Due.After(s.Now()): // renewed just now
		case err == nil && (job.State == rivertype.JobStateAvailable || job.AttemptedAt != nil && time.Since(*job.AttemptedAt) < heartbeat):
			r.Due = s.Now().Add(lease)
		default:
			s.log.Warn("a worker was lost", "review", r.ID)
			r.State, r.Reason = store.Ready, "its worker was lost"
		}
	})
}

// recover deals with what the last process left half done.
func (s *Service) recover(ctx context.Context) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		s.holdUncertain(tx)
		if s.store.Shared {
			return // other workers are alive, and the leases tell which
		}
		const all = 1 << 30
		for _, r := range tx.Due(store.Queued, s.Now().Add(longestJob), all) {
			job, err := s.jobs.JobGetTx(ctx, tx.SQL, r.Job)
			if err != nil || job.State != rivertype.JobStateAvailable {
				r.State, r.Due, r.Reason = store.Ready, time.Time{}, "kvet was stopped during its review"
				tx.Save(r)
			}
		}
	})
}

func (s *Service) work(ctx context.Context, reviewer review.Reviewer, job reviewJob) error {
	defer s.nudge()
	var task *task
	if err := s.store.Do(ctx, func(tx *store.Tx) {
		if r, ok := job.current(tx); ok {
			r.Due = s.Now().Add(lease)
			tx.Save(r)
			task = s.loadTask(tx, r)
		}
	}); err != nil || task == nil {
		return err
	}
	s.log.Info("reviewing", "review", job.Review, "title", task.review.Title)
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.renew(running, job, cancel)
	start := time.Now()
	result, failure := s.perform(running, reviewer, task)
	ctx = context.WithoutCancel(ctx)
	return s.store.Do(ctx, func(tx *store.Tx) {
		r, ok := job.current(tx)
		if !ok {
			return
		}
		var skip skipError
		r.Subject.Outline = cmp.Or(task.outline, r.Subject.Outline)
		switch r.Seconds = time.Since(start).Seconds(); {
		case failure == nil:
			r.State, r.Reason, r.Due, r.Rules = store.Reviewed, "", time.Time{}, ruleNames(result)
			r.Subject.Config, r.Subject.Log = tx.AddText(result.DotConfig), tx.AddText(result.Log)
			tx.SaveReport(r.ID, result)
		case running.Err() != nil:
			r.State, r.Reason, r.Due = store.Ready, "kvet was stopped during its review", time.Time{}
		case errors.As(failure, &skip):
			s.conclude(r, store.Skipped, skip.Error())
		case hopeless(failure):
			s.conclude(r, store.Failed, failure.Error())
		default:
			s.complain(ctx, fmt.Sprintf("review %d", r.ID), failure)
			r.State, r.Reason, r.Due = store.Ready, failure.Error(), s.Now().Add(backoff(r.Attempt))
		}
		tx.Save(r)
	})
}

func ruleNames(r *review.Report) []string {
	var names []string
	for _, f := range r.Findings {
		if !slices.Contains(names, f.Rule) {
			names = append(names, f.Rule)
		}
	}
	return names
}

// renew keeps the job's lease, and cancels the job once it is no longer wanted.
func (s *Service) renew(ctx context.Context, job reviewJob, cancel func()) {
	for sleep(ctx, heartbeat); ctx.Err() == nil; sleep(ctx, heartbeat) {
		wanted := true
		err := s.store.Do(context.WithoutCancel(ctx), func(tx *store.Tx) {
			var r *store.Review
			if r, wanted = job.current(tx); wanted {
				r.Due = s.Now().Add(lease)
				tx.Save(r)
			}
		})
		if err == nil && !wanted {
			cancel()
		}
	}
}
