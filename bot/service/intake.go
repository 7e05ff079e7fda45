package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"time"

	"kvet/bot"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/mail"
)

// A source is a list or a mailbox that the bot follows.
type source struct {
	mail.Source
	name    string // the key of its cursor in the store
	backlog bool
}

// mailServer adds the password or the token to a configured server.
func (s *Service) mailServer(c config.Server) (mail.Server, error) {
	password, err := c.Password()
	if err != nil {
		return mail.Server{}, err
	}
	server := mail.Server{
		Address:  c.Address,
		Security: mail.Security(c.Security),
		CAFile:   c.CAFile,
		User:     c.User,
		Password: password,
		Timeout:  s.config.NetworkTimeout.Duration,
	}
	if len(c.TokenCommand) == 0 {
		return server, nil
	}
	server.Token = func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, server.Timeout)
		defer cancel()
		return c.Token(ctx)
	}
	if _, err := exec.LookPath(c.TokenCommand[0]); err != nil {
		return mail.Server{}, fmt.Errorf("token_command: %w", err)
	}
	return server, nil
}

func (s *Service) sources() ([]source, error) {
	var all []source
	lore := bot.Lore(s.config)
	if len(s.config.Lore) > 0 {
		lore.UseForGit()
	}
	for _, list := range s.config.Lore {
		dir := filepath.Join(s.config.State, "lore", url.QueryEscape(list.URL))
		inbox := &mail.Inbox{Lore: lore, URL: list.URL, Mirror: dir}
		all = append(all, source{Source: inbox, name: list.URL, backlog: list.Backlog})
	}
	for _, box := range s.config.IMAP {
		server, err := s.mailServer(box.Server)
		if err != nil {
			return nil, err
		}
		mailbox := &mail.IMAP{Server: server, Mailbox: box.Mailbox}
		name := fmt.Sprintf("imap://%s@%s/%s", box.User, box.Address, box.Mailbox)
		all = append(all, source{Source: mailbox, name: name, backlog: box.Backlog})
	}
	return all, nil
}

// follow reads a source until ctx ends, whatever happens to it.
func (s *Service) follow(ctx context.Context, src source) {
	defer src.Close()
	readAndWait := func(ctx context.Context) error {
		if err := s.readSource(ctx, src); err != nil {
			return err
		}
		return s.waitForMail(ctx, src)
	}
	failures := 0
	for ctx.Err() == nil {
		if s.try(ctx, "reading "+src.name, readAndWait) {
			failures = 0
			continue
		}
		failures++
		sleep(ctx, min(backoff(failures), 10*s.config.Poll.Duration))
	}
}

// waitForMail returns when the source may have more, and at the latest after the poll interval.
func (s *Service) waitForMail(ctx context.Context, src source) error {
	waiting, cancel := context.WithTimeout(ctx, s.config.Poll.Duration)
	defer cancel()
	return src.Wait(waiting)
}

// A mailBatch is mail that has been fetched and is not stored yet.
type mailBatch struct {
	deliveries []mail.Delivery
	bytes      int
	started    time.Time
}

func (b *mailBatch) add(d mail.Delivery) {
	b.deliveries = append(b.deliveries, d)
	b.bytes += len(d.Raw)
}

func (b *mailBatch) full() bool {
	return len(b.deliveries) >= batchSize || b.bytes >= 8<<20 || time.Since(b.started) >= time.Second
}

// readSource reads a source to its end. Messages and the cursor are stored together, a batch at a time.
func (s *Service) readSource(ctx context.Context, src source) error {
	var cursor *store.Cursor
	if err := s.store.Do(ctx, func(tx *store.Tx) { cursor = tx.Cursor(src.name) }); err != nil {
		return err
	}
	batch := mailBatch{started: time.Now()}
	deliver := func(d mail.Delivery) error {
		batch.add(d)
		if !batch.full() {
			return nil
		}
		if err := s.storeBatch(ctx, cursor, batch.deliveries); err != nil {
			return err
		}
		batch = mailBatch{started: time.Now()}
		return nil
	}
	fetchErr := s.catchPanic(func() error { return src.Fetch(ctx, cursor.Position, src.backlog, deliver) })
	if fetchErr == nil {
		cursor.Problem = ""
		cursor.Polled = s.Now()
	} else {
		cursor.Problem = fetchErr.Error()
	}
	// What was fetched before a failure is kept too.
	storeErr := s.storeBatch(ctx, cursor, batch.deliveries)
	return errors.Join(fetchErr, storeErr)
}

func (s *Service) storeBatch(ctx context.Context, cursor *store.Cursor, deliveries []mail.Delivery) error {
	err := s.store.Do(ctx, func(tx *store.Tx) {
		for _, d := range deliveries {
			s.storeMessage(tx, cursor.Source, d)
			cursor.Position = d.Cursor
		}
		tx.SaveCursor(cursor)
	})
	if err != nil {
		return err
	}
	s.wakeCoordinator()
	return nil
}

// storeMessage stores one message. One that cannot be read is kept too, with the reason.
func (s *Service) storeMessage(tx *store.Tx, source string, d mail.Delivery) {
	if d.Refused != "" {
		s.storeUnreadable(tx, source, d, d.Refused)
		return
	}
	if d.Raw == nil {
		return // only the position has changed
	}
	m, hasCommands, err := s.parseIncoming(d.Raw)
	if err != nil {
		s.storeUnreadable(tx, source, d, err.Error())
		return
	}
	tx.AddMessage(&store.Message{Envelope: m.Envelope, Source: source, Received: s.Now(), PatchID: m.PatchID}, d.Raw)
	if hasCommands {
		tx.AddCommand(d.Raw, s.Now())
	}
}

func (s *Service) storeUnreadable(tx *store.Tx, source string, d mail.Delivery, problem string) {
	digest := sha256.Sum256(append([]byte(d.Refused), d.Raw...))
	stored := &store.Message{Source: source, Received: s.Now(), Problem: problem}
	stored.Envelope.ID = fmt.Sprintf("%x@kvet.invalid", digest)
	if tx.AddMessage(stored, d.Raw) {
		s.log.Warn("kept a message that cannot be read", "source", source, "problem", problem)
	}
}

// parseIncoming turns a panic on hostile mail into an error, or that one mail would stop its source for good.
func (s *Service) parseIncoming(raw []byte) (m *mail.Message, hasCommands bool, err error) {
	err = s.catchPanic(func() (err error) {
		m, err = mail.Parse(raw)
		if err != nil {
			return err
		}
		if m.From.Email == "" {
			return errors.New("it has no sender")
		}
		hasCommands = !m.IsPatch && m.Automatic == "" && len(policy.Commands(m.Description)) > 0
		return nil
	})
	return m, hasCommands, err
}
