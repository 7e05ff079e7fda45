package summaries

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"kvet/bot/lab"
	"kvet/rules"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

func digest(n int) string { return fmt.Sprintf("%032x", n) }

func sample(t testing.TB) []byte {
	s := &rules.Summary{Module: "fs/one", Needs: []rules.Need{{Name: "kfree", Required: true}}}
	data, err := (&Entry{Summary: s, Files: "fs/one.c\nfs/one.h", Others: "/usr/include/stddef.h\n=.config"}).Encode()
	lab.Must(t, err)
	return data
}

func TestAnEntryComesBack(t *testing.T) {
	e, err := Decode(sample(t))
	lab.Must(t, err)
	lab.Equal(t, "needs", e.Summary.Needs, []rules.Need{{Name: "kfree", Required: true}})
	lab.Equal(t, "files of the tree", e.Read(), []string{"fs/one.c", "fs/one.h"})
	lab.Equal(t, "all inputs", e.Inputs(), []string{"fs/one.c", "fs/one.h", "/usr/include/stddef.h", "=.config"})
}

func TestDamageNeverGivesAnotherEntry(t *testing.T) {
	data := sample(t)
	want, err := Decode(data)
	lab.Must(t, err)
	rapid.Check(t, func(r *rapid.T) {
		damaged := slices.Clone(data)
		at := rapid.IntRange(0, len(data)-1).Draw(r, "at")
		damaged[at] ^= rapid.ByteRange(1, 255).Draw(r, "bits")
		if rapid.Bool().Draw(r, "cut short") {
			damaged = damaged[:at]
		}
		if got, err := Decode(damaged); err == nil {
			lab.Equal(t, "the entry", got, want)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if e, err := Decode(data); err == nil && e.Summary == nil {
			t.Error("an entry has no summary")
		}
	})
}

func TestTheCacheKeepsTheLatestUsedVersions(t *testing.T) {
	c := NewCache(t.TempDir())
	key := digest(0)
	for n := 1; n <= mostVersions; n++ {
		lab.Must(t, c.Put(Record{key, digest(n), sample(t)}))
		lab.Must(t, os.Chtimes(filepath.Join(c.dir, key, digest(n)), time.Time{}, time.Unix(int64(n), 0)))
	}
	c.Touch(key, digest(1))
	lab.Must(t, c.Put(Record{key, digest(5), sample(t)}))
	lab.Equal(t, "versions", slices.Sorted(slices.Values(c.Versions(key))), []string{digest(1), digest(3), digest(4), digest(5)})
}

func TestTheCacheRefusesWhatIsNoSummary(t *testing.T) {
	c := NewCache(t.TempDir())
	lab.Fails(t, c.Put(Record{"../../escape", digest(1), sample(t)}), "not the name of a summary")
	lab.Must(t, c.Put(Record{digest(0), digest(1), []byte("torn")}))
	_, _, err := c.Get(digest(0), digest(1))
	lab.Fails(t, err, digest(1))
	lab.Equal(t, "versions after the damage was seen", len(c.Versions(digest(0))), 0)
}

func TestTheIndexLeadsToJustTheObjectsThatHaveAName(t *testing.T) {
	c := NewCache(t.TempDir())
	names := rapid.SliceOfN(rapid.StringMatching(`[a-d]{1,2}`), 0, 3)
	rapid.Check(t, func(r *rapid.T) {
		users, definers, readers := map[string][]string{}, map[string][]string{}, map[string][]string{}
		indexer := NewIndexer("tree")
		for n := range rapid.IntRange(0, 300).Draw(r, "objects") {
			source := fmt.Sprint(n, ".c")
			e := &Entry{Summary: &rules.Summary{}, Files: source}
			for _, name := range names.Draw(r, "needs") {
				e.Summary.Needs = append(e.Summary.Needs, rules.Need{Name: name})
				users[name] = append(users[name], source)
			}
			for _, name := range names.Draw(r, "definitions") {
				e.Summary.Defines = append(e.Summary.Defines, rules.Definition{Name: name})
				definers[name] = append(definers[name], source)
			}
			for _, name := range names.Draw(r, "headers") {
				e.Files += "\n" + name
				readers[name] = append(readers[name], source)
			}
			indexer.Add(source, e)
		}
		lab.Must(r, c.SaveIndex("target", indexer))
		x, err := c.OpenIndex("target")
		lab.Must(r, err)
		defer x.Close()
		for _, name := range names.Draw(r, "questions") {
			expect := func(lookUp func(string) ([]string, error), want []string) {
				got, err := lookUp(name)
				if err != nil || !slices.Equal(got, slices.Compact(slices.Clone(want))) {
					r.Fatalf("%s: got %v, %v; want %v", name, got, err, want)
				}
			}
			expect(x.Users, users[name])
			expect(x.Definers, definers[name])
			expect(x.Readers, readers[name])
		}
	})
}

func FuzzIndex(f *testing.F) {
	c := NewCache(f.TempDir())
	indexer := NewIndexer("tree")
	indexer.Add("one.c", &Entry{Summary: &rules.Summary{}, Files: "one.h"})
	lab.Must(f, c.SaveIndex("seed", indexer))
	f.Add([]byte(lab.Read(f, c.indexFile("seed"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		lab.Must(t, c.write(c.indexFile("fuzzed"), data))
		x, err := c.OpenIndex("fuzzed")
		if err != nil {
			return
		}
		defer x.Close()
		readers, _ := x.Readers("one.h")
		for _, source := range readers {
			lab.Equal(t, "a reader is among the sources", slices.Contains(x.Sources, source), true)
		}
	})
}
