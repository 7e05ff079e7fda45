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

// intake brings mail into the store, and groups it into series.
type intake struct{ env *env }

// A source is a list or a mailbox that the bot follows.
type source struct {
	mail.Source
	name    string // the key of its cursor in the store
	backlog bool
}

func (in *intake) sources() ([]source, error) {
	var all []source
	lore := bot.Lore(in.env.config)
	if len(in.env.config.Lore) > 0 {
		lore.UseForGit()
	}
	for _, list := range in.env.config.Lore {
		dir := filepath.Join(in.env.config.State, "lore", url.QueryEscape(list.URL))
		inbox := &mail.Inbox{Lore: lore, URL: list.URL, Mirror: dir}
		all = append(all, source{Source: inbox, name: list.URL, backlog: list.Backlog})
	}
	for _, box := range in.env.config.IMAP {
		server, err := in.env.mailServer(box.Server)
		if err != nil {
			return nil, err
		}
		mailbox := &mail.IMAP{Server: server, Mailbox: box.Mailbox}
		all = append(all, source{Source: mailbox, name: mailboxName(box), backlog: box.Backlog})
	}
	return all, nil
}

func mailboxName(box config.IMAP) string {
	return fmt.Sprintf("imap://%s@%s/%s", box.User, box.Address, box.Mailbox)
}

// follow reads a source until ctx ends, whatever happens to it.
func (in *intake) follow(ctx context.Context, src source) {
	defer src.Close()
	readAndWait := func(ctx context.Context) error {
		if err := in.readSource(ctx, src); err != nil {
			return err
		}
		return in.waitForMail(ctx, src)
	}
	failures := 0
	for ctx.Err() == nil {
		if in.env.try(ctx, "reading "+src.name, readAndWait) {
			failures = 0
			continue
		}
		failures++
		sleep(ctx, min(backoff(failures), 10*in.env.config.Poll.Duration))
	}
}

// waitForMail returns when the source may have more, and at the latest after the poll interval.
func (in *intake) waitForMail(ctx context.Context, src source) error {
	waiting, cancel := context.WithTimeout(ctx, in.env.config.Poll.Duration)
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
func (in *intake) readSource(ctx context.Context, src source) error {
	var cursor *store.Cursor
	if err := in.env.store.Do(ctx, func(tx *store.Tx) { cursor = tx.Cursors().Get(src.name) }); err != nil {
		return err
	}
	batch := mailBatch{started: time.Now()}
	deliver := func(d mail.Delivery) error {
		batch.add(d)
		if !batch.full() {
			return nil
		}
		if err := in.storeBatch(ctx, cursor, batch.deliveries, func() {}); err != nil {
			return err
		}
		batch = mailBatch{started: time.Now()}
		return nil
	}
	fetchErr := in.env.catchPanic(func() error { return src.Fetch(ctx, cursor.Position, src.backlog, deliver) })
	// What was fetched before a failure is kept too.
	storeErr := in.storeBatch(ctx, cursor, batch.deliveries, func() { cursor.Note(in.env.Now(), fetchErr) })
	return errors.Join(fetchErr, storeErr)
}

// storeBatch calls done before it saves the cursor.
func (in *intake) storeBatch(ctx context.Context, cursor *store.Cursor, deliveries []mail.Delivery, done func()) error {
	err := in.env.store.Do(ctx, func(tx *store.Tx) {
		for _, d := range deliveries {
			in.storeMessage(tx, cursor, d)
			cursor.Position = d.Cursor
		}
		done()
		tx.Cursors().Save(cursor)
	})
	if err != nil {
		return err
	}
	in.env.wakeCoordinator()
	return nil
}

// storeMessage stores one message. One that cannot be read is kept too, with the reason.
func (in *intake) storeMessage(tx *store.Tx, from *store.Cursor, d mail.Delivery) {
	source := from.Source
	if d.Refused != "" {
		in.storeUnreadable(tx, source, d, d.Refused)
		return
	}
	if d.Raw == nil {
		return // only the position has changed
	}
	m, hasCommands, err := in.parseIncoming(d.Raw)
	if err != nil {
		in.storeUnreadable(tx, source, d, err.Error())
		return
	}
	received := in.env.arrival(tx, from, m.Date)
	tx.Messages().Add(&store.Message{Envelope: m.Envelope, Source: source, Received: received, PatchID: m.PatchID}, d.Raw)
	if m.Automatic != "" {
		noteOwnMail(tx, m.ID)
	}
	if hasCommands {
		tx.Commands().Add(d.Raw, received)
	}
}

func (in *intake) storeUnreadable(tx *store.Tx, source string, d mail.Delivery, problem string) {
	digest := sha256.Sum256(append([]byte(d.Refused), d.Raw...))
	stored := &store.Message{Source: source, Received: in.env.Now(), Problem: problem}
	stored.Envelope.ID = fmt.Sprintf("%x@kvet.invalid", digest)
	if tx.Messages().Add(stored, d.Raw) {
		in.env.log.Warn("kept a message that cannot be read", "source", source, "problem", problem)
	}
}

// parseIncoming turns a panic on hostile mail into an error, or that one mail would stop its source for good.
func (in *intake) parseIncoming(raw []byte) (m *mail.Message, hasCommands bool, err error) {
	err = in.env.catchPanic(func() (err error) {
		m, err = mail.Parse(raw)
		if err != nil {
			return err
		}
		if m.From.Email == "" {
			return errors.New("it has no sender")
		}
		hasCommands = !m.IsPatch && m.Automatic == "" && (len(policy.Commands(m.Description)) > 0 || m.Subject.Reply && policy.Token(m) != "")
		return nil
	})
	return m, hasCommands, err
}
