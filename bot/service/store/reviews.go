package store

import (
	"math"
	"time"

	"kvet/bot/report"
	"kvet/mail"
	"kvet/rules"
)

// A Kind is what a review is of.
type Kind string

// The kinds of review.
const (
	Series Kind = "series"
	Pull   Kind = "pull"
	Scan   Kind = "scan"
	// A Reply is a diff in a discussion. It is never built, and is there to say so.
	Reply Kind = "reply"
)

// A State is where a review stands.
type State string

// A review moves down this list. The first four states need attention when they fall due.
const (
	Waiting  State = "waiting"  // for more of its parts
	Ready    State = "ready"    // to be queued, or queued again
	Queued   State = "queued"   // as a job, which may be running
	Reviewed State = "reviewed" // and waiting for the decision on a reply

	Incomplete State = "incomplete" // its parts never came
	Skipped    State = "skipped"
	Superseded State = "superseded"
	Failed     State = "failed"
	Clean      State = "clean"
	Faulty     State = "faulty"
)

// States lists them all.
var States = []State{Waiting, Ready, Queued, Reviewed, Incomplete, Skipped, Superseded, Failed, Clean, Faulty}

// InProgress reports whether a review in this state is still on its way to a result.
func (s State) InProgress() bool {
	return s == Waiting || s == Ready || s == Queued || s == Reviewed
}

// A Review is a series, a pull request or a day of a tree, and what became of it.
type Review struct {
	ID      int64
	Kind    Kind
	State   State
	Reason  string
	Sender  string // of a scan, the name of the watched tree
	Title   string
	Total   int // the number of patches that the series says it has
	Thread  string
	Lineage int64 // the ID of the review of the series' first version
	Arrived time.Time
	Due     time.Time // when its state next needs attention
	// Attempt counts the jobs for it. Only the latest may record a result.
	Attempt    int
	Job        int64 // River's ID of the latest job
	Started    bool  // a worker has taken that job
	Subject    Subject
	Subsystems []string
	Rules      []string // those that found something
	Seconds    float64
}

// MoveTo puts the review into a state, in which it is due at once.
func (r *Review) MoveTo(state State, reason string) {
	r.State = state
	r.Reason = reason
	r.Due = time.Time{}
}

// Open reports whether the series may still gain parts.
func (r *Review) Open() bool { return r.State == Waiting || r.State == Incomplete }

// Paths returns the files that it touches, if they are known yet.
func (r *Review) Paths() []string {
	if r.Subject.Outline == nil {
		return nil
	}
	return r.Subject.Outline.Paths
}

// A Subject says what is to be reviewed. It is stored as JSON, so the names of its fields are part of
// the store's format.
type Subject struct {
	// Cover and Patches are Message-IDs. Of a pull request there is only a cover.
	Cover     string   `json:",omitempty"`
	Patches   []string `json:",omitempty"`
	Version   int      `json:",omitempty"`
	UnderPull bool     `json:",omitempty"`
	// Successor is the Message-ID of the version that has taken its place.
	Successor string        `json:",omitempty"`
	Outline   *mail.Outline `json:",omitempty"`
	// Authors and Recipients outlast the text of its mail. Older reviews lack them.
	Authors    []string `json:",omitempty"`
	Recipients []string `json:",omitempty"`
	// Trees are the revisions that its subsystems develop on.
	Trees []string `json:",omitempty"`
	// Old and New are the two ends of a scan.
	Old Tag `json:",omitzero"`
	New Tag `json:",omitzero"`
	// Late marks a scan that is no day's own. It has what was found in the backlog, as of the day New.
	Late bool `json:",omitempty"`
	// Progress is that of a scan that is running.
	Progress Progress `json:",omitzero"`
	// AskArchive is when to look in the archive for the parts that the series lacks.
	AskArchive time.Time `json:",omitzero"`
	// BaseSure means that the base is the stated one, or the named tree freshly fetched.
	BaseSure bool `json:",omitempty"`
	// Unproven holds the IDs of the findings that the bot's own choice of a base may have caused.
	Unproven []string `json:",omitempty"`
	// Worst is the highest severity among the findings of a faulty review. Older reviews lack it.
	Worst rules.Severity `json:",omitempty"`
	// Unmailed are the findings that no mail was to tell of.
	Unmailed []Unmailed `json:",omitempty"`
	// Round counts the requests to review it again.
	Round int `json:",omitempty"`
	// Withheld means that its whole result was private, or held for approval, when it was found.
	Withheld bool `json:",omitempty"`
	// Screened means that a day was scanned while some subsystem's results were private. Secret has the IDs of those.
	Screened bool     `json:",omitempty"`
	Secret   []string `json:",omitempty"`
	// Config and Log are the keys of texts.
	Config string `json:",omitempty"`
	Log    string `json:",omitempty"`
}

// An Unmailed is the ID of a finding, and why only the pages show it.
type Unmailed struct {
	ID  string `json:"id"`
	Why string `json:"why"`
}

// A Tag is one day of a watched tree.
type Tag struct{ Name, Commit string }

const reviewColumns = `SELECT id, kind, state, reason, sender, title, total, thread, lineage, arrived, due, attempt, job_id,
	subject, subsystems, rules, seconds, started FROM reviews `

