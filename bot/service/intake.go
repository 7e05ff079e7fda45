package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"kvet/bot"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/mail"
)

type source struct {
	mail.Source
	name    string
	backlog bool
}

func (s *Service) server(c config.Server) (mail.Server, error) {
	password, err := c.Password()
	return mail.Server{
		Address: c.Address, Security: mail.Security(c.Security), CAFile: c.CAFile, User: c.User, Password: password,
		Patience: s.config.NetworkTimeout.Duration,
	}, err
}

func (s *Service) sources() ([]source, error) {
	var all []source
	lore := bot.Lore(s.config)
	lore.UseForGit()
	for _, list := range s.config.Lore {
		mirror := filepath.Join(s.config.State, "lore", url.QueryEscape(list.URL))
		all = append(all, source{&mail.Inbox{Lore: lore, URL: list.URL, Mirror: mirror}, list.URL, list.Backlog})
	}
	for _, box := range s.config.IMAP {
		server, err := s.server(box.Server)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("imap://%s@%s/%s", box.User, box.Address, box.Mailbox)
		all = append(all, source{&mail.IMAP{Server: server, Mailbox: box.Mailbox}, name, box.Backlog})
	}
	return all, nil
}

// follow reads a source until ctx ends, whatever happens to it.
func (s *Service) follow(ctx context.Context, src source) {
	poll := s.config.Poll.Duration
	for failures := 0; ctx.Err() == nil; {
		var cursor *store.Cursor
		err := errors.Join(s.takeIn(ctx, src), s.store.Do(ctx, func(tx *store.Tx) { cursor = tx.Cursor(src.name) }))
		if err == nil {
			waiting, cancel := context.WithTimeout(ctx, poll)
			if err = src.Wait(waiting, cursor.Position); waiting.Err() != nil {
				err = nil
			}
			cancel()
		}
		if failures++; err == nil {
			failures = 0
			continue
		}
		s.complain(ctx, "reading "+src.name, err)
		sleep(ctx, min(backoff(failures), 10*poll))
	}
}

// takeIn reads a source to its end. Messages and the cursor are stored together, a batch at a time.
func (s *Service) takeIn(ctx context.Context, src source) error {
	var cursor *store.Cursor
	if err := s.store.Do(ctx, func(tx *store.Tx) { cursor = tx.Cursor(src.name) }); err != nil {
		return err
	}
	var batch []mail.Delivery
	size, since := 0, time.Now()
	commit := func() error {
		err := s.store.Do(ctx, func(tx *store.Tx) {
			for _, d := range batch {
				s.receive(tx, src.name, d)
				cursor.Position = d.Cursor
			}
			tx.SaveCursor(cursor)
		})
		if err == nil {
			batch, size, since = nil, 0, time.Now()
			s.nudge()
		}
		return err
	}
	err := src.Fetch(ctx, cursor.Position, src.backlog, func(d mail.Delivery) error {
		batch, size = append(batch, d), size+len(d.Raw)
		if len(batch) < batchSize && size < 8<<20 && time.Since(since) < time.Second {
			return nil
		}
		return commit()
	})
	if cursor.Problem = ""; err == nil {
		cursor.Polled = s.Now()
	} else {
		cursor.Problem = err.Error()
	}
	return errors.Join(err, commit())
}

// receive stores one message. One that cannot be read is kept too, with the reason.
func (s *Service) receive(tx *store.Tx, source string, d mail.Delivery) {
	if d.Raw == nil && d.Refused == "" {
		return
	}
	stored := &store.Message{Source: source, Received: s.Now(), Problem: d.Refused}
	m, err := parse(d.Raw)
	if err == nil && m.From.Email == "" {
		err = errors.New("it has no sender")
	}
	if d.Refused == "" && err != nil {
		stored.Problem = err.Error()
	}
	if stored.Problem != "" {
		stored.Envelope.ID = fmt.Sprintf("%x@kvet.invalid", sha256.Sum256(append([]byte(d.Refused), d.Raw...)))
		if tx.AddMessage(stored, d.Raw) {
			s.log.Warn("kept a message that cannot be read", "source", source, "problem", stored.Problem)
		}
		return
	}
	stored.Envelope, stored.PatchID = m.Envelope, m.PatchID
	tx.AddMessage(stored, d.Raw)
	if !m.IsPatch && m.Automatic == "" && len(policy.Commands(m.Description)) > 0 {
		tx.AddCommand(d.Raw, s.Now())
	}
}

// parse turns a panic on hostile mail into an error, or that one mail would stop its source for good.
func parse(raw []byte) (m *mail.Message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in kvet: %v", cause)
		}
	}()
	return mail.Parse(raw)
}
