package view

import (
	"fmt"
	"slices"
	"strings"

	"kvet/bot/service/store"
)

// WithFindings is the result that selects all reviews with errors or warnings.
const WithFindings = "faulty or warnings"

// A Query selects reviews by what is shown of them, so that it tells no more than that. Its zero fields select all.
type Query struct {
	Kind                    store.Kind
	Subsystem, Result, Rule string
}

// list is the name under which the store has the reviews that match.
func (q Query) list() string {
	return fmt.Sprint(q.Kind, "|", strings.ToLower(q.Subsystem), "|", q.Result, "|", q.Rule)
}

// listsOf returns the lists of all the queries that the review matches.
func listsOf(r Summary) []string {
	results := []string{"", r.Result}
	if r.State == store.Faulty {
		results = append(results, WithFindings)
	}
	var lists []string
	for _, subsystem := range append([]string{""}, r.Subsystems...) {
		for _, result := range results {
			for _, rule := range append([]string{""}, r.Rules...) {
				lists = append(lists, Query{Subsystem: subsystem, Result: result, Rule: rule}.list())
			}
		}
	}
	if r.Kind == store.Scan {
		lists = append(lists, Query{Kind: r.Kind}.list())
	}
	return lists[1:] // the list of all reviews is the store itself
}

// Newest returns the newest reviews that match and have an ID below that one.
func (v View) Newest(q Query, before int64, limit int) []*Review {
	var found []*Review
	for {
		batch := v.candidates(q, before, limit)
		for _, r := range batch {
			// A list may be a moment behind the review, or minutes behind a change of the policy.
			if shown := v.show(r); q == (Query{}) || slices.Contains(listsOf(shown.Summary), q.list()) {
				found = append(found, shown)
			}
			if len(found) == limit {
				return found
			}
			before = r.ID
		}
		if len(batch) < limit {
			return found
		}
	}
}

func (v View) candidates(q Query, before int64, limit int) []*store.Review {
	if q == (Query{}) {
		return v.Tx.Reviews().Newest(before, limit)
	}
	return v.Tx.Listings().Listed(q.list(), before, limit)
}
