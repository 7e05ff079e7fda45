package service

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"kvet/bot/compare"
	"kvet/bot/locate/summaries"
	"kvet/bot/service/store"
)

// An exchange lets the workers of a bot on PostgreSQL share one scan. This file is the side of the worker
// that leads the scan, and batch.go that of the others.
//
// Only the days of watched trees get one. So no summary of a stranger's code reaches the store.
type exchange struct {
	env   *env
	queue *queue
	tree  string
	idle  bool
	// commits gives, for the hash of each git tree that the scan builds, a day that has it.
	commits map[string]string
}

// recordsAtOnce bounds the size of one statement, and of its result.
const recordsAtOnce = 256

// Fetch implements compare.Exchange.
func (e *exchange) Fetch(ctx context.Context, keys []string) ([]summaries.Record, error) {
	var records []summaries.Record
	for some := range slices.Chunk(keys, recordsAtOnce) {
		err := e.env.store.Do(ctx, func(tx *store.Tx) { records = append(records, tx.Summaries().Get(some)...) })
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Publish implements compare.Exchange.
func (e *exchange) Publish(ctx context.Context, records []summaries.Record) error {
	for some := range slices.Chunk(records, recordsAtOnce) {
		err := e.env.store.Do(ctx, func(tx *store.Tx) { tx.Summaries().Add(some, e.env.Now()) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Spread implements compare.Exchange.
func (e *exchange) Spread(ctx context.Context, batches []compare.Batch, own func(context.Context, compare.Batch) error, finished func(compare.Batch)) error {
	offer := rand.Text()
	if err := e.offer(ctx, offer, batches); err != nil {
		return err
	}
	err := e.lead(ctx, offer, own, finished)
	if err == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	withdrawErr := e.env.store.Do(ctx, func(tx *store.Tx) { e.queue.deleteJobs(ctx, tx, tx.Batches().RemoveOffer(offer)...) })
	return errors.Join(err, withdrawErr)
}

// offer stores the batches, each with a job.
func (e *exchange) offer(ctx context.Context, offer string, batches []compare.Batch) error {
	return e.env.store.Do(ctx, func(tx *store.Tx) {
		// Any that are there were left by a leader that died, or that is about to give way to this one.
		e.queue.deleteJobs(ctx, tx, tx.Batches().RemoveOf(e.tree, e.idle)...)
		var stored []*store.Batch
		for _, batch := range batches {
			commits := slices.Compact([]string{e.commits[batch.Trusted], e.commits[batch.Tree]})
			b := &store.Batch{
				Offer:   offer,
				Tree:    e.tree,
				Idle:    e.idle,
				Offered: e.env.Now(),
				State:   store.BatchWaiting,
				Work:    store.BatchWork{Batch: batch, Commits: commits},
			}
			tx.Batches().Add(b)
			stored = append(stored, b)
		}
		e.queue.queueBatches(ctx, tx, stored...)
	})
}

// lead does the batches that nobody else has taken, and returns when none of the offer is left.
func (e *exchange) lead(ctx context.Context, offer string, own func(context.Context, compare.Batch) error, finished func(compare.Batch)) error {
	for {
		var done []*store.Batch
		var next *store.Batch
		var more bool
		err := e.env.store.Do(ctx, func(tx *store.Tx) {
			for _, b := range tx.Batches().Lapsed(offer, e.env.Now()) {
				e.env.log.Warn("a worker was lost", "tree", b.Tree, "batch", b.ID)
				e.queue.loseBatch(ctx, tx, b)
			}
			done = tx.Batches().RemoveDone(offer)
			next = tx.Batches().RemoveNext(offer)
			e.queue.deleteJobs(ctx, tx, next)
			more = tx.Batches().Any(offer)
		})
		if err != nil {
			return err
		}
		for _, b := range done {
			finished(b.Work.Batch)
		}
		if next.ID != 0 {
			if err := own(ctx, next.Work.Batch); err != nil {
				return err
			}
			finished(next.Work.Batch)
		} else if more {
			sleep(ctx, 200*time.Millisecond)
		}
		if !more {
			return ctx.Err()
		}
	}
}
