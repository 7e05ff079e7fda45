package service

import (
	"context"
	"errors"
	"time"

	"kvet/bot/service/store"
)

// batchSize is the most rows that one transaction works through.
const batchSize = 500

// coordinate moves everything in the store as far on as it can go without waiting. A step that fails
// does not hold up the others.
func (s *Service) coordinate(ctx context.Context) error {
	var errs []error
	errs = append(errs, s.intake.group(ctx))
	errs = append(errs, s.commands.runCommands(ctx, s.LookupTXT))
	errs = append(errs, s.advance(ctx, store.Queued, s.queue.checkLease))
	errs = append(errs, s.advance(ctx, store.Waiting, s.decider.triage))
	errs = append(errs, s.advance(ctx, store.Ready, s.queue.enqueue))
	errs = append(errs, s.advance(ctx, store.Reviewed, s.decider.answer))
	return errors.Join(errs...)
}

// waitForWork waits for at most a second, as neither due times nor other processes can wake it.
func (s *Service) waitForWork(ctx context.Context) {
	select {
	case <-s.wake:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}

// A stage takes a review out of its state, or gives it a later due time. Its caller saves the review.
type stage func(ctx context.Context, tx *store.Tx, r *store.Review)

// advance runs a stage on every review that is in the state and due.
func (s *Service) advance(ctx context.Context, state store.State, run stage) error {
	for {
		var batch []*store.Review
		var current int64
		err := s.catchPanic(func() error {
			return s.store.Do(ctx, func(tx *store.Tx) {
				batch = s.due(tx, state)
				for _, due := range batch {
					current = due.ID
					// An earlier one of the batch may have superseded it.
					r := tx.Reviews().Get(due.ID)
					if r.State == state {
						run(ctx, tx, r)
						tx.Reviews().Save(r)
					}
				}
			})
		})
		if errors.Is(err, errPanic) && current != 0 {
			if err := s.failReview(ctx, current, err); err != nil {
				return err
			}
			continue // with the rest of the batch, which was rolled back
		}
		if err != nil || len(batch) < batchSize {
			return err
		}
	}
}

func (s *Service) due(tx *store.Tx, state store.State) []*store.Review {
	if state == store.Ready {
		return tx.Reviews().NextTurns(s.Now(), batchSize)
	}
	return tx.Reviews().Due(state, s.Now(), batchSize)
}

func (s *Service) failReview(ctx context.Context, id int64, cause error) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		r := tx.Reviews().Get(id)
		s.conclude(r, store.Failed, cause.Error())
		tx.Reviews().Save(r)
	})
}
