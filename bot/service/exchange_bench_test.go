//go:build measure

package service

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"kvet/bot/lab"
	"kvet/bot/locate/summaries"
	"kvet/bot/service/store"
)

// BenchmarkExchange measures what a shared scan asks of PostgreSQL. One operation is one batch of 16 objects,
// whose summaries are 15 kB that do not compress. The server writes its log to disk, as a real one does.
//
//	go test -tags measure ./bot/service -run '^$' -bench Exchange -benchtime 500x
func BenchmarkExchange(b *testing.B) {
	server := lab.NewDurablePostgres(b)
	e := newExchange(b, server.URL)
	data := make([]byte, 15_000)
	_, _ = rand.Read(data) // it never fails
	publish := func(b *testing.B) (keys []string) {
		for range objectsInBatch {
			key := fmt.Sprintf("%064x", rand.Text())
			// A worker publishes each as soon as it has compiled it.
			lab.Must(b, e.Publish(b.Context(), []summaries.Record{{Key: key, Inputs: key, Data: data}}))
			keys = append(keys, key)
		}
		return keys
	}

	b.Run("publish", func(b *testing.B) {
		e.measure(b, server, func() {
			for range b.N {
				publish(b)
			}
		})
	})
	b.Run("fetch", func(b *testing.B) {
		var keys []string
		for range b.N {
			keys = append(keys, publish(b)...)
		}
		e.measure(b, server, func() {
			for some := range slices.Chunk(keys, objectsInBatch) {
				records, err := e.Fetch(b.Context(), some)
				lab.Must(b, err)
				lab.Equal(b, "records", len(records), len(some))
			}
		})
	})
	b.Run("job", func(b *testing.B) {
		e.measure(b, server, func() { e.passThroughRiver(b) })
	})
}

// passThroughRiver offers batches to a worker that makes the transactions of a real one, and compiles nothing.
func (e *exchange) passThroughRiver(b *testing.B) {
	ctx := b.Context()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[batchJob]) error {
		for _, state := range []store.BatchState{store.BatchWaiting, store.BatchRunning, store.BatchDone} {
			_, err := e.queue.withBatch(ctx, job, func(tx *store.Tx, batch *store.Batch) {
				batch.State = state
				batch.Due = e.env.Now().Add(time.Hour)
				tx.Batches().Save(batch)
			})
			if err != nil {
				return err
			}
		}
		return nil
	}))
	client, err := river.NewClient(e.env.store.Jobs, &river.Config{
		Logger: slog.New(slog.DiscardHandler), Workers: workers, FetchCooldown: time.Millisecond,
		Queues: map[string]river.QueueConfig{batchQueue: {MaxWorkers: 1}},
	})
	lab.Must(b, err)
	lab.Must(b, e.offer(ctx, "offer", newBatches(b.N)))
	lab.Must(b, client.Start(ctx))
	for done := 0; done < b.N; time.Sleep(200 * time.Millisecond) {
		lab.Must(b, e.env.store.Do(ctx, func(tx *store.Tx) { done += len(tx.Batches().RemoveDone("offer")) }))
	}
	lab.Must(b, client.Stop(ctx))
}

// measure reports the rate by the clock over one connection, and what the server spends on each batch.
func (e *exchange) measure(b *testing.B, server *lab.PostgresServer, work func()) {
	logPosition := e.sql(b, "SELECT pg_current_wal_lsn()")
	before := server.CPUTime()
	b.ResetTimer()
	work()
	b.StopTimer()
	used := server.CPUTime() - before
	logged, err := strconv.ParseFloat(e.sql(b, fmt.Sprintf("SELECT pg_current_wal_lsn() - '%s'", logPosition)), 64)
	lab.Must(b, err)
	batches := float64(b.N)
	b.ReportMetric(objectsInBatch*batches/b.Elapsed().Seconds(), "objects/s")
	b.ReportMetric(1000*used.Seconds()/batches, "server-CPU-ms/op")
	b.ReportMetric(logged/1000/batches, "WAL-kB/op")
}
