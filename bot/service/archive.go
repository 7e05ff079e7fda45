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
func (in *intake) fetchMissingParts(ctx context.Context) error {
	var lacking []*store.Review
	err := in.env.store.Do(ctx, func(tx *store.Tx) {
		for _, r := range tx.Reviews().InState(store.Waiting) {
			if ask := r.Subject.AskArchive; ask.IsZero() || ask.After(in.env.Now()) {
				continue
			}
			r = tx.Reviews().Get(r.ID) // locks it
			if r.ID != 0 {
				r.Subject.AskArchive = in.env.Now().Add(askAgainAfter)
				tx.Reviews().Save(r)
				lacking = append(lacking, r)
			}
		}
	})
	if err != nil {
		return err
	}
	for _, r := range lacking {
		parts, err := in.partsInArchive(ctx, r)
		if err != nil {
			in.env.log.Warn("looking for missing parts", "review", r.ID, "error", err)
			continue
		}
		err = in.env.store.Do(ctx, func(tx *store.Tx) {
			for _, m := range parts {
				in.storeMessage(tx, &store.Cursor{Source: in.env.config.Bot.Archive}, mail.Delivery{Raw: m.Raw})
			}
		})
		if err != nil {
			return err
		}
		in.env.wakeCoordinator()
	}
	return nil
}

// partsInArchive leaves out the rest of the thread, or its old versions would be answered too.
func (in *intake) partsInArchive(ctx context.Context, r *store.Review) ([]*mail.Message, error) {
	known := r.Subject.Cover
	if len(r.Subject.Patches) > 0 {
		known = r.Subject.Patches[0]
	}
	thread, err := bot.Lore(in.env.config).Thread(ctx, in.env.config.Bot.Archive, known)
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
