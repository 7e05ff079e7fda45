package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

func TestLifeOfASeries(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			b := newBench(t, public)
			if database == "postgres" {
				b.configure(fmt.Sprintf("database = %q", lab.Postgres(t)), public)
			}
			v1 := b.series("a\x01", []string{"Documentation/trace/index.rst", arm}, "--cover-letter")
			b.run(v1[2], "X: y\r\n\r\nnot mail", v1[0], "Subject: \x00\xff\nContent-Type: multipart/mixed; boundary=b\n\n--b\n")
			b.states("waiting")
			b.now = b.now.Add(3 * time.Hour)
			b.run()
			lab.Contains(t, b.states("incomplete"), "lacks number 1")
			b.run(v1[1], v1[2]+"\nA footer of another list\n")
			reply := b.expect(everyone)
			lab.Equal(t, "In-Reply-To", reply.Header.Get("In-Reply-To"), lab.ID(t, v1[2]))

			// v3 arrives before v2, which is then not worth a review.
			patches := []string{"Documentation/trace/index.rst", arm}
			b.run(append(b.series("a\x01", patches, "-v3"), b.series("a\x01", patches, "-v2")...)...)
			b.states("faulty faulty superseded")
			again := b.expect(everyone).Body
			if !strings.Contains(again, "still there: 1 error, see "+reply.Header.Get("Message-Id")) || strings.Contains(again, "MAINTAINERS") {
				t.Errorf("v3 is not answered in one line:\n%s", again)
			}
			b.run()
			b.expect()
			b.query(func(tx *store.Tx) {
				kept := tx.Messages().Unreadable(10)
				lab.Equal(t, "kept", fmt.Sprint(len(kept), string(tx.Messages().Raw(kept[1].Envelope.ID))), "2X: y\r\n\r\nnot mail")
			})
			lab.Equal(t, "by rule", strings.Count(b.page("/?rule=archcc&subsystem=arm64+port"), `href="/reviews/`), 2)
			lab.Contains(t, b.page("/?rule=arch%25"), "No series matches")
			lab.Contains(t, b.page("/metrics"), "kvet_review_seconds_count 2", `kvet_reviews{state="faulty"} 2`, `{state="withheld"} 0`, "kvet_mail_sent_total 2")
		})
	}
}

func TestPartsWithoutThreadsAndMissingCovers(t *testing.T) {
	b := newBench(t, public)
	parts := b.series("a", []string{arm, riscv}, "--no-thread")
	b.run("Message-ID: <2@example.org>\n" + parts[1])
	b.run("Message-ID: <1@example.org>\n" + parts[0])
	b.states("faulty")
	b.run(b.series("b", []string{arm, arm}, "--cover-letter")[1:]...)
	lab.Contains(t, b.states("faulty waiting"), "cover letter")
	b.now = b.now.Add(time.Hour)
	b.run()
	b.states("faulty faulty")
}

func TestStrangersCannotAddToASeries(t *testing.T) {
	b := newBench(t, public)
	parts := b.series("a", []string{arm, arm})
	b.run(parts[0], strings.Replace(parts[1], "author@example.org>\nDate", "other@example.org>\nDate", 1))
	b.states("waiting waiting")
}

func TestPrerequisitesAndFailures(t *testing.T) {
	b := newBench(t, public)
	first := b.tree.Commit("master", "first", lab.Create("Documentation/new", "1\n"))
	second := b.tree.Commit(first, "second", lab.Append("Documentation/new", "2\n"), lab.Append(arm, "4\n"))
	dependent := b.tree.Mails(first, second, "--base=master", "--to=list@example.org")[0]
	b.run(strings.Replace(strings.Replace(dependent, "second", "early", 1), "Message-Id: <", "Message-Id: <x", 1))
	lab.Contains(t, b.states("failed"), "does not apply", "prerequisite patch")
	b.expect()
	b.run(b.tree.Mails("master", first)[0], dependent)
	lab.Contains(t, b.expect(everyone).Body, "prerequisite")
}

func TestServerTrouble(t *testing.T) {
	b := newBench(t, public)
	at := func(stage string, answer error) {
		b.smtp.Trouble(func(now string) error { return map[string]error{stage: answer}[now] })
		b.now = b.now.Add(time.Hour)
	}
	at("data", lab.Code(451))
	lab.Fails(t, b.try(b.patch("a", arm)), "451")
	at("data", lab.ErrHangUp)
	lab.Fails(t, b.try(), "may or may not")
	at("", nil)
	b.run()
	b.expect(everyone)
	b.with(func(s *service.Service) { lab.Must(t, s.Approve(t.Context(), 1)) })
	b.run()
	b.expect(everyone)

	// As after a death between the server's acceptance and the record of it.
	b.query(func(tx *store.Tx) {
		m := tx.Outbox().Get(1)
		m.State = store.Sending
		tx.Outbox().Move(m, store.Sent)
	})
	b.run()
	b.expect()
	b.query(func(tx *store.Tx) { lab.Equal(t, "state", tx.Outbox().Get(1).State, store.Uncertain) })
}

