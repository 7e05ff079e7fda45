package store

import (
	"fmt"
	"time"
)

// A Topic is a kind of decision.
type Topic string

// The topics, and what a decision on each is about.
const (
	SubsystemMode  Topic = "mode"    // a MAINTAINERS entry; the value is a mode, or "out"
	SubsystemRules Topic = "rules"   // a MAINTAINERS entry; the value is names, with spaces between them
	OptedOut       Topic = "person"  // an address
	Muted          Topic = "muted"   // a lineage
	Invalid        Topic = "invalid" // a lineage and a finding's ID
	Obeyed         Topic = "obeyed"  // the digest of a mail, so that it counts once
	Asked          Topic = "asked"   // an address that was asked to confirm a command; the value is that command's Message-ID
	Token          Topic = "token"   // a token that was sent; the value is the ID of the command that it confirms
)

// A Decision is the standing result of a command. An empty value takes it back.
type Decision struct {
	About, Value, By string
	// When is the command's own date, so that one that arrives late does not undo a newer one.
	When time.Time
}

// Decisions are what commands have settled.
type Decisions struct{ tx *Tx }

// Record records a decision, unless there is a newer one on the same matter.
func (all Decisions) Record(topic Topic, d Decision) {
	all.tx.exec(`INSERT INTO decisions VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (kind, about) DO UPDATE SET value = $3, decider = $4, decided = $5 WHERE decisions.decided <= $5`,
		string(topic), d.About, d.Value, d.By, asSeconds(d.When))
}

// Value returns the value of a decision, or "".
func (all Decisions) Value(topic Topic, about string) string {
	return all.Get(topic, about).Value
}

// Get returns one, or a zero one.
func (all Decisions) Get(topic Topic, about string) *Decision {
	return first(rows(all.tx, (*Decision).fields, "SELECT about, value, decider, decided FROM decisions WHERE kind = $1 AND about = $2", string(topic), about))
}

func (d *Decision) fields() []any { return []any{&d.About, &d.Value, &d.By, seconds{&d.When}} }

// Standing returns those that stand on a topic.
func (all Decisions) Standing(topic Topic) []*Decision {
	return rows(all.tx, (*Decision).fields, "SELECT about, value, decider, decided FROM decisions WHERE kind = $1 AND value <> '' ORDER BY about", string(topic))
}

// LineageKey is what a decision on all versions of the series is about.
func (r *Review) LineageKey() string { return fmt.Sprint(r.Lineage) }

// findingKey is what a decision on one finding, in all versions of the series, is about.
func (r *Review) findingKey(id string) string { return r.LineageKey() + " " + id }

// Muted reports whether someone has asked for no mail on the series, in any version.
func (all Decisions) Muted(r *Review) bool { return all.Value(Muted, r.LineageKey()) != "" }

// MarkedInvalid reports whether someone has declared the finding wrong, in any version of the series.
func (all Decisions) MarkedInvalid(r *Review, findingID string) bool {
	return all.Value(Invalid, r.findingKey(findingID)) != ""
}

// MarkInvalid declares a finding wrong, in all versions of the series.
func (all Decisions) MarkInvalid(r *Review, findingID, by string, when time.Time) {
	all.Record(Invalid, Decision{About: r.findingKey(findingID), Value: "yes", By: by, When: when})
	all.tx.exec("INSERT INTO unlisted (review_id) SELECT id FROM reviews WHERE sender = $1 AND lineage = $2", r.Sender, r.Lineage)
}
