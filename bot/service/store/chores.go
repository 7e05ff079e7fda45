package store

import (
	"time"

	"kvet/bot/compare"
)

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

// Chores has the idle work of each watched tree.
type Chores struct{ tx *Tx }

// Get returns that of a tree. No other transaction can change it before this one ends.
func (all Chores) Get(tree string) *IdleWork {
	all.tx.exec("INSERT INTO idle_work VALUES ($1, '{}') ON CONFLICT (tree) DO UPDATE SET tree = $1", tree)
	return all.Peek(tree)
}

// Peek returns that of a tree, for reading only.
func (all Chores) Peek(tree string) *IdleWork {
	fields := func(w *IdleWork) []any { return []any{asJSON(w)} }
	return first(rows(all.tx, fields, "SELECT content FROM idle_work WHERE tree = $1", tree))
}

// Save stores what Get returned.
func (all Chores) Save(tree string, w *IdleWork) {
	all.tx.exec("UPDATE idle_work SET content = $2 WHERE tree = $1", tree, asJSON(w))
}

// Progress is how far a scan or a chore had got at its worker's last heartbeat.
type Progress struct {
	Stage string `json:"stage"`
	Done  int    `json:"done"`
	Total int    `json:"total"`
	// SecondsLeft is 0 if there is no estimate.
	SecondsLeft int `json:"seconds_left,omitempty"`
}

// ProgressOf converts a reviewer's progress.
func ProgressOf(p compare.Progress) Progress {
	return Progress{Stage: p.Stage, Done: p.Done, Total: p.Total, SecondsLeft: int(p.Left.Seconds())}
}

func (p Progress) String() string {
	if p.Stage == "" {
		return "starting"
	}
	left := time.Duration(p.SecondsLeft) * time.Second
	return compare.Progress{Stage: p.Stage, Done: p.Done, Total: p.Total, Left: left}.String()
}
