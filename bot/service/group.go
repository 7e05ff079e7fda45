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
func (s *Service) group(ctx context.Context) error {
	for {
		var batch []*store.Message
		var current *store.Message
		err := s.catchPanic(func() error {
			return s.store.Do(ctx, func(tx *store.Tx) {
				batch = tx.Ungrouped(batchSize)
				filed := map[string]bool{}
				for _, m := range batch {
					current = m
					if filed[m.Envelope.ID] {
						continue
					}
					for _, part := range s.groupMessage(tx, m) {
						filed[part.ID] = true
					}
				}
			})
		})
		if errors.Is(err, errPanic) && current != nil {
			if err := s.setAside(ctx, current, err); err != nil {
				return err
			}
			continue // with the rest of the batch, which was rolled back
		}
		if err != nil || len(batch) < batchSize {
			return err
		}
	}
}

// setAside keeps a message out of all grouping, and lists it among those that cannot be read.
func (s *Service) setAside(ctx context.Context, m *store.Message, cause error) error {
	problem := fmt.Sprintf("<%s> cannot be grouped: %v", m.Envelope.ID, cause)
	s.log.Warn("kept a message that cannot be read", "source", m.Source, "problem", problem)
	return s.store.Do(ctx, func(tx *store.Tx) { tx.MarkUnreadable(m.Envelope.ID, problem) })
}

func sender(e *mail.Envelope) string { return strings.ToLower(e.From.Email) }

// messagesByID holds stored messages under their Message-IDs.
type messagesByID map[string]*store.Message

// groupMessage files a message, and returns all parts of its series that it has filed with it.
func (s *Service) groupMessage(tx *store.Tx, m *store.Message) []*mail.Message {
	e := &m.Envelope
	switch {
	case isPullRequest(e):
		fileAlone(tx, m, store.Pull, store.Waiting, "")
		return nil
	case e.ReplyWithDiff:
		fileAlone(tx, m, store.Reply, store.Skipped, "it is a reply, so its diff is a suggestion")
		return nil
	}
	stored := messagesByID{}
	var messages []*mail.Message
	for _, related := range append(relatedMessages(tx, m), m) {
		// Anyone can answer in a thread, but nobody else can add to a series.
		if sender(&related.Envelope) != sender(e) {
			related.Envelope.IsPatch = false
			related.Envelope.Subject.Reply = true
		}
		stored[related.Envelope.ID] = related
		messages = append(messages, &mail.Message{Envelope: related.Envelope})
	}
	// A series that borrows the message may have been waiting for it too.
	var filed []*mail.Message
	all, _ := mail.Assemble(messages)
	for _, series := range all {
		if slices.ContainsFunc(series.Messages(), func(part *mail.Message) bool { return part.ID == e.ID }) {
			filed = append(filed, s.fileSeries(tx, series, stored)...)
		}
	}
	return filed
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
	tx.Save(r)
	tx.Assign(m.Envelope.ID, r.ID)
}

// relatedMessages returns the messages that may be of the same series as m.
func relatedMessages(tx *store.Tx, m *store.Message) []*store.Message {
	const maxOpenSeries = 8
	related := tx.Thread(m.Thread)
	total := m.Envelope.Subject.Total
	if total == 0 {
		return related
	}
	// The parts of a series may have been sent without threading.
	for _, r := range tx.OpenSeries(sender(&m.Envelope), total, maxOpenSeries) {
		if r.Thread != m.Thread {
			related = append(related, tx.Parts(r.ID)...)
		}
	}
	return related
}

// fileSeries records a series, in the review that some of its parts already belong to if there is
// one. It returns the parts that now belong to that review.
func (s *Service) fileSeries(tx *store.Tx, series *mail.Series, stored messagesByID) []*mail.Message {
	parts := ownParts(series)
	existing := reviewsOf(tx, parts, stored)
	r := chooseReview(existing)
	if r.Open() {
		describeSeries(r, series, stored)
		s.scheduleTriage(r, series, stored)
		tx.Save(r)
		if r.Lineage == 0 {
			r.Lineage = r.ID // which a new review has only once it is saved
			tx.Save(r)
		}
	}
	for _, m := range parts {
		if stored[m.ID].Review != r.ID {
			tx.Assign(m.ID, r.ID)
		}
	}
	// Parts that seemed to be of different series have now turned out to be of one.
	for _, other := range existing {
		if other.ID != r.ID && other.Open() && len(tx.Parts(other.ID)) == 0 {
			tx.Delete(other.ID)
		}
	}
	return parts
}

