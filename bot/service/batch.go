package service

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"kvet/bot/git"
	"kvet/bot/service/store"
)

// A batch has a row, which says who has it, and a job, which brings it to a free worker. The scan's leader
// takes the rows that are still waiting, so a scan ends whatever becomes of the jobs and the other workers.

const (
	// batchLease is shorter than a review's: the scan waits for it, and a false alarm costs only one batch.
	batchLease = 3 * heartbeat
	// mostLosses is the number of workers that may fail at a batch before it is left to the leader.
	mostLosses = 2
)

type batchJob struct {
	Batch int64 `json:"batch"`
}

func (batchJob) Kind() string { return "batch" }

// queueBatches makes a new job for each batch, and saves it as waiting.
func (q *queue) queueBatches(ctx context.Context, tx *store.Tx, batches ...*store.Batch) {
	if len(batches) == 0 {
		return
	}
	var jobs []river.InsertManyParams
	for _, b := range batches {
		options := &river.InsertOpts{Queue: batchQueue, MaxAttempts: 1, Priority: 1}
		if b.Idle {
			options.Priority = 2
		}
		jobs = append(jobs, river.InsertManyParams{Args: batchJob{Batch: b.ID}, InsertOpts: options})
	}
	inserted, err := q.jobs.InsertManyTx(ctx, tx.SQL, jobs)
	if err != nil {
		tx.Fail(err)
		return
	}
	for n, b := range batches {
		b.State = store.BatchWaiting
		b.Job = inserted[n].Job.ID
		tx.Batches().Save(b)
	}
}

// deleteJobs spares the workers the jobs of batches that have been removed.
func (q *queue) deleteJobs(ctx context.Context, tx *store.Tx, batches ...*store.Batch) {
	var jobs []int64
	for _, b := range batches {
		if b.State == store.BatchWaiting {
			jobs = append(jobs, b.Job)
		}
	}
	for some := range slices.Chunk(jobs, batchSize) {
		_, err := q.jobs.JobDeleteManyTx(ctx, tx.SQL, river.NewJobDeleteManyParams().IDs(some...).First(len(some)))
		tx.Fail(err)
	}
}

// loseBatch takes a batch from a worker that has failed at it or died.
func (q *queue) loseBatch(ctx context.Context, tx *store.Tx, b *store.Batch) {
	b.Losses++
	if b.Losses < mostLosses {
		q.queueBatches(ctx, tx, b)
		return
	}
	b.State = store.BatchWaiting
	tx.Batches().Save(b)
}

// withBatch does work on a job's batch, and reports whether that was still the job's to do.
func (q *queue) withBatch(ctx context.Context, job *river.Job[batchJob], work func(*store.Tx, *store.Batch)) (wanted bool, err error) {
	err = q.env.store.Do(ctx, func(tx *store.Tx) {
		b := tx.Batches().Get(job.Args.Batch)
		wanted = b.Job == job.ID
		if wanted {
			work(tx, b)
		}
	})
	return wanted, err
}

// runBatchJob does a batch of a scan that another process leads. It returns only errors of the store.
//
// River cannot be told that one process is busy. But it gives a process no further batch until this
// returns, so one that cannot do batches now hands this one back, and waits here.
func (s *scanner) runBatchJob(ctx context.Context, job *river.Job[batchJob]) error {
	var batch *store.Batch
	wanted, err := s.queue.withBatch(ctx, job, func(_ *store.Tx, b *store.Batch) { batch = b })
	if err != nil || !wanted {
		return err
	}
	var failure error
	putOff := true
	s.workload.ifFree(ctx, batch.Idle, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		failure = s.env.catchPanic(func() error { return s.compileBatch(ctx, job, batch, cancel) })
		putOff = failure != nil && ctx.Err() != nil
	})

	// The outcome is recorded even if the worker is being stopped.
	recording := context.WithoutCancel(ctx)
	_, err = s.queue.withBatch(recording, job, func(tx *store.Tx, b *store.Batch) {
		switch {
		case putOff:
			s.queue.queueBatches(recording, tx, b)
		case failure != nil:
			s.queue.loseBatch(recording, tx, b)
		default:
			b.State = store.BatchDone
			tx.Batches().Save(b)
		}
	})

	switch {
	case putOff:
		s.workload.waitUntilFree(ctx)
	case failure != nil:
		// A worker that fails at once would otherwise take every batch from those that can do them.
		s.env.log.Warn("a batch failed", "tree", batch.Tree, "batch", batch.ID, "error", failure)
		s.failedBatches++
		sleep(ctx, min(backoff(s.failedBatches), 5*time.Minute))
	default:
		s.failedBatches = 0
	}
	return err
}

// compileBatch claims the batch only when its days have been fetched. That can take minutes, and the
// leader need not wait for it.
func (s *scanner) compileBatch(ctx context.Context, job *river.Job[batchJob], batch *store.Batch, cancel func()) error {
	tree, err := s.openDaysOf(ctx, batch)
	if err != nil {
		return err
	}
	defer tree.Close()
	hold := func(ctx context.Context) (wanted bool, err error) {
		return s.queue.withBatch(ctx, job, func(tx *store.Tx, b *store.Batch) {
			b.State = store.BatchRunning
			b.Due = s.env.Now().Add(batchLease)
			tx.Batches().Save(b)
		})
	}
	wanted, err := hold(ctx)
	if err != nil || !wanted {
		return err
	}
	stop := s.env.keepLease(ctx, hold, cancel)
	defer stop()
	s.env.log.Info("compiling a batch", "tree", batch.Tree, "batch", batch.ID, "objects", len(batch.Work.Objects))
	settings := s.settings
	settings.Exchange = &exchange{env: s.env, queue: s.queue, tree: batch.Tree}
	if err := settings.Summarise(ctx, tree, batch.Work.Batch); err != nil {
		return err
	}
	s.env.log.Info("compiled a batch", "tree", batch.Tree, "batch", batch.ID)
	return nil
}

// openDaysOf fetches the days that a batch needs, unless this machine has them.
func (s *scanner) openDaysOf(ctx context.Context, batch *store.Batch) (*git.Repo, error) {
	watch, ok := s.env.watchNamed(batch.Tree)
	if !ok {
		return nil, errNotWatched(batch.Tree)
	}
	m, err := s.fetcher.openMirror(ctx, watchedTrees)
	if err != nil {
		return nil, err
	}
	for _, commit := range batch.Work.Commits {
		if err := m.FetchDay(ctx, watch.URL, store.Tag{Commit: commit}); err != nil {
			return nil, err
		}
	}
	return git.Open(s.env.config.Clone, m.Dir)
}
