// Package git reads a user's git repository through go-git, and applies patches on top of it.
// What it creates lives in memory: the repository is never written.
package git

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/sourcegraph/conc/pool"
)

// A Hash names a git object.
type Hash = plumbing.Hash

// A Repo is a repository, and the objects that kvet has made on top of it. It is safe for concurrent use.
//
// Reading a tree cannot return an error at each step, so like bufio.Scanner a Repo remembers the first
// one. Whoever draws a conclusion from a Tree must check Err.
type Repo struct {
	// WorkTree is the top of the checkout, or "" for a bare repository.
	WorkTree string
	layout   layout
	store    *store
	fetch    func(missing []Hash) error // nil unless it is a partial clone

	mu    sync.Mutex // also held to read refs, and to fetch
	trees map[Hash][]Entry
	blobs blobCache
	err   error
}

// Open finds the repository that holds dir. It can also read the objects of the bare repositories in
// borrowed, though not their refs.
func Open(dir string, borrowed ...string) (*Repo, error) {
	l, err := findLayout(dir)
	if err != nil {
		return nil, err
	}
	if l.extension("objectFormat") == "sha256" {
		return nil, fmt.Errorf("%s names its objects by SHA-256; kvet reads only SHA-1 repositories", l.common)
	}
	for _, other := range borrowed {
		l.objects = append(l.objects, filepath.Join(other, "objects"))
	}
	return &Repo{WorkTree: l.workTree, layout: l, store: newStore(l), trees: map[Hash][]Entry{}}, nil
}

// Close releases the repository's open files.
func (r *Repo) Close() error { return r.store.disk.close() }

// GitDir is the directory that all work trees of the repository share.
func (r *Repo) GitDir() string { return r.layout.common }

// Err returns the first error met in reading trees and files.
func (r *Repo) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *Repo) read(kind plumbing.ObjectType, hash Hash) ([]byte, error) {
	if err := r.complete([]Hash{hash}); err != nil {
		return nil, err
	}
	return r.store.read(kind, hash, nil)
}

func (r *Repo) mustRead(kind plumbing.ObjectType, hash Hash) []byte {
	data, err := r.read(kind, hash)
	r.fail(err)
	return data
}

func (r *Repo) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}

// ReadFiles calls use, from that many goroutines, with the content of each file that is wanted by its
// size. A nil wanted takes all. A panic in either function reaches the caller.
func (r *Repo) ReadFiles(files []File, goroutines int, wanted func(File, int64) bool, use func(File, []byte) error) error {
	hashes := make([]Hash, len(files))
	for n, f := range files {
		hashes[n] = f.Hash
	}
	if err := r.complete(hashes); err != nil {
		return err
	}
	var failed atomic.Bool
	readers := pool.New().WithMaxGoroutines(goroutines).WithErrors().WithFirstError()
	// Most files are small, so they are handed out in batches.
	const batchSize = 16
	for batch := range slices.Chunk(files, batchSize) {
		readers.Go(func() error {
			for _, f := range batch {
				if failed.Load() {
					break
				}
				if err := r.readFile(f, wanted, use); err != nil {
					failed.Store(true)
					return fmt.Errorf("%s: %w", f.Path, err)
				}
			}
			return nil
		})
	}
	return readers.Wait()
}

func (r *Repo) readFile(f File, wanted func(File, int64) bool, use func(File, []byte) error) error {
	filter := func(size int64) bool { return wanted == nil || wanted(f, size) }
	data, err := r.store.read(plumbing.BlobObject, f.Hash, filter)
	if err != nil || data == nil {
		return err
	}
	return use(f, data)
}
