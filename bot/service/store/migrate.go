package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings kvet's tables and River's up to date.
func (s *Store) migrate(ctx context.Context) error {
	if s.Shared {
		// Workers start together, so they take turns. The lock ends with its transaction.
		lock, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = lock.Rollback() }()
		if _, err := lock.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
			return err
		}
	}
	if err := s.migrateOwnTables(ctx); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(s.Jobs, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

func (s *Store) migrateOwnTables(ctx context.Context) error {
	dialect := goose.DialectSQLite3
	files := migrationFiles("INTEGER PRIMARY KEY", "BLOB")
	if s.Shared {
		dialect = goose.DialectPostgres
		files = migrationFiles("BIGSERIAL PRIMARY KEY", "BYTEA")
	}
	provider, err := goose.NewProvider(dialect, s.db, files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("a newer kvet has written it: its format is %d, and this kvet knows %d", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// migrationFiles fills in the two types that SQLite and PostgreSQL spell differently.
func migrationFiles(keyType, bytesType string) fs.FS {
	types := strings.NewReplacer("${KEY}", keyType, "${BYTES}", bytesType)
	files := fstest.MapFS{}
	names, _ := fs.Glob(migrations, "migrations/*.sql") // embedded, so neither can fail
	for _, name := range names {
		template, _ := migrations.ReadFile(name)
		text := types.Replace(string(template))
		files[filepath.Base(name)] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}
