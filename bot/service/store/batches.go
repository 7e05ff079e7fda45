package store

import (
	"time"

	"kvet/bot/compare"
)

// Batches are for other processes, so the statements here are for PostgreSQL alone.

// A BatchState is where a batch stands. Its row is deleted when the scan has taken note of its end, has
// taken it for itself, or no longer wants it.
type BatchState string

// The states of a batch.
const (
	BatchWaiting BatchState = "waiting"
	BatchRunning BatchState = "running"
	BatchDone    BatchState = "done"
)

// A Batch is a few objects of a scan, which any worker may compile.
type Batch struct {
	ID int64
	// Offer is a token of the batches that were offered together.
	Offer   string
	Tree    string // the name of a watched tree
	Idle    bool   // it is part of a chore
	Offered time.Time
	State   BatchState
	Due     time.Time // when the lease of a running one lapses
	// Losses counts the workers that have failed at it, or died.
	Losses int
	Job    int64 // River's ID of its latest job
	Work   BatchWork
}

// BatchWork is what a worker needs to do a batch.
type BatchWork struct {
	compare.Batch
	// Commits are the days of the watched tree that hold the batch's trees.
	Commits []string
}

const batchColumns = "id, offer, tree, idle, offered, state, due, losses, job_id, content"

func (b *Batch) fields() []any {
	return []any{&b.ID, &b.Offer, &b.Tree, &b.Idle, seconds{&b.Offered}, &b.State, seconds{&b.Due}, &b.Losses, &b.Job, asJSON(&b.Work)}
}

// AddBatch stores a new batch, and gives it its ID.
func (t *Tx) AddBatch(b *Batch) {
	b.ID = value[int64](t, `INSERT INTO batches (offer, tree, idle, offered, state, due, losses, job_id, content)
		VALUES ($1, $2, $3, $4, $5, 0, 0, 0, $6) RETURNING id`,
		b.Offer, b.Tree, boolColumn(b.Idle), asSeconds(b.Offered), string(b.State), asJSON(&b.Work))
}

// SaveBatch stores how far a batch has got.
func (t *Tx) SaveBatch(b *Batch) {
	t.exec("UPDATE batches SET state = $2, due = $3, losses = $4, job_id = $5 WHERE id = $1",
		b.ID, string(b.State), asSeconds(b.Due), b.Losses, b.Job)
}

// Batch returns a batch, or a zero one. No other transaction can change it before this one ends.
func (t *Tx) Batch(id int64) *Batch {
	return first(rows(t, (*Batch).fields, "SELECT "+batchColumns+" FROM batches WHERE id = $1 FOR UPDATE", id))
}

// LapsedBatches returns the running batches of an offer whose workers have fallen silent.
func (t *Tx) LapsedBatches(offer string, now time.Time) []*Batch {
	return rows(t, (*Batch).fields, "SELECT "+batchColumns+` FROM batches
		WHERE offer = $1 AND state = 'running' AND due <= $2 FOR UPDATE SKIP LOCKED`, offer, asSeconds(now))
}

// HasBatches reports whether any batch of an offer is left.
func (t *Tx) HasBatches(offer string) bool {
	return value[bool](t, "SELECT EXISTS (SELECT FROM batches WHERE offer = $1)", offer)
}

func (t *Tx) removeBatches(where string, args ...any) []*Batch {
	return rows(t, (*Batch).fields, "DELETE FROM batches WHERE "+where+" RETURNING "+batchColumns, args...)
}

// RemoveDoneBatches removes and returns those of an offer that workers have done.
func (t *Tx) RemoveDoneBatches(offer string) []*Batch {
	return t.removeBatches("offer = $1 AND state = 'done'", offer)
}

// RemoveNextBatch removes and returns the first batch of an offer that is waiting, or a zero one.
func (t *Tx) RemoveNextBatch(offer string) *Batch {
	return first(t.removeBatches(`id = (
		SELECT id FROM batches WHERE offer = $1 AND state = 'waiting' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)`, offer))
}

// RemoveOffer removes and returns all that is left of an offer.
func (t *Tx) RemoveOffer(offer string) []*Batch { return t.removeBatches("offer = $1", offer) }

// RemoveBatchesOf removes and returns the batches of a tree, or only those of its chores.
func (t *Tx) RemoveBatchesOf(tree string, onlyIdle bool) []*Batch {
	return t.removeBatches("tree = $1 AND idle >= $2", tree, boolColumn(onlyIdle))
}

// PruneBatches deletes those that were offered before then.
func (t *Tx) PruneBatches(before time.Time) {
	t.exec("DELETE FROM batches WHERE offered < $1", asSeconds(before))
}
