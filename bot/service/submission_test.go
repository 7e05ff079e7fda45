package service_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

var subjectHeader = regexp.MustCompile(`(?m)^Subject: .*$`)

func withSubject(text, subject string) string {
	return subjectHeader.ReplaceAllLiteralString(text, "Subject: "+subject)
}

// under makes the mail an answer to another.
func (b *bench) under(parent, subject, text string) string {
	return "In-Reply-To: " + lab.ID(b.t, parent) + "\n" + withSubject(text, subject)
}

func TestEveryDiffOnAListGetsADecision(t *testing.T) {
	b := newBench(t)
	archive := lab.NewArchive(t)
	b.configure("", public, archive.Settings())
	submission := b.patch("a", arm)
	bootLoader := b.tree.Commit("master", "a board", lab.Create("arch/arm64/cpu/board.c", "1\n"))
	archive.Post(
		submission,
		withSubject(b.patch("b", arm), "Oops since last week"),
		withSubject(b.patch("c", arm), `Patch "a" has been added to the 6.12-stable tree`),
		withSubject(b.patch("d", arm), "[PATCH v2 DO NOT MERGE] a"),
		b.under(submission, "Re: [PATCH] a", b.patch("e", arm)),
		b.tree.Mails("master", bootLoader, "--to=list@example.org")[0],
		strings.ReplaceAll(b.patch("f", arm), "kernel/ftrace.c", "cpu/start.S"),
	)
	b.run()
	reasons := strings.Split(b.states("faulty skipped skipped skipped skipped skipped skipped"), "\n")
	for n, want := range []string{"1 mail written", "a report", "a notice", "not for merging", "a suggestion", "no file of the tree", "no file of the tree"} {
		lab.Contains(t, reasons[n], want)
	}
	lab.Equal(t, "answered", b.expect(everyone).Header.Get("In-Reply-To"), lab.ID(t, submission))
}

func TestAHackInASeriesIsNotAnswered(t *testing.T) {
	b := newBench(t, public)
	for _, first := range []string{"Documentation/trace/index.rst", arm} {
		parts := b.series(first, []string{first, arm})
		b.run(parts[0], withSubject(parts[1], "[PATCH 2/2] DO NOT MERGE: a test"))
	}
	lab.Contains(t, b.states("faulty faulty"), "says that it is not for merging")
	lab.Contains(t, b.expect(everyone).Header.Get("Subject"), "1/2")
}

func TestACommandUnderASuggestionIsForTheSeries(t *testing.T) {
	b := newBench(t, public)
	submission := b.patch("a", arm)
	suggestion := b.under(submission, "Re: [PATCH] a", b.patch("b", arm))
	b.run(submission, suggestion)
	b.command("author", lab.ID(t, suggestion), "mute", "done")
	b.query(func(tx *store.Tx) { lab.Equal(t, "muted", tx.Decisions().Value(store.Muted, "1"), "yes") })
}

// withExtra returns a faulty patch, and a faulty "2/1" that applies only on top of it.
func (b *bench) withExtra() (first, extra string) {
	parts := b.series("a", []string{arm, arm})
	return withSubject(parts[0], "[PATCH 1/1] a"), withSubject(parts[1], "[PATCH 2/1] b")
}

// answered returns the IDs of the mails that have been answered.
func (b *bench) answered() []string {
	var ids []string
	for _, m := range b.smtp.Received() {
		ids = append(ids, m.Header.Get("In-Reply-To"))
	}
	return ids
}

func TestAnExtraPatchGoesOnTopOfItsSeries(t *testing.T) {
	for _, order := range []string{"in order", "the extra one first", "while the first reply waits"} {
		t.Run(order, func(t *testing.T) {
			b := newBench(t, public)
			first, extra := b.withExtra()
			switch order {
			case "in order":
				b.run(first)
				b.run(extra)
			case "the extra one first":
				b.run(extra)
				b.run(first)
			default:
				b.smtp.Trouble(func(string) error { return lab.Code(451) })
				lab.Fails(t, b.try(first, extra), "451")
				b.smtp.Trouble(nil)
			}
			b.now = b.now.Add(time.Hour)
			b.run()
			b.states("faulty faulty")
			lab.Equal(t, "answered", b.answered(), []string{lab.ID(t, first), lab.ID(t, extra)})
		})
	}
}

func TestAStrangersExtraPatchIsOnlyRecorded(t *testing.T) {
	b := newBench(t, public)
	first, extra := b.withExtra()
	b.run(first, strings.Replace(extra, "author@example.org>\nDate", "other@example.org>\nDate", 1))
	b.now = b.now.Add(3 * time.Hour)
	b.run()
	lab.Contains(t, b.states("faulty incomplete"), "lacks number 1")
	b.expect(everyone)
}

func TestAHugeBinaryPatchFailsForItsSize(t *testing.T) {
	if testing.Short() {
		t.Skip("has git pack 65 MiB")
	}
	b := newBench(t, public)
	blob := lab.Create("arch/arm64/firmware.bin", strings.Repeat("\x00", 65<<20))
	b.run(b.tree.Mails("master", b.tree.Commit("master", "a", blob))...)
	lab.Contains(t, b.states("failed"), "unpack to more than 64 MiB")
}
