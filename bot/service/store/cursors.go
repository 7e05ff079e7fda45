package store

import "time"

// A Cursor is how far a source has been read.
type Cursor struct {
	Source   string    `json:"source"`
	Position string    `json:"-"`
	Polled   time.Time `json:"polled"`
	Problem  string    `json:"problem,omitempty"`
}

// Note records how a poll of the source has ended.
func (c *Cursor) Note(now time.Time, failure error) {
	if failure != nil {
		c.Problem = failure.Error()
		return
	}
	c.Polled = now
	c.Problem = ""
}

func (c *Cursor) fields() []any { return []any{&c.Source, &c.Position, seconds{&c.Polled}, &c.Problem} }

// Cursors say how far each source has been read.
type Cursors struct{ tx *Tx }

// Get returns the source's cursor. Its position is empty if the source has never been read.
func (all Cursors) Get(source string) *Cursor {
	c := first(rows(all.tx, (*Cursor).fields, "SELECT source, position, polled, problem FROM cursors WHERE source = $1", source))
	c.Source = source
	return c
}

// All returns them all.
func (all Cursors) All() []*Cursor {
	return rows(all.tx, (*Cursor).fields, "SELECT source, position, polled, problem FROM cursors ORDER BY source")
}

// Save stores a cursor.
func (all Cursors) Save(c *Cursor) {
	all.tx.exec(`INSERT INTO cursors VALUES ($1, $2, $3, $4)
		ON CONFLICT (source) DO UPDATE SET position = $2, polled = $3, problem = $4`, c.Source, c.Position, asSeconds(c.Polled), c.Problem)
}
