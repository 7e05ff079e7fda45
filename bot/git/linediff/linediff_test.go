package linediff

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

func checkHunks(t lab.T, oldText, newText string) {
	old, now := Split([]byte(oldText)), Split([]byte(newText))
	hunks := Hunks(old, now)
	var rebuilt []string
	at := 0
	for _, h := range hunks {
		rebuilt = slices.Concat(rebuilt, old[at:h.Old.Start], now[h.New.Start:h.New.End])
		at = h.Old.End
	}
	rebuilt = append(rebuilt, old[at:]...)
	if !slices.Equal(rebuilt, now) {
		t.Fatalf("%v turn %q into %q, not %q", hunks, old, rebuilt, now)
	}
	for n, line := range old {
		to, kept := Follow(hunks, n)
		removed := slices.ContainsFunc(hunks, func(h Hunk) bool { return h.Old.Start <= n && n < h.Old.End })
		if kept == removed || kept && now[to] != line {
			t.Fatalf("line %d of %q went to %d of %q; kept: %v", n, old, to, now, kept)
		}
	}
}

func TestHunksTurnOldIntoNew(t *testing.T) {
	text := rapid.StringMatching(`([abc]?\n){0,12}a?`)
	rapid.Check(t, func(r *rapid.T) { checkHunks(r, text.Draw(r, "old"), text.Draw(r, "new")) })
}

func FuzzHunks(f *testing.F) {
	f.Add("a\nb\nc\n", "a\nx\xff\nc")
	f.Fuzz(func(t *testing.T, old, now string) { checkHunks(t, old, now) })
}
