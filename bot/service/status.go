package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A Status is what the bot has been doing.
type Status struct {
	Stopped bool `json:"stopped"`
	// Clone says what is wrong with the clone of the kernel, if anything is.
	Clone      string                  `json:"clone,omitempty"`
	Sources    []*store.Cursor         `json:"sources"`
	Watched    []Watched               `json:"watched"`
	States     map[store.State]int     `json:"states"`
	Outbox     map[store.MailState]int `json:"outbox"`
	Reviews    []Summary               `json:"reviews"`
	Commands   []string                `json:"commands"`
	Unreadable []string                `json:"unreadable"`
}

// A Summary is a review without its findings.
type Summary struct {
	ID      int64       `json:"id"`
	Kind    store.Kind  `json:"kind"`
	Title   string      `json:"title"`
	Version int         `json:"version,omitempty"`
	Sender  string      `json:"sender,omitempty"`
	Arrived time.Time   `json:"arrived"`
	State   store.State `json:"state"`
	// Result is the state as people are shown it. It tells a review with only warnings from a faulty one.
	Result     string   `json:"result"`
	Reason     string   `json:"reason"`
	Subsystems []string `json:"subsystems"`
	Rules      []string `json:"rules"`
	Attempts   int      `json:"attempts"`
	Seconds    float64  `json:"seconds"`
}

// OnlyWarnings is the result of a review that found warnings and no error.
const OnlyWarnings = "warnings"

func resultOf(tx *store.Tx, r *store.Review) string {
	if r.State != store.Faulty {
		return string(r.State)
	}
	severity := r.Subject.Worst
	if severity == "" {
		if result := tx.Report(r.ID); result != nil {
			severity = worst(result)
		}
	}
	if severity == rules.Warning {
		return OnlyWarnings
	}
	return string(r.State)
}

// Summarise describes a review.
func Summarise(tx *store.Tx, r *store.Review) Summary {
	return Summary{
		ID:         r.ID,
		Kind:       r.Kind,
		Title:      r.Title,
		Version:    r.Subject.Version,
		Sender:     r.Sender,
		Arrived:    r.Arrived,
		State:      r.State,
		Result:     resultOf(tx, r),
		Reason:     r.Reason,
		Subsystems: r.Subsystems,
		Rules:      r.Rules,
		Attempts:   r.Attempt,
		Seconds:    r.Seconds,
	}
}

const timeWithZone = time.DateTime + " MST"

// Status returns the counts, and the newest few of everything.
func (s *Service) Status(ctx context.Context, limit int) (*Status, error) {
	status := &Status{Clone: s.cloneProblem(), States: map[store.State]int{}, Outbox: map[store.MailState]int{}}
	err := s.store.Do(ctx, func(tx *store.Tx) {
		status.Stopped = s.stopped(tx)
		status.Sources = tx.Cursors()
		status.Watched = s.WatchedTrees(tx)
		for _, state := range store.States {
			status.States[state] = tx.Count(state)
		}
		for _, state := range store.MailStates {
			status.Outbox[state] = tx.CountMails(state)
		}
		for _, r := range tx.Reviews(store.Filter{}, limit) {
			status.Reviews = append(status.Reviews, Summarise(tx, r))
		}
		for _, c := range tx.Commands(limit) {
			status.Commands = append(status.Commands, c.Received.Format(timeWithZone)+" "+c.Outcome)
		}
		for _, m := range tx.Unreadable(limit) {
			status.Unreadable = append(status.Unreadable, fmt.Sprintf("%s from %s: %s", m.Received.Format(timeWithZone), m.Source, m.Problem))
		}
	})
	return status, err
}

// Text formats the status for the terminal.
func (s *Status) Text() string {
	var b strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintln(&b, title+":")
		}
		for _, line := range lines {
			fmt.Fprintln(&b, " ", report.Clean(strings.TrimRight(line, " ")))
		}
	}
	if s.Stopped {
		fmt.Fprintln(&b, "The emergency stop is on; kvet outbox resume releases it.")
	}
	var sources, watched, reviews []string
	for _, w := range s.Watched {
		watched = append(watched, w.lines()...)
	}
	for _, c := range s.Sources {
		sources = append(sources, fmt.Sprintf("%s, read to its end at %s  %s", c.Source, c.Polled.Format(timeWithZone), c.Problem))
	}
	for _, r := range s.Reviews {
		reviews = append(reviews, fmt.Sprintf("%5d  %-10s  %s", r.ID, r.Result, r.Title))
		reviews = append(reviews, fmt.Sprintf("%19s%s", "", r.Reason))
	}
	section("sources", sources)
	if len(sources) > 0 {
		section("watched trees", watched)
	}
	section("reviews by state", counts(store.States, s.States))
	section("outbox", counts(store.MailStates, s.Outbox))
	section("newest reviews", reviews)
	section("newest commands", s.Commands)
	section("mail that could not be read", s.Unreadable)
	if b.Len() == 0 {
		return "The bot has not run yet.\n"
	}
	if s.Clone != "" {
		section("the clone", []string{s.Clone})
	}
	return b.String()
}

// counts returns a line for each state whose count is not zero.
func counts[T ~string](order []T, count map[T]int) []string {
	var lines []string
	for _, key := range order {
		if count[key] > 0 {
			lines = append(lines, fmt.Sprintf("%5d  %s", count[key], key))
		}
	}
	return lines
}

// cloneProblem says what is wrong with the operator's clone, or "". Its HEAD gives MAINTAINERS and the
// base of last resort, and git fetch alone does not move it.
func (s *Service) cloneProblem() string {
	const tooOld = 30 * 24 * time.Hour
	r, err := git.Open(s.config.Clone)
	if err != nil {
		return err.Error()
	}
	defer r.Close()
	head, err := r.Resolve("HEAD")
	if err != nil {
		return s.config.Clone + ": " + err.Error()
	}
	if upstream := check.NewerUpstream(r); upstream != "" {
		return fmt.Sprintf("the HEAD of %s is older than %s; run git pull there, as git fetch does not move it", s.config.Clone, upstream)
	}
	if date := head.Committer.When; s.Now().Sub(date) > tooOld {
		return fmt.Sprintf("the HEAD of %s is from %s, and so is its MAINTAINERS; run git pull there", s.config.Clone, date.Format(time.DateOnly))
	}
	return ""
}

func (s *Service) warnOfStaleClone(context.Context) error {
	if problem := s.cloneProblem(); problem != "" {
		s.log.Warn(problem)
	}
	return nil
}
