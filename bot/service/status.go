package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/bot/service/view"
)

// A Status is what the bot has been doing.
type Status struct {
	Stopped  bool      `json:"stopped"`
	Problems []Problem `json:"problems"`
	// Clone says what is wrong with the clone of the kernel, if anything is.
	Clone      string                  `json:"clone,omitempty"`
	Sources    []*store.Cursor         `json:"sources"`
	Watched    []Watched               `json:"watched"`
	States     map[store.State]int     `json:"states"`
	Outbox     map[store.MailState]int `json:"outbox"`
	Reviews    []view.Summary          `json:"reviews"`
	Commands   []string                `json:"commands"`
	Unreadable []string                `json:"unreadable"`
}

const timeWithZone = time.DateTime + " MST"

// Status returns the counts, and the newest few of everything.
func (s *Service) Status(ctx context.Context, limit int) (*Status, error) {
	status := &Status{Clone: s.cloneProblem(), States: map[store.State]int{}, Outbox: map[store.MailState]int{}}
	err := s.store.Read(ctx, func(tx *store.Tx) {
		status.Stopped = s.stopped(tx)
		status.Problems = s.Problems(tx)
		status.Sources = tx.Cursors().All()
		status.Watched = s.WatchedTrees(tx)
		for _, state := range store.States {
			status.States[state] = tx.Reviews().Count(state)
		}
		for _, state := range store.MailStates {
			status.Outbox[state] = tx.Outbox().Count(state)
		}
		for _, r := range tx.Reviews().Newest(store.NoBound, limit) {
			status.Reviews = append(status.Reviews, view.Summarise(tx, r))
		}
		for _, c := range tx.Commands().Newest(limit) {
			status.Commands = append(status.Commands, c.Received.Format(timeWithZone)+" "+c.Outcome)
		}
		for _, m := range tx.Messages().Unreadable(limit) {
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
	var problems, sources, watched, reviews []string
	for _, p := range s.Problems {
		problems = append(problems, p.What+": "+p.Why)
	}
	section("NOT HEALTHY", problems)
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
