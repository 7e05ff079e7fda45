package kbuild

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ErrCacheBusy means that a review is using the cache.
var ErrCacheBusy = errors.New("another kvet is using the cache")

func lockCache(cache string, how int) (*os.File, error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, fmt.Errorf("the cache: %w", err)
	}
	lock, err := os.Open(cache)
	if err != nil {
		return nil, fmt.Errorf("the cache: %w", err)
	}
	err = syscall.Flock(int(lock.Fd()), how)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrCacheBusy
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// unlock does more than close the file, as a child that is just being started holds a copy of the descriptor.
func unlock(lock *os.File) error {
	err := syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
	return errors.Join(err, lock.Close())
}

// A CacheItem is something that the cache keeps or evicts as a whole.
type CacheItem struct {
	Kind string // checkouts, index, prepared, plans, objtool, objects, summaries, scans, fetched or tmp
	Size int64
	Used time.Time
	path string
}

// CacheItems lists the cache, from the least recently used item to the most. The names are specific
// enough that a directory given by mistake loses nothing.
func CacheItems(cache string) ([]CacheItem, error) {
	hash := strings.Repeat("[0-9a-f]", 32)
	var items []CacheItem
	for _, pattern := range []string{
		"checkouts/kvet-*", "tmp/kvet-*", "index/kvet-*", "fetched/kvet-*", "scans/kvet-*", "summaries/kvet-*",
		"prepared/" + hash + "/" + hash, "plans/" + hash + "/" + hash, "objects/" + hash + "/" + hash,
		"objtool/" + hash + "/" + hash, "summaries/" + hash + "/" + hash,
	} {
		names, err := fs.Glob(os.DirFS(cache), pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			item := CacheItem{Kind: name[:strings.IndexByte(name, '/')], path: filepath.Join(cache, name)}
			if info, err := os.Lstat(item.path); err == nil { // a review may be moving it
				item.Size = diskUsage(item.path)
				item.Used = info.ModTime()
				items = append(items, item)
			}
		}
	}
	slices.SortFunc(items, func(a, b CacheItem) int { return a.Used.Compare(b.Used) })
	return items, nil
}

func diskUsage(root string) (size int64) {
	_ = filepath.WalkDir(root, func(_ string, e fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir // it has gone meanwhile
		}
		if info, err := e.Info(); err == nil {
			size += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return size
}

// Prune evicts the least recently used items until the cache is no larger than size.
func Prune(cache string, size int64) (freed int64, err error) {
	lock, err := lockCache(cache, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, unlock(lock)) }()
	items, err := CacheItems(cache)
	var total int64
	for _, item := range items {
		total += item.Size
	}
	for _, item := range items {
		if err != nil || total-freed <= size && item.Kind != "tmp" { // under the lock, tmp is all left-overs
			continue
		}
		// A rename takes the item away at once, even if the removal is then interrupted.
		doomed := filepath.Join(cache, "tmp", "kvet-evicted")
		if item.path != doomed {
			err = errors.Join(os.RemoveAll(doomed), os.MkdirAll(filepath.Dir(doomed), 0o755), os.Rename(item.path, doomed))
		}
		err = errors.Join(err, os.RemoveAll(doomed))
		_ = os.Remove(filepath.Dir(item.path)) // succeeds only for a key that has no other result
		freed += item.Size
	}
	return freed, err
}

// pruneIfDue prunes once an hour, or when the size has changed: measuring the cache takes a second.
func pruneIfDue(cache string, size int64) error {
	stamp := filepath.Join(cache, "pruned")
	text := strconv.FormatInt(size, 10)
	last, _ := os.ReadFile(stamp)
	info, err := os.Stat(stamp)
	recent := err == nil && time.Since(info.ModTime()) < time.Hour
	if size == 0 || recent && string(last) == text {
		return nil
	}
	if _, err := Prune(cache, size); err != nil {
		return err
	}
	return os.WriteFile(stamp, []byte(text), 0o644)
}
