package store

import "slices"

// A Listing is what one review adds to the pages' lists and totals. It is stored as JSON.
type Listing struct {
	Lists  []string
	Counts []Count
}

// A Count is a review's share of a total.
type Count struct {
	Total string
	Value int64
}

// Listings are what the pages' lists and totals are read from.
type Listings struct{ tx *Tx }

// outdate asks for a review to be listed again. It only adds a row, so it waits for no other transaction.
func (all Listings) outdate(review int64) {
	all.tx.exec("INSERT INTO unlisted (review_id) VALUES ($1)", review)
}

// A ListingRound is some of the reviews that are to be listed again.
type ListingRound struct {
	Reviews []int64

	changes []int64
	// from and to say how far the listing of all reviews has got, before and after the round.
	from, to listedFor
}

type listedFor struct {
	settings string
	next     int64
}

// Idle reports whether there is nothing to do.
func (r ListingRound) Idle() bool { return len(r.Reviews) == 0 && r.from == r.to }

func (all Listings) listedFor() listedFor {
	fields := func(l *listedFor) []any { return []any{&l.settings, &l.next} }
	return *first(rows(all.tx, fields, "SELECT settings, next_id FROM listed_for"))
}

// NextRound returns the reviews that have changed, and then the newest of those that were listed
// for other settings.
func (all Listings) NextRound(settings string, limit int) ListingRound {
	round := ListingRound{from: all.listedFor()}
	type change struct{ id, review int64 }
	fields := func(c *change) []any { return []any{&c.id, &c.review} }
	for _, c := range rows(all.tx, fields, "SELECT id, review_id FROM unlisted ORDER BY id LIMIT $1", 10*limit) {
		if !slices.Contains(round.Reviews, c.review) {
			if len(round.Reviews) == limit {
				break
			}
			round.Reviews = append(round.Reviews, c.review)
		}
		round.changes = append(round.changes, c.id)
	}
	round.to = round.from
	if round.from.settings != settings {
		round.to = listedFor{settings, value[int64](all.tx, "SELECT coalesce(max(id), 0) FROM reviews")}
	}
	for ; round.to.next >= 0 && len(round.Reviews) < limit; round.to.next-- {
		round.Reviews = append(round.Reviews, round.to.next)
	}
	return round
}

// FinishRound stores a listing for each of the round's reviews, unless another process was quicker.
func (all Listings) FinishRound(round ListingRound, listings []Listing) {
	const advance = "UPDATE listed_for SET settings = $1, next_id = $2 WHERE settings = $3 AND next_id = $4"
	if !all.tx.exec(advance, round.to.settings, round.to.next, round.from.settings, round.from.next) {
		return
	}
	gains := map[string]int64{}
	for n, id := range round.Reviews {
		old := all.replace(id, listings[n])
		for _, c := range old.Counts {
			gains[c.Total] -= c.Value
		}
		for _, c := range listings[n].Counts {
			gains[c.Total] += c.Value
		}
	}
	for name, gain := range gains {
		if gain != 0 {
			all.tx.exec("INSERT INTO totals VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = totals.value + $2", name, gain)
		}
	}
	for _, id := range round.changes {
		all.tx.exec("DELETE FROM unlisted WHERE id = $1", id)
	}
}

func (all Listings) replace(review int64, l Listing) (old *Listing) {
	old = first(rows(all.tx, func(l *Listing) []any { return []any{asJSON(l)} }, "SELECT content FROM listings WHERE review_id = $1", review))
	if slices.Equal(old.Lists, l.Lists) && slices.Equal(old.Counts, l.Counts) {
		return old
	}
	for _, name := range old.Lists {
		all.tx.exec("DELETE FROM lists WHERE name = $1 AND review_id = $2", name, review)
	}
	for _, name := range l.Lists {
		all.tx.exec("INSERT INTO lists VALUES ($1, $2) ON CONFLICT DO NOTHING", name, review)
	}
	all.tx.exec("INSERT INTO listings VALUES ($1, $2) ON CONFLICT (review_id) DO UPDATE SET content = $2", review, asJSON(&l))
	return old
}

// Listed returns the newest reviews of a list whose IDs are below that one.
func (all Listings) Listed(list string, before int64, limit int) []*Review {
	return all.tx.Reviews().where(`WHERE id IN (SELECT review_id FROM lists WHERE name = $1 AND review_id < $2 ORDER BY review_id DESC LIMIT $3)
		ORDER BY id DESC`, list, before, limit)
}

// Total returns the sum of all listings' shares of a total.
func (all Listings) Total(name string) int64 {
	return value[int64](all.tx, "SELECT value FROM totals WHERE name = $1", name)
}
