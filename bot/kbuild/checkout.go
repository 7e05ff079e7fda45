package kbuild

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"kvet/bot/git"
)

// A checkout is a copy of the source in the cache, held by one process at a time.
type checkout struct {
	dir   string
	lock  *os.File
	state checkoutState
	holds git.Hash  // zero until this process has synced it
	spare *checkout // a second copy, for a tree that is far from this one
}

// checkoutState is saved before any file is touched, so it is true whenever the process dies.
type checkoutState struct {
	Base  git.Hash // a tree of the repository; zero if the directory holds anything at all
	Dirty []string // the files that may differ from it
	Areas []string // those of the deferred areas that it holds
}

// With this many checkouts, one of another repository is overwritten. Each has hundreds of megabytes, so a
// machine that checks in a fresh clone each time would fill its disk before the cache is pruned.
const enoughCheckouts = 8

// claimCheckout locks a free checkout of this repository, or else starts a new one.
func claimCheckout(cache string, base git.Tree) (*checkout, error) {
	home := filepath.Join(cache, "checkouts")
	if err := os.MkdirAll(home, 0o755); err != nil {
		return nil, err
	}
	// Without a sandbox Kbuild sees this path, and resolves the links in it.
	home, err := filepath.EvalSymlinks(home)
	if err != nil {
		return nil, err
	}
	known, err := os.ReadDir(home)
	if err != nil {
		return nil, err
	}
	for _, usable := range []func(git.Hash) bool{
		func(h git.Hash) bool { return h == base.Hash }, base.Repo.HasTree, git.Hash.IsZero,
	} {
		for _, e := range known {
			c, err := lockCheckout(filepath.Join(home, e.Name()))
			if err != nil {
				continue
			}
			if usable(c.state.Base) {
				return c, nil
			}
			_ = unlock(c.lock)
		}
	}
	if len(known) >= enoughCheckouts {
		for _, e := range oldestFirst(known) {
			if c, err := lockCheckout(filepath.Join(home, e.Name())); err == nil {
				return c.disown()
			}
		}
	}
	slot, err := os.MkdirTemp(home, "kvet-")
	if err != nil {
		return nil, err
	}
	c, err := lockCheckout(slot)
	if errors.Is(err, syscall.EWOULDBLOCK) { // another process saw it first
		return claimCheckout(cache, base)
	}
	return c, err
}

