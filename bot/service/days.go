package service

import (
	"slices"

	"kvet/bot/service/store"
)

// The days of a watched tree are scanned one at a time and in order. Each scan starts where the last
// recorded one ended, so it also covers the days before it that have no result.

const (
	// attemptsPerDay are made at a scan before it gives way to a later day. They take most of an hour.
	attemptsPerDay = 10
	// mostFailedScans may fail for good from one start. The cause is then likely to lie in the difference
	// from that start, and no scan from there would ever succeed.
	mostFailedScans = 3
)

func (q *queue) isDayOfWatchedTree(r *store.Review) bool {
	_, watched := q.env.watchNamed(r.Sender)
	return r.Kind == store.Scan && watched
}

// takeTurn reports whether a scan is to be queued now, and if so sets its start. A scan never goes stale.
func (q *queue) takeTurn(tx *store.Tx, r *store.Review) bool {
	earlier := tx.Scans().Before(r)
	for _, other := range earlier {
		if !other.State.InProgress() {
			continue
		}
		r.Reason = "waiting for the scan of " + other.Title
		if other.State == store.Ready {
			r.Due = other.Due
		}
		return false
	}
	if len(earlier) > 0 {
		r.Subject.Old = scannedUpTo(earlier)
	}
	if r.Attempt == 0 {
		r.Reason = ""
	}
	if r.Attempt >= attemptsPerDay && slices.ContainsFunc(tx.Scans().After(r), isWaitingDay) {
		q.env.leaveToNextScan(r, r.Reason)
		return false
	}
	return true
}

func isWaitingDay(r *store.Review) bool { return r.State.InProgress() && !r.Subject.Late }

// scannedUpTo returns the tag from which the next scan starts, given those that have ended, oldest first.
// The position is not stored apart from the scans, so no crash can make the two disagree.
func scannedUpTo(scans []*store.Review) store.Tag {
	position := scans[0].Subject.Old
	failures := 0
	for _, r := range scans {
		if r.State == store.Failed && r.Subject.Old == position {
			failures++
		}
		unscanned := r.State == store.Failed || r.State == store.Superseded
		if !unscanned || failures == mostFailedScans {
			position = r.Subject.New
			failures = 0
		}
	}
	return position
}

func (e *env) leaveToNextScan(r *store.Review, why string) {
	e.conclude(r, store.Superseded, "left to the next scan: "+why)
}
