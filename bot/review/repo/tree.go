package repo

import (
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A Tree is one state of the source.
type Tree struct {
	Repo *Repo
	Hash Hash
}

// Content says what is at a path. The zero value means that nothing is.
type Content struct {
	Mode filemode.FileMode
	Hash Hash
}

// Exists reports whether there is anything.
func (c Content) Exists() bool { return c.Mode != filemode.Empty }

// IsDir reports whether it is a folder.
func (c Content) IsDir() bool { return c.Mode == filemode.Dir }

// IsLink reports whether it is a symbolic link.
func (c Content) IsLink() bool { return c.Mode == filemode.Symlink }

// IsFile reports whether it is a plain file.
func (c Content) IsFile() bool { return c.Mode.IsFile() && !c.IsLink() }

// An Entry is a member of a folder.
type Entry struct {
	Name string
	Content
}

// A File is anything but a folder, with its path from the top.
type File struct {
	Path string
	Content
}

// HasTree reports whether the repository holds the tree.
func (r *Repo) HasTree(hash Hash) bool {
	kind, _, err := r.store.find(hash, nil)
	return err == nil && kind == plumbing.TreeObject
}

// folder returns a tree's entries, sorted by name.
func (r *Repo) folder(hash Hash) []Entry {
	r.mu.Lock()
	entries, known := r.folders[hash]
	r.mu.Unlock()
	if known || hash.IsZero() {
		return entries
	}
	for rest := string(r.mustRead(plumbing.TreeObject, hash)); rest != ""; {
		mode, after, _ := strings.Cut(rest, " ")
		name, after, _ := strings.Cut(after, "\x00")
		bits, err := strconv.ParseUint(mode, 8, 32)
		if err != nil || len(after) < len(hash) || !validName(name) {
			r.fail(fmt.Errorf("tree %s is corrupt, or has the forbidden name %q", hash, name))
			return nil
		}
		e := Entry{name, Content{Mode: filemode.FileMode(bits)}}
		rest = after[copy(e.Hash[:], after):]
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	r.remember(hash, entries)
	return entries
}

func (r *Repo) remember(hash Hash, entries []Entry) {
	const mostFolders = 20000 // several kernels' worth
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.folders) >= mostFolders {
		clear(r.folders)
	}
	r.folders[hash] = entries
}

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.ContainsAny(name, "/\x00")
}

func find(entries []Entry, name string) Content {
	if n, ok := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) }); ok {
		return entries[n].Content
	}
	return Content{}
}

func (r *Repo) entries(c Content) []Entry {
	if !c.IsDir() {
		return nil
	}
	return r.folder(c.Hash)
}

// Lookup returns what is at the path. "." is the top. Links are not followed.
func (t Tree) Lookup(name string) Content {
	at := Content{filemode.Dir, t.Hash}
	if name == "." {
		return at
	}
	for part := range strings.SplitSeq(name, "/") {
		at = find(t.Repo.entries(at), part)
	}
	return at
}

// List returns the members of a folder, which the caller must not change.
func (t Tree) List(dir string) []Entry { return t.Repo.entries(t.Lookup(dir)) }

// Read returns a file's content, or nil if there is no such file.
func (t Tree) Read(name string) []byte { return t.Repo.Blob(t.Lookup(name)) }

// Blob returns the bytes of a file or link, or nil for anything else.
func (r *Repo) Blob(c Content) []byte {
	if !c.Mode.IsFile() {
		return nil
	}
	return r.mustRead(plumbing.BlobObject, c.Hash)
}

// Files yields the files below dir. If enter is not nil, it says which folders to look into.
func (t Tree) Files(dir string, enter func(dir string) bool) iter.Seq[File] {
	var walk func(prefix string, c Content, yield func(File) bool) bool
	walk = func(prefix string, c Content, yield func(File) bool) bool {
		for _, e := range t.Repo.entries(c) {
			name := prefix + e.Name
			if e.IsDir() && (enter == nil || enter(name)) && !walk(name+"/", e.Content, yield) ||
				e.Mode.IsFile() && !yield(File{name, e.Content}) {
				return false
			}
		}
		return true
	}
	return func(yield func(File) bool) { walk(strings.TrimPrefix(dir+"/", "./"), t.Lookup(dir), yield) }
}

// A Change is a file that differs between two trees.
type Change struct {
	Path     string
	Old, New Content
}

// Diff returns the files that differ from t to other. It does not look into equal folders.
func (t Tree) Diff(other Tree) []Change {
	return other.Repo.diff(nil, "", t.Lookup("."), other.Lookup("."))
}

func (r *Repo) diff(changes []Change, name string, from, to Content) []Change {
	if from == to {
		return changes
	}
	asFile := func(c Content) Content {
		if c.Mode.IsFile() {
			return c
		}
		return Content{}
	}
	if from.Mode.IsFile() || to.Mode.IsFile() {
		changes = append(changes, Change{name, asFile(from), asFile(to)})
	}
	for a, b := r.entries(from), r.entries(to); len(a)+len(b) > 0; {
		var x, y Entry
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
			x, a = a[0], a[1:]
		case len(a) == 0 || b[0].Name < a[0].Name:
			y, b = b[0], b[1:]
		default:
			x, y, a, b = a[0], b[0], a[1:], b[1:]
		}
		if x.Content != y.Content {
			changes = r.diff(changes, path.Join(name, max(x.Name, y.Name)), x.Content, y.Content)
		}
	}
	return changes
}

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
		if first, rest, nested := strings.Cut(name, "/"); nested {
			if below[first] == nil {
				below[first] = map[string]Content{}
			}
			below[first][rest] = c
		} else {
			members[name] = c
		}
	}
	for name, files := range below {
		// A file may take the place of a folder that the same edit empties.
		if sub := r.edit(find(r.entries(dir), name), files); sub.Exists() || members[name].IsDir() {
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
	return Content{filemode.Dir, r.writeFolder(entries)}
}

func (r *Repo) writeFolder(entries []Entry) Hash {
	// Git sorts a folder as if its name ended in a slash.
	sortName := func(e Entry) string {
		if e.IsDir() {
			return e.Name + "/"
		}
		return e.Name
	}
	var data []byte
	for _, e := range slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return strings.Compare(sortName(a), sortName(b)) }) {
		data = append(append(strconv.AppendUint(data, uint64(e.Mode), 8), ' '), e.Name...)
		data = append(append(data, 0), e.Hash[:]...)
	}
	hash := r.store.write(plumbing.TreeObject, data)
	r.remember(hash, entries)
	return hash
}
