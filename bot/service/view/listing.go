package view

import (
	"context"
	"fmt"

	"kvet/bot/service/store"
)

// The pages' lists and totals are kept in the store, so that no page has to read all reviews. Each review
// is listed again when it changes, and all of them when the policy does.

// roundSize keeps the store from being locked for longer than a fraction of a second.
const roundSize = 200

// UpdateListings does one round, and reports whether there was anything to do.
func UpdateListings(ctx context.Context, db *store.Store, open func(*store.Tx) View) (busy bool, err error) {
	var round store.ListingRound
	var listings []store.Listing
	err = db.Read(ctx, func(tx *store.Tx) {
		v := open(tx)
		round = tx.Listings().NextRound(fmt.Sprint(v.Policy.Digest(), v.ShowPrivate), roundSize)
		for _, id := range round.Reviews {
			listings = append(listings, v.listing(id))
		}
	})
	if err != nil || round.Idle() {
		return false, err
	}
	return true, db.Do(ctx, func(tx *store.Tx) { tx.Listings().FinishRound(round, listings) })
}

func (v View) listing(id int64) store.Listing {
	if r := v.Review(id); r.ID != 0 {
		return store.Listing{Lists: listsOf(r.Summary), Counts: v.countsOf(r)}
	}
	var answersToCommands counts
	if id == 0 && v.ShowPrivate {
		for _, state := range store.MailStates {
			answersToCommands.add(MailsIn(state), v.Tx.Outbox().CountAnswersToCommands(state))
		}
	}
	return store.Listing{Counts: answersToCommands}
}