func oldestFirst(slots []os.DirEntry) []os.DirEntry {
	used := map[string]time.Time{}
	for _, e := range slots {
		if info, err := e.Info(); err == nil {
			used[e.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(slots, func(a, b os.DirEntry) int { return used[a.Name()].Compare(used[b.Name()]) })
	return slots
}

// disown has the next sync start from nothing.
func (c *checkout) disown() (*checkout, error) {
	c.state = checkoutState{}
	if err := c.save(git.Hash{}, nil); err != nil {
		return nil, errors.Join(err, unlock(c.lock))
	}
	return c, nil
}

func lockCheckout(slot string) (*checkout, error) {
	lock, err := os.Open(slot)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	c := &checkout{dir: filepath.Join(slot, "src"), lock: lock}
	data, err := os.ReadFile(c.dir + ".json")
	if err != nil || json.Unmarshal(data, &c.state) != nil {
		c.state = checkoutState{}
	}
	return c, nil
}

func (c *checkout) save(base git.Hash, dirty []string) error {
	slices.Sort(dirty)
	c.state = checkoutState{base, slices.Compact(dirty), c.state.Areas}
	data, err := json.Marshal(c.state)
	if err == nil {
		err = os.WriteFile(c.dir+".new", data, 0o644)
	}
	if err != nil {
		return err
	}
	return os.Rename(c.dir+".new", c.dir+".json")
}

func changedPaths(changes []git.Change) []string {
	var names []string
	for _, change := range changes {
		if checkedOut(change.Path) {
			names = append(names, change.Path)
		}
	}
	return names
}

func (c *checkout) sync(ctx context.Context, base, t git.Tree, progress func(string, int, int)) error {
	if c.holds == t.Hash {
		return nil
	}
	fresh := c.state.Base.IsZero()
	stale := changedPaths(git.Tree{Repo: t.Repo, Hash: c.state.Base}.Diff(t))
	var err error
	switch {
	case fresh:
		err = os.RemoveAll(c.dir)
	case c.holds.IsZero():
		err = c.save(c.state.Base, append(stale, c.state.Dirty...))
		stale = c.state.Dirty
	default:
		err = c.save(c.state.Base, append(stale, c.state.Dirty...))
		stale = changedPaths(git.Tree{Repo: t.Repo, Hash: c.holds}.Diff(t))
	}
	c.holds = git.Hash{}
	if err := errors.Join(err, t.Repo.Err()); err != nil {
		return err
	}
	stale = slices.DeleteFunc(slices.Clone(stale), func(name string) bool { return !c.has(area(name)) })
	if err := c.write(ctx, t, stale, fresh, progress); err != nil {
		return err
	}
	c.holds = t.Hash // saving also marks the checkout as recently used
	return c.save(base.Hash, changedPaths(base.Diff(t)))
}

// write makes the named files what they are in t. Links in a patched tree may point anywhere, so
// all goes through an os.Root, and links give way to directories before any file is written.
func (c *checkout) write(ctx context.Context, t git.Tree, names []string, fresh bool, progress func(string, int, int)) error {
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var files []git.File
	slices.Sort(names)
	for _, name := range names {
		want := t.Lookup(name)
		if !fresh {
			same, err := clearPath(root, t, name, want)
			if err != nil {
				return err
			}
			if same {
				continue
			}
		}
		if want.Mode.IsFile() {
			files = append(files, git.File{Path: name, Content: want})
		}
	}
	var done atomic.Int64
	return t.Repo.ReadFiles(files, runtime.GOMAXPROCS(0), nil, func(f git.File, data []byte) error {
		if n := int(done.Add(1)); n%1000 == 0 {
			progress("checking out the source", n, len(files))
		}
		err := writeFile(root, f, data)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(root.MkdirAll(path.Dir(f.Path), 0o755), writeFile(root, f, data))
		}
		return errors.Join(err, ctx.Err())
	})
}

// clearPath removes what is at name, unless it is right already: its age spares make some work.
func clearPath(root *os.Root, t git.Tree, name string, want git.Content) (same bool, err error) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && !info.IsDir() {
			return false, nil // a name left over from when this link or file was a directory
		}
	}
	info, err := root.Lstat(name)
	if err != nil || info.IsDir() && want.IsDir() {
		return false, nil //nolint:nilerr // nothing to remove; any other trouble shows in writing the file
	}
	if info.Mode().IsRegular() && want.IsFile() && info.Mode()&0o100 == os.FileMode(want.Mode)&0o100 {
		if data, err := root.ReadFile(name); err == nil && bytes.Equal(data, t.Read(name)) {
			return true, nil
		}
	}
	return false, root.RemoveAll(name)
}

func writeFile(root *os.Root, f git.File, data []byte) error {
	if f.IsLink() {
		return root.Symlink(string(data), f.Path)
	}
	return root.WriteFile(f.Path, data, permissions(f.Content))
}

func permissions(c git.Content) os.FileMode { return 0o644 | os.FileMode(c.Mode)&0o111 }

// touch gives files a time, so that they look newer than what was built from them.
func (c *checkout) touch(t git.Tree, names []string, when time.Time) error {
	for _, name := range names {
		if checkedOut(name) && c.has(area(name)) && t.Lookup(name).IsFile() {
			if err := os.Chtimes(filepath.Join(c.dir, name), time.Time{}, when); err != nil {
				return fmt.Errorf("the checkout in the cache is damaged; remove %s: %w", filepath.Dir(c.dir), err)
			}
		}
	}
	return nil
}
