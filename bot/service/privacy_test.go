package service_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"kvet/bot"
	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/bot/service/web"
	"kvet/rules"
)

// The bot runs twice on the same mail, but for one private submission that is clean only the first time.
func TestNothingPublicTellsAPrivateResult(t *testing.T) {
	const private = armPort + "mode = 'private'\nseverity = 'warning'\n"
	type submissions func(*bench) (top, clean, other string)
	patches := func(b *bench) (top, clean, other string) {
		clean = b.patch("secret", arm, "--cc=arm-owner@example.org", "--cc=quiet@example.org")
		return "", clean, strings.Replace(clean, "arm-owner@", "somebody@", 1)
	}
	for name, c := range map[string]struct {
		tables string
		submissions
	}{
		"private":          {private, patches},
		"moderated":        {armPort + "mode = 'moderated'\n", patches},
		"a quiet list":     {public + "[policy]\nno_public_replies = ['quiet@example.org']\n", patches},
		"author opted out": {public + "[policy]\nopted_out = ['author@example.org']\n", patches},
		"does not apply": {private, func(b *bench) (top, clean, other string) {
			_, clean, _ = patches(b)
			return "", clean, strings.NewReplacer("\n two\n", "\n none\n", "\nindex ", "\nindex f").Replace(clean)
		}},
		"pull request": {private, func(b *bench) (top, clean, other string) {
			remote := b.clone()
			remote.Git("tag", "acked", remote.Commit("master", "a\n\nAcked-by: <arm-owner@example.org>", lab.Append(arm, "x\n")))
			remote.Git("tag", "unacked", remote.Commit("master", "a", lab.Append(arm, "x\n")))
			server := lab.ServeGit(b.t, remote)
			top = fmt.Sprintf("pull_hosts = [%q]", server.Host)
			return top, remote.PullRequest(server.URL, "secret", "acked"), remote.PullRequest(server.URL, "secret", "unacked")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			top, clean, other := c.submissions(b)
			open := strings.ReplaceAll(b.patch("open", riscv), "author@", "another@")
			var replyID string
			b.with(func(s *service.Service) {
				replyID = bot.Voice(s.Config()).MessageID(strings.Trim(lab.ID(t, clean), "<>"))
			})
			recheck := b.letter("author", "example.org", "<"+replyID+">", "#kvet recheck")
			start := b.now

			live := func(submission string) (store.State, map[string]string) {
				lab.Must(t, os.RemoveAll(b.dir+"/state"))
				b.inbox = lab.NewMailbox(t)
				b.configure(top, "[[subsystem]]\nentry = 'RISC-V PORT'\nmode = 'public'", c.tables)
				for n, text := range []string{submission, recheck, open} {
					b.now = start.Add(time.Duration(n) * time.Hour)
					b.run(text)
				}
				var state store.State
				b.query(func(tx *store.Tx) {
					state = tx.Reviews().Peek(1).State
					r := tx.Reviews().Get(2)
					r.Seconds = 1 // as the public review does not take the same time twice
					tx.Reviews().Save(r)
				})
				return state, b.readEverything(lab.ID(t, clean), replyID)
			}
			cleanState, ifClean := live(clean)
			otherState, ifNot := live(other)
			if cleanState != store.Clean || otherState == store.Clean {
				t.Fatalf("the results are %s and %s", cleanState, otherState)
			}
			lab.Contains(t, ifNot["/reviews/2/mail/1"], "200", "arch/riscv is changed")
			lab.Contains(t, ifNot["/"], "secret", "withheld")
			for _, path := range slices.Sorted(maps.Keys(ifClean)) {
				lab.Equal(t, path, ifNot[path], ifClean[path])
			}
		})
	}
}

// readEverything returns the whole answer to each request that a stranger could think of.
func (b *bench) readEverything(messageIDs ...string) map[string]string {
	queries := []string{"", "before=2", "subsystem=arm64+port", "state=warnings", "state=withheld", "state=faulty+or+warnings"}
	for _, state := range store.States {
		queries = append(queries, "state="+string(state))
	}
	for _, rule := range rules.All {
		queries = append(queries, "rule="+rule.Name)
	}
	for _, id := range messageIDs {
		queries = append(queries, "id="+url.QueryEscape(id))
	}
	paths := []string{"/", "/next", "/api/next", "/subsystems", "/api/subsystems", "/metrics", "/healthz"}
	for _, query := range queries {
		paths = append(paths, "/?"+query, "/api/reviews?"+query)
	}
	for n := 1; n <= 12; n++ {
		paths = append(paths, fmt.Sprint("/api/reviews/", n))
		for _, part := range []string{"", "/config", "/log", "/fix/1", "/mail/1", "/mail/2"} {
			paths = append(paths, fmt.Sprint("/reviews/", n, part))
		}
	}
	answers := map[string]string{}
	b.with(func(s *service.Service) {
		lab.Must(b.t, s.UpdateListings(b.t.Context()))
		site := web.Handler(s)
		for _, path := range paths {
			w := httptest.NewRecorder()
			site.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			answers[path] = strings.ReplaceAll(fmt.Sprint(w.Code, w.Header(), w.Body), b.inbox.Address, "the mailbox")
		}
	})
	return answers
}

func TestAPublicSeriesDoesNotQuoteAPrivateFaultOfItsBase(t *testing.T) {
	b, _ := newStubBench(t)
	const header = "include/linux/api.h"
	user := "#include <linux/api.h>\nint %s = API + %s;\n"
	b.tree.Git("update-ref", "refs/heads/master", b.tree.Commit("master", "Add users", lab.Create(header, "#define API 1\n"),
		lab.Append("drivers/driver.c", fmt.Sprintf(user, "secret", "SECRET_SLIP")), lab.Append("kernel/limit.c", fmt.Sprintf(user, "open", "1"))))
	b.configure("", core, "[[subsystem]]\npaths = ['drivers/']\nmode = 'private'")
	b.run(b.tree.Mails("master", b.tree.Commit("master", "a", lab.Create(header, "#define API 2\n"), lab.BareReturn("kernel/math.c")), "--to=list@example.org")...)
	body := b.expect(authorsList).Body
	lab.Contains(t, body, "drivers/driver.c: the reason is withheld")
	pages := b.readEverything()
	lab.Contains(t, pages["/reviews/1/log"], "kernel/limit.o")
	lacks(t, fmt.Sprint(body, pages), "SECRET_SLIP")
}
