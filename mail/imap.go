package mail

import (
	"cmp"
	"context"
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

	// client stays logged in from one Fetch to the next, as providers limit logins.
	client *imapclient.Client
	// arrived has an element once the server has told of new mail.
	arrived chan struct{}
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

// Fetch implements Source. When UIDVALIDITY changes, all is delivered again that ever was. A
// connection that it opens lasts no longer than ctx.
func (s *IMAP) Fetch(ctx context.Context, cursor string, backlog bool, deliver func(Delivery) error) error {
	err := s.fetch(ctx, cursor, backlog, deliver)
	if err != nil {
		s.Close() // after a refused token, for one, the next command would hang
	}
	return err
}

func (s *IMAP) fetch(ctx context.Context, cursor string, backlog bool, deliver func(Delivery) error) error {
	box, err := s.open(ctx)
	if err != nil {
		return err
	}
	at := parseIMAPCursor(cursor)
	if at.validity != box.UIDValidity {
		at.validity = box.UIDValidity
		at.uid = 0
		at.renumbered = int64(box.UIDNext) - 1
	}
	var sizes []*imapclient.FetchMessageBuffer
	if box.NumMessages > 0 {
		unread := imap.UIDSet{{Start: at.uid + 1}}
		sizes, err = s.client.Fetch(unread, &imap.FetchOptions{UID: true, RFC822Size: true, InternalDate: true}).Collect()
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
			d, err = s.fetchOne(m)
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

func (s *IMAP) fetchOne(m *imapclient.FetchMessageBuffer) (Delivery, error) {
	if m.RFC822Size > MaxMessageSize {
		return Delivery{Refused: fmt.Sprintf("UID %d in %s is larger than %d MiB", m.UID, s.Mailbox, MaxMessageSize>>20)}, nil
	}
	whole := &imap.FetchItemBodySection{Peek: true}
	fetched, err := s.client.Fetch(imap.UIDSetNum(m.UID), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{whole}}).Collect()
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

// Wait implements Source with IDLE, on the connection that Fetch has left open.
func (s *IMAP) Wait(ctx context.Context) error {
	if s.client == nil || !s.client.Caps().Has(imap.CapIdle) {
		<-ctx.Done()
		return nil
	}
	for ctx.Err() == nil {
		arrived, err := s.idle(ctx)
		if err != nil {
			s.Close()
			return fmt.Errorf("IDLE on %s: %w", s.Address, err)
		}
		if arrived {
			break
		}
	}
	return nil
}

// idle ends before the connection's watchdog would take the silence for a dead server.
func (s *IMAP) idle(ctx context.Context) (arrived bool, err error) {
	command, err := s.client.Idle()
	if err != nil {
		return false, err
	}
	select {
	case <-s.arrived:
		arrived = true
	case <-ctx.Done():
	case <-s.client.Closed():
	case <-time.After(s.Timeout / 2):
	}
	if err := command.Close(); err != nil {
		return false, err
	}
	return arrived, command.Wait()
}
