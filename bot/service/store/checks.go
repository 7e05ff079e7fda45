package store

import "time"

// A Check is one patch whose verdict goes to Patchwork.
type Check struct {
	Review    int64
	Number    int
	Project   string
	MessageID string
	Patch     int    // Patchwork's number for it, once known
	Posted    string // what was last posted
	Due       time.Time
	Attempt   int
	Done      bool
}

// Checks are those for Patchwork.
type Checks struct{ tx *Tx }

// Add asks for a check to be posted, or posted again.
func (all Checks) Add(c *Check) {
	all.tx.exec(`INSERT INTO checks VALUES ($1, $2, $3, $4, 0, '', 0, 0, 0)
		ON CONFLICT (review_id, number, project) DO UPDATE SET done = 0, due = 0`, c.Review, c.Number, c.Project, c.MessageID)
}

// Due returns the unfinished checks whose time has come.
func (all Checks) Due(now time.Time) []*Check {
	fields := func(c *Check) []any {
		return []any{&c.Review, &c.Number, &c.Project, &c.MessageID, &c.Patch, &c.Posted, seconds{&c.Due}, &c.Attempt}
	}
	return rows(all.tx, fields, `SELECT review_id, number, project, message_id, patch, posted, due, attempt FROM checks
		WHERE done = 0 AND due <= $1 ORDER BY review_id, number`, asSeconds(now))
}

// Save stores how far a check has got.
func (all Checks) Save(c *Check) {
	all.tx.exec("UPDATE checks SET patch = $4, posted = $5, due = $6, attempt = $7, done = $8 WHERE review_id = $1 AND number = $2 AND project = $3",
		c.Review, c.Number, c.Project, c.Patch, c.Posted, asSeconds(c.Due), c.Attempt, boolColumn(c.Done))
}
