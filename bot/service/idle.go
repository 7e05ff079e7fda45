package service

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/config"
)

// A worker with nothing to do turns to the chores of the watched trees: first a tree's backlog, and then
// the summaries of its newest day. One worker at a time leads those of a tree, under a lease.
//
// Chores are neither reviews nor jobs. Nobody waits for one, and one that is cancelled leaves nothing to
// put back: what it has compiled is in the cache, and the next worker to look finds the rest undone.

// defaultWarmAfter spares a worker that is seldom free the planning of a whole kernel between two series.
const defaultWarmAfter = 30 * time.Second

// A chore is one that this process has claimed.
type chore struct {
	kind     store.Chore
	watch    config.Watch
	day      store.Tag
	holder   string
	backlog  *store.Backlog
	progress latestProgress
}

// useIdleTime does chores until ctx ends.
func (s *scanner) useIdleTime(ctx context.Context, group *sync.WaitGroup, warmAfter time.Duration) {
	for _, w := range s.env.config.Watches {
		look := func(ctx context.Context) error { return s.doChore(ctx, w, warmAfter) }
		group.Go(func() { s.env.repeat(ctx, "idle work on "+w.Name, time.Second, look) })
	}
}

// doChore does the next chore of a tree, if it has one and this process is free.
func (s *scanner) doChore(ctx context.Context, w config.Watch, warmAfter time.Duration) error {
	if !s.workload.quietFor(time.Second) {
		return nil
	}
	var kind store.Chore
	err := s.env.store.Do(ctx, func(tx *store.Tx) { kind = s.nextChore(tx, w, tx.Chores().Peek(w.Name)) })
	if err != nil || kind == "" {
		return err
	}
	if kind == store.Warm && !s.workload.quietFor(warmAfter) {
		return nil
	}
	s.workload.ifFree(ctx, true, func(ctx context.Context) {
		var c *chore
		c, err = s.claimChore(ctx, w, kind)
		if err == nil && c != nil {
			err = s.runChore(ctx, c)
		}
		if ctx.Err() != nil {
			err = nil // it has given way
		}
	})
	return err
}

// nextChore returns "" if there is none to begin now.
func (s *scanner) nextChore(tx *store.Tx, w config.Watch, state *store.IdleWork) store.Chore {
	if state.Due.After(s.env.Now()) || len(tx.Scans().Queued()) > 0 {
		return ""
	}
	backlog := tx.Backlogs().Outline(w.Name)
	cold := w.Warms() && lastTag(tx, w).Commit != state.Warmed.Commit
	switch {
	case backlog.Unbuildable:
		return "" // nothing can be compiled before a later day mends that
	case cold && (backlog.Files == 0 || state.Failed == store.WorkOffBacklog):
		return store.Warm // which must not wait for ever for a backlog that is stuck
	case backlog.Files > 0:
		return store.WorkOffBacklog
	}
	return ""
}

// claimChore returns nil if another worker was quicker.
func (s *scanner) claimChore(ctx context.Context, w config.Watch, kind store.Chore) (*chore, error) {
	var c *chore
	err := s.env.store.Do(ctx, func(tx *store.Tx) {
		state := tx.Chores().Get(w.Name)
		if s.nextChore(tx, w, state) != kind {
			return
		}
		c = &chore{kind: kind, watch: w, day: lastTag(tx, w), holder: rand.Text(), backlog: tx.Backlogs().Get(w.Name)}
		if kind == store.WorkOffBacklog {
			c.day = c.backlog.Day
		}
		state.Holder = c.holder
		state.Chore = kind
		state.Day = c.day
		state.Progress = store.Progress{}
		state.Due = s.env.Now().Add(leaseTime)
		tx.Chores().Save(w.Name, state)
	})
	return c, err
}

// stillWanted is false once another worker has taken over, or the scan of a day needs the workers. It locks
// the backlog first, so no scan can take that between this answer and the end of the transaction.
func (c *chore) stillWanted(tx *store.Tx, state *store.IdleWork) bool {
	sameBacklog := tx.Backlogs().Get(c.watch.Name).Review == c.backlog.Review
	return state.Holder == c.holder && sameBacklog && len(tx.Scans().Queued()) == 0
}

// runChore does a chore under its lease, and records how it went.
func (s *scanner) runChore(ctx context.Context, c *chore) error {
	s.env.log.Info("idle work", "tree", c.watch.Name, "chore", c.kind, "day", c.day.Name)
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	renew := func(ctx context.Context) (bool, error) { return s.renewChore(ctx, c) }
	stop := s.env.keepLease(running, renew, cancel)
	failure := s.env.catchPanic(func() error {
		if c.kind == store.Warm {
			return s.warm(running, c)
		}
		return s.workOffBacklog(running, c)
	})
	stop()
	gaveWay := failure != nil && running.Err() != nil

	storeErr := s.env.store.Do(context.WithoutCancel(ctx), func(tx *store.Tx) {
		state := tx.Chores().Get(c.watch.Name)
		if state.Holder != c.holder {
			return
		}
		next := &store.IdleWork{Warmed: state.Warmed}
		switch {
		case gaveWay:
			next.Failed = state.Failed
			next.Failures = state.Failures
			next.Problem = state.Problem
		case failure != nil:
			next.Failed = c.kind
			next.Failures = state.Failures + 1
			next.Problem = failure.Error()
			next.Due = s.env.Now().Add(backoff(next.Failures))
		case c.kind == store.Warm:
			next.Warmed = c.day
		}
		tx.Chores().Save(c.watch.Name, next)
	})
	if gaveWay {
		s.env.log.Info("idle work gives way", "tree", c.watch.Name, "chore", c.kind)
		return storeErr
	}
	if failure == nil {
		s.env.log.Info("idle work done", "tree", c.watch.Name, "chore", c.kind, "day", c.day.Name)
	}
	return errors.Join(failure, storeErr)
}

func (s *scanner) renewChore(ctx context.Context, c *chore) (wanted bool, err error) {
	err = s.env.store.Do(ctx, func(tx *store.Tx) {
		state := tx.Chores().Get(c.watch.Name)
		wanted = c.stillWanted(tx, state)
		if wanted {
			state.Due = s.env.Now().Add(leaseTime)
			state.Progress = c.progress.get()
			tx.Chores().Save(c.watch.Name, state)
		}
	})
	return wanted, err
}

// warm summarises every object of a day.
func (s *scanner) warm(ctx context.Context, c *chore) error {
	job, err := s.openScan(ctx, c.watch, c.day, c.day, report.Backlog{})
	if err != nil {
		return err
	}
	defer job.close()
	_, err = s.leading(c.watch, job.commits, true, &c.progress).WarmAll(ctx, job.New.Tree)
	return err
}
