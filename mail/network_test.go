package mail

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
)

func note(n int, more string) string {
	return fmt.Sprintf("From: a@example.org\nTo: list@example.org\nDate: %s\nSubject: note %d\nMessage-ID: <n/%[2]d@example.org>\n%s\nFrom me\n",
		time.Now().Format(time.RFC1123Z), n, more)
}

// A follower reads a source as the bot does.
type follower struct {
	Source
	cursor string
}

func (f *follower) expect(t *testing.T, backlog bool, want string) {
	t.Helper()
	var titles []string
	lab.Must(t, f.Fetch(t.Context(), f.cursor, backlog, func(d Delivery) error {
		if f.cursor = d.Cursor; d.Raw != nil {
			titles = append(titles, strings.TrimPrefix(parse(t, string(d.Raw)).Title, "note "))
		}
		if d.Refused != "" {
			titles = append(titles, "refused")
		}
		return nil
	}))
	lab.Equal(t, "delivered", strings.Join(titles, " "), want)
}

func TestPublicInbox(t *testing.T) {
	archive, lore := lab.NewArchive(t), NewLore("test", "")
	lore.UseForGit()
	archive.Post(note(1, ""), note(2, "In-Reply-To: <n/1@example.org>\n"))
	thread, err := lore.Thread(t.Context(), archive.URL(), "n/2@example.org")
	lab.Must(t, err)
	lab.Equal(t, "thread", fmt.Sprint(len(thread), strings.TrimSpace(thread[0].Description)), "2From me")
	_, err = lore.Thread(t.Context(), archive.URL(), "none@example.org")
	lab.Fails(t, err, "has no message")

	all := follower{Source: &Inbox{lore, archive.URL(), t.TempDir()}}
	fresh := follower{Source: &Inbox{lore, archive.URL(), t.TempDir()}}
	all.expect(t, true, "1 2")
	fresh.expect(t, false, "")
	archive.Post(note(3, ""))
	archive.RollOver(note(4, ""))
	for _, f := range []*follower{&all, &fresh} {
		f.expect(t, false, "3 4")
		f.expect(t, false, "")
		lab.Equal(t, "epoch", f.cursor[:2], "1 ")
	}
}

func TestLoreManners(t *testing.T) {
	busy := []int{429, 503}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lab.Equal(t, "agent", r.UserAgent(), "kvet/1.0 (me@example.org)")
		switch {
		case strings.Contains(r.URL.Path, "silent"):
			<-r.Context().Done()
		case len(busy) > 0:
			w.WriteHeader(busy[0])
			busy = busy[1:]
		default:
			_, _ = w.Write([]byte("<html>Are you human?"))
		}
	}))
	defer server.Close()
	lore := NewLore("1.0", "me@example.org")
	lore.Backoff = time.Millisecond
	_, err := lore.Thread(t.Context(), server.URL, "a@b")
	lab.Fails(t, err, "challenge for bots")
	lore.Timeout = 50 * time.Millisecond
	_, err = lore.Thread(t.Context(), server.URL, "silent@b")
	lab.Fails(t, err, "silent@b")
}

func TestDovecot(t *testing.T) {
	dovecot := lab.NewDovecot(t)
	box := &IMAP{Server{dovecot.Address, TLS, dovecot.CAFile, lab.User, lab.Password, time.Minute}, "INBOX"}
	dovecot.Post(note(1, ""))
	all, fresh := follower{Source: box}, follower{Source: box}
	all.expect(t, true, "1")
	all.expect(t, true, "")
	fresh.expect(t, false, "")

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	woken := make(chan error)
	go func() { woken <- box.Wait(ctx, all.cursor) }()
	time.Sleep(1100 * time.Millisecond) // so that IDLE has begun, and the next mail is of a later second
	dovecot.Post(note(2, ""), note(3, "")+strings.Repeat("x\n", MaxMessageSize/2))
	lab.Must(t, errors.Join(<-woken, ctx.Err()))
	all.expect(t, true, "2 refused")

	dovecot.Renumber()
	all.expect(t, true, "1 2 refused")
	fresh.expect(t, false, "2 refused")

	for want, wrong := range map[string]Server{
		"certificate": {dovecot.Address, TLS, "", lab.User, lab.Password, time.Minute},
		"logging in":  {lab.Listen(t).Addr().String(), NoTLS, "", lab.User, lab.Password, 50 * time.Millisecond},
	} {
		lab.Fails(t, (&IMAP{wrong, "INBOX"}).Fetch(t.Context(), "", true, nil), want)
	}
}

func TestSend(t *testing.T) {
	for _, security := range []Security{StartTLS, TLS} {
		peer := lab.NewSMTP(t, security == TLS)
		server := Server{peer.Address, security, peer.CAFile, lab.User, lab.Password, time.Minute}
		send := func(stage string, trouble, commit error) ([]string, error) {
			peer.Trouble(func(at string) error { return map[string]error{stage: trouble}[at] })
			return server.Send(t.Context(), "f@example.org", []string{"a@example.org", "b@example.org"}, []byte("Subject: s\n\n.\nend\n"), func() error { return commit })
		}
		refused, err := send("rcpt a@example.org", lab.Code(550), nil)
		lab.Equal(t, "one refused", fmt.Sprint(refused, err, peer.Received()[0].Body), "[a@example.org] <nil>.\nend\n")
		_, err = send("data", lab.Code(451), nil)
		lab.Equal(t, "to be tried again", err != nil && !errors.Is(err, ErrRejected) && !errors.Is(err, ErrUncertain), true)
		_, err = send("data", lab.Code(554), nil)
		lab.Fails(t, err, ErrRejected.Error())
		_, err = send("", nil, errors.New("disk full"))
		lab.Fails(t, err, "disk full")
		_, err = send("data", lab.ErrHangUp, nil)
		lab.Fails(t, err, ErrUncertain.Error())
		lab.Equal(t, "accepted", len(peer.Received()), 2)
	}
}
