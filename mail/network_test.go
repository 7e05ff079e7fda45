package mail

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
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
		f.cursor = d.Cursor
		if d.Raw != nil {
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

	all := follower{Source: &Inbox{Lore: lore, URL: archive.URL(), Mirror: t.TempDir()}}
	fresh := follower{Source: &Inbox{Lore: lore, URL: archive.URL(), Mirror: t.TempDir()}}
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

func TestAListThatStartsEmptyAndGrowsSlowly(t *testing.T) {
	archive := lab.NewArchive(t)
	inbox := &Inbox{Lore: NewLore("test", ""), URL: archive.URL(), Mirror: t.TempDir()}
	reader := follower{Source: inbox}
	reader.expect(t, false, "")
	reader.expect(t, false, "")
	for n := range maxPacks + 3 {
		archive.Post(note(n, ""))
		reader.expect(t, false, fmt.Sprint(n))
	}
	packs, err := filepath.Glob(inbox.Mirror + "/0.git/objects/pack/*.pack")
	lab.Must(t, err)
	if len(packs) == 0 || len(packs) > maxPacks/2 {
		t.Errorf("the copy has %d packs", len(packs))
	}
	misspelt := &Inbox{Lore: inbox.Lore, URL: archive.URL() + "s", Mirror: t.TempDir()}
	lab.Fails(t, misspelt.Fetch(t.Context(), "", false, nil), "not found")
}

// public-inbox itself ignores conditions, and leaves them to a cache in front of it, as here.
func TestAQuietListCostsOneRequest(t *testing.T) {
	archive := lab.NewArchive(t)
	archive.Post(note(1, ""))
	var requests atomic.Int32
	var cacheAnswers atomic.Bool
	origin := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: archive.Address})
	cache := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if cacheAnswers.Load() && r.Header.Get("If-Modified-Since") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		origin.ServeHTTP(w, r)
	}))
	defer cache.Close()
	reader := follower{Source: &Inbox{Lore: NewLore("test", ""), URL: cache.URL + "/list", Mirror: t.TempDir()}}
	reader.expect(t, true, "1")
	requests.Store(0)
	reader.expect(t, true, "")

	// The cache now misses a change, which is found all the same in the end.
	cacheAnswers.Store(true)
	archive.Post(note(2, ""))
	for range maxQuietPolls - 1 {
		reader.expect(t, true, "")
	}
	lab.Equal(t, "requests", requests.Load(), maxQuietPolls)
	before := reader.cursor
	reader.expect(t, true, "2")
	reader.cursor = before // as when the mail could not be stored
	reader.expect(t, true, "2")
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
	box := inboxAt(t, account(dovecot.Address, TLS, dovecot.CAFile))
	dovecot.Post(note(1, ""))
	all, fresh := follower{Source: box}, follower{Source: inboxAt(t, box.Server)}
	all.expect(t, true, "1")
	all.expect(t, true, "")
	fresh.expect(t, false, "")

	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	lab.Must(t, box.Wait(brief))
	lab.Fails(t, brief.Err(), "deadline") // as no mail has come

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	woken := make(chan error)
	go func() { woken <- box.Wait(ctx) }()
	time.Sleep(1100 * time.Millisecond) // so that IDLE has begun, and the next mail is of a later second
	dovecot.Post(note(2, ""), note(3, "")+strings.Repeat("x\n", MaxMessageSize/2))
	lab.Must(t, errors.Join(<-woken, ctx.Err()))
	all.expect(t, true, "2 refused")
	lab.Equal(t, "logins of the two followers", dovecot.Logins(), 2)

	// Mail that comes between a fetch and the wait ends that too.
	dovecot.Post(note(4, ""))
	lab.Must(t, errors.Join(box.Wait(ctx), ctx.Err()))

	dovecot.Renumber()
	all.expect(t, true, "1 2 refused 4")
	fresh.expect(t, false, "2 refused 4")

	silent := account(lab.Listen(t).Addr().String(), NoTLS, "")
	silent.Timeout = 50 * time.Millisecond
	for want, wrong := range map[string]Server{"certificate": account(dovecot.Address, TLS, ""), "logging in": silent} {
		lab.Fails(t, inboxAt(t, wrong).Fetch(t.Context(), "", true, nil), want)
	}
}

func account(address string, security Security, caFile string) Server {
	return Server{Address: address, Security: security, CAFile: caFile, User: lab.User, Password: lab.Password, Timeout: time.Minute}
}

func inboxAt(t *testing.T, server Server) *IMAP {
	box := &IMAP{Server: server, Mailbox: "INBOX"}
	t.Cleanup(box.Close)
	return box
}

func TestIMAPWithOAuth(t *testing.T) {
	for _, mechanism := range []string{"oauthbearer", "xoauth2"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			dovecot := lab.NewOAuthDovecot(t, mechanism)
			dovecot.Post(note(1, ""))
			token := "expired"
			box := inboxAt(t, account(dovecot.Address, TLS, dovecot.CAFile))
			box.Token = func(context.Context) (string, error) { return token, nil }
			lab.Fails(t, box.Fetch(t.Context(), "", true, nil), "logging in")
			token = lab.Token
			reader := follower{Source: box}
			reader.expect(t, true, "1")
		})
	}
}

func TestSend(t *testing.T) {
	for _, security := range []Security{StartTLS, TLS} {
		peer := lab.NewSMTP(t, security == TLS)
		client := SMTP{Server: account(peer.Address, security, peer.CAFile), Hostname: "bot.example.org"}
		send := func(trouble map[string]error, commit error) (Receipt, error) {
			peer.Trouble(func(stage string) error { return trouble[stage] })
			return client.Send(t.Context(), "f@x", []string{"a@x", "b@x", "c@x"}, []byte("Subject: s\n\n.\nend\n"), func() error { return commit })
		}
		receipt, err := send(map[string]error{"rcpt a@x": lab.Code(450), "rcpt b@x": lab.Code(550)}, nil)
		lab.Must(t, err)
		lab.Equal(t, "accepted and refused", [][]string{receipt.Accepted, receipt.Refused}, [][]string{{"c@x"}, {"b@x"}})
		lab.Fails(t, receipt.Complaint, "a@x", "450")
		got := peer.Received()[0]
		lab.Equal(t, "received", []string{got.Hostname, got.Body}, []string{"bot.example.org", ".\nend\n"})
		_, err = send(nil, nil)
		lab.Must(t, err)
		lab.Equal(t, "logins for two mails", peer.Logins(), 1)

		_, err = send(map[string]error{"data": lab.Code(451)}, nil)
		lab.Equal(t, "to be tried again", err != nil && !errors.Is(err, ErrRejected) && !errors.Is(err, ErrUncertain), true)
		_, err = send(map[string]error{"data": lab.Code(554)}, nil)
		lab.Fails(t, err, ErrRejected.Error())
		_, err = send(nil, errors.New("disk full"))
		lab.Fails(t, err, "disk full")
		_, err = send(map[string]error{"data": lab.ErrHangUp}, nil)
		lab.Fails(t, err, ErrUncertain.Error())
		lab.Equal(t, "accepted", len(peer.Received()), 3)
	}
}
