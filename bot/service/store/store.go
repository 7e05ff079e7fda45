// Package store keeps the bot's mail, reviews and outbox in SQLite or PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // the driver "sqlite"
)

// A Store is an open database whose schema is up to date.
type Store struct {
	// Jobs is River's way into the same database.
	Jobs riverdriver.Driver[*sql.Tx]
	// Shared reports whether other machines can reach it.
	Shared bool
	db     *sql.DB
	dir    string
}

// Open opens the PostgreSQL database at the URL or, without one, kvet.db in the directory.
func Open(ctx context.Context, databaseURL, dir string) (*Store, error) {
	var s *Store
	var err error
	if databaseURL != "" {
		s, err = openPostgres(databaseURL)
	} else {
		s, err = openSQLite(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("the store: %w", err)
	}
	if err := s.migrate(ctx); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("the store: %w", err)
	}
	return s, nil
}

func openPostgres(databaseURL string) (*Store, error) {
	db, err := sql.Open("pgx", databaseURL)
	if err != nil {
		return nil, err
	}
	return &Store{Jobs: riverdatabasesql.New(db), Shared: true, db: db}, nil
}

// synchronous(FULL): what was recorded before a mail went out must survive a power cut.
const sqliteSettings = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

func openSQLite(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: filepath.Join(dir, "kvet.db"), RawQuery: sqliteSettings}
	db, err := sql.Open("sqlite", file.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer at a time, and every transaction here is one
	return &Store{Jobs: riversqlite.New(db), db: db, dir: dir}, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Keys of PostgreSQL's advisory locks.
const (
	migrationLock = 0x6b766574_01
	servingLock   = 0x6b766574_02
)
