package mail

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

func (s *SMTP) connect(ctx context.Context) (*smtp.Client, error) {
	conn, config, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	c, err := s.greet(conn, config)
	if err == nil && s.User != "" {
		err = s.logIn(ctx, c)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return c, nil
}

func (s *SMTP) greet(conn net.Conn, config *tls.Config) (*smtp.Client, error) {
	switch s.Security {
	case NoTLS:
	case TLS:
		conn = tls.Client(conn, config)
	default:
		if err := askForTLS(conn, s.Hostname); err != nil {
			return nil, fmt.Errorf("STARTTLS: %w", err)
		}
		conn = greetAgain(tls.Client(conn, config))
	}
	c := smtp.NewClient(conn)
	return c, c.Hello(s.Hostname)
}

// askForTLS is the exchange before the handshake. go-smtp's own always says EHLO localhost, which
// strict servers refuse.
func askForTLS(conn net.Conn, hostname string) error {
	text := textproto.NewConn(conn)
	exchange := func(command string, code int) error {
		if err := text.PrintfLine("%s", command); err != nil {
			return err
		}
		_, _, err := text.ReadResponse(code)
		return err
	}
	if _, _, err := text.ReadResponse(220); err != nil {
		return err
	}
	if err := exchange("EHLO "+hostname, 250); err != nil {
		return err
	}
	return exchange("STARTTLS", 220)
}

// greetAgain supplies the greeting that a new client waits for, and that askForTLS has already read.
func greetAgain(conn net.Conn) net.Conn {
	return &prefixedConn{Conn: conn, reader: io.MultiReader(strings.NewReader("220 ready\r\n"), conn)}
}

type prefixedConn struct {
	net.Conn
	reader io.Reader
}

func (c *prefixedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

func (s *SMTP) logIn(ctx context.Context, c *smtp.Client) error {
	if s.Token != nil {
		login, err := s.oauthLogin(ctx, c.SupportsAuth)
		if err != nil {
			return err
		}
		return c.Auth(login)
	}
	if !c.SupportsAuth(sasl.Plain) && c.SupportsAuth(sasl.Login) {
		return c.Auth(sasl.NewLoginClient(s.User, s.Password))
	}
	return c.Auth(sasl.NewPlainClient("", s.User, s.Password))
}
