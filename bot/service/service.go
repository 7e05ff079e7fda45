// Package service is the bot: it takes in mail, has series reviewed, and sends the replies.
//
// Each stage reads its work from the store and records its result there in one transaction, so the
// process may die at any moment. Only the worker builds; all other stages run in the one kvet serve.
package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"kvet/bot"
	"kvet/bot/review/report"
	"kvet/bot/service/patchwork"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/mail"
)

// A Service is the bot, ready to run.
type Service struct {
	// Now and LookupTXT stand for the clock and the DNS.
	Now       func() time.Time
	LookupTXT mail.LookupTXT
	// NoWorker leaves the reviews to kvet worker processes.
	NoWorker bool

	config    *config.Config
	log       *slog.Logger
	store     *store.Store
	voice     report.Voice
	jobs      *river.Client[*sql.Tx]
	owners    ownersCache
	smtp      *mail.Server
	signer    *mail.Signer
	patchwork *patchwork.Client
	// wake tells the coordinator that there is work.
	wake chan struct{}

	mu      sync.Mutex
	trouble error // the first thing that went wrong, for the exit status of a single run
}

// Open opens the store. The caller must Close the service.
func Open(ctx context.Context, c *config.Config, log *slog.Logger) (*Service, error) {
	db, err := store.Open(ctx, c.Database, c.State)
	if err != nil {
		return nil, err
	}
	s := &Service{Now: time.Now, LookupTXT: net.LookupTXT, config: c, log: log, store: db, voice: bot.Voice(c), wake: make(chan struct{}, 1)}
	s.voice.Commands = true
	return s, nil
}

// Close closes the store.
func (s *Service) Close() error { return s.store.Close() }

// Config returns the service's configuration.
func (s *Service) Config() *config.Config { return s.config }

// Log returns the service's logger.
func (s *Service) Log() *slog.Logger { return s.log }

// Store returns the service's store.
func (s *Service) Store() *store.Store { return s.store }

// complain logs a failure that the bot outlives.
func (s *Service) complain(ctx context.Context, what string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	s.log.Error(what, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble == nil {
		s.trouble = fmt.Errorf("%s: %w", what, err)
	}
}

func (s *Service) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// start checks all that can be checked before any mail is touched.
func (s *Service) start(ctx context.Context) (sources []source, stop func(), err error) {
	if err := s.config.Serviceable(); err != nil {
		return nil, nil, err
	}
	if s.NoWorker && !s.store.Shared {
		return nil, nil, errors.New("separate workers need a postgres:// database")
	}
	if err := s.CheckPolicy(ctx); err != nil {
		return nil, nil, err
	}
	if sources, err = s.sources(); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(s.setUpSending(), s.setUpChecks()); err != nil {
		return nil, nil, err
	}
	release, err := s.store.Claim(ctx)
	if err != nil {
		return nil, nil, err
	}
	stopJobs, err := s.startJobs(ctx, !s.NoWorker, s.recover)
	if err != nil {
		return nil, nil, errors.Join(err, release())
	}
	return sources, func() {
		stopJobs()
		_ = release() // as exiting would
	}, nil
}

// Once reads each source to its end, finishes the work that this brings, and returns. A bad message
// is no error, but a source, build or mail server that failed is.
func (s *Service) Once(ctx context.Context) error {
	sources, stop, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	for _, src := range sources {
		s.complain(ctx, "reading "+src.name, s.takeIn(ctx, src))
	}
	for _, w := range s.config.Watches {
		s.complain(ctx, "fetching "+w.Name, s.look(ctx, w))
	}
	for ctx.Err() == nil {
		busy := 0
		err := errors.Join(s.coordinate(ctx), s.postChecks(ctx), s.store.Do(ctx, func(tx *store.Tx) { busy = tx.Count(store.Queued) + tx.Count(store.Reviewed) }))
		if s.complain(ctx, "working through the store", err); err != nil || busy == 0 {
			break
		}
		s.pause(ctx)
	}
	s.complain(ctx, "sending", s.flush(ctx))
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(ctx.Err(), s.trouble)
}

// Run serves until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	sources, stop, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	s.log.Info("serving", "sources", len(sources), "sending", s.config.SMTP.Send)
	var group sync.WaitGroup
	for _, src := range sources {
		group.Go(func() { s.follow(ctx, src) })
	}
	for _, w := range s.config.Watches {
		group.Go(func() {
			s.repeat(ctx, "fetching "+w.Name, w.Poll.Duration, func(ctx context.Context) error { return s.look(ctx, w) })
		})
	}
	group.Go(func() { s.repeat(ctx, "posting checks", time.Second, s.postChecks) })
	group.Go(func() { s.repeat(ctx, "sending", time.Second, s.flush) })
	for ctx.Err() == nil {
		err := s.coordinate(ctx)
		if s.complain(ctx, "working through the store", err); err != nil {
			sleep(ctx, retryAfter)
		}
		s.pause(ctx)
	}
	group.Wait()
	return nil
}

// retryAfter is the first wait after a failure.
const retryAfter = 5 * time.Second

// backoff is the wait before a further attempt.
func backoff(attempt int) time.Duration {
	return min(retryAfter<<min(max(attempt-1, 0), 10), time.Hour)
}

func (s *Service) repeat(ctx context.Context, what string, every time.Duration, work func(context.Context) error) {
	for ; ctx.Err() == nil; sleep(ctx, every) {
		if err := work(ctx); err != nil {
			s.complain(ctx, what, err)
			sleep(ctx, retryAfter)
		}
	}
}

func (s *Service) pause(ctx context.Context) {
	select {
	case <-s.wake:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// coordinate moves everything in the store as far on as it can go without waiting.
func (s *Service) coordinate(ctx context.Context) error {
	return errors.Join(
		s.group(ctx), s.obey(ctx), s.rescue(ctx),
		s.eachDue(ctx, store.Waiting, s.triage), s.eachDue(ctx, store.Ready, s.enqueue), s.eachDue(ctx, store.Reviewed, s.answer),
	)
}

// A stage takes a review out of its state, or gives it a later due time.
type stage func(ctx context.Context, tx *store.Tx, r *store.Review)

const batchSize = 500

func (s *Service) eachDue(ctx context.Context, state store.State, advance stage) error {
	for more := true; more; {
		err := s.store.Do(ctx, func(tx *store.Tx) {
			due := tx.Due(state, s.Now(), batchSize)
			more = len(due) == batchSize
			for _, r := range due {
				// An earlier one of the batch may have superseded it.
				if r = tx.Review(r.ID); r.State == state {
					s.guard(r, func() { advance(ctx, tx, r) })
					tx.Save(r)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// guard keeps a bug that one series trips over from stopping all the others, start after start.
func (s *Service) guard(r *store.Review, work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			s.conclude(r, store.Failed, fmt.Sprint("a bug in kvet: ", cause))
		}
	}()
	work()
}

// conclude gives a review a state that it rests in.
func (s *Service) conclude(r *store.Review, state store.State, reason string) {
	r.State, r.Reason = state, reason
	level := slog.LevelInfo
	if state == store.Skipped {
		level = slog.LevelDebug
	}
	s.log.Log(context.Background(), level, string(state), "review", r.ID, "title", r.Title, "reason", reason)
}
