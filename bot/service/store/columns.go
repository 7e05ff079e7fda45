package store

import (
	"database/sql/driver"
	"encoding/json"
	"strings"
	"time"
)

// seconds is a time in a column.
type seconds struct{ *time.Time }

func at(t time.Time) seconds { return seconds{&t} }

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
	return storable([]any{"\n" + strings.Join(*l.list, "\n") + "\n"})[0], nil
}

func (l lines) Scan(column any) error {
	text, _ := column.(string)
	*l.list = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	return nil
}

// containing is the LIKE pattern for lines that hold the item. The query must say ESCAPE '!'.
func containing(item string) string {
	return "%\n" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(item) + "\n%"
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

// flag is a truth value in a column of integers, which both databases have.
func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}