func (r *Review) fields() []any {
	return []any{
		&r.ID, &r.Kind, &r.State, &r.Reason, &r.Sender, &r.Title, &r.Total, &r.Thread, &r.Lineage, seconds{&r.Arrived},
		seconds{&r.Due}, &r.Attempt, &r.Job, asJSON(&r.Subject), lines{&r.Subsystems}, lines{&r.Rules}, &r.Seconds, &r.Started,
	}
}

// Reviews are those of series and of scans.
type Reviews struct{ tx *Tx }

func (all Reviews) where(clause string, args ...any) []*Review {
	return rows(all.tx, (*Review).fields, reviewColumns+clause, args...)
}

// Get returns a review, or a zero one. No other transaction can change it before this one ends.
func (all Reviews) Get(id int64) *Review {
	all.tx.exec("UPDATE reviews SET attempt = attempt WHERE id = $1", id) // FOR UPDATE, in a form that SQLite has too
	return all.Peek(id)
}

// Peek returns a review, or a zero one, for reading only.
func (all Reviews) Peek(id int64) *Review { return first(all.where("WHERE id = $1", id)) }

// Save stores a review. A new one gets its ID.
func (all Reviews) Save(r *Review) {
	args := []any{
		string(r.Kind), string(r.State), r.Reason, r.Sender, r.Title, r.Total, r.Thread, r.Lineage, asSeconds(r.Arrived), asSeconds(r.Due),
		r.Attempt, r.Job, asJSON(&r.Subject), lines{&r.Subsystems}, lines{&r.Rules}, r.Seconds, boolColumn(r.Subject.Withheld),
		boolColumn(r.Started),
	}
	const columns = "(kind, state, reason, sender, title, total, thread, lineage, arrived, due, attempt, job_id, subject, subsystems, rules, seconds, withheld, started"
	const values = "($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18"
	if r.ID == 0 {
		r.ID = value[int64](all.tx, "INSERT INTO reviews "+columns+", report) VALUES "+values+", 'null') RETURNING id", args...)
	} else {
		all.tx.exec("UPDATE reviews SET "+columns+") = "+values+") WHERE id = $19", append(args, r.ID)...)
	}
	all.tx.Listings().outdate(r.ID)
}

// Delete removes a review that turned out to be a part of another.
func (all Reviews) Delete(id int64) {
	all.tx.exec("DELETE FROM reviews WHERE id = $1", id)
	all.tx.Listings().outdate(id)
}

// Due returns the reviews in a state whose time has come, oldest first.
func (all Reviews) Due(state State, now time.Time, limit int) []*Review {
	return all.where("WHERE state = $1 AND due <= $2 ORDER BY due, id LIMIT $3", string(state), asSeconds(now), limit)
}

// InState returns all reviews in a state, through its index.
func (all Reviews) InState(state State) []*Review {
	return all.where("WHERE state = $1 ORDER BY due, id", string(state))
}

// NextTurns returns, of each sender who has no job waiting for a worker, the oldest review that is ready and due.
func (all Reviews) NextTurns(now time.Time, limit int) []*Review {
	return all.where(`WHERE id IN (SELECT min(id) FROM reviews WHERE state = 'ready' AND due <= $1 GROUP BY sender)
		AND sender NOT IN (SELECT sender FROM reviews WHERE state = 'queued' AND started = 0)
		ORDER BY id LIMIT $2`, asSeconds(now), limit)
}

// OpenSeries returns a sender's newest series of that many patches that may still gain parts.
func (all Reviews) OpenSeries(sender string, total, limit int) []*Review {
	return all.where("WHERE sender = $1 AND total = $2 AND state IN ('waiting', 'incomplete') ORDER BY id DESC LIMIT $3", sender, total, limit)
}

// BySender returns a sender's newest reviews.
func (all Reviews) BySender(sender string, limit int) []*Review {
	return all.where("WHERE sender = $1 ORDER BY id DESC LIMIT $2", sender, limit)
}

// Newest returns the newest reviews whose IDs are below that one.
func (all Reviews) Newest(before int64, limit int) []*Review {
	return all.where("WHERE id < $1 ORDER BY id DESC LIMIT $2", before, limit)
}

// NoBound is above every ID.
const NoBound = math.MaxInt64

// RecentlyTitled returns the series of the last few weeks that have the title.
func (all Reviews) RecentlyTitled(title string) []*Review {
	return all.where("WHERE id > (SELECT max(id) FROM reviews) - 10000 AND kind = 'series' AND title = $1 ORDER BY id LIMIT 20", title)
}

// Count returns the number of reviews in a state.
func (all Reviews) Count(state State) int {
	return value[int](all.tx, "SELECT count(*) FROM reviews WHERE state = $1", string(state))
}

// Report returns a review's report, or nil if it has none.
func (all Reviews) Report(id int64) *report.Report {
	type row struct{ report *report.Report }
	fields := func(r *row) []any { return []any{asJSON(&r.report)} }
	return first(rows(all.tx, fields, "SELECT report FROM reviews WHERE id = $1", id)).report
}

// SaveReport stores a review's report.
func (all Reviews) SaveReport(id int64, r *report.Report) {
	all.tx.exec("UPDATE reviews SET report = $2 WHERE id = $1", id, asJSON(&r))
	all.tx.Listings().outdate(id)
}
