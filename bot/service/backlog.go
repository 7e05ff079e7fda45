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
	"kvet/rules"
)

// A tree has one backlog. Each day's scan takes it along and leaves the next, in the transaction that
// records its report. Between scans it is worked off in rounds, as a chore.

// backlogRound bounds the compiling of one round, so that what it finds is told before all is done.
const backlogRound = 10 * time.Minute

var errBacklogStuck = errors.New("a whole round has not made the backlog smaller")

// saveBacklog keeps what a day's scan has left.
func saveBacklog(tx *store.Tx, r *store.Review, result *report.Report) {
	tx.Backlogs().Save(&store.Backlog{Backlog: result.Scan.Backlog, Tree: r.Sender, Review: r.ID, Day: r.Subject.New})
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
		if !c.stillWanted(tx, tx.Chores().Get(c.watch.Name)) {
			return
		}
		next := *c.backlog
		next.Backlog = left
		tx.Backlogs().Save(&next)
		s.recordLate(tx, c.backlog, result, time.Since(begun))
	})
	s.env.wakeCoordinator()
	if err == nil && reflect.DeepEqual(left.Left, c.backlog.Left) {
		return errBacklogStuck
	}
	return err
}

// recordLate adds a round to the review of the day's backlog, which is answered like any other scan. That
// is made whether or not the round has found anything, or its number would tell of a private fault.
func (s *scanner) recordLate(tx *store.Tx, backlog *store.Backlog, round *report.Report, took time.Duration) {
	// A Makefile that fails is found again in each round.
	round.Findings = slices.DeleteFunc(round.Findings, func(f rules.Finding) bool { return scan.IsAmong(f, backlog.Reported) })
	r := &store.Review{
		Kind:    store.Scan,
		Sender:  backlog.Tree,
		Title:   backlog.Day.Name + ", from the backlog",
		Arrived: s.env.Now(),
		Subject: store.Subject{Old: backlog.Day, New: backlog.Day, Late: true},
	}
	if earlier := tx.Scans().Late(tx.Reviews().Peek(backlog.Review)); len(earlier) > 0 {
		r = tx.Reviews().Get(earlier[len(earlier)-1].ID)
		scan.AddEarlierRounds(round, tx.Reviews().Report(r.ID), backlog.Backlog)
	}
	r.Seconds += took.Seconds()
	tx.Reviews().Save(r)
	recordReport(tx, r, round, s.env.Now())
	tx.Reviews().Save(r)
}
