package mail

import (
	"context"
	"crypto/tls"
	"fmt"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// open selects the mailbox anew, on the connection that is there if that still works.
func (s *IMAP) open(ctx context.Context) (*imap.SelectData, error) {
	if s.client != nil {
		if box, err := s.examine(); err == nil {
			return box, nil
		}
		s.Close()
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.logIn(ctx); err != nil {
		return nil, fmt.Errorf("logging in to %s as %s: %w", s.Address, s.User, err)
	}
	return s.examine()
}

func (s *IMAP) examine() (*imap.SelectData, error) {
	select {
	case <-s.arrived: // that mail is about to be read
	default:
	}
	box, err := s.client.Select(s.Mailbox, &imap.SelectOptions{ReadOnly: true}).Wait()
	if err != nil {
		return nil, fmt.Errorf("opening mailbox %s: %w", s.Mailbox, err)
	}
	return box, nil
}

func (s *IMAP) connect(ctx context.Context) error {
	conn, config, err := s.dial(ctx)
	if err != nil {
		return err
	}
	arrived := make(chan struct{}, 1)
	onChange := func(data *imapclient.UnilateralDataMailbox) {
		if data.NumMessages != nil && len(arrived) == 0 { // a handler must not block
			arrived <- struct{}{}
		}
	}
	s.arrived = arrived
	options := &imapclient.Options{
		TLSConfig:             config,
		UnilateralDataHandler: &imapclient.UnilateralDataHandler{Mailbox: onChange},
	}
	switch s.Security {
	case StartTLS:
		s.client, err = imapclient.NewStartTLS(conn, options)
		if err != nil {
			_ = conn.Close()
			return fmt.Errorf("STARTTLS with %s: %w", s.Address, err)
		}
	case NoTLS:
		s.client = imapclient.New(conn, options)
	default:
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return fmt.Errorf("TLS with %s: %w", s.Address, err)
		}
		s.client = imapclient.New(secure, options)
	}
	return nil
}

func (s *IMAP) logIn(ctx context.Context) error {
	if s.Token == nil {
		return s.client.Login(s.User, s.Password).Wait()
	}
	capabilities := s.client.Caps()
	offers := func(mechanism string) bool { return capabilities.Has(imap.AuthCap(mechanism)) }
	login, err := s.oauthLogin(ctx, offers)
	if err != nil {
		return err
	}
	return s.client.Authenticate(login)
}

// Close implements Source. A later Fetch logs in again.
func (s *IMAP) Close() {
	if s.client != nil {
		_ = s.client.Close()
		s.client = nil
	}
}
