// Package service is the bot: it takes in mail, has series reviewed, and sends the replies.
//
// Each stage reads its work from the store and records its result there in one transaction, so the
// process may die at any moment. Only the worker builds; all other stages run in the one kvet serve.
//
// A series passes through these files in order: intake.go, group.go, series.go, triage.go, jobs.go,
// worker.go, bases.go, review.go, answer.go, selection.go, outbox.go and send.go. run.go starts them all.
// A day of a watched tree passes through watch.go, days.go, jobs.go, worker.go, scan.go and announce.go.
// exchange.go and batch.go share it among workers, and idle.go and backlog.go do what it has left.
package service

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"golang.org/x/sync/semaphore"

	"kvet/bot"
	"kvet/bot/report"
	"kvet/bot/review"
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
	// WarmAfter is how long a worker must have been free before it summarises a whole day.
	WarmAfter time.Duration

	config    *config.Config
	log       *slog.Logger
	store     *store.Store
	claim     *store.Claim // while it serves
	voice     report.Voice
	jobs      *river.Client[*sql.Tx]
	people    peopleCache
	smtp      *mail.SMTP
	signer    *mail.Signer
	patchwork *patchwork.Client
	// openingMirror keeps two goroutines from creating the same one.
	openingMirror sync.Mutex
	// fetching lets one kept tree be fetched at a time, so that none downloads what another is bringing.
	fetching *semaphore.Weighted
	// lastVainSearch is when all trees were last fetched for a base that none of them had.
	lastVainSearch time.Time
	// wake tells the coordinator that there is work.
	wake chan struct{}

	// These are the worker's.
	reviewer      review.Reviewer
	workload      workload
	failedBatches int // in a row

	mu           sync.Mutex
	firstFailure error // decides the exit status of a single run
}

// Open opens the store. The caller must Close the service.
func Open(ctx context.Context, c *config.Config, log *slog.Logger) (*Service, error) {
	db, err := store.Open(ctx, c.Database, c.State)
	if err != nil {
		return nil, err
	}
	voice := bot.Voice(c)
	voice.Commands = true
	return &Service{
		Now:       time.Now,
		LookupTXT: net.LookupTXT,
		WarmAfter: defaultWarmAfter,
		config:    c,
		log:       log,
		store:     db,
		voice:     voice,
		fetching:  semaphore.NewWeighted(1),
		wake:      make(chan struct{}, 1),
		workload:  workload{lastBusy: time.Now()},
	}, nil
}

// Close closes the store.
func (s *Service) Close() error { return s.store.Close() }

// Config returns the service's configuration.
func (s *Service) Config() *config.Config { return s.config }

// Log returns the service's logger.
func (s *Service) Log() *slog.Logger { return s.log }

// Store returns the service's store.
func (s *Service) Store() *store.Store { return s.store }

// logFailure logs a failure that the bot outlives. It does nothing if err is nil, or if the bot is
// being stopped.
func (s *Service) logFailure(ctx context.Context, what string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	s.log.Error(what, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstFailure == nil {
		s.firstFailure = fmt.Errorf("%s: %w", what, err)
	}
}
