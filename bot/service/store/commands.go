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

func (t *Tx) commands(where string, args ...any) []*Command {
	fields := func(c *Command) []any { return []any{&c.ID, seconds{&c.Received}, seconds{&c.Due}, &c.Outcome, &c.Raw} }
	return rows(t, fields, "SELECT id, received, due, outcome, raw FROM commands "+where, args...)
}

// AddCommand stores a mail to be carried out or refused.
func (t *Tx) AddCommand(raw []byte, now time.Time) {
	t.exec("INSERT INTO commands (digest, received, due, outcome, raw) VALUES ($1, $2, 0, '', $3) ON CONFLICT (digest) DO NOTHING",
		fmt.Sprintf("%x", sha256.Sum256(raw)), asSeconds(now), raw)
}

// NextCommand returns the oldest that is due, or a zero one.
func (t *Tx) NextCommand(now time.Time) *Command {
	return first(t.commands("WHERE outcome = '' AND due <= $1 ORDER BY id LIMIT 1", asSeconds(now)))
}

// Commands returns the newest commands.
func (t *Tx) Commands(limit int) []*Command { return t.commands("ORDER BY id DESC LIMIT $1", limit) }

// SaveCommand stores a command's outcome, or when to look at it again.
func (t *Tx) SaveCommand(c *Command) {
	t.exec("UPDATE commands SET due = $2, outcome = $3 WHERE id = $1", c.ID, asSeconds(c.Due), c.Outcome)
}
