package git

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
)

// A disk is the packed and loose objects in some object directories. It is safe for concurrent use.
type disk struct {
	dirs  []string
	bases *cache.BufferLRU

	mu    sync.RWMutex // held to read from the packs, as close unmaps them
	packs []openPack
}

// An openPack stays readable after git gc has removed its files.
type openPack struct {
	pack
	name   string
	handle *os.File
	mapped []byte
}

func newDisk(dirs []string) *disk {
	return &disk{dirs: dirs, bases: cache.NewBufferLRU(64 * cache.MiByte)}
}

func (d *disk) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for _, p := range d.packs {
		errs = append(errs, syscall.Munmap(p.mapped), p.handle.Close())
	}
	d.packs = nil
	d.bases.Clear()
	return errors.Join(errs...)
}

// findPacks opens those that it has not seen yet.
func (d *disk) findPacks() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := map[string]bool{}
	for _, p := range d.packs {
		known[p.name] = true
	}
	for _, dir := range d.dirs {
		files, err := os.ReadDir(filepath.Join(dir, "pack"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, f := range files {
			name, isIndex := strings.CutSuffix(filepath.Join(dir, "pack", f.Name()), ".idx")
			if !isIndex || known[name] || strings.HasPrefix(f.Name(), ".tmp") {
				continue
			}
			if err := d.open(name); err != nil && !errors.Is(err, fs.ErrNotExist) { // git gc may be running
				return fmt.Errorf("%s.idx: %w", name, err)
			}
		}
	}
	return nil
}

func (d *disk) open(name string) error {
	index, err := os.Open(name + ".idx")
	if err != nil {
		return err
	}
	defer index.Close()
	info, err := index.Stat()
	if err != nil {
		return err
	}
	p := openPack{name: name}
	p.mapped, err = syscall.Mmap(int(index.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("the pack index is empty, or cannot be mapped: %w", err)
	}
	p.packIndex, err = parsePackIndex(p.mapped)
	if err == nil {
		p.handle, err = os.Open(name + ".pack")
	}
	if err != nil {
		return errors.Join(err, syscall.Munmap(p.mapped))
	}
	p.file = p.handle
	// All packs share one cache. Its keys are a pack's number, followed by an offset in that pack.
	const offsetBits = 44
	p.bases = d.bases
	p.id = int64(len(d.packs)) << offsetBits
	d.packs = append(d.packs, p)
	return nil
}

// read returns an object. Its data is nil only if it is not wanted.
func (d *disk) read(hash Hash, wanted sizeFilter) (plumbing.ObjectType, []byte, error) {
	kind, data, err := d.readPacked(hash, wanted)
	for _, dir := range d.dirs {
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			kind, data, err = readLoose(loosePath(dir, hash), wanted)
		}
	}
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return kind, data, err
	}
	// This is the first read, or git has fetched or repacked meanwhile.
	if err := d.findPacks(); err != nil {
		return 0, nil, err
	}
	return d.readPacked(hash, wanted)
}

func (d *disk) readPacked(hash Hash, wanted sizeFilter) (plumbing.ObjectType, []byte, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for n := range d.packs {
		if offset, ok := d.packs[n].find(hash); ok {
			return d.packs[n].read(offset, wanted)
		}
	}
	return 0, nil, plumbing.ErrObjectNotFound
}

func loosePath(dir string, hash Hash) string {
	return filepath.Join(dir, hash.String()[:2], hash.String()[2:])
}

func readLoose(name string, wanted sizeFilter) (plumbing.ObjectType, []byte, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = plumbing.ErrObjectNotFound
	}
	if err != nil {
		return 0, nil, err
	}
	defer f.Close()
	r, err := objfile.NewReader(f)
	if err != nil {
		return 0, nil, err
	}
	defer r.Close()
	kind, size, err := r.Header()
	switch {
	case err != nil || wanted.rejects(size):
		return kind, nil, err
	case size < 0 || size > largestObject:
		return kind, nil, errHugeObject
	}
	data, err := readWhole(r, size)
	return kind, data, err
}

// has reports whether the object is loose, or in a pack that findPacks has seen.
func (d *disk) has(hash Hash) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for n := range d.packs {
		if _, ok := d.packs[n].find(hash); ok {
			return true
		}
	}
	return slices.ContainsFunc(d.dirs, func(dir string) bool {
		_, err := os.Stat(loosePath(dir, hash))
		return err == nil
	})
}

// startingWith returns the objects whose hashes start with these hex digits, of which there are at least two.
func (d *disk) startingWith(digits string) ([]Hash, error) {
	wholeBytes := len(digits) / 2
	prefix, err := hex.DecodeString(digits[:2*wholeBytes])
	if err != nil {
		return nil, err
	}
	if err := d.findPacks(); err != nil {
		return nil, err
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	var all []Hash
	for _, p := range d.packs {
		for rest := p.from(prefix); bytes.HasPrefix(rest, prefix); rest = rest[hashSize:] {
			all = append(all, Hash(rest))
		}
	}
	for _, dir := range d.dirs {
		files, _ := os.ReadDir(filepath.Join(dir, digits[:2])) // it exists only if it has objects
		for _, f := range files {
			all = append(all, plumbing.NewHash(digits[:2]+f.Name()))
		}
	}
	all = slices.DeleteFunc(all, func(h Hash) bool { return !strings.HasPrefix(h.String(), digits) })
	plumbing.HashesSort(all)
	return slices.Compact(all), nil
}
