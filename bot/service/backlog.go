package service

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"kvet/bot/report"
	"kvet/bot/scan"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/rules"
)

// A tree has one backlog. Each day's scan takes it along and leaves the next, in the transaction that
// records its report. Between scans it is worked off in rounds, as a chore.

// backlogRound bounds the compiling of one round, so that what it finds is told before all is done.
const backlogRound = 10 * time.Minute

var errBacklogStuck = errors.New("a whole round has not made the backlog smaller")

// saveBacklog keeps what a day's scan has left.
func saveBacklog(tx *store.Tx, r *store.Review, result *report.Report) {
	tx.SaveBacklog(&store.Backlog{Backlog: result.Scan.Backlog, Tree: r.Sender, Review: r.ID, Day: r.Subject.New})
}

// fetchStarts fetches the days with which a backlog is to be compared, and returns them. One that is gone
// for good is left out. The scan then lists its files as unchecked.
func (m *mirror) fetchStarts(ctx context.Context, w config.Watch, backlog report.Backlog) ([]string, error) {
	var wanted, starts []string
	for _, part := range backlog.Left {
		wanted = append(wanted, part.Since)
	}
	if backlog.Buildable != "" {
		wanted = append(wanted, backlog.Buildable)
	}
	slices.Sort(wanted)
	for _, commit := range slices.Compact(wanted) {
		err := m.fetchDay(ctx, w, store.Tag{Commit: commit})
		if errors.Is(err, errTagGone) {
			continue
		}
		if err != nil {
			return nil, err
		}
		starts = append(starts, commit)
	}
	return starts, nil
}

// workOffBacklog does one round, and records it.
func (s *scanner) workOffBacklog(ctx context.Context, c *chore) error {
	begun := time.Now()
	day := c.backlog.Day
	job, err := s.openScan(ctx, c.watch, day, day, c.backlog.Backlog)
	if err != nil {
		return err
	}
	defer job.close()
	if err := job.pin(ctx, c.watch); err != nil {
		return err
	}
	job.Title = day.Name
	job.Time = backlogRound
	job.Settings = s.leading(c.watch, job.commits, true, &c.progress)
	job.Settings.Budget = 0 // the limits of a day's scan are what left the backlog
	result, err := job.Run(ctx)
	if err != nil {
		return err
	}
	left := result.Scan.Backlog
	err = s.env.store.Do(context.WithoutCancel(ctx), func(tx *store.Tx) {
		// A day's scan that has begun meanwhile has the same backlog, and will find the same.
		if !c.stillWanted(tx, tx.IdleWork(c.watch.Name)) {
			return
		}
		next := *c.backlog
		next.Backlog = left
		tx.SaveBacklog(&next)
		if hasNews(result, c.backlog.Reported) {
			s.recordLate(tx, c.backlog, result, time.Since(begun))
		}
	})
	s.env.wakeCoordinator()
	if err == nil && reflect.DeepEqual(left.Left, c.backlog.Left) {
		return errBacklogStuck
	}
	return err
}

// hasNews reports whether a round has something to tell. A Makefile that fails is found again in each.
func hasNews(result *report.Report, reported []string) bool {
	isNew := func(f rules.Finding) bool { return !scan.IsAmong(f, reported) }
	return result.Scan.Dropped > 0 || slices.ContainsFunc(result.Findings, isNew)
}

// recordLate makes a review of a round that has something to tell. It is answered like any other scan.
func (s *scanner) recordLate(tx *store.Tx, backlog *store.Backlog, result *report.Report, took time.Duration) {
	r := &store.Review{
		Kind:    store.Scan,
		Sender:  backlog.Tree,
		Title:   backlog.Day.Name + ", from the backlog",
		Arrived: s.env.Now(),
		Seconds: took.Seconds(),
		Subject: store.Subject{Old: backlog.Day, New: backlog.Day, Late: true},
	}
	tx.Save(r)
	recordReport(tx, r, result, s.env.Now())
	tx.Save(r)
}
