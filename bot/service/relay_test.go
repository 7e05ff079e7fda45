package service_test

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

// copiedTo returns a Cc header with that many numbered addresses.
func copiedTo(name string, count int) string {
	var all []string
	for n := range count {
		all = append(all, fmt.Sprint(name, n, "@example.org"))
	}
	return "Cc: " + strings.Join(all, ",\n ") + "\n"
}

// audienceSizes returns the number of recipients of each mail that has been sent.
func (b *bench) audienceSizes() []int {
	var sizes []int
	for _, m := range b.smtp.Received() {
		sizes = append(sizes, len(m.To))
	}
	return sizes
}

// The author and the list are two of the ten unknown addresses.
func TestMailToManyStrangersIsHeld(t *testing.T) {
	b := newBench(t)
	archive := lab.NewArchive(t)
	b.configure("", public, archive.Settings())
	var mailmap string
	for n := range 20 {
		mailmap += fmt.Sprintf("Developer <developer%d@example.org>\n", n)
	}
	b.tree.Git("update-ref", "refs/heads/master", b.tree.Commit("master", "people", lab.Create(".mailmap", mailmap)))
	archive.Post(
		copiedTo("stranger", 9)+b.patch("a", arm),
		copiedTo("stranger", 8)+copiedTo("developer", 20)+"Cc: broken@example, a..b@example.org\n"+b.patch("b", arm),
	)
	b.run()
	lab.Equal(t, "sent at once", b.audienceSizes(), []int{3 + 8 + 20})
	lab.Contains(t, b.states("faulty faulty"), "held until the operator approves it, as the replies would reach 11 addresses")
	b.with(func(s *service.Service) { lab.Must(t, s.Approve(t.Context(), 1)) })
	b.run()
	lab.Equal(t, "sent in all", b.audienceSizes(), []int{3 + 8 + 20, 3 + 9})
}

func TestStrangersCountOverAWholeSeries(t *testing.T) {
	b := newBench(t, public)
	parts := b.series("a", []string{arm, arm, arm})
	b.run(copiedTo("first", 8)+parts[0], copiedTo("second", 8)+parts[1], copiedTo("first", 7)+parts[2])
	lab.Equal(t, "sent", b.audienceSizes(), []int{3 + 8, 3 + 7})
}

func TestJunkDoesNotSilenceOtherAuthors(t *testing.T) {
	b := newBench(t, public, "[policy]\nmails_per_recipient_per_day = 6")
	for n := range 7 {
		b.inbox.Post(strings.ReplaceAll(b.patch(fmt.Sprint("junk ", n), arm), "<author@", fmt.Sprintf("<junk+%d@", n)))
	}
	b.run()
	lab.Equal(t, "replies to the junk", len(b.answered()), 5)
	b.query(func(tx *store.Tx) {
		lab.Contains(t, tx.Outbox().Get(7).Reason, "cap on mails about the patches of junk")
	})
	genuine := b.patch("genuine", arm)
	b.run(genuine)
	lab.Equal(t, "replies after that", b.answered()[5:], []string{lab.ID(t, genuine)})
}
