package store

import (
	"path/filepath"
	"testing"

	"github.com/pressly/goose/v3"
	"golang.org/x/sync/errgroup"

	"kvet/bot/lab"
)

// writeFormat3 leaves a store of that format, with a backlog and a row in the table that format 4 drops.
func (p place) writeFormat3(t *testing.T) {
	dialect, files := goose.DialectSQLite3, migrationFiles("INTEGER PRIMARY KEY", "BLOB")
	s, err := openSQLite(p.dir)
	if p.database != "" {
		dialect, files = goose.DialectPostgres, migrationFiles("BIGSERIAL PRIMARY KEY", "BYTEA")
		s, err = openPostgres(p.database)
	}
	lab.Must(t, err)
	defer s.Close()
	provider, err := goose.NewProvider(dialect, s.db, files)
	lab.Must(t, err)
	_, err = provider.UpTo(t.Context(), 3)
	lab.Must(t, err)
	lab.Must(t, s.Do(t.Context(), func(tx *Tx) {
		tx.exec(`INSERT INTO backlogs VALUES ('linux-next', 7, '{}', 12, 0, '{}')`)
		tx.exec(`INSERT INTO trusted_trees VALUES ('0123', 1, 2)`)
	}))
}

func expectFormat3Contents(t *testing.T, s *Store) {
	lab.Must(t, s.Do(t.Context(), func(tx *Tx) {
		lab.Equal(t, "the scan that left the backlog", tx.Backlogs().Get("linux-next").Review, 7)
		lab.Equal(t, "its files", tx.Backlogs().Outline("linux-next").Files, 12)
	}))
	_, err := s.db.Exec("SELECT 1 FROM trusted_trees")
	lab.Fails(t, err, "trusted_trees")
}

func TestStoreOfFormat3OpensWhole(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, p place) {
		p.writeFormat3(t)
		expectFormat3Contents(t, p.open(t))
	})
}

func TestStoreOfFormat3ServesAsABackup(t *testing.T) {
	backup := place{dir: t.TempDir()}
	backup.writeFormat3(t)
	onBothDatabases(t, func(t *testing.T, p place) {
		s := p.open(t)
		lab.Must(t, s.Restore(t.Context(), filepath.Join(backup.dir, "kvet.db"), noon))
		expectFormat3Contents(t, s)
	})
}

func TestCommandsThatOpenAnOldStoreAtOnceTakeTurns(t *testing.T) {
	for range 5 {
		p := place{dir: t.TempDir()}
		p.writeFormat3(t)
		var group errgroup.Group
		for range 4 {
			group.Go(func() error {
				s, err := Open(t.Context(), "", p.dir)
				if err != nil {
					return err
				}
				return s.Close()
			})
		}
		lab.Must(t, group.Wait())
		expectFormat3Contents(t, p.open(t))
	}
}
