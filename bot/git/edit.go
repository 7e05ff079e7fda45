package git

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// WithFile returns the tree with other bytes in an existing file.
func (t Tree) WithFile(name string, data []byte) Tree {
	return t.With(map[string]Content{name: t.Repo.NewFile(t.Lookup(name).Mode, data)})
}

// NewFile records a file's content in memory.
func (r *Repo) NewFile(mode filemode.FileMode, data []byte) Content {
	return Content{mode, r.store.write(plumbing.BlobObject, data)}
}

// With returns the tree with the given files replaced, added, or for a zero Content removed.
func (t Tree) With(files map[string]Content) Tree {
	root := t.Repo.edit(t.Lookup("."), files)
	if !root.Exists() {
		root.Hash = t.Repo.store.write(plumbing.TreeObject, nil)
	}
	return Tree{t.Repo, root.Hash}
}

func (r *Repo) edit(dir Content, files map[string]Content) Content {
	members := map[string]Content{}
	for _, e := range r.entries(dir) {
		members[e.Name] = e.Content
	}
	below := map[string]map[string]Content{}
	for name, c := range files {
		first, rest, nested := strings.Cut(name, "/")
		if !nested {
			members[name] = c
			continue
		}
		if below[first] == nil {
			below[first] = map[string]Content{}
		}
		below[first][rest] = c
	}
	for name, files := range below {
		sub := r.edit(find(r.entries(dir), name), files)
		// A file may take the place of a directory that the same edit empties.
		if sub.Exists() || members[name].IsDir() {
			members[name] = sub
		}
	}
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if members[name].Exists() {
			entries = append(entries, Entry{name, members[name]})
		}
	}
	if len(entries) == 0 {
		return Content{}
	}
	return Content{filemode.Dir, r.writeTree(entries)}
}

func (r *Repo) writeTree(entries []Entry) Hash {
	// Git sorts a directory as if its name ended in a slash.
	sortName := func(e Entry) string {
		if e.IsDir() {
			return e.Name + "/"
		}
		return e.Name
	}
	sorted := slices.Clone(entries)
	slices.SortFunc(sorted, func(a, b Entry) int { return strings.Compare(sortName(a), sortName(b)) })
	var data []byte
	for _, e := range sorted {
		data = fmt.Appendf(data, "%o %s\x00", uint32(e.Mode), e.Name)
		data = append(data, e.Hash[:]...)
	}
	hash := r.store.write(plumbing.TreeObject, data)
	r.remember(hash, entries)
	return hash
}
