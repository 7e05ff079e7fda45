package service_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/bot/service/web"
	"kvet/config"
	"kvet/mail"
)

// A bench is a bot on the toy kernel, where a patch to arch/arm64 that does not reach its owner is an error.
type bench struct {
	t     *testing.T
	tree  *lab.Repo
	inbox *lab.Mailbox
	smtp  *lab.SMTP
	dir   string
	now   time.Time
	log   bytes.Buffer
	key   ed25519.PublicKey
	read  int // the mails that expect has seen
	sent  int
}

const (
	arm     = "arch/arm64/kernel/ftrace.c"
	riscv   = "arch/riscv/kernel/setup.c"
	armPort = "[[subsystem]]\nentry = 'arm64 port'\n"
	public  = armPort + "mode = 'public'\n"
	// everyone gets a public reply to a patch that went to list@example.org.
	everyone = "author list arm-owner"
)

func newBench(t *testing.T, tables ...string) *bench {
	t.Parallel()
	b := &bench{t: t, tree: lab.Toy(t), inbox: lab.NewMailbox(t), smtp: lab.NewSMTP(t, false), dir: t.TempDir(), now: time.Now()}
	key, private, err := ed25519.GenerateKey(nil)
	lab.Must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	lab.Must(t, err)
	lab.Write(t, b.dir+"/dkim.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	b.key = key
	b.configure("", tables...)
	return b
}

// configure writes the file. Its tables follow [smtp], so the first may add keys to that.
func (b *bench) configure(top string, tables ...string) {
	build := fmt.Sprintf("[build]\ncache = %q", b.dir+"/cache")
	lab.Config(b.t, b.dir, b.tree.Dir, top, append([]string{build, b.inbox.Settings(), b.smtp.Settings()}, tables...)...)
}

func (b *bench) lookup(name string) ([]string, error) {
	if !strings.HasPrefix(name, "s._domainkey.") {
		return nil, errors.New("no such name")
	}
	return []string{"v=DKIM1; k=ed25519; p=" + base64.StdEncoding.EncodeToString(b.key)}, nil
}

func (b *bench) with(work func(*service.Service)) {
	c, err := config.Load(b.dir + "/kvet.toml")
	lab.Must(b.t, err)
	s, err := service.Open(b.t.Context(), c, slog.New(slog.NewTextHandler(&b.log, nil)))
	lab.Must(b.t, err)
	defer s.Close()
	s.Now, s.LookupTXT = func() time.Time { return b.now }, b.lookup
	work(s)
}

func (b *bench) query(work func(*store.Tx)) {
	b.with(func(s *service.Service) { lab.Must(b.t, s.Store().Do(b.t.Context(), work)) })
}

// page returns what a stranger is shown at a path.
func (b *bench) page(path string) string {
	w := httptest.NewRecorder()
	b.with(func(s *service.Service) {
		_ = s.UpdateListings(b.t.Context()) // if it fails, so does the page
		web.Handler(s).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	})
	return fmt.Sprint(w.Code, " ", w.Body)
}

func (b *bench) try(mails ...string) (err error) {
	b.inbox.Post(mails...)
	b.with(func(s *service.Service) { err = s.Once(b.t.Context()) })
	return err
}

func (b *bench) run(mails ...string) {
	b.t.Helper()
	lab.Must(b.t, b.try(mails...))
}

// expect checks who got each mail since the last call, and returns the last of them.
func (b *bench) expect(recipients ...string) (last lab.Received) {
	b.t.Helper()
	var got []string
	for _, last = range b.smtp.Received()[b.read:] {
		got = append(got, strings.ReplaceAll(strings.Join(last.To, " "), "@example.org", ""))
		b.read++
	}
	lab.Equal(b.t, "recipients", got, recipients)
	return last
}

// states checks the state of each review, oldest first, and returns their reasons.
func (b *bench) states(want string) (reasons string) {
	b.t.Helper()
	got := ""
	b.query(func(tx *store.Tx) {
		for _, r := range tx.Reviews().Newest(store.NoBound, 100) {
			got, reasons = " "+string(r.State)+got, r.Reason+"\n"+reasons
		}
	})
	lab.Equal(b.t, "states, with the reasons\n"+reasons, strings.TrimSpace(got), want)
	return reasons
}

// series returns mail with one patch for each list of files.
func (b *bench) series(title string, patches []string, options ...string) []string {
	tip := "master"
	for n, files := range patches {
		var edits []lab.Edit
		for file := range strings.FieldsSeq(files) {
			b.sent++
			edits = append(edits, lab.Append(file, fmt.Sprintln(b.sent)))
		}
		tip = b.tree.Commit(tip, title+strings.Repeat(" more", n), edits...)
	}
	return b.tree.Mails("master", tip, append(options, "--to=list@example.org")...)
}

func (b *bench) patch(title, files string, options ...string) string {
	return b.series(title, []string{files}, options...)[0]
}

// letter writes an answer, signed for a domain unless that is "".
func (b *bench) letter(from, domain, parent, body string) string {
	b.sent++
	b.now = b.now.Add(time.Second)
	text := fmt.Sprintf("From: %s@example.org\nDate: %s\nSubject: Re: x\nMessage-ID: <%d@example.org>\nIn-Reply-To: %s\n\n%s\n", from, b.now.Format(time.RFC1123Z), b.sent, parent, body)
	if domain == "" {
		return text
	}
	signer, err := mail.NewSigner(b.dir+"/dkim.pem", domain, "s")
	lab.Must(b.t, err)
	signed, err := signer.Sign([]byte(text))
	lab.Must(b.t, err)
	return string(signed)
}

// outcome has the bot read a command, and returns what came of it.
func (b *bench) outcome(text string) (outcome string) {
	b.run(text)
	b.query(func(tx *store.Tx) {
		for _, c := range tx.Commands().Newest(1) {
			if strings.ReplaceAll(string(c.Raw), "\r", "") == strings.ReplaceAll(text, "\r", "") {
				outcome = c.Outcome
			}
		}
	})
	return outcome
}

// command checks the outcome of a signed command, and that its sender is told of it before any other mail goes out.
func (b *bench) command(from, parent, line, want string) {
	b.t.Helper()
	b.read = len(b.smtp.Received())
	lab.Contains(b.t, b.outcome(b.letter(from, "example.org", parent, "#kvet "+line)), want)
	ack := b.smtp.Received()[b.read]
	b.read++
	lab.Equal(b.t, "acknowledged to", ack.To, []string{from + "@example.org"})
	lab.Contains(b.t, ack.Body, want)
}

var findingID = regexp.MustCompile(`ID\s+([0-9a-f]{12})`)
