package service

import (
	"context"
	"time"

	"kvet/bot/service/store"
)

// prune drops what is older than the configuration wants kept.
func (s *Service) prune(ctx context.Context) error {
	keep := s.config.Retention
	if err := s.pruneOlder(ctx, keep.Mail.Duration, (*store.Tx).PruneMail); err != nil {
		return err
	}
	if err := s.pruneOlder(ctx, keep.Logs.Duration, pruneTexts); err != nil {
		return err
	}
	if !s.store.Shared {
		return nil
	}
	var oldestSummary time.Time
	if keep.Summaries.Duration > 0 {
		oldestSummary = s.Now().Add(-keep.Summaries.Duration)
	}
	return s.store.Do(ctx, func(tx *store.Tx) {
		tx.Batches().Prune(s.Now().Add(-abandonedAfter))
		tx.Summaries().Prune(oldestSummary, keep.SummariesSize.Bytes)
	})
}

// abandonedAfter is when a batch is taken to be of a leader that died, and whose tree was never scanned again.
const abandonedAfter = 7 * 24 * time.Hour

func (s *Service) pruneOlder(ctx context.Context, age time.Duration, pruneSome func(*store.Tx, time.Time) bool) error {
	if age == 0 {
		return nil
	}
	before := s.Now().Add(-age)
	for more := true; more; {
		if err := s.store.Do(ctx, func(tx *store.Tx) { more = pruneSome(tx, before) }); err != nil {
			return err
		}
	}
	return nil
}

func pruneTexts(tx *store.Tx, before time.Time) (more bool) { return tx.Texts().Prune(before) }
