package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"kvet/bot/service/store"
	"kvet/config"
)

// The emergency stop is kept in the store, so that it can be pulled on any machine. A file in the
// state directory stops the bot too, and works when the store cannot be written.

func stopFile(c *config.Config) string { return filepath.Join(c.State, "STOP") }

// stopped reports whether the emergency stop is on.
func (e *env) stopped(tx *store.Tx) bool {
	_, err := os.Lstat(stopFile(e.config))
	return err == nil || tx.Settings().Stopped()
}

// Stop turns the emergency stop on: no mail goes out, and no check is posted.
func Stop(ctx context.Context, c *config.Config) error {
	// The file comes first, as the store may be slow to open.
	fileErr := os.MkdirAll(c.State, 0o700)
	if fileErr == nil {
		fileErr = os.WriteFile(stopFile(c), nil, 0o644)
	}
	storeErr := storeStop(ctx, c, true)
	if storeErr != nil && fileErr != nil {
		return errors.Join(storeErr, fileErr)
	}
	if storeErr != nil {
		return fmt.Errorf("only a bot that uses %s is stopped: %w", c.State, storeErr)
	}
	_ = removeStopFile(c) // which a resume on another machine could not; the stop is on either way
	return nil
}

// Resume turns the emergency stop off.
func Resume(ctx context.Context, c *config.Config) error {
	if err := storeStop(ctx, c, false); err != nil {
		return err
	}
	return removeStopFile(c)
}

func storeStop(ctx context.Context, c *config.Config, on bool) error {
	db, err := store.Open(ctx, c.Database, c.State)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Do(ctx, func(tx *store.Tx) { tx.Settings().SetStopped(on) })
}

func removeStopFile(c *config.Config) error {
	if err := os.Remove(stopFile(c)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
