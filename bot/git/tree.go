package git

import (
	"fmt"
	"iter"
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

// IsDir reports whether it is a directory.
func (c Content) IsDir() bool { return c.Mode == filemode.Dir }

// IsLink reports whether it is a symbolic link.
func (c Content) IsLink() bool { return c.Mode == filemode.Symlink }

// IsFile reports whether it is a plain file.
func (c Content) IsFile() bool { return c.Mode.IsFile() && !c.IsLink() }

// An Entry is a member of a directory.
type Entry struct {
	Name string
	Content
}

// A File is anything but a directory, with its path from the top.
type File struct {
	Path string
	Content
}

// HasTree reports whether the repository holds the tree.
func (r *Repo) HasTree(hash Hash) bool {
	kind, _, err := r.store.find(hash, nil)
	return err == nil && kind == plumbing.TreeObject
}

// TreeNamed returns the tree with a hash that is spelled out in full.
func (r *Repo) TreeNamed(hex string) (Tree, error) {
	if !plumbing.IsHash(hex) || !r.HasTree(plumbing.NewHash(hex)) {
		return Tree{}, fmt.Errorf("the repository has no tree %.64q", hex)
	}
	return Tree{Repo: r, Hash: plumbing.NewHash(hex)}, nil
}

// readTree returns a tree's entries, sorted by name.
func (r *Repo) readTree(hash Hash) []Entry {
	r.mu.Lock()
	entries, known := r.trees[hash]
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
		copy(e.Hash[:], after)
		rest = after[len(hash):]
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	r.remember(hash, entries)
	return entries
}

func (r *Repo) remember(hash Hash, entries []Entry) {
	const mostTrees = 20000 // several kernels' worth
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.trees) >= mostTrees {
		clear(r.trees)
	}
	r.trees[hash] = entries
}

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.ContainsAny(name, "/\x00")
}

func find(entries []Entry, name string) Content {
	byName := func(e Entry, name string) int { return strings.Compare(e.Name, name) }
	if n, ok := slices.BinarySearchFunc(entries, name, byName); ok {
		return entries[n].Content
	}
	return Content{}
}

func (r *Repo) entries(c Content) []Entry {
	if !c.IsDir() {
		return nil
	}
	return r.readTree(c.Hash)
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

// List returns the members of a directory, which the caller must not change.
func (t Tree) List(dir string) []Entry { return t.Repo.entries(t.Lookup(dir)) }

// Read returns a file's content, or nil if there is no such file.
func (t Tree) Read(name string) []byte { return t.Repo.Blob(t.Lookup(name)) }

// Blob returns the bytes of a file or link, or nil for anything else.
func (r *Repo) Blob(c Content) []byte {
	if !c.Mode.IsFile() {
		return nil
	}
	r.mu.Lock()
	data := r.blobs.data[c.Hash]
	r.mu.Unlock()
	if data == nil {
		data = r.mustRead(plumbing.BlobObject, c.Hash)
		r.mu.Lock()
		r.blobs.put(c.Hash, data)
		r.mu.Unlock()
	}
	return slices.Clone(data)
}

// A blobCache has the files that were read last. A review reads the same few for each patch, and a copy
// takes a hundredth of the time that inflating does.
type blobCache struct {
	data map[Hash][]byte
	size int
}

func (c *blobCache) put(hash Hash, data []byte) {
	const largestFile, largestTotal = 256 << 10, 8 << 20
	if len(data) > largestFile {
		return
	}
	if c.data == nil || c.size > largestTotal {
		*c = blobCache{data: map[Hash][]byte{}}
	}
	c.data[hash] = data
	c.size += len(data)
}

// Files yields the files below dir. If enter is not nil, it says which directories to look into.
func (t Tree) Files(dir string, enter func(dir string) bool) iter.Seq[File] {
	prefix := strings.TrimPrefix(dir+"/", "./")
	return func(yield func(File) bool) { t.Repo.walk(prefix, t.Lookup(dir), enter, yield) }
}

// walk reports whether the caller of Files wants more.
func (r *Repo) walk(prefix string, dir Content, enter func(string) bool, yield func(File) bool) bool {
	for _, e := range r.entries(dir) {
		name := prefix + e.Name
		more := true
		switch {
		case e.Mode.IsFile():
			more = yield(File{name, e.Content})
		case e.IsDir() && (enter == nil || enter(name)):
			more = r.walk(name+"/", e.Content, enter, yield)
		}
		if !more {
			return false
		}
	}
	return true
}
