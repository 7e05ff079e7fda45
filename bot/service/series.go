package service

import (
	"fmt"

	"kvet/bot/service/store"
	"kvet/mail"
)

// fileSeries records a series, in the review that some of its parts already belong to if there is one.
func (in *intake) fileSeries(tx *store.Tx, series *mail.Series, stored messagesByID) {
	parts := ownParts(series)
	existing := reviewsOf(tx, parts, stored)
	r := chooseReview(existing)
	if r.Open() {
		describeSeries(r, series, stored)
		in.scheduleTriage(r, series, stored)
		tx.Reviews().Save(r)
		if r.Lineage == 0 {
			r.Lineage = r.ID // which a new review has only once it is saved
			tx.Reviews().Save(r)
		}
	}
	for _, m := range parts {
		if stored[m.ID].Review != r.ID {
			tx.Messages().Assign(m.ID, r.ID)
		}
	}
	// Parts that seemed to be of different series have now turned out to be of one.
	for _, other := range existing {
		if other.ID != r.ID && other.Open() && len(tx.Messages().Parts(other.ID)) == 0 {
			tx.Reviews().Delete(other.ID)
		}
	}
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
			reviews = append(reviews, tx.Reviews().Get(id))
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
func (in *intake) scheduleTriage(r *store.Review, series *mail.Series, stored messagesByID) {
	waits := in.env.config.Policy
	first := series.First()
	answersUnknownMail := first.InReplyTo() != "" && stored[first.InReplyTo()] == nil
	coverMissing := series.Cover == nil && first.Subject.Total > 0 && answersUnknownMail
	r.State = store.Waiting
	if !series.Complete() || coverMissing {
		// The parts have some time to come by themselves, and the archive some to answer.
		r.Subject.AskArchive = r.Arrived.Add(min(waits.Settle.Duration, waits.WaitForParts.Duration) / 2)
	}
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
