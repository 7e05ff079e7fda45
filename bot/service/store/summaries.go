package store

import (
	"cmp"
	"slices"
	"time"

	"kvet/bot/locate/summaries"
)

// The summaries are a cache that workers share, so the statements here are for PostgreSQL alone.

// versionsKept is the number of an object's summaries that are of use: those for the two ends of a
// scan, and for the starts of a backlog.
const versionsKept = 4

// Summaries are the records that workers hand to each other.
type Summaries struct{ tx *Tx }

// Get returns the newest few records under each of the keys.
func (all Summaries) Get(keys []string) []summaries.Record {
	fields := func(r *summaries.Record) []any { return []any{&r.Key, &r.Inputs, &r.Data} }
	found := rows(all.tx, fields, `SELECT newest.* FROM unnest($1::text[]) AS wanted, LATERAL (
		SELECT request, inputs, data FROM summaries WHERE request = wanted ORDER BY published DESC LIMIT $2) AS newest`,
		keys, versionsKept)
	records := make([]summaries.Record, len(found))
	for n, r := range found {
		records[n] = *r
	}
	return records
}

// Add stores records. One that is there already is replaced, as it may have been made again
// because it was damaged.
func (all Summaries) Add(records []summaries.Record, now time.Time) {
	// Workers that write their rows in one order cannot deadlock.
	order := func(a, b summaries.Record) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Inputs, b.Inputs))
	}
	records = slices.SortedFunc(slices.Values(records), order)
	records = slices.CompactFunc(records, func(a, b summaries.Record) bool { return order(a, b) == 0 })
	var keys, inputs []string
	var data [][]byte
	for _, r := range records {
		keys = append(keys, r.Key)
		inputs = append(inputs, r.Inputs)
		data = append(data, r.Data)
	}
	all.tx.exec(`INSERT INTO summaries (request, inputs, data, published)
		SELECT *, $4::bigint FROM unnest($1::text[], $2::text[], $3::bytea[])
		ON CONFLICT (request, inputs) DO UPDATE SET data = excluded.data, published = excluded.published`,
		keys, inputs, data, asSeconds(now))
}

// Prune deletes those from before then, those that Summaries no longer returns, and the oldest
// of the rest until their data fits into that many bytes. It passes over the rows that are being written.
func (all Summaries) Prune(before time.Time, size int64) {
	all.tx.exec(`WITH ranked AS (
			SELECT request, inputs, published, length(data) AS size,
			row_number() OVER (PARTITION BY request ORDER BY published DESC) AS place FROM summaries
		), useful AS (
			SELECT request, inputs, sum(size) OVER (ORDER BY published DESC, request, inputs) AS total
			FROM ranked WHERE place <= $1 AND published >= $2
		)
		DELETE FROM summaries WHERE (request, inputs) IN (
			SELECT request, inputs FROM summaries AS s
			WHERE NOT EXISTS (SELECT FROM useful WHERE request = s.request AND inputs = s.inputs AND total <= $3)
			FOR UPDATE SKIP LOCKED)`,
		versionsKept, asSeconds(before), size)
}
