package store

import "time"

// A Chore is something that idle time is spent on.
type Chore string

// The chores, in the order in which they are done.
const (
	WorkOffBacklog Chore = "backlog"
	Warm           Chore = "warm"
)

// IdleWork is where the chores of a watched tree stand. It is stored as JSON.
type IdleWork struct {
	// Holder is a token of the worker that is at it, or "".
	Holder   string   `json:",omitempty"`
	Chore    Chore    `json:",omitempty"`
	Day      Tag      `json:",omitzero"`
	Progress Progress `json:",omitzero"`
	// Due is when the holder's lease lapses, or when to try again after a failure.
	Due time.Time `json:",omitzero"`
	// Failed is the chore that has failed last, and Problem says why. Failures counts those in a row.
	Failed   Chore  `json:",omitempty"`
	Failures int    `json:",omitempty"`
	Problem  string `json:",omitempty"`
	// Warmed is the last day of which every object was summarised.
	Warmed Tag `json:",omitzero"`
}

// IdleWork returns that of a tree. No other transaction can change it before this one ends.
func (t *Tx) IdleWork(tree string) *IdleWork {
	t.exec("INSERT INTO idle_work VALUES ($1, '{}') ON CONFLICT (tree) DO UPDATE SET tree = $1", tree)
	return t.PeekIdleWork(tree)
}

// PeekIdleWork returns that of a tree, for reading only.
func (t *Tx) PeekIdleWork(tree string) *IdleWork {
	fields := func(w *IdleWork) []any { return []any{asJSON(w)} }
	return first(rows(t, fields, "SELECT content FROM idle_work WHERE tree = $1", tree))
}

// SaveIdleWork stores what IdleWork returned.
func (t *Tx) SaveIdleWork(tree string, w *IdleWork) {
	t.exec("UPDATE idle_work SET content = $2 WHERE tree = $1", tree, asJSON(w))
}
