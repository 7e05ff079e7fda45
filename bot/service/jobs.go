package service

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"kvet/bot"
	"kvet/bot/service/store"
)

// River, the job queue, hands each job to exactly one worker, in order of priority, and deletes old
// jobs. One job is one attempt at a review, or at a batch of a scan. River's own retries are off, for
// these reasons:
//
//   - A retried job keeps its priority. A review that keeps failing or killing its worker has to
//     fall behind the others, and only a new job can do that.
//   - River gives up after a number of attempts. A series is given up when it is stale, however many
//     attempts that makes, and the reason has to be written into the review.
//   - kvet status, the pages and serve --once tell a review that waits for a retry ("ready") from
//     one that waits for a worker ("queued"). River would make that change in its own table only.
//
// Mail and Patchwork checks are no jobs at all. River runs a job at least once, and a mail must go
// out at most once; both are also withdrawn, held and capped through their own rows until they go.
//
// River's queue is first in, first out. Senders take turns all the same, because each has only one job
// waiting in it: the next is made when a worker has started that one.
//
// lease.go says why River's rescue of lost jobs is not used either.

// jobTimeout is the longest that one attempt may take. Without one, River would never clear away the
// job of a worker that died.
const jobTimeout = 12 * time.Hour

// Series and pull requests are in River's default queue. A process takes jobs from each queue whatever it
// has from the others, and workload.go says what then runs.
const (
	dayQueue   = "days"
	batchQueue = "batches"
)

// A queue makes the jobs, and takes work back from a worker that has died.
type queue struct {
	env  *env
	jobs *river.Client[*sql.Tx]
}

type reviewJob struct {
	Review  int64 `json:"review"`
	Attempt int   `json:"attempt"`
}

func (reviewJob) Kind() string { return "review" }

// wantedBy reports whether the review still waits for this job, and not for a later one or for none.
func (j reviewJob) wantedBy(r *store.Review) bool {
	return r.State == store.Queued && r.Attempt == j.Attempt
}

// open connects to the queue. For a process that takes jobs, it also checks that its worker can do reviews.
func (q *queue) open(ctx context.Context, w *worker, takeJobs bool) error {
	settings := &river.Config{
		Logger:            slog.New(slog.DiscardHandler),
		JobTimeout:        jobTimeout,
		FetchCooldown:     20 * time.Millisecond,
		FetchPollInterval: 200 * time.Millisecond,
	}
	if takeJobs {
		if err := w.register(ctx, settings); err != nil {
			return err
		}
	}
	client, err := river.NewClient(q.env.store.Jobs, settings)
	if err != nil {
		return err
	}
	q.jobs = client
	return nil
}

// register has River give jobs to this process.
func (w *worker) register(ctx context.Context, settings *river.Config) error {
	reviewer, err := bot.NewReviewer(ctx, w.env.config, false)
	if err != nil {
		return err
	}
	if err := reviewer.CheckTools(ctx); err != nil {
		return err
	}
	w.reviewer, w.scanner.settings = reviewer, reviewer.Settings
	work := func(ctx context.Context, job *river.Job[reviewJob]) error { return w.runJob(ctx, job.Args) }
	settings.Workers = river.NewWorkers()
	river.AddWorker(settings.Workers, river.WorkFunc(work))
	river.AddWorker(settings.Workers, river.WorkFunc(w.scanner.runBatchJob))

	// One job uses every core.
	one := river.QueueConfig{MaxWorkers: 1}
	settings.Queues = map[string]river.QueueConfig{river.QueueDefault: one, dayQueue: one}
	if len(w.env.config.Watches) == 0 {
		// It can only hold the days of a tree that is no longer watched.
		settings.Queues[dayQueue] = river.QueueConfig{MaxWorkers: 1, FetchPollInterval: 10 * time.Second}
	} else if w.env.store.Shared {
		settings.Queues[batchQueue] = one
	}
	return nil
}

// enqueue makes a job for the next attempt at a review.
func (q *queue) enqueue(ctx context.Context, tx *store.Tx, r *store.Review) {
	name := river.QueueDefault
	if q.isDayOfWatchedTree(r) {
		name = dayQueue
		if !q.takeTurn(tx, r) {
			return
		}
	} else if q.env.stale(r) {
		q.env.conclude(r, store.Failed, fmt.Sprintf("not reviewed within %v: %s", q.env.config.Policy.Stale, r.Reason))
		return
	}
	r.State = store.Queued
	r.Started = false
	r.Attempt++
	q.extendLease(r)

	// Every third attempt lowers the priority. River's go from 1, the highest, to 4.
	options := &river.InsertOpts{Queue: name, MaxAttempts: 1, Priority: min(1+r.Attempt/3, 4)}
	inserted, err := q.jobs.InsertTx(ctx, tx.SQL, reviewJob{Review: r.ID, Attempt: r.Attempt}, options)
	if err != nil {
		tx.Fail(err)
		return
	}
	r.Job = inserted.Job.ID
}
