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
	sources, err = s.intake.sources()
	if err != nil {
		return nil, nil, err
	}
	s.claim, err = s.store.Claim(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.mailer.claim, s.checks.claim = s.claim, s.claim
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
	if err := s.queue.open(ctx, s.worker, !s.NoWorker); err != nil {
		return err
	}
	err := s.store.Do(ctx, func(tx *store.Tx) {
		s.mailer.markUncertain(tx)
		s.decider.reconsiderWaiting(tx)
		s.queue.requeueInterrupted(ctx, tx)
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
		s.try(ctx, "reading "+src.name, func(ctx context.Context) error { return s.intake.readSource(ctx, src) })
		src.Close()
	}
	for _, w := range s.config.Watches {
		s.try(ctx, "fetching "+w.Name, func(ctx context.Context) error { return s.fetcher.pollWatch(ctx, w) })
	}
	if !s.NoWorker {
		for _, t := range s.fetcher.scheduledTrees() {
			s.try(ctx, "fetching "+t.Name, func(ctx context.Context) error { return s.fetcher.pollTree(ctx, t) })
		}
	}
	s.try(ctx, "checking the clone", s.warnOfStaleClone)
	s.try(ctx, "grouping", s.intake.group)
	s.try(ctx, "looking for missing parts", s.intake.fetchMissingParts)
	s.try(ctx, "working through the store", s.finishReviews)
	s.try(ctx, "sending", s.mailer.sendDue)
	s.try(ctx, "pruning", s.prune)
	s.try(ctx, "listing reviews", s.UpdateListings)

	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(ctx.Err(), s.firstFailure)
}

// finishReviews returns when no review is left that is running, or waits for a worker or an answer.
func (s *Service) finishReviews(ctx context.Context) error {
	for ctx.Err() == nil {
		coordinateErr := s.coordinate(ctx)
		checksErr := s.checks.postChecks(ctx)
		if err := errors.Join(coordinateErr, checksErr); err != nil {
			return err
		}
		unfinished := 0
		err := s.store.Do(ctx, func(tx *store.Tx) {
			unfinished = len(tx.Reviews().Due(store.Ready, s.Now(), 1)) + tx.Reviews().Count(store.Queued) + tx.Reviews().Count(store.Reviewed)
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
		group.Go(func() { s.intake.follow(ctx, src) })
	}
	for _, w := range s.config.Watches {
		poll := func(ctx context.Context) error { return s.fetcher.pollWatch(ctx, w) }
		group.Go(func() { s.repeat(ctx, "fetching "+w.Name, w.Poll.Duration, poll) })
	}
	if !s.NoWorker {
		s.fetcher.keepTrees(ctx, &group)
		s.worker.scanner.useIdleTime(ctx, &group, s.WarmAfter)
	}
	group.Go(func() { s.repeat(ctx, "checking the clone", 24*time.Hour, s.warnOfStaleClone) })
	group.Go(func() { s.repeat(ctx, "looking for missing parts", 10*time.Second, s.intake.fetchMissingParts) })
	group.Go(func() { s.repeat(ctx, "posting checks", time.Second, s.checks.postChecks) })
	group.Go(func() { s.repeat(ctx, "listing reviews", 250*time.Millisecond, s.UpdateListings) })
	group.Go(func() { s.repeat(ctx, "sending", time.Second, s.mailer.sendDue) })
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

// Work takes reviews from a shared queue until ctx ends. It needs no mail credentials.
func (s *Service) Work(ctx context.Context) error {
	if !s.store.Shared {
		return errors.New("kvet worker needs a postgres:// database; with SQLite, kvet serve does the reviews itself")
	}
	if err := s.queue.open(ctx, s.worker, !s.NoWorker); err != nil {
		return err
	}
	if err := s.CheckPolicy(ctx); err != nil {
		return err
	}
	if err := s.startWorker(ctx); err != nil {
		return err
	}
	defer s.stopWorker(ctx)
	s.log.Info("waiting for reviews")
	var group sync.WaitGroup
	s.fetcher.keepTrees(ctx, &group)
	s.worker.scanner.useIdleTime(ctx, &group, s.WarmAfter)
	s.repeat(ctx, "checking the clone", 24*time.Hour, s.warnOfStaleClone)
	group.Wait()
	return nil
}

// startWorker starts to take jobs, until stopWorker is called.
func (s *Service) startWorker(ctx context.Context) error {
	if s.NoWorker {
		return nil
	}
	return s.queue.jobs.Start(context.WithoutCancel(ctx))
}

// stopWorker cancels the running review, and waits until that has been recorded.
func (s *Service) stopWorker(ctx context.Context) {
	if !s.NoWorker {
		_ = s.queue.jobs.StopAndCancel(context.WithoutCancel(ctx)) // fails only if its context ends
	}
}
