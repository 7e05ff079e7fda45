package config

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Word is one of a fixed set of values, in any letter case.
type Word string

// or returns the word in lower case, or a default.
func (w Word) or(otherwise Word) Word {
	return cmp.Or(Word(strings.ToLower(strings.TrimSpace(string(w)))), otherwise)
}

// A Duration is written like "90s", "2h" or "30d".
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = parseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil || d.Duration < 0 {
		return fmt.Errorf("%q is not a duration such as \"90s\", \"2h\" or \"30d\"", text)
	}
	return nil
}

// parseDuration adds whole days to what the standard library reads.
func parseDuration(text string) (time.Duration, error) {
	number, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(number, 10, 16) // more would overflow
	return time.Duration(days) * 24 * time.Hour, err
}

// A Size is a number of bytes, written like "512MB" or "20 GiB".
type Size struct{ Bytes int64 }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n < 1024 || n > math.MaxInt64 { // so small a number has lost its unit
		return fmt.Errorf("%q is not a size such as \"20GB\"", text)
	}
	s.Bytes = int64(n)
	return nil
}
