package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"kvet/bot/service/store"
)

// A queued review's due time is a lease. Its worker renews that while it runs, and the coordinator
// queues a new attempt when it lapses.
//
// River cannot do this. Its jobs have no heartbeat: it takes a job for lost only by the time since
// it started, and refuses a RescueStuckJobsAfter below the job timeout. A full scan of linux-next
// takes hours, so a killed worker's review would wait for jobTimeout, where here it waits for
// leaseTime. Nor can the job be put back by hand, as JobRetry leaves a running job alone.
const (
	heartbeat = 5 * time.Second
	leaseTime = 30 * time.Second
)

// interrupted is the reason of a review whose attempt was cut short.
const interrupted = "kvet was stopped during its review"

func (q *queue) extendLease(r *store.Review) { r.Due = q.env.Now().Add(leaseTime) }

// keepLease calls renew at each heartbeat, and cancel once that reports that the work is no longer wanted.
// No call of renew outlasts stop.
func (e *env) keepLease(ctx context.Context, renew func(context.Context) (wanted bool, err error), cancel func()) (stop func()) {
	ctx, end := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for sleep(ctx, heartbeat); ctx.Err() == nil; sleep(ctx, heartbeat) {
			var wanted bool
			err := e.catchPanic(func() (err error) {
				wanted, err = renew(context.WithoutCancel(ctx))
				return err
			})
			// After a failure the next heartbeat tries again.
			if err == nil && !wanted {
				cancel()
			}
		}
	})
	return func() {
		end()
		beating.Wait()
	}
}

// checkLease takes a review whose lease has lapsed away from its worker, if it has one.
func (q *queue) checkLease(ctx context.Context, tx *store.Tx, r *store.Review) {
	if r.Due.After(q.env.Now()) {
		return // renewed just now
	}
	job, err := q.jobs.JobGetTx(ctx, tx.SQL, r.Job)
	if err != nil && !errors.Is(err, river.ErrNotFound) {
		tx.Fail(err)
		return
	}
	if err == nil {
		waiting := job.State == rivertype.JobStateAvailable
		justStarted := job.AttemptedAt != nil && time.Since(*job.AttemptedAt) < heartbeat
		if waiting || justStarted {
			q.extendLease(r)
			return
		}
	}
	q.env.log.Warn("a worker was lost", "review", r.ID)
	r.State = store.Ready
	r.Reason = "its worker was lost"
}

// requeueInterrupted spares the reviews that the last process was running the wait for their leases.
func (q *queue) requeueInterrupted(ctx context.Context, tx *store.Tx) {
	if q.env.store.Shared {
		return // other workers may be alive, and only the leases tell which
	}
	for _, r := range tx.Reviews().InState(store.Queued) {
		job, err := q.jobs.JobGetTx(ctx, tx.SQL, r.Job)
		if err == nil && job.State == rivertype.JobStateAvailable {
			continue // it was never started
		}
		r.MoveTo(store.Ready, interrupted)
		tx.Reviews().Save(r)
	}
}
