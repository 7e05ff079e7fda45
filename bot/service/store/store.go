// Package store keeps the bot's mail, reviews and outbox in SQLite or PostgreSQL.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing/fstest"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver "sqlite"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is an open database whose schema is up to date.
type Store struct {
	// Jobs is River's way into the same database.
	Jobs riverdriver.Driver[*sql.Tx]
	// Shared reports whether other machines can reach it.
	Shared bool
	db     *sql.DB
	folder string
}

// Open opens the PostgreSQL database at the URL or, without one, kvet.db in the folder.
func Open(ctx context.Context, databaseURL, folder string) (*Store, error) {
	s := &Store{Shared: databaseURL != "", folder: folder}
	var err error
	if s.Shared {
		s.db, err = sql.Open("pgx", databaseURL)
		s.Jobs = riverdatabasesql.New(s.db)
	} else if err = os.MkdirAll(folder, 0o700); err == nil {
		// synchronous=FULL: what was recorded before a mail went out must survive a power cut.
		file := url.URL{Scheme: "file", Path: filepath.Join(folder, "kvet.db")}
		s.db, err = sql.Open("sqlite", file.String()+"?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
		s.db.SetMaxOpenConns(1)
		s.Jobs = riversqlite.New(s.db)
	}
	if err != nil {
		return nil, fmt.Errorf("the store: %w", err)
	}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("the store: %w", err), s.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Keys of PostgreSQL's advisory locks.
const (
	migrationLock = 0x6b766574_01
	servingLock   = 0x6b766574_02
)

func (s *Store) migrate(ctx context.Context) error {
	dialect, types := goose.DialectSQLite3, strings.NewReplacer("${KEY}", "INTEGER PRIMARY KEY", "${BYTES}", "BLOB")
	if s.Shared {
		dialect, types = goose.DialectPostgres, strings.NewReplacer("${KEY}", "BIGSERIAL PRIMARY KEY", "${BYTES}", "BYTEA")
		// Workers start together.
		lock, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = lock.Rollback() }()
		if _, err := lock.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
			return err
		}
	}
	files := fstest.MapFS{}
	names, _ := fs.Glob(migrations, "migrations/*.sql") // embedded, so neither can fail
	for _, name := range names {
		text, _ := migrations.ReadFile(name)
		files[filepath.Base(name)] = &fstest.MapFile{Data: []byte(types.Replace(string(text)))}
	}
	provider, err := goose.NewProvider(dialect, s.db, files)
	if err != nil {
		return err
	}
	if stored, known, err := provider.GetVersions(ctx); err != nil {
		return err
	} else if stored > known {
		return fmt.Errorf("a newer kvet has written it: its format is %d, and this kvet knows %d", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(s.Jobs, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

var errServed = errors.New("another kvet serve is using the store")

// Claim makes this process the one that reads and sends mail, until it calls release or dies.
func (s *Store) Claim(ctx context.Context) (release func() error, err error) {
	if s.Shared {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		var got bool
		if err := conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", servingLock).Scan(&got); err != nil || !got {
			return nil, errors.Join(cmp.Or(err, errServed), conn.Close())
		}
		return func() error {
			_, err := conn.ExecContext(context.WithoutCancel(ctx), "SELECT pg_advisory_unlock($1)", servingLock)
			return errors.Join(err, conn.Close())
		}, nil
	}
	lock, err := os.Open(s.folder)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, errors.Join(errServed, lock.Close())
	}
	return lock.Close, nil
}
