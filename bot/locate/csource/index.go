package csource

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sourcegraph/conc"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// An Index knows the terms of each file by its blob's hash, so a file is read once in its life. On
// disk it is a directory of segments, and of the file lists of base trees.
type Index struct {
	dir      string
	arch     *kbuild.Arch
	base     git.Tree
	progress func(what string, done, total int)

	segments []segment
	known    map[git.Hash]bool
	mapped   [][]byte
	complete bool
	// baseFiles gives the paths of each of the base's blobs, joined by NUL.
	baseFiles map[git.Hash]string
}

const (
	segmentSuffix, listSuffix = ".terms4", ".files3"
	// Headers above this size are register maps. They are a third of the kernel's bytes, and use nothing.
	largestHeader = 1 << 20
)

// NewIndex returns the index in that directory, for trees that are near base. It is read when first needed.
func NewIndex(dir string, arch *kbuild.Arch, base git.Tree, progress func(what string, done, total int)) *Index {
	return &Index{dir: dir, arch: arch, base: base, progress: progress}
}

// Close unmaps the index.
func (x *Index) Close() error {
	var errs []error
	for _, data := range x.mapped {
		errs = append(errs, syscall.Munmap(data))
	}
	*x = Index{}
	return errors.Join(errs...)
}

// load skips a segment that it cannot read, as its blobs will simply be indexed again.
func (x *Index) load() {
	x.known = make(map[git.Hash]bool, 1<<16)
	files, _ := os.ReadDir(x.dir)
	for _, file := range files {
		info, err := file.Info()
		if err != nil || filepath.Ext(file.Name()) != segmentSuffix {
			continue
		}
		f, err := os.Open(filepath.Join(x.dir, file.Name()))
		if err != nil {
			continue
		}
		data, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
		_ = f.Close() // the mapping outlives it
		if err == nil {
			x.mapped = append(x.mapped, data)
			x.use(data)
			_ = os.Chtimes(f.Name(), time.Time{}, time.Now()) // the cache evicts by the time of last use
		}
	}
}

func (x *Index) use(data []byte) {
	if s, ok := decodeSegment(data); ok {
		x.segments = append(x.segments, s)
		for hash := range slices.Chunk(s.blobs, hashSize) {
			x.known[git.Hash(hash)] = true
		}
	}
}

func (x *Index) save(name string, data []byte) error {
	temporary := filepath.Join(x.dir, "kvet-"+rand.Text())
	if err := errors.Join(os.MkdirAll(x.dir, 0o755), os.WriteFile(temporary, data, 0o644)); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return os.Rename(temporary, filepath.Join(x.dir, "kvet-"+name))
}

func (x *Index) indexable(f git.File) bool {
	if !f.IsFile() || !x.arch.Builds(path.Dir(f.Path)) {
		return false
	}
	return kbuild.IsCode(f.Path) || kbuild.IsMakefile(f.Path) || slices.Contains([]string{".pl", ".inc", ".def"}, path.Ext(f.Path))
}

// listBase finds the base's files. Walking a kernel's trees takes longer than a warm review, so the
// list is kept: for each file its hash, its path and a NUL, and at the end the tree's hash.
func (x *Index) listBase() error {
	name := x.base.Hash.String() + "." + x.arch.Name + listSuffix
	end := string(x.base.Hash[:])
	data, _ := os.ReadFile(filepath.Join(x.dir, "kvet-"+name)) // without it, one is made
	list, whole := strings.CutSuffix(string(data), end)
	if !whole {
		data = nil
		for f := range x.base.Files(".", x.arch.BuildsBelow) {
			if x.indexable(f) {
				data = append(data, f.Hash[:]...)
				data = append(data, f.Path+"\x00"...)
			}
		}
		if err := x.base.Repo.Err(); err != nil {
			return err
		}
		if err := x.save(name, append(data, end...)); err != nil {
			return err
		}
		list = string(data)
	}
	x.baseFiles = make(map[git.Hash]string, 1<<16)
	for len(list) > hashSize {
		var hash git.Hash
		copy(hash[:], list)
		file, rest, _ := strings.Cut(list[hashSize:], "\x00")
		list = rest
		if twins := x.baseFiles[hash]; twins != "" {
			file = twins + "\x00" + file
		}
		x.baseFiles[hash] = file
	}
	return nil
}

// Open reads the index, and adds to it what is new in the base. Search calls it if need be.
func (x *Index) Open(ctx context.Context) error {
	if x.complete {
		return nil
	}
	var loading conc.WaitGroup
	loading.Go(x.load)
	err := x.listBase()
	loading.Wait()
	if err != nil {
		return err
	}
	var missing []git.File
	for hash, paths := range x.baseFiles {
		if !x.known[hash] {
			first, _, _ := strings.Cut(paths, "\x00")
			missing = append(missing, git.File{Path: first, Content: git.Content{Hash: hash}})
		}
	}
	// Neighbours in the tree are neighbours in a pack.
	slices.SortFunc(missing, func(a, b git.File) int { return strings.Compare(a.Path, b.Path) })
	err = x.add(ctx, missing)
	x.complete = err == nil
	return err
}

// Search indexes what is new in the tree, and returns a way to search it.
func (x *Index) Search(ctx context.Context, t git.Tree) (*Search, error) {
	if err := x.Open(ctx); err != nil {
		return nil, err
	}
	s := &Search{
		index:      x,
		tree:       t,
		changed:    map[string]bool{},
		added:      map[git.Hash][]string{},
		parsed:     map[string][]Item{},
		found:      map[uint32][]string{},
		includedBy: map[string][]includer{},
		pasters:    map[string][]string{},
		hidden:     map[string]Hidden{},
	}
	var missing []git.File
	for _, c := range x.base.Diff(t) {
		s.changed[c.Path] = true
		f := git.File{Path: c.Path, Content: c.New}
		if !x.indexable(f) {
			continue
		}
		s.added[f.Hash] = append(s.added[f.Hash], f.Path)
		if !x.known[f.Hash] {
			missing = append(missing, f)
		}
	}
	return s, errors.Join(x.add(ctx, missing), t.Repo.Err())
}

func (x *Index) add(ctx context.Context, files []git.File) error {
	if len(files) == 0 {
		return nil
	}
	var mu sync.Mutex
	var blobs []git.Hash
	var all [][]uint32
	note := func(f git.File, found []uint32) {
		mu.Lock()
		defer mu.Unlock()
		blobs = append(blobs, f.Hash)
		all = append(all, found)
		if len(all)%1000 == 0 {
			x.progress("indexing the source", len(all), len(files))
		}
	}
	wanted := func(f git.File, size int64) bool {
		if size > largestHeader && path.Ext(f.Path) == ".h" {
			note(f, nil)
			return false
		}
		return true
	}
	// make prepare runs meanwhile. Much of that is on one core, so any share that it loses makes a review longer.
	readers := max(1, runtime.GOMAXPROCS(0)-1)
	if err := x.base.Repo.ReadFiles(files, readers, wanted, func(f git.File, data []byte) error {
		note(f, terms(data, kindOf(f.Path)))
		return ctx.Err()
	}); err != nil {
		return err
	}
	data := encodeSegment(blobs, all)
	x.use(data)
	const worthSaving = 100 // the few files of a patch are quicker read again
	if len(files) < worthSaving {
		return nil
	}
	return x.save(rand.Text()+segmentSuffix, data)
}