func (b *bench) day(remote *lab.Repo, tag string, edits ...lab.Edit) {
	b.sent++
	base := remote.Commit("master", fmt.Sprint("mainline ", b.sent), lab.Append("Documentation/trace/index.rst", fmt.Sprintln(b.sent)))
	tip := remote.Merge(base, remote.Commit(base, "a change\n\nLink: https://example.org/1", edits...), "Merge branch 'for-next' of https://example.org/tracing.git")
	remote.Git("tag", "-f", "-a", "-m", tag, tag, tip)
}

func (b *bench) clone() *lab.Repo {
	remote := lab.Toy(b.t)
	remote.Git("fetch", "-q", b.tree.Dir, "+master:master")
	return remote
}

func TestWatchedTreeIsReportedOnce(t *testing.T) {
	b := newBench(t)
	remote, before := b.clone(), b.tree.Git("count-objects")
	b.configure("", public+"severity = 'warning'", fmt.Sprintf("[[watch]]\nurl = %q\ncc = ['next@example.org']", remote.Dir))
	b.day(remote, "next-20260101", lab.Append(riscv, "x\n"))
	b.run()
	b.states("")

	catalogue := lab.Create("Next/Trees", "tracing\tgit\thttps://example.org/tracing.git#for-next\tkeeper@example.org\n")
	b.day(remote, "next-20260102", lab.Append(arm, "x\n"), lab.Create("Documentation/a", "a\n"))
	remote.Git("tag", "-f", "next-20260102", remote.Commit("next-20260102^{}", "Add linux-next specific files", catalogue))
	lab.Run(t, "", "mv", remote.Dir, remote.Dir+".away")
	lab.Fails(t, b.try(), "fetching linux-next")
	lab.Run(t, "", "mv", remote.Dir+".away", remote.Dir)
	b.configure("", public+"severity = 'warning'", fmt.Sprintf("[[watch]]\nurl = %q\ncc = ['next@example.org']", remote.Dir))
	b.run()
	m := b.expect("author keeper arm-owner next")
	lab.Equal(t, "subject", m.Header.Get("Subject")+m.Header.Get("In-Reply-To"), "linux-next: archack warning after merge of the tracing tree")
	lab.Contains(t, m.Body, `("a change")`, "https://example.org/1")

	for _, tag := range []string{"next-20260102", "next-20260103"} { // forced, and then rebuilt
		b.run()
		b.day(remote, tag, lab.Append(arm, "x\n"), lab.Create("Documentation/a", "a\n"))
	}
	b.run()
	b.states("faulty clean clean")
	b.expect()
	lab.Equal(t, "the tree's objects", b.tree.Git("count-objects"), before)
}

func TestPullRequests(t *testing.T) {
	b := newBench(t)
	remote := b.clone()
	remote.Git("tag", "for-pull", remote.Commit("master", "a change", lab.Append(arm, "x\n")))
	server := lab.ServeGit(t, remote)
	request := func(url string) string {
		b.sent++
		return remote.PullRequest(url, fmt.Sprint("tracing ", b.sent), "for-pull")
	}
	b.configure("pull_hosts = ['git.example.org']", public+"severity = 'warning'")
	b.run(request(server.URL), request(remote.Dir), request(strings.Replace(server.URL, "//", "//git.example.org@", 1)))
	b.states("skipped skipped skipped")
	lab.Equal(t, "requests", server.Requests.Load(), 0)
	b.configure(fmt.Sprintf("pull_hosts = [%q]", server.Host), public+"severity = 'warning'")
	b.run(request(server.URL))
	lab.Contains(t, b.expect(everyone).Body, "without an ack", `("a change")`)
}

func TestPatchworkChecks(t *testing.T) {
	b := newBench(t)
	parts := b.series("a", []string{"Documentation/trace/index.rst", arm})
	server := lab.NewPatchwork(t, "arm")
	server.Ingest(lab.ID(t, parts[0]))
	site := fmt.Sprintf("[web]\nurl = 'https://kvet.example.org/'\n[patchwork]\nurl = %q\ntoken_file = 'token'", server.URL)
	b.configure("", public+"patchwork = 'arm'", site)
	lab.Write(t, b.dir+"/token", lab.Password+"\r\n")
	b.run(parts...)
	lab.Contains(t, b.expect(everyone).Body, "https://kvet.example.org/reviews/1")
	const link = " https://kvet.example.org/reviews/1"
	first := server.Checks(1)
	lab.Equal(t, "last check", first[len(first)-1], "success"+link)

	server.Ingest(lab.ID(t, parts[1]))
	b.now = b.now.Add(time.Hour)
	lab.Write(t, b.dir+"/token", "wrong")
	lab.Fails(t, b.try(), "403", "Invalid token")
	lab.Write(t, b.dir+"/token", lab.Password)
	b.now = b.now.Add(time.Hour)
	b.run()
	b.run()
	lab.Equal(t, "checks", server.Checks(2), []string{"fail" + link})
}
