package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// A backup is an SQLite store in one file, whichever database it was made of, and can be restored into
// either. River's tables stay out of it, as jobs can be made again from the reviews. So do
// summaries, which are a cache, the state of batches and chores, and the pages' listings.

// Backup writes the store as it is at one moment into a new file. The bot can go on running.
func (s *Store) Backup(ctx context.Context, name string) error {
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s exists already", name)
	}
	name, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	// The file gets its name only when it is whole.
	scratch, err := os.MkdirTemp(filepath.Dir(name), ".kvet-backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	backup, err := Open(ctx, "", scratch)
	if err != nil {
		return err
	}
	copyErr := backup.Do(ctx, func(tx *Tx) { tx.copyFrom(s, tx.sqliteTables()) })
	if err := errors.Join(copyErr, backup.Close()); err != nil {
		return err
	}
	written := filepath.Join(scratch, "kvet.db")
	if err := os.Chmod(written, 0o600); err != nil { // it holds private reviews
		return err
	}
	return os.Rename(written, name)
}

// MayHaveBeenSent is the reason of a mail that the bot could have sent between a backup and its restore.
const MayHaveBeenSent = "it may have been sent after the backup"

// Restore fills an empty store from a backup, which may be of an older format. The backup cannot know
// what was sent after it, so the time is noted: no mail about anything older goes out without the operator.
func (s *Store) Restore(ctx context.Context, name string, now time.Time) error {
	claim, err := s.Claim(ctx)
	if err != nil {
		return err
	}
	defer claim.Release()
	scratch, err := os.MkdirTemp("", "kvet-restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	backup, err := openCopy(ctx, name, scratch)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer backup.Close()
	var tables []string
	if err := backup.Do(ctx, func(tx *Tx) { tables = tx.sqliteTables() }); err != nil {
		return err
	}
	return s.Do(ctx, func(tx *Tx) {
		tx.exec("DELETE FROM settings")
		for _, table := range tables {
			if value[int](tx, "SELECT count(*) FROM "+quoted(table)) > 0 {
				tx.Fail(errors.New("the store is not empty; restore into a new state directory or database"))
			}
		}
		tx.copyFrom(backup, tables)
		if s.Shared {
			tx.continueSequences()
		}
		tx.exec("UPDATE reviews SET state = 'ready', due = 0 WHERE state = 'queued'")
		tx.exec("UPDATE outbox SET state = 'uncertain', reason = $1 WHERE state = 'pending'", MayHaveBeenSent)
		tx.exec("UPDATE outbox SET reason = reason || '; ' || $1 WHERE state = 'held'", MayHaveBeenSent)
		tx.exec("UPDATE cursors SET polled = 0")
		tx.exec("UPDATE listed_for SET settings = ''")
		tx.Settings().set(restoreSetting, now.Format(time.RFC3339))
		tx.Settings().SetStopped(true)
	})
}

// openCopy opens a copy of a backup, so that migrating it leaves the file as it is.
func openCopy(ctx context.Context, name, scratch string) (*Store, error) {
	if err := copyFile(name, filepath.Join(scratch, "kvet.db")); err != nil {
		return nil, err
	}
	backup, err := openSQLite(scratch)
	if err != nil {
		return nil, err
	}
	// A migration would make an empty store of any empty file or foreign database.
	if _, err := backup.db.ExecContext(ctx, "SELECT 1 FROM reviews, outbox LIMIT 0"); err != nil {
		_ = backup.Close()
		return nil, fmt.Errorf("it is no backup of kvet's: %w", err)
	}
	if err := backup.migrate(ctx); err != nil {
		_ = backup.Close()
		return nil, err
	}
	return backup, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// sqliteTables lists the tables that belong into a backup.
func (t *Tx) sqliteTables() []string {
	var names []string
	fields := func(name *string) []any { return []any{name} }
	for _, name := range rows(t, fields, `SELECT name FROM sqlite_master WHERE type = 'table'
		AND name NOT LIKE 'river%' AND name NOT LIKE 'goose%' AND name NOT LIKE 'sqlite%'
		AND name NOT IN ('summaries', 'batches', 'idle_work', 'unlisted', 'listed_for', 'listings', 'lists', 'totals')`) {
		names = append(names, *name)
	}
	return names
}

// copyFrom adds the rows that another store's tables have at one moment.
func (t *Tx) copyFrom(source *Store, tables []string) {
	snapshot, err := source.readers.BeginTx(t.ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if t.failed(err) {
		return
	}
	defer func() { _ = snapshot.Rollback() }()
	for _, table := range tables {
		if t.failed(t.copyTable(snapshot, table)) {
			return
		}
	}
}

func (t *Tx) copyTable(snapshot *sql.Tx, table string) error {
	result, err := snapshot.QueryContext(t.ctx, "SELECT * FROM "+quoted(table))
	if err != nil {
		return err
	}
	defer result.Close()
	columns, err := result.Columns()
	if err != nil {
		return err
	}
	row := make([]any, len(columns))
	var names, placeholders []string
	var fields []any
	for n, column := range columns {
		names = append(names, quoted(column))
		placeholders = append(placeholders, fmt.Sprint("$", n+1))
		fields = append(fields, &row[n])
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", quoted(table), strings.Join(names, ", "), strings.Join(placeholders, ", "))
	for t.err == nil && result.Next() {
		if err := result.Scan(fields...); err != nil {
			return err
		}
		t.exec(insert, row...)
	}
	return result.Err()
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

// continueSequences makes PostgreSQL number new rows after those that were copied in.
func (t *Tx) continueSequences() {
	for _, table := range []string{"messages", "reviews", "outbox", "commands"} {
		t.exec("SELECT setval(pg_get_serial_sequence($1, 'id'), max(id)) FROM "+table, table)
	}
}
