package service_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

func TestSendersTakeTurns(t *testing.T) {
	b := newBench(t, public)
	for _, title := range []string{"a1", "a2", "a3", "b1", "b2", "c1"} {
		b.inbox.Post(strings.ReplaceAll(b.patch(title, arm), "<author@", "<"+title[:1]+"@"))
	}
	b.run()
	var order []string
	for _, match := range regexp.MustCompile(`msg=reviewing .* title=(\w+)`).FindAllStringSubmatch(b.log.String(), -1) {
		order = append(order, match[1])
	}
	// Whether a2 or b2 is queued first depends on when the coordinator looks.
	slices.Sort(order[3:])
	lab.Equal(t, "order", order, []string{"a1", "b1", "c1", "a2", "a3", "b2"})
}

func TestAReviewHasATimeLimit(t *testing.T) {
	b := newBench(t, public, "[policy]\nreview_time_limit = '1ns'")
	b.run(b.patch("a", arm))
	lab.Contains(t, b.states("failed"), "cannot be reviewed within policy.review_time_limit")
	b.expect()
}

// Batches end in the middle of a series here, and each has hundreds of series of one thread.
func TestManySeriesInOneThread(t *testing.T) {
	const count = 401
	b := newBench(t, public)
	const text = "From: a@example.org\nSubject: [PATCH %d/3] fix %d\nMessage-ID: <%[2]d.%[1]d@example.org>\nReferences: <root@example.org> %[3]s\n\n" +
		"--- a/f.c\n+++ b/f.c\n@@ -1 +1 @@\n-a\n+b\n"
	for series := range count {
		for number := 1; number <= 3; number++ {
			b.inbox.Post(fmt.Sprintf(text, number, series, fmt.Sprintf("<%d.1@example.org>", series)))
		}
	}
	b.run()
	b.query(func(tx *store.Tx) {
		reviews := tx.Reviews().Newest(store.NoBound, 2*count)
		lab.Equal(t, "reviews", len(reviews), count)
		for _, r := range reviews {
			var want []string
			for number := 1; number <= 3; number++ {
				want = append(want, fmt.Sprintf("%s.%d@example.org", strings.TrimPrefix(r.Title, "fix "), number))
			}
			lab.Equal(t, r.Title, r.Subject.Patches, want)
		}
	})
}
