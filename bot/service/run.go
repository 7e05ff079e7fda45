package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"kvet/bot/service/store"
)

// start checks all that can be checked before any mail is touched, and then takes over the store.
func (s *Service) start(ctx context.Context) (sources []source, stop func(), err error) {
	if err := s.config.Serviceable(); err != nil {
		return nil, nil, err
	}
	if s.NoWorker && !s.store.Shared {
		return nil, nil, errors.New("separate workers need a postgres:// database")
	}
	if err := s.CheckConfig(ctx); err != nil {
		return nil, nil, err
	}
	sources, err = s.sources()
	if err != nil {
		return nil, nil, err
	}
	s.claim, err = s.store.Claim(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := s.resume(ctx); err != nil {
		s.claim.Release()
		return nil, nil, err
	}
	stop = func() {
		s.stopWorker(ctx)
		s.claim.Release()
	}
	return sources, stop, nil
}

// resume deals with what the last process left half done, and only then lets the worker take jobs.
func (s *Service) resume(ctx context.Context) error {
	if err := s.openQueue(ctx); err != nil {
		return err
	}
	err := s.store.Do(ctx, func(tx *store.Tx) {
		s.markUncertain(tx)
		s.requeueInterrupted(ctx, tx)
	})
	if err != nil {
		return err
	}
	return s.startWorker(ctx)
}

// Once reads each source to its end, finishes the work that this brings, and returns. A bad message
// is no error, but a source, build or mail server that failed is. It does no chores.
func (s *Service) Once(ctx context.Context) error {
	sources, stop, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	for _, src := range sources {
		s.try(ctx, "reading "+src.name, func(ctx context.Context) error { return s.readSource(ctx, src) })
		src.Close()
	}
	for _, w := range s.config.Watches {
		s.try(ctx, "fetching "+w.Name, func(ctx context.Context) error { return s.pollWatch(ctx, w) })
	}
	if !s.NoWorker {
		for _, t := range s.scheduledTrees() {
			s.try(ctx, "fetching "+t.Name, func(ctx context.Context) error { return s.pollTree(ctx, t) })
		}
	}
	s.try(ctx, "checking the clone", s.warnOfStaleClone)
	s.try(ctx, "grouping", s.group)
	s.try(ctx, "looking for missing parts", s.fetchMissingParts)
	s.try(ctx, "working through the store", s.finishReviews)
	s.try(ctx, "sending", s.sendDue)
	s.try(ctx, "pruning", s.prune)

	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(ctx.Err(), s.firstFailure)
}

// finishReviews returns when no review is left that is running, or waits for a worker or an answer.
func (s *Service) finishReviews(ctx context.Context) error {
	for ctx.Err() == nil {
		coordinateErr := s.coordinate(ctx)
		checksErr := s.postChecks(ctx)
		if err := errors.Join(coordinateErr, checksErr); err != nil {
			return err
		}
		unfinished := 0
		err := s.store.Do(ctx, func(tx *store.Tx) {
			unfinished = len(tx.Due(store.Ready, s.Now(), 1)) + tx.Count(store.Queued) + tx.Count(store.Reviewed)
		})
		if err != nil || unfinished == 0 {
			return err
		}
		s.waitForWork(ctx)
	}
	return nil
}

// Run serves until ctx ends, or another process has taken over.
func (s *Service) Run(ctx context.Context) error {
	sources, stop, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	s.log.Info("serving", "sources", len(sources), "sending", s.config.SMTP.Send)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	renewClaim := func(ctx context.Context) error {
		err := s.claim.Renew(ctx)
		if errors.Is(err, store.ErrTakenOver) {
			cancel(err)
		}
		return err
	}
	var group sync.WaitGroup
	group.Go(func() { s.repeat(ctx, "keeping the store's lock", time.Second, renewClaim) })
	group.Go(func() { s.repeat(ctx, "pruning", time.Hour, s.prune) })
	for _, src := range sources {
		group.Go(func() { s.follow(ctx, src) })
	}
	for _, w := range s.config.Watches {
		poll := func(ctx context.Context) error { return s.pollWatch(ctx, w) }
		group.Go(func() { s.repeat(ctx, "fetching "+w.Name, w.Poll.Duration, poll) })
	}
	if !s.NoWorker {
		s.keepTrees(ctx, &group)
		s.useIdleTime(ctx, &group)
	}
	group.Go(func() { s.repeat(ctx, "checking the clone", 24*time.Hour, s.warnOfStaleClone) })
	group.Go(func() { s.repeat(ctx, "looking for missing parts", 10*time.Second, s.fetchMissingParts) })
	group.Go(func() { s.repeat(ctx, "posting checks", time.Second, s.postChecks) })
	group.Go(func() { s.repeat(ctx, "sending", time.Second, s.sendDue) })
	for ctx.Err() == nil {
		if !s.try(ctx, "working through the store", s.coordinate) {
			sleep(ctx, firstBackoff)
		}
		s.waitForWork(ctx)
	}
	group.Wait()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrTakenOver) {
		return cause
	}
	return nil
}

// try runs work, logs its error or panic, and reports whether it succeeded.
func (s *Service) try(ctx context.Context, what string, work func(context.Context) error) bool {
	err := s.catchPanic(func() error { return work(ctx) })
	s.logFailure(ctx, what, err)
	return err == nil
}

// repeat runs work again and again until ctx ends.
func (s *Service) repeat(ctx context.Context, what string, interval time.Duration, work func(context.Context) error) {
	for ctx.Err() == nil {
		if !s.try(ctx, what, work) {
			sleep(ctx, firstBackoff)
		}
		sleep(ctx, interval)
	}
}

// firstBackoff is the wait after a first failure.
const firstBackoff = 5 * time.Second

// backoff is the wait after that many failures. It doubles with each, up to an hour.
func backoff(failures int) time.Duration {
	wait := firstBackoff
	for n := 1; n < failures && wait < time.Hour; n++ {
		wait *= 2
	}
	return min(wait, time.Hour)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
