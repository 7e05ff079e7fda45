package summaries

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// A Cache keeps records in files named summaries/KEY/INPUTS. They appear by rename, so any number of
// processes can share them.
type Cache struct {
	dir string

	mu sync.Mutex
	// decoded has the latest entries by their files. Each tree of a series asks for the same ones.
	decoded map[string]*Entry
}

// NewCache returns the one inside a build cache.
func NewCache(buildCache string) *Cache {
	return &Cache{dir: filepath.Join(buildCache, "summaries"), decoded: map[string]*Entry{}}
}

// mostVersions bounds the records of one key. Each change to a header that all sources include adds one.
const mostVersions = 4

var isDigest = regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString

// Put stores a record, and drops the oldest of its key if those are too many.
func (c *Cache) Put(r Record) error {
	if !isDigest(r.Key) || !isDigest(r.Inputs) {
		return fmt.Errorf("%.80q is not the name of a summary", r.Key+"/"+r.Inputs)
	}
	dir := filepath.Join(c.dir, r.Key)
	if err := c.write(filepath.Join(dir, r.Inputs), r.Data); err != nil {
		return err
	}
	versions := c.Versions(r.Key)
	for _, inputs := range versions[min(len(versions), mostVersions):] {
		_ = os.Remove(filepath.Join(dir, inputs)) // another process may have been quicker
	}
	return nil
}

// write makes a file appear whole.
func (c *Cache) write(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	temporary := filepath.Join(c.dir, "kvet-new-"+rand.Text())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, data, 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, name)
}

// Versions returns the Inputs of a key's records, the latest used first.
func (c *Cache) Versions(key string) []string {
	files, _ := os.ReadDir(filepath.Join(c.dir, key)) // no directory is a miss like any other
	used := map[string]time.Time{}
	var versions []string
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			used[file.Name()] = info.ModTime()
			versions = append(versions, file.Name())
		}
	}
	slices.SortStableFunc(versions, func(a, b string) int { return used[b].Compare(used[a]) })
	return versions
}

// Get returns a record and its entry. One that is damaged is removed.
func (c *Cache) Get(key, inputs string) (Record, *Entry, error) {
	name := filepath.Join(c.dir, key, inputs)
	data, err := os.ReadFile(name)
	if err != nil {
		return Record{}, nil, err
	}
	e, err := Decode(data)
	if err != nil {
		_ = os.Remove(name)
		return Record{}, nil, fmt.Errorf("%s: %w", name, err)
	}
	return Record{key, inputs, data}, e, nil
}

// Entry is Get for a caller that only reads the entry.
func (c *Cache) Entry(key, inputs string) (*Entry, error) {
	name := filepath.Join(key, inputs)
	c.mu.Lock()
	e := c.decoded[name]
	c.mu.Unlock()
	if e != nil {
		return e, nil
	}
	_, e, err := c.Get(key, inputs)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	const mostDecoded = 128 // of about 100 KB
	if len(c.decoded) >= mostDecoded {
		clear(c.decoded)
	}
	c.decoded[name] = e
	return e, nil
}

// Touch notes the use of a record. The time of last use decides what is evicted.
func (c *Cache) Touch(key, inputs string) {
	_ = os.Chtimes(filepath.Join(c.dir, key, inputs), time.Time{}, time.Now())
}
