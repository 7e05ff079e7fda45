package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/service/store"
	"kvet/mail"
)

// group files new messages under their series. Each is compared only with its thread and with its
// sender's few open series, so the cost does not grow with the store.
func (s *Service) group(ctx context.Context) error {
	for more := true; more; {
		err := s.store.Do(ctx, func(tx *store.Tx) {
			batch := tx.Ungrouped(batchSize)
			more = len(batch) == batchSize
			done := map[string]bool{}
			for _, m := range batch {
				if !done[m.Envelope.ID] {
					s.groupAround(tx, m, done)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func sender(e *mail.Envelope) string { return strings.ToLower(e.From.Email) }

func (s *Service) groupAround(tx *store.Tx, m *store.Message, done map[string]bool) {
	e := &m.Envelope
	if e.Pull != nil && !e.Part() {
		r := &store.Review{
			Kind: store.Pull, State: store.Waiting, Sender: sender(e), Title: e.Subject.Title, Thread: m.Thread,
			Arrived: m.Received, Subject: store.Subject{Cover: e.ID},
		}
		tx.Save(r)
		tx.Assign(e.ID, r.ID)
		return
	}
	neighbours := tx.Thread(m.Thread)
	if e.Subject.Total > 0 {
		const recent = 8
		for _, open := range tx.Open(sender(e), e.Subject.Total, recent) {
			if open.Thread != m.Thread {
				neighbours = append(neighbours, tx.Parts(open.ID)...)
			}
		}
	}
	stored := map[string]*store.Message{}
	var messages []*mail.Message
	for _, n := range append(neighbours, m) {
		// Anyone can answer in a thread, but nobody else can add to a series.
		if sender(&n.Envelope) != sender(e) {
			n.Envelope.IsPatch, n.Envelope.Subject.Reply = false, true
		}
		stored[n.Envelope.ID], messages = n, append(messages, &mail.Message{Envelope: n.Envelope})
	}
	all, _ := mail.Assemble(messages)
	for _, series := range all { // oldest first, so a part is met in its own series before one that borrows it
		if slices.ContainsFunc(series.Messages(), func(part *mail.Message) bool { return part.ID == e.ID }) {
			s.file(tx, series, stored, done)
			return
		}
	}
	tx.Assign(e.ID, 0)
}

// file records a series, in the review that some of its parts already belong to if there is one.
func (s *Service) file(tx *store.Tx, series *mail.Series, stored map[string]*store.Message, done map[string]bool) {
	own := slices.DeleteFunc(slices.Clone(series.Messages()), func(m *mail.Message) bool {
		return series.Reroll != nil && m != series.Reroll || m.Pull != nil && !m.Part()
	})
	var r *store.Review
	var fragments []int64
	for _, m := range own {
		if id := stored[m.ID].Review; id != 0 && (r == nil || id != r.ID) && !slices.Contains(fragments, id) {
			other := tx.Review(id)
			if r == nil || open(r) && !open(other) {
				r, other = other, r
			}
			if other != nil && open(other) {
				fragments = append(fragments, other.ID)
			}
		}
	}
	if r == nil {
		r = &store.Review{Kind: store.Series, State: store.Waiting}
	}
	if open(r) {
		s.describe(r, series, own, stored)
		tx.Save(r)
		if r.Lineage == 0 {
			r.Lineage = r.ID
			tx.Save(r)
		}
	}
	for _, m := range own {
		if done[m.ID] = true; stored[m.ID].Review != r.ID {
			tx.Assign(m.ID, r.ID)
		}
	}
	for _, id := range fragments {
		if len(tx.Parts(id)) == 0 {
			tx.Forget(id)
		}
	}
}

func open(r *store.Review) bool { return r.State == store.Waiting || r.State == store.Incomplete }

func (s *Service) describe(r *store.Review, series *mail.Series, own []*mail.Message, stored map[string]*store.Message) {
	first := series.First()
	r.State, r.Sender, r.Title, r.Total, r.Thread = store.Waiting, sender(&first.Envelope), series.Title(), series.Total, stored[first.ID].Thread
	r.Subject = store.Subject{Version: series.Version, UnderPull: series.UnderPull}
	if series.Cover != nil {
		r.Subject.Cover = series.Cover.ID
	}
	for _, m := range series.Patches {
		r.Subject.Patches = append(r.Subject.Patches, m.ID)
	}
	for _, m := range own {
		if received := stored[m.ID].Received; received.After(r.Arrived) {
			r.Arrived = received
		}
	}
	policy := s.config.Policy
	coverMissing := series.Cover == nil && first.Subject.Total > 0 && len(first.Parents) > 0 && stored[first.Parents[len(first.Parents)-1]] == nil
	switch {
	case !series.Complete():
		r.Due, r.Reason = r.Arrived.Add(policy.WaitForParts.Duration), fmt.Sprintf("%d of %d patches have arrived", len(series.Patches), series.Total)
	case coverMissing:
		r.Due, r.Reason = r.Arrived.Add(policy.Settle.Duration), "its cover letter, which may name the base, has not arrived"
	case series.Reroll != nil:
		r.Due, r.Reason = r.Arrived.Add(policy.Settle.Duration), "one patch was sent anew, and more may follow"
	default:
		r.Due, r.Reason = r.Arrived, ""
	}
}

// LoadSeries reads the mail of a review.
func LoadSeries(tx *store.Tx, r *store.Review) (*mail.Series, error) {
	series := &mail.Series{Version: r.Subject.Version, Total: r.Total, UnderPull: r.Subject.UnderPull}
	var err error
	if r.Subject.Cover != "" {
		if series.Cover, err = mail.Parse(tx.Raw(r.Subject.Cover)); err != nil {
			return nil, err
		}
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
