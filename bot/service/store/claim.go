package store

import (
	"context"
	"errors"
	"os"
	"syscall"
)

var errServed = errors.New("another kvet serve is using the store")

// Claim makes this process the one that reads and sends mail, until it calls release or dies.
func (s *Store) Claim(ctx context.Context) (release func() error, err error) {
	if s.Shared {
		return s.lockPostgres(ctx)
	}
	return s.lockDirectory()
}

// lockPostgres takes an advisory lock, which lasts as long as its connection.
func (s *Store) lockPostgres(ctx context.Context) (release func() error, err error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	var locked bool
	err = conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", servingLock).Scan(&locked)
	if err == nil && !locked {
		err = errServed
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	release = func() error {
		defer conn.Close()
		_, err := conn.ExecContext(context.WithoutCancel(ctx), "SELECT pg_advisory_unlock($1)", servingLock)
		return err
	}
	return release, nil
}

func (s *Store) lockDirectory() (release func() error, err error) {
	dir, err := os.Open(s.dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		return nil, errServed
	}
	return dir.Close, nil
}
