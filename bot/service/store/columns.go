package store

import (
	"database/sql/driver"
	"encoding/json"
	"strings"
	"time"
)

// The types in this file convert between Go values and columns: database/sql calls Value to write
// one, and Scan to read one.

// seconds is a time in a column, as seconds since 1970. The zero time is 0.
type seconds struct{ *time.Time }

func asSeconds(t time.Time) seconds { return seconds{&t} }

func (s seconds) Value() (driver.Value, error) {
	if s.IsZero() {
		return int64(0), nil
	}
	return s.Unix(), nil
}

func (s seconds) Scan(column any) error {
	if n, _ := column.(int64); n != 0 {
		*s.Time = time.Unix(n, 0).UTC()
	}
	return nil
}

// lines is a list in a column, in a form that LIKE can search.
type lines struct{ list *[]string }

func (l lines) Value() (driver.Value, error) {
	return storableText("\n" + strings.Join(*l.list, "\n") + "\n"), nil
}

func (l lines) Scan(column any) error {
	text, _ := column.(string)
	*l.list = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	return nil
}

// containing is the LIKE pattern for lines that hold the item. The query must say ESCAPE '!'.
func containing(item string) string {
	escape := strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
	return "%\n" + escape.Replace(item) + "\n%"
}

// encoded is a value in a column of JSON.
type encoded[T any] struct{ value *T }

func asJSON[T any](value *T) encoded[T] { return encoded[T]{value} }

func (e encoded[T]) Value() (driver.Value, error) {
	data, err := json.Marshal(e.value)
	return string(data), err
}

func (e encoded[T]) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), e.value)
}

// boolColumn is a truth value in a column of integers, which both databases have.
func boolColumn(on bool) int {
	if on {
		return 1
	}
	return 0
}
