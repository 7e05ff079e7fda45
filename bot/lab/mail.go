package lab

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/mail"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Listen opens a loopback port until the test ends.
func Listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

var quiet = log.New(io.Discard, "", 0)

// A Mailbox is an IMAP server in memory, without TLS, for tests that are not about IMAP.
type Mailbox struct {
	Address string
	user    *imapmemserver.User
	t       testing.TB
}

// NewMailbox starts one.
func NewMailbox(t testing.TB) *Mailbox {
	l := Listen(t)
	store := imapmemserver.New()
	m := &Mailbox{l.Addr().String(), imapmemserver.NewUser(User, Password), t}
	Must(t, m.user.Create("INBOX", nil))
	store.AddUser(m.user)
	server := imapserver.New(&imapserver.Options{
		InsecureAuth: true, Logger: quiet,
		NewSession: func(*imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			return store.NewSession(), nil, nil
		},
	})
	go func() { _ = server.Serve(l) }()
	return m
}

// Post delivers mail to the inbox.
func (m *Mailbox) Post(mails ...string) {
	for _, text := range mails {
		_, err := m.user.Append("INBOX", strings.NewReader(text), &imap.AppendOptions{})
		Must(m.t, err)
	}
}

// A Received is a mail that the SMTP server has accepted.
type Received struct {
	To     []string
	Header mail.Header
	Body   string
	Raw    []byte
	// Hostname is what the client said in EHLO.
	Hostname string
}

// An SMTP is a server that demands TLS and a login, and keeps what it accepts.
type SMTP struct {
	Address, CAFile string

	mu       sync.Mutex
	received []Received
	trouble  func(stage string) error
	open     bool
	logins   int
}

// ErrHangUp, from a trouble function at the stage "data", accepts the mail and closes the connection without saying so.
var ErrHangUp = errors.New("hang up")

// NewSMTP starts one that speaks STARTTLS or, with implicit, TLS from the start.
func NewSMTP(t testing.TB, implicit bool) *SMTP {
	l := Listen(t)
	cert := NewCertificate(t, t.TempDir())
	s := &SMTP{Address: l.Addr().String(), CAFile: cert.File}
	server := smtp.NewServer(smtp.BackendFunc(s.greet))
	server.TLSConfig = cert.Server
	server.ErrorLog = quiet
	if implicit {
		l = tls.NewListener(l, cert.Server)
	}
	go func() { _ = server.Serve(l) }()
	return s
}

// greet refuses "EHLO localhost" as strict servers do, before STARTTLS too, unless that is this machine's name.
func (s *SMTP) greet(c *smtp.Conn) (smtp.Session, error) {
	if own, _ := os.Hostname(); c.Hostname() == "localhost" && own != "localhost" {
		return nil, Code(504)
	}
	return &session{SMTP: s, conn: c}, nil
}

// Logins returns how often a client has logged in.
func (s *SMTP) Logins() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins
}

// Trouble sets what the server answers at the stages "mail", "rcpt ADDRESS" and "data".
func (s *SMTP) Trouble(answer func(stage string) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = answer
}

// Open makes the server take mail without a login.
func (s *SMTP) Open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = true
}

// Code is an SMTP answer for Trouble.
func Code(code int) error { return &smtp.SMTPError{Code: code, Message: "as the test wishes"} }

// Received returns all that was accepted so far.
func (s *SMTP) Received() []Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

type session struct {
	*SMTP
	conn     *smtp.Conn
	loggedIn bool
	to       []string
}

func (s *session) answer(stage string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.loggedIn && !s.open {
		return smtp.ErrAuthRequired
	}
	if s.trouble == nil {
		return nil
	}
	return s.trouble(stage)
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain, sasl.OAuthBearer} }
func (s *session) Reset()                   { s.to = nil }
func (s *session) Logout() error            { return nil }

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	if mechanism == sasl.OAuthBearer {
		return sasl.NewOAuthBearerServer(func(o sasl.OAuthBearerOptions) *sasl.OAuthBearerError {
			if !s.logIn(o.Username == User && o.Token == Token) {
				return &sasl.OAuthBearerError{Status: "invalid_token"}
			}
			return nil
		}), nil
	}
	return sasl.NewPlainServer(func(_, user, password string) error {
		if !s.logIn(user == User && password == Password) {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) logIn(valid bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins++
	s.loggedIn = valid
	return valid
}

func (s *session) Mail(string, *smtp.MailOptions) error { return s.answer("mail") }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	err := s.answer("rcpt " + to)
	if err == nil {
		s.to = append(s.to, to)
	}
	return err
}

func (s *session) Data(r io.Reader) error {
	raw, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	m, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return err
	}
	err = s.answer("data")
	if errors.Is(err, ErrHangUp) {
		defer s.conn.Conn().Close()
	} else if err != nil {
		return err
	}
	body, err := io.ReadAll(m.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, Received{s.to, m.Header, strings.ReplaceAll(string(body), "\r\n", "\n"), raw, s.conn.Hostname()})
	return err
}

// ID returns a mail's Message-ID, with its brackets.
func ID(t T, text string) string {
	m, err := mail.ReadMessage(strings.NewReader(text))
	Must(t, err)
	return m.Header.Get("Message-Id")
}
