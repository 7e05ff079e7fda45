package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/lab"
	"kvet/bot/service/store"
	"kvet/config"
)

// newScanner returns that of a process that takes no jobs.
func newScanner(t testing.TB, database string) *scanner {
	c := config.Default()
	c.Database = database
	s, err := Open(t.Context(), c, slog.New(slog.DiscardHandler))
	lab.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	lab.Must(t, s.queue.open(t.Context(), s.worker, false))
	return s.worker.scanner
}

func newExchange(t testing.TB, database string) *exchange {
	s := newScanner(t, database)
	return &exchange{env: s.env, queue: s.queue, tree: "linux-next"}
}

func (e *exchange) sql(t testing.TB, query string) string {
	return lab.Run(t, "", "psql", "-qAtc", query, e.env.config.Database)
}

const objectsInBatch = 16

func newBatches(count int) []compare.Batch {
	var batches []compare.Batch
	for n := range count {
		batches = append(batches, compare.Batch{Tree: fmt.Sprint(n), Objects: make([]plan.Unit, objectsInBatch)})
	}
	return batches
}

const leftOver = "SELECT (SELECT count(*) FROM batches), (SELECT count(*) FROM river_job WHERE state = 'available')"

func TestSpread(t *testing.T) {
	t.Parallel()
	e := newExchange(t, lab.Postgres(t))
	// spread does four batches, and calls during in the first. It returns those that the leader did, and that ended.
	spread := func(ctx context.Context, during func() error) (own, finished string, err error) {
		do := func(_ context.Context, b compare.Batch) error {
			own += b.Tree
			if own == "0" {
				return during()
			}
			return nil
		}
		err = e.Spread(ctx, newBatches(4), do, func(b compare.Batch) { finished += b.Tree })
		lab.Equal(t, "batches and jobs left", e.sql(t, leftOver), "0|0")
		return own, finished, err
	}
	// deliver brings a process the job of the first batch that is waiting, and returns when it has dealt with it.
	deliver := func(s *scanner) {
		var job river.Job[batchJob]
		lab.Must(t, s.env.store.Do(t.Context(), func(tx *store.Tx) {
			id, _ := strconv.ParseInt(e.sql(t, "SELECT min(id) FROM batches"), 10, 64)
			row, err := s.queue.jobs.JobDeleteTx(t.Context(), tx.SQL, tx.Batches().Get(id).Job)
			tx.Fail(err)
			job = river.Job[batchJob]{JobRow: row, Args: batchJob{Batch: id}}
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		lab.Must(t, s.runBatchJob(ctx, &job))
		lab.Equal(t, "it waited before taking another", ctx.Err(), context.DeadlineExceeded)
	}
	const first = "SELECT losses, (SELECT count(*) FROM river_job WHERE id = job_id) FROM batches ORDER BY id LIMIT 1"

	t.Run("other workers are busy, or fail", func(t *testing.T) {
		own, finished, err := spread(t.Context(), func() error {
			other := newScanner(t, e.env.config.Database) // which does not watch the tree
			other.workload.beginReview()
			deliver(other)
			lab.Equal(t, "losses and jobs after a busy one", e.sql(t, first), "0|1")
			other.workload.endReview()
			deliver(other)
			lab.Equal(t, "after a failure", e.sql(t, first), "1|1")
			deliver(other)
			lab.Equal(t, "after two", e.sql(t, first), "2|0")
			return nil
		})
		lab.Must(t, err)
		lab.Equal(t, "done by the leader, and finished", own+" "+finished, "0123 0123")
	})
	t.Run("the leader fails", func(t *testing.T) {
		_, finished, err := spread(t.Context(), func() error { return errors.New("no space") })
		lab.Fails(t, err, "no space")
		lab.Equal(t, "finished", finished, "")
	})
	t.Run("the time is up", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		own, _, err := spread(ctx, func() error {
			cancel()
			return nil
		})
		lab.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
		lab.Equal(t, "done", own, "0")
	})
	t.Run("a chore leaves a day's batches alone", func(t *testing.T) {
		own, _, err := spread(t.Context(), func() error {
			chore := *e
			chore.idle = true
			return chore.Spread(t.Context(), nil, nil, nil)
		})
		lab.Must(t, err)
		lab.Equal(t, "done", own, "0123")
	})
}
