package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"syscall"
	"time"
)

var errServed = errors.New("another kvet serve is using the store")

// ErrTakenOver means that this process must stop serving.
var ErrTakenOver = errors.New("another kvet serve has taken over the store while this one was cut off from it")

// A Claim makes its process the one that reads and sends mail, until it is released or the process dies.
//
// With SQLite it is a lock on the directory. With PostgreSQL it is an advisory lock, which is lost with
// its connection. So each claim also writes a token into the store, by which a process that has lost
// the lock can tell whether another has had it since.
type Claim struct {
	store *Store
	dir   *os.File
	conn  *sql.Conn // nil while the lock is lost
	token string
}

// Claim fails if another process has one.
func (s *Store) Claim(ctx context.Context) (*Claim, error) {
	c := &Claim{store: s}
	if !s.Shared {
		return c, c.lockDirectory()
	}
	if err := c.lockPostgres(ctx); err != nil {
		return nil, err
	}
	c.token = rand.Text()
	if err := s.Do(ctx, func(tx *Tx) { tx.Settings().set(serverSetting, c.token) }); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// Check fails the transaction with ErrTakenOver if there is a newer claim.
func (c *Claim) Check(tx *Tx) {
	if c.store.Shared && tx.Settings().get(serverSetting) != c.token {
		tx.Fail(ErrTakenOver)
	}
}

// Renew takes the lock again if it has been lost, as it is when PostgreSQL restarts. It must not run
// at the same time as Release.
func (c *Claim) Renew(ctx context.Context) error {
	if !c.store.Shared {
		return nil
	}
	if c.conn != nil && c.conn.PingContext(ctx) == nil {
		return nil
	}
	c.Release()
	lockErr := c.lockPostgres(ctx)
	if err := c.store.Do(ctx, c.Check); err != nil {
		c.Release()
		return err
	}
	return lockErr
}

// Release lets another process serve.
func (c *Claim) Release() {
	if c.dir != nil {
		unlockFile(c.dir)
	}
	if c.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// If this fails, the connection is broken, and the lock ends with it.
	_, _ = c.conn.ExecContext(ctx, "SELECT pg_advisory_unlock($1)", servingLock)
	_ = c.conn.Close()
	c.conn = nil
}

func unlockFile(file *os.File) {
	// Closing would not do: a child that is just being started holds a copy of the descriptor.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close()
}

func (c *Claim) lockPostgres(ctx context.Context) error {
	conn, err := c.store.db.Conn(ctx)
	if err != nil {
		return err
	}
	var locked bool
	err = conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", servingLock).Scan(&locked)
	if err == nil && !locked {
		err = errServed
	}
	if err != nil {
		_ = conn.Close()
		return err
	}
	c.conn = conn
	return nil
}

func (c *Claim) lockDirectory() error {
	dir, err := os.Open(c.store.dir)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		return errServed
	}
	c.dir = dir
	return nil
}
