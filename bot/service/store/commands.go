package store

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// A Command is a mail that has lines for the bot.
type Command struct {
	ID       int64
	Received time.Time
	Due      time.Time
	Outcome  string
	Raw      []byte
}

// Commands are the mails that have lines for the bot.
type Commands struct{ tx *Tx }

func (all Commands) where(clause string, args ...any) []*Command {
	fields := func(c *Command) []any { return []any{&c.ID, seconds{&c.Received}, seconds{&c.Due}, &c.Outcome, &c.Raw} }
	return rows(all.tx, fields, "SELECT id, received, due, outcome, raw FROM commands "+clause, args...)
}

// Add stores a mail to be carried out or refused.
func (all Commands) Add(raw []byte, now time.Time) {
	all.tx.exec("INSERT INTO commands (digest, received, due, outcome, raw) VALUES ($1, $2, 0, '', $3) ON CONFLICT (digest) DO NOTHING",
		fmt.Sprintf("%x", sha256.Sum256(raw)), asSeconds(now), raw)
}

// Next returns the oldest that is due, or a zero one.
func (all Commands) Next(now time.Time) *Command {
	return first(all.where("WHERE outcome = '' AND due <= $1 ORDER BY id LIMIT 1", asSeconds(now)))
}

// Get returns one, or a zero one.
func (all Commands) Get(id int64) *Command { return first(all.where("WHERE id = $1", id)) }

// Newest returns the newest commands.
func (all Commands) Newest(limit int) []*Command {
	return all.where("ORDER BY id DESC LIMIT $1", limit)
}

// Save stores a command's outcome, or when to look at it again.
func (all Commands) Save(c *Command) {
	all.tx.exec("UPDATE commands SET due = $2, outcome = $3 WHERE id = $1", c.ID, asSeconds(c.Due), c.Outcome)
}
