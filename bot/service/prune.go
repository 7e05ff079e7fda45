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
	return s.pruneOlder(ctx, keep.Logs.Duration, (*store.Tx).PruneTexts)
}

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
