package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"time"
)

// Security is how a connection to a mail server is protected.
type Security string

// The kinds of protection.
const (
	TLS      Security = "tls"
	StartTLS Security = "starttls"
	NoTLS    Security = "none"
)

// A Server is an IMAP or SMTP server and the account on it.
type Server struct {
	Address        string // host:port
	Security       Security
	CAFile         string // trusted in place of the system's certificates
	User, Password string
	// Token, if set, gives an OAuth2 access token for each login, in place of the password.
	Token func(context.Context) (string, error)
	// Timeout is how long the server may stay silent when it owes an answer.
	Timeout time.Duration
}

func (s *Server) tlsConfig() (*tls.Config, error) {
	host, _, err := net.SplitHostPort(s.Address)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if s.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(s.CAFile)
	if err != nil {
		return nil, err
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", s.CAFile)
	}
	return config, nil
}

// dial connects, and closes the connection when ctx ends: the mail libraries take no context.
func (s *Server) dial(ctx context.Context) (*watchedConn, *tls.Config, error) {
	config, err := s.tlsConfig()
	if err != nil {
		return nil, nil, err
	}
	conn, err := dialWatched(ctx, s.Address, s.Timeout)
	if err != nil {
		return nil, nil, err
	}
	conn.detach = context.AfterFunc(ctx, func() { _ = conn.Conn.Close() })
	return conn, config, nil
}

// A watchedConn closes itself when no byte has moved for a while. Deadlines would not do: the
// libraries above it set and clear their own.
type watchedConn struct {
	net.Conn
	timeout  time.Duration
	watchdog *time.Timer
	detach   func() bool
}

func dialWatched(ctx context.Context, address string, timeout time.Duration) (*watchedConn, error) {
	dialer := net.Dialer{Timeout: timeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	watchdog := time.AfterFunc(timeout, func() { _ = conn.Close() })
	return &watchedConn{Conn: conn, timeout: timeout, watchdog: watchdog}, nil
}

func watchedDialer(timeout time.Duration) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := dialWatched(ctx, address, timeout)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
}

func (c *watchedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.watchdog.Reset(c.timeout)
	return n, err
}

func (c *watchedConn) Write(b []byte) (int, error) {
	c.watchdog.Reset(c.timeout)
	return c.Conn.Write(b)
}

func (c *watchedConn) Close() error {
	c.watchdog.Stop()
	if c.detach != nil {
		c.detach()
	}
	return c.Conn.Close()
}
