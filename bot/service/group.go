package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/service/store"
	"kvet/mail"
)

// group files new messages under their series. Each is compared only with its thread and with its
// sender's few open series, so the cost does not grow with the store.
func (in *intake) group(ctx context.Context) error {
	limit := batchSize
	for {
		var batch []*store.Message
		err := in.env.catchPanic(func() error {
			return in.env.store.Do(ctx, func(tx *store.Tx) {
				batch = tx.Messages().Ungrouped(limit)
				in.groupBatch(tx, batch)
			})
		})
		panicked := errors.Is(err, errPanic)
		switch {
		case panicked && len(batch) > 1:
			limit = 1 // to find the message that is to blame
		case panicked && len(batch) == 1:
			if err := in.setAside(ctx, batch[0], err); err != nil {
				return err
			}
			limit = batchSize
		case err != nil || len(batch) < limit:
			return err
		}
	}
}

// groupBatch assembles each thread once for each sender, however many of the messages are in it.
func (in *intake) groupBatch(tx *store.Tx, batch []*store.Message) {
	type key struct{ thread, sender string }
	keyOf := func(m *store.Message) key { return key{m.Thread, sender(&m.Envelope)} }
	parts := map[key][]*store.Message{}
	for _, m := range batch {
		if m.Envelope.Part() {
			parts[keyOf(m)] = append(parts[keyOf(m)], m)
		}
	}
	for _, m := range batch {
		switch {
		case isPullRequest(&m.Envelope):
			fileAlone(tx, m, store.Pull, store.Waiting, "")
		case m.Envelope.ReplyWithDiff:
			fileAlone(tx, m, store.Reply, store.Skipped, "it is a reply, so its diff is a suggestion")
		case parts[keyOf(m)] != nil:
			in.groupParts(tx, parts[keyOf(m)])
			delete(parts, keyOf(m))
		}
	}
}

// setAside keeps a message out of all grouping, and lists it among those that cannot be read.
func (in *intake) setAside(ctx context.Context, m *store.Message, cause error) error {
	problem := fmt.Sprintf("<%s> cannot be grouped: %v", m.Envelope.ID, cause)
	in.env.log.Warn("kept a message that cannot be read", "source", m.Source, "problem", problem)
	return in.env.store.Do(ctx, func(tx *store.Tx) { tx.Messages().MarkUnreadable(m.Envelope.ID, problem) })
}

func sender(e *mail.Envelope) string { return strings.ToLower(e.From.Email) }

// messagesByID holds stored messages under their Message-IDs.
type messagesByID map[string]*store.Message

// groupParts files the new patches and covers that one sender has posted in one thread.
func (in *intake) groupParts(tx *store.Tx, parts []*store.Message) {
	stored := messagesByID{}
	var messages []*mail.Message
	for _, related := range relatedMessages(tx, parts) {
		e := &related.Envelope
		if stored[e.ID] != nil {
			continue
		}
		// Anyone can answer in a thread, but nobody else can add to a series.
		if sender(e) != sender(&parts[0].Envelope) {
			e.IsPatch = false
			e.Subject.Reply = true
		}
		stored[e.ID] = related
		messages = append(messages, &mail.Message{Envelope: *e})
	}
	isNew := map[string]bool{}
	for _, m := range parts {
		isNew[m.Envelope.ID] = true
	}
	// Every part is in a series of its own. One that only borrows it may have been waiting for it too.
	all, _ := mail.Assemble(messages)
	for _, series := range all {
		if slices.ContainsFunc(series.Messages(), func(m *mail.Message) bool { return isNew[m.ID] }) {
			in.fileSeries(tx, series, stored)
		}
	}
}

// isPullRequest is false for a pull request that is also the cover letter of a numbered series.
func isPullRequest(e *mail.Envelope) bool { return e.Pull != nil && !e.Part() }

// fileAlone gives a message that is part of no series a review of its own.
func fileAlone(tx *store.Tx, m *store.Message, kind store.Kind, state store.State, reason string) {
	r := &store.Review{
		Kind:    kind,
		State:   state,
		Reason:  reason,
		Sender:  sender(&m.Envelope),
		Title:   m.Envelope.Subject.Title,
		Thread:  m.Thread,
		Arrived: m.Received,
		Subject: store.Subject{Cover: m.Envelope.ID},
	}
	tx.Reviews().Save(r)
	tx.Messages().Assign(m.Envelope.ID, r.ID)
}

// relatedMessages returns the parts, and the messages that may be of one series with any of them.
// Some may be there twice.
func relatedMessages(tx *store.Tx, parts []*store.Message) []*store.Message {
	const maxOpenSeries = 8
	last := parts[len(parts)-1]
	related := tx.Messages().ThreadAround(last)
	// The parts of a series may have been sent without threading.
	searched := map[int]bool{}
	for _, m := range parts {
		total := m.Envelope.Subject.Total
		if total == 0 || searched[total] {
			continue
		}
		searched[total] = true
		for _, r := range tx.Reviews().OpenSeries(sender(&m.Envelope), total, maxOpenSeries) {
			if r.Thread != m.Thread {
				related = append(related, tx.Messages().Parts(r.ID)...)
			}
		}
	}
	return append(related, parts...)
}
