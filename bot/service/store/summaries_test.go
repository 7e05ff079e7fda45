package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/locate/summaries"
)

func TestSummaries(t *testing.T) {
	s := place{database: lab.Postgres(t)}.open(t)
	do := func(work func(*Tx)) { lab.Must(t, s.Do(t.Context(), work)) }
	add := func(day int, key, inputs, data string) {
		r := summaries.Record{Key: key, Inputs: inputs, Data: []byte(data)}
		do(func(tx *Tx) { tx.Summaries().Add([]summaries.Record{r, r}, noon.AddDate(0, 0, day)) })
	}
	expect := func(what string, stored int, want ...string) {
		t.Helper()
		do(func(tx *Tx) {
			var got []string
			for _, r := range tx.Summaries().Get([]string{"a", "b", "absent"}) {
				got = append(got, r.Key+r.Inputs+string(r.Data))
			}
			slices.Sort(got)
			lab.Equal(t, what, got, want)
			lab.Equal(t, what+", rows", value[int](tx, "SELECT count(*) FROM summaries"), stored)
		})
	}
	prune := func(before time.Time, size int64) { do(func(tx *Tx) { tx.Summaries().Prune(before, size) }) }

	for day := range 6 {
		add(day, "a", fmt.Sprint(day), "xx")
	}
	add(0, "b", "0", "damaged")
	add(1, "b", "0", "\x00\xff")
	expect("the newest", 7, "a2xx", "a3xx", "a4xx", "a5xx", "b0\x00\xff")

	backup := filepath.Join(t.TempDir(), "kvet.db")
	lab.Must(t, s.Backup(t.Context(), backup))
	lab.Must(t, place{dir: filepath.Dir(backup)}.open(t).Do(t.Context(), func(tx *Tx) {
		lab.Equal(t, "in a backup", value[int](tx, "SELECT count(*) FROM summaries"), 0)
	}))

	prune(time.Time{}, 10)
	expect("within both bounds", 5, "a2xx", "a3xx", "a4xx", "a5xx", "b0\x00\xff")
	prune(noon.AddDate(0, 0, 2), 10)
	expect("by age", 4, "a2xx", "a3xx", "a4xx", "a5xx")
	prune(time.Time{}, 5)
	expect("by size", 2, "a4xx", "a5xx")
}
