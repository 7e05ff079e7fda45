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

// Batches are the work that scans offer to other workers.
type Batches struct{ tx *Tx }

// Add stores a new batch, and gives it its ID.
func (all Batches) Add(b *Batch) {
	b.ID = value[int64](all.tx, `INSERT INTO batches (offer, tree, idle, offered, state, due, losses, job_id, content)
		VALUES ($1, $2, $3, $4, $5, 0, 0, 0, $6) RETURNING id`,
		b.Offer, b.Tree, boolColumn(b.Idle), asSeconds(b.Offered), string(b.State), asJSON(&b.Work))
}

// Save stores how far a batch has got.
func (all Batches) Save(b *Batch) {
	all.tx.exec("UPDATE batches SET state = $2, due = $3, losses = $4, job_id = $5 WHERE id = $1",
		b.ID, string(b.State), asSeconds(b.Due), b.Losses, b.Job)
}

// Get returns a batch, or a zero one. No other transaction can change it before this one ends.
func (all Batches) Get(id int64) *Batch {
	return first(rows(all.tx, (*Batch).fields, "SELECT "+batchColumns+" FROM batches WHERE id = $1 FOR UPDATE", id))
}

// Lapsed returns the running batches of an offer whose workers have fallen silent.
func (all Batches) Lapsed(offer string, now time.Time) []*Batch {
	return rows(all.tx, (*Batch).fields, "SELECT "+batchColumns+` FROM batches
		WHERE offer = $1 AND state = 'running' AND due <= $2 FOR UPDATE SKIP LOCKED`, offer, asSeconds(now))
}

// Any reports whether any batch of an offer is left.
func (all Batches) Any(offer string) bool {
	return value[bool](all.tx, "SELECT EXISTS (SELECT FROM batches WHERE offer = $1)", offer)
}

func (all Batches) remove(where string, args ...any) []*Batch {
	return rows(all.tx, (*Batch).fields, "DELETE FROM batches WHERE "+where+" RETURNING "+batchColumns, args...)
}

// RemoveDone removes and returns those of an offer that workers have done.
func (all Batches) RemoveDone(offer string) []*Batch {
	return all.remove("offer = $1 AND state = 'done'", offer)
}

// RemoveNext removes and returns the first batch of an offer that is waiting, or a zero one.
func (all Batches) RemoveNext(offer string) *Batch {
	return first(all.remove(`id = (
		SELECT id FROM batches WHERE offer = $1 AND state = 'waiting' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)`, offer))
}

// RemoveOffer removes and returns all that is left of an offer.
func (all Batches) RemoveOffer(offer string) []*Batch { return all.remove("offer = $1", offer) }

// RemoveOf removes and returns the batches of a tree, or only those of its chores.
func (all Batches) RemoveOf(tree string, onlyIdle bool) []*Batch {
	return all.remove("tree = $1 AND idle >= $2", tree, boolColumn(onlyIdle))
}

// Prune deletes those that were offered before then.
func (all Batches) Prune(before time.Time) {
	all.tx.exec("DELETE FROM batches WHERE offered < $1", asSeconds(before))
}
