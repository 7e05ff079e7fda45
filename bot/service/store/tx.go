package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// A Tx is a transaction. After its first error its methods do nothing and return zero values, and Do
// reports that error.
type Tx struct {
	SQL *sql.Tx
	ctx context.Context
	err error
}

// Do runs work in a transaction, and commits if nothing failed.
func (s *Store) Do(ctx context.Context, work func(*Tx)) error { return transact(ctx, s.db, nil, work) }

// Read runs work that only reads. It sees the store at one moment, and neither waits for a writer nor holds one up.
func (s *Store) Read(ctx context.Context, work func(*Tx)) error {
	return transact(ctx, s.readers, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, work)
}

func transact(ctx context.Context, db *sql.DB, options *sql.TxOptions, work func(*Tx)) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("the store: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	t := &Tx{SQL: tx, ctx: ctx}
	work(t)
	if t.err != nil {
		return t.err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("the store: %w", err)
	}
	return nil
}

// Fail makes the transaction roll back, if err is not nil.
func (t *Tx) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// failed records an error of the database, and reports whether the transaction has any.
func (t *Tx) failed(err error) bool {
	if err != nil {
		t.Fail(fmt.Errorf("the store: %w", err))
	}
	return t.err != nil
}

// storableText drops from text what PostgreSQL would refuse.
func storableText(text string) string {
	text = strings.ReplaceAll(text, "\x00", "")
	return strings.ToValidUTF8(text, "\uFFFD")
}

// storable applies storableText to the strings among a statement's arguments.
func storable(args []any) []any {
	for n, arg := range args {
		if text, ok := arg.(string); ok {
			args[n] = storableText(text)
		}
	}
	return args
}

// exec reports whether the statement changed a row.
func (t *Tx) exec(query string, args ...any) bool {
	if t.err != nil {
		return false
	}
	result, err := t.SQL.ExecContext(t.ctx, query, storable(args)...)
	if t.failed(err) {
		return false
	}
	changed, err := result.RowsAffected()
	if t.failed(err) {
		return false
	}
	return changed > 0
}

// rows runs a query. fields returns where in a row each column goes.
func rows[T any](t *Tx, fields func(*T) []any, query string, args ...any) []*T {
	if t.err != nil {
		return nil
	}
	result, err := t.SQL.QueryContext(t.ctx, query, storable(args)...)
	if t.failed(err) {
		return nil
	}
	defer result.Close()
	var all []*T
	for result.Next() {
		row := new(T)
		err := result.Scan(fields(row)...)
		if t.failed(err) {
			return nil
		}
		all = append(all, row)
	}
	if t.failed(result.Err()) {
		return nil
	}
	return all
}

// first returns the first row, or a zero one.
func first[T any](all []*T) *T {
	if len(all) == 0 {
		return new(T)
	}
	return all[0]
}

// value runs a query for one column of one row. Without a row it returns zero.
func value[T any](t *Tx, query string, args ...any) T {
	fields := func(v *T) []any { return []any{v} }
	return *first(rows(t, fields, query, args...))
}