// ownParts leaves out the messages that belong to another review: those that a follow-up borrows
// from an earlier series, and a pull request that serves as the cover letter.
func ownParts(series *mail.Series) []*mail.Message {
	var parts []*mail.Message
	for _, m := range series.Messages() {
		borrowed := series.Followup != nil && m != series.Followup
		if !borrowed && !isPullRequest(&m.Envelope) {
			parts = append(parts, m)
		}
	}
	return parts
}

// reviewsOf returns the reviews that the parts belong to so far.
func reviewsOf(tx *store.Tx, parts []*mail.Message, stored messagesByID) []*store.Review {
	var reviews []*store.Review
	seen := map[int64]bool{}
	for _, m := range parts {
		id := stored[m.ID].Review
		if id != 0 && !seen[id] {
			seen[id] = true
			reviews = append(reviews, tx.Review(id))
		}
	}
	return reviews
}

// chooseReview prefers a review that is past waiting for parts, so that no series is reviewed twice.
func chooseReview(existing []*store.Review) *store.Review {
	for _, r := range existing {
		if !r.Open() {
			return r
		}
	}
	if len(existing) > 0 {
		return existing[0]
	}
	return &store.Review{Kind: store.Series, State: store.Waiting}
}

// describeSeries copies into the review what is known of the series so far.
func describeSeries(r *store.Review, series *mail.Series, stored messagesByID) {
	first := series.First()
	r.Sender = sender(&first.Envelope)
	r.Title = series.Title()
	r.Total = series.Total
	r.Thread = stored[first.ID].Thread
	r.Subject = store.Subject{Version: series.Version, UnderPull: series.UnderPull}
	if series.Cover != nil {
		r.Subject.Cover = series.Cover.ID
	}
	for _, m := range series.Patches {
		r.Subject.Patches = append(r.Subject.Patches, m.ID)
	}
	for _, m := range series.Messages() {
		if received := stored[m.ID].Received; received.After(r.Arrived) {
			r.Arrived = received
		}
	}
}

// scheduleTriage decides how long the review waits for more mail.
func (s *Service) scheduleTriage(r *store.Review, series *mail.Series, stored messagesByID) {
	waits := s.config.Policy
	first := series.First()
	answersUnknownMail := first.InReplyTo() != "" && stored[first.InReplyTo()] == nil
	coverMissing := series.Cover == nil && first.Subject.Total > 0 && answersUnknownMail
	r.State = store.Waiting
	switch {
	case !series.Complete():
		r.Due = r.Arrived.Add(waits.WaitForParts.Duration)
		r.Reason = fmt.Sprintf("%d of %d patches have arrived", len(series.Patches), series.Total)
	case coverMissing:
		r.Due = r.Arrived.Add(waits.Settle.Duration)
		r.Reason = "its cover letter, which may name the base, has not arrived"
	case series.Followup != nil:
		r.Due = r.Arrived.Add(waits.Settle.Duration)
		r.Reason = "one patch was sent on its own, and more may follow"
	default:
		r.Due = r.Arrived
		r.Reason = ""
	}
}

// LoadSeries reads the mail of a review.
func LoadSeries(tx *store.Tx, r *store.Review) (*mail.Series, error) {
	series := &mail.Series{Version: r.Subject.Version, Total: r.Total, UnderPull: r.Subject.UnderPull}
	if r.Subject.Cover != "" {
		cover, err := mail.Parse(tx.Raw(r.Subject.Cover))
		if err != nil {
			return nil, err
		}
		series.Cover = cover
	}
	for _, id := range r.Subject.Patches {
		m, err := mail.Parse(tx.Raw(id))
		if err != nil {
			return nil, err
		}
		series.Patches = append(series.Patches, m)
	}
	return series, nil
}
