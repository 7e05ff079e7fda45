package service

import (
	"context"
	"slices"
	"time"

	"kvet/bot"
	"kvet/bot/service/store"
	"kvet/mail"
)

// The archive holds the mail of all lists. The bot does without whatever it cannot get from there, so
// trouble with it is only a warning.

// askAgainAfter is the pause between two requests for the same missing parts.
const askAgainAfter = 30 * time.Minute

// fetchMissingParts completes the series of which some parts went only to lists that the bot does not follow.
func (s *Service) fetchMissingParts(ctx context.Context) error {
	var lacking []*store.Review
	err := s.store.Do(ctx, func(tx *store.Tx) {
		for _, r := range tx.InState(store.Waiting) {
			if ask := r.Subject.AskArchive; ask.IsZero() || ask.After(s.Now()) {
				continue
			}
			r = tx.Review(r.ID) // locks it
			if r.ID != 0 {
				r.Subject.AskArchive = s.Now().Add(askAgainAfter)
				tx.Save(r)
				lacking = append(lacking, r)
			}
		}
	})
	if err != nil {
		return err
	}
	for _, r := range lacking {
		parts, err := s.partsInArchive(ctx, r)
		if err != nil {
			s.log.Warn("looking for missing parts", "review", r.ID, "error", err)
			continue
		}
		err = s.store.Do(ctx, func(tx *store.Tx) {
			for _, m := range parts {
				s.storeMessage(tx, s.config.Bot.Archive, mail.Delivery{Raw: m.Raw})
			}
		})
		if err != nil {
			return err
		}
		s.wakeCoordinator()
	}
	return nil
}

// partsInArchive leaves out the rest of the thread, or its old versions would be answered too.
func (s *Service) partsInArchive(ctx context.Context, r *store.Review) ([]*mail.Message, error) {
	known := r.Subject.Cover
	if len(r.Subject.Patches) > 0 {
		known = r.Subject.Patches[0]
	}
	thread, err := bot.Lore(s.config).Thread(ctx, s.config.Bot.Archive, known)
	if err != nil {
		return nil, err
	}
	thread = slices.DeleteFunc(thread, func(m *mail.Message) bool { return sender(&m.Envelope) != r.Sender })
	all, _ := mail.Assemble(thread)
	for _, series := range all {
		parts := ownParts(series)
		if slices.ContainsFunc(parts, func(m *mail.Message) bool { return m.ID == known }) {
			return parts, nil
		}
	}
	return nil, nil
}

// storedPrerequisites returns the patches that the series names by patch-id, as far as the store has them.
func storedPrerequisites(tx *store.Tx, series *mail.Series) *mail.Series {
	all := series.Base().Prerequisites
	found := &mail.Series{}
	for _, p := range all[:min(len(all), mail.MaxPatches)] {
		if p.Kind != mail.ByPatchID {
			continue
		}
		stored := tx.WithPatchID(p.ID)
		if m, err := loadMessage(tx, stored.Envelope.ID); err == nil {
			found.Patches = append(found.Patches, m)
		}
	}
	return found
}

// fetchPrerequisites adds to the series at hand those that the archive has.
func (s *Service) fetchPrerequisites(ctx context.Context, t *task, atHand []*mail.Series) []*mail.Series {
	const maxRequests = 20 // each brings a whole thread
	requests := 0
	_, missing := t.series.FindPrerequisites(atHand)
	for _, p := range t.series.Base().Prerequisites {
		if len(missing) == 0 || requests == maxRequests {
			break
		}
		if p.Find(atHand) != nil {
			continue
		}
		requests++
		messages, err := bot.Lore(s.config).Prerequisite(ctx, s.config.Bot.Archive, p)
		if err != nil {
			s.log.Warn("looking for a prerequisite", "review", t.review.ID, "error", err)
		}
		fetched, _ := mail.Assemble(messages)
		atHand = append(atHand, fetched...)
		_, missing = t.series.FindPrerequisites(atHand)
		if slices.Contains(missing, p) {
			break // the rest would be of no use
		}
	}
	return atHand
}
