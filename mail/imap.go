package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// An IMAP follows one mailbox, and never changes it. Its cursor is a UIDVALIDITY, the last UID
// read, and the time of the newest mail that was passed over on the first start.
type IMAP struct {
	Server
	Mailbox string
}

type imapCursor struct {
	validity uint32
	uid      imap.UID
	horizon  int64
	// renumbered is the last UID of the mail that was there when UIDVALIDITY changed.
	renumbered int64
}

func (c imapCursor) String() string {
	return fmt.Sprint(c.validity, " ", uint32(c.uid), " ", c.horizon, " ", c.renumbered)
}

func parseIMAPCursor(text string) (c imapCursor) {
	_, _ = fmt.Sscan(text, &c.validity, &c.uid, &c.horizon, &c.renumbered) // an empty cursor is the zero one
	return c
}

func (s *IMAP) open(ctx context.Context, options *imapclient.Options) (*imapclient.Client, *imap.SelectData, error) {
	conn, config, err := s.dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	var c *imapclient.Client
	options.TLSConfig = config
	switch s.Security {
	case StartTLS:
		c, err = imapclient.NewStartTLS(conn, options)
		if err != nil {
			_ = conn.Close()
			return nil, nil, fmt.Errorf("STARTTLS with %s: %w", s.Address, err)
		}
	case NoTLS:
		c = imapclient.New(conn, options)
	default:
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, nil, fmt.Errorf("TLS with %s: %w", s.Address, err)
		}
		c = imapclient.New(secure, options)
	}
	if err := c.Login(s.User, s.Password).Wait(); err != nil {
		_ = c.Close()
		return nil, nil, fmt.Errorf("logging in to %s as %s: %w", s.Address, s.User, err)
	}
	box, err := c.Select(s.Mailbox, &imap.SelectOptions{ReadOnly: true}).Wait()
	if err != nil {
		_ = c.Close()
		return nil, nil, fmt.Errorf("opening mailbox %s: %w", s.Mailbox, err)
	}
	return c, box, nil
}

// Fetch implements Source. When UIDVALIDITY changes, all is delivered again that ever was.
func (s *IMAP) Fetch(ctx context.Context, cursor string, backlog bool, deliver func(Delivery) error) error {
	c, box, err := s.open(ctx, &imapclient.Options{})
	if err != nil {
		return err
	}
	defer c.Close()
	at := parseIMAPCursor(cursor)
	if at.validity != box.UIDValidity {
		at.validity = box.UIDValidity
		at.uid = 0
		at.renumbered = int64(box.UIDNext) - 1
	}
	var sizes []*imapclient.FetchMessageBuffer
	if box.NumMessages > 0 {
		sizes, err = c.Fetch(imap.UIDSet{{Start: at.uid + 1}}, &imap.FetchOptions{UID: true, RFC822Size: true, InternalDate: true}).Collect()
	}
	if err != nil {
		return fmt.Errorf("listing %s: %w", s.Mailbox, err)
	}
	slices.SortFunc(sizes, func(a, b *imapclient.FetchMessageBuffer) int { return cmp.Compare(a.UID, b.UID) })
	if cursor == "" && !backlog {
		for _, m := range sizes {
			arrived := min(m.InternalDate.Unix(), time.Now().Unix())
			at.uid = m.UID
			at.horizon = max(at.horizon, arrived)
		}
	}
	if err := deliver(Delivery{Cursor: at.String()}); err != nil {
		return err
	}
	for _, m := range sizes {
		if m.UID <= at.uid {
			continue // n:* includes the last message even when its UID is below n
		}
		at.uid = m.UID
		var d Delivery
		if int64(m.UID) > at.renumbered || m.InternalDate.Unix() > at.horizon {
			d, err = s.fetchOne(c, m)
			if err != nil {
				return err
			}
		}
		d.Cursor = at.String()
		if err := deliver(d); err != nil {
			return err
		}
	}
	return nil
}

func (s *IMAP) fetchOne(c *imapclient.Client, m *imapclient.FetchMessageBuffer) (Delivery, error) {
	if m.RFC822Size > MaxMessageSize {
		return Delivery{Refused: fmt.Sprintf("UID %d in %s is larger than %d MiB", m.UID, s.Mailbox, MaxMessageSize>>20)}, nil
	}
	whole := &imap.FetchItemBodySection{Peek: true}
	fetched, err := c.Fetch(imap.UIDSetNum(m.UID), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{whole}}).Collect()
	if err != nil {
		return Delivery{}, fmt.Errorf("fetching UID %d: %w", m.UID, err)
	}
	for _, f := range fetched {
		if raw := f.FindBodySection(whole); raw != nil {
			return Delivery{Raw: raw}, nil
		}
	}
	return Delivery{}, nil // deleted in the meantime
}

// Wait implements Source with IDLE.
func (s *IMAP) Wait(ctx context.Context, cursor string) error {
	arrived := make(chan struct{}, 1)
	c, box, err := s.open(ctx, &imapclient.Options{UnilateralDataHandler: &imapclient.UnilateralDataHandler{
		Mailbox: func(data *imapclient.UnilateralDataMailbox) {
			if data.NumMessages != nil && len(arrived) == 0 { // a handler must not block
				arrived <- struct{}{}
			}
		},
	}})
	if err != nil {
		return err
	}
	defer c.Close()
	at := parseIMAPCursor(cursor)
	if box.UIDValidity != at.validity {
		return nil
	}
	if box.NumMessages > 0 {
		last, err := c.Fetch(imap.SeqSetNum(box.NumMessages), &imap.FetchOptions{UID: true}).Collect()
		if err != nil || len(last) > 0 && last[0].UID > at.uid {
			return err
		}
	}
	return s.idle(ctx, c, arrived)
}

// idle renews IDLE before the connection's watchdog would take the silence for a dead server.
func (s *IMAP) idle(ctx context.Context, c *imapclient.Client, arrived <-chan struct{}) error {
	if !c.Caps().Has(imap.CapIdle) {
		<-ctx.Done()
	}
	for ctx.Err() == nil {
		idle, err := c.Idle()
		if err == nil {
			select {
			case <-arrived:
				return nil
			case <-ctx.Done():
			case <-c.Closed():
			case <-time.After(s.Timeout / 2):
			}
			err = errors.Join(idle.Close(), idle.Wait())
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("IDLE on %s: %w", s.Address, err)
		}
	}
	return nil
}
