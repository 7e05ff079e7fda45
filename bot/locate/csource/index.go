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

	segments  []segment
	baseFiles fileList
	mapped    [][]byte
	complete  bool
}

const (
	segmentSuffix, listSuffix = ".terms6", ".files4"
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

// mapFile returns nil for a file that it cannot read, which will simply be made again.
func (x *Index) mapFile(name string) []byte {
	f, err := os.Open(filepath.Join(x.dir, name))
	if err != nil {
		return nil
	}
	defer f.Close() // the mapping outlives it
	info, err := f.Stat()
	if err != nil {
		return nil
	}
	data, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil
	}
	x.mapped = append(x.mapped, data)
	_ = os.Chtimes(f.Name(), time.Time{}, time.Now()) // the cache evicts by the time of last use
	return data
}

// load puts the largest segments first, as those have most of any tree.
func (x *Index) load() {
	files, _ := os.ReadDir(x.dir)
	for _, file := range files {
		if filepath.Ext(file.Name()) == segmentSuffix {
			x.use(x.mapFile(file.Name()))
		}
	}
	slices.SortStableFunc(x.segments, func(a, b segment) int { return b.blobs.count() - a.blobs.count() })
}

func (x *Index) use(data []byte) {
	if s, ok := decodeSegment(data); ok {
		x.segments = append(x.segments, s)
	}
}

func (x *Index) knows(hash git.Hash) bool {
	return slices.ContainsFunc(x.segments, func(s segment) bool {
		_, found := s.blobs.find(hash)
		return found
	})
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

// listBase finds the base's files. Walking a kernel's trees takes longer than a warm review, so the list is kept.
func (x *Index) listBase() error {
	name := x.base.Hash.String() + "." + x.arch.Name + listSuffix
	var whole bool
	if x.baseFiles, whole = decodeFileList(x.mapFile("kvet-" + name)); whole {
		return nil
	}
	var files []git.File
	for f := range x.base.Files(".", x.arch.BuildsBelow) {
		if x.indexable(f) {
			files = append(files, f)
		}
	}
	if err := x.base.Repo.Err(); err != nil {
		return err
	}
	data := encodeFileList(files)
	x.baseFiles, _ = decodeFileList(data) // which is whole
	return x.save(name, data)
}

// Open reads the index, and adds to it what is new in the base. Search calls it if need be.
func (x *Index) Open(ctx context.Context) error {
	if x.complete {
		return nil
	}
	x.load()
	if err := x.listBase(); err != nil {
		return err
	}
	unknown := x.baseFiles.blobs
	for _, s := range x.segments {
		unknown = unknown.without(s.blobs)
	}
	var missing []git.File
	for n := range unknown.count() {
		hash := unknown.at(n)
		if n == 0 || hash != unknown.at(n-1) {
			paths := slices.Collect(x.baseFiles.pathsOf(hash))
			missing = append(missing, git.File{Path: paths[0], Content: git.Content{Hash: hash}})
		}
	}
	// Neighbours in the tree are neighbours in a pack.
	slices.SortFunc(missing, func(a, b git.File) int { return strings.Compare(a.Path, b.Path) })
	err := x.add(ctx, missing)
	x.complete = err == nil
	return err
}

// Search indexes what is new in the tree, and returns a way to search it.
func (x *Index) Search(ctx context.Context, t git.Tree) (*Search, error) {
	if err := x.Open(ctx); err != nil {
		return nil, err
	}
	s := &Search{
		index:   x,
		tree:    t,
		changed: map[string]bool{},
		added:   map[git.Hash][]string{},
		parsed:  map[string][]Item{},
		found:   map[uint32][]string{},
		pasters: map[string][]string{},
		hidden:  map[string]Hidden{},
	}
	s.Includes = &IncludeGraph{search: s, includedBy: map[string][]includer{}}
	var missing []git.File
	for _, c := range x.base.Diff(t) {
		s.changed[c.Path] = true
		f := git.File{Path: c.Path, Content: c.New}
		if !x.indexable(f) {
			continue
		}
		s.added[f.Hash] = append(s.added[f.Hash], f.Path)
		if !x.knows(f.Hash) {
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
	var all []blob
	note := func(f git.File, found []uint32) {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, blob{f.Hash, found})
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
	data := encodeSegment(all)
	x.use(data)
	const worthSaving = 100 // the few files of a patch are quicker read again
	if len(files) < worthSaving {
		return nil
	}
	return x.save(rand.Text()+segmentSuffix, data)
}
