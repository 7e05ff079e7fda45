package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kvet/bot/check"
	"kvet/bot/report"
	"kvet/bot/service/mirror"
	"kvet/bot/service/store"
	"kvet/bot/service/view"
)

// A worker does the reviews that the queue gives it: series and pull requests itself, and days by its scanner.
type worker struct {
	env      *env
	queue    *queue
	policy   *policyReader
	fetcher  *fetcher
	scanner  *scanner
	workload *workload
	reviewer check.Reviewer
}

// runJob makes one attempt at a review, and records how it went. It returns only errors of the store.
func (w *worker) runJob(ctx context.Context, job reviewJob) error {
	defer w.env.wakeCoordinator()
	t, err := w.claimTask(ctx, job)
	if err != nil || t == nil {
		return err
	}
	w.env.wakeCoordinator() // to queue the sender's next review
	w.env.log.Info("reviewing", "review", job.Review, "title", t.review.Title)
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	renew := func(ctx context.Context) (bool, error) { return w.renewLease(ctx, job, t) }
	stop := w.env.keepLease(running, renew, cancel)
	defer stop()
	w.workload.beginReview()
	defer w.workload.endReview()
	start := time.Now()
	result, failure := w.performInTime(running, t)

	// The outcome is recorded even if the bot is being stopped.
	ctx = context.WithoutCancel(ctx)
	return w.env.store.Do(ctx, func(tx *store.Tx) {
		r := tx.Reviews().Get(job.Review)
		if !job.wantedBy(r) {
			return
		}
		r.Seconds = time.Since(start).Seconds()
		r.Subject.Progress = store.Progress{}
		if t.outline != nil {
			// Only now is it known whose a pull request is. Even a failure may have to be private.
			r.Subject.Outline = t.outline
			assign(r, t.policy, t.series)
		}
		var skip skipError
		switch {
		case failure == nil:
			r.Subject.BaseSure = t.baseSure
			r.Subject.Unproven = t.unproven
			recordReport(tx, r, result, w.env.Now())
			if r.Kind == store.Scan {
				saveBacklog(tx, r, result)
			}
		case running.Err() != nil:
			r.MoveTo(store.Ready, interrupted)
		case errors.As(failure, &skip):
			w.env.conclude(r, store.Skipped, skip.Error())
		case errors.Is(failure, mirror.ErrNoStart):
			w.env.conclude(r, store.Skipped, failure.Error())
		case errors.Is(failure, mirror.ErrTagGone):
			w.env.leaveToNextScan(r, failure.Error())
		case hopeless(failure):
			w.env.conclude(r, store.Failed, failure.Error())
		default:
			w.env.logFailure(ctx, fmt.Sprintf("review %d", r.ID), failure)
			r.MoveTo(store.Ready, failure.Error())
			r.Due = w.env.Now().Add(backoff(r.Attempt))
		}
		tx.Reviews().Save(r)
	})
}

// performInTime keeps one slow series from holding up the queue. A scan is the operator's own wish,
// and may take as long as any job.
func (w *worker) performInTime(ctx context.Context, t *task) (*report.Report, error) {
	if t.review.Kind == store.Scan {
		return w.perform(ctx, t)
	}
	limit := w.env.config.Policy.ReviewTime.Duration
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := w.perform(limited, t)
	// Even a report is not to be trusted if some of its steps may have been cut short.
	if errors.Is(limited.Err(), context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("%w within policy.review_time_limit, %v", errHopeless, limit)
	}
	return result, err
}

// claimTask starts the job's lease and loads its task. It returns nil if the job is no longer wanted.
func (w *worker) claimTask(ctx context.Context, job reviewJob) (*task, error) {
	var t *task
	err := w.env.store.Do(ctx, func(tx *store.Tx) {
		r := tx.Reviews().Get(job.Review)
		if !job.wantedBy(r) {
			return
		}
		r.Started = true
		r.Subject.Progress = store.Progress{} // of a worker that died
		w.queue.extendLease(r)
		tx.Reviews().Save(r)
		t = w.loadTask(tx, r)
	})
	return t, err
}

func recordReport(tx *store.Tx, r *store.Review, result *report.Report, now time.Time) {
	r.MoveTo(store.Reviewed, "")
	r.Rules = view.RuleNames(result)
	r.Subject.Config = tx.Texts().Add(result.DotConfig, now)
	r.Subject.Log = tx.Texts().Add(result.Log, now)
	tx.Reviews().SaveReport(r.ID, result)
}

// renewLease also stores how far the task has got.
func (w *worker) renewLease(ctx context.Context, job reviewJob, t *task) (wanted bool, err error) {
	err = w.env.store.Do(ctx, func(tx *store.Tx) {
		r := tx.Reviews().Get(job.Review)
		wanted = job.wantedBy(r)
		if wanted {
			w.queue.extendLease(r)
			r.Subject.Progress = t.progress.get()
			tx.Reviews().Save(r)
		}
	})
	return wanted, err
}
