package git

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// A store is a go-git storer that reads refs and objects from disk, and writes objects to memory.
// Its objects are safe for concurrent use; its refs and configuration are not.
type store struct {
	*filesystem.Storage
	disk *disk

	mu   sync.RWMutex
	made map[Hash]madeObject
}

type madeObject struct {
	kind plumbing.ObjectType
	data []byte
}

func newStore(l layout) *store {
	refs := dotgit.NewRepositoryFilesystem(osfs.New(l.private), osfs.New(l.common))
	return &store{
		Storage: filesystem.NewStorage(refs, cache.NewObjectLRUDefault()),
		disk:    newDisk(l.objects),
		made:    map[Hash]madeObject{},
	}
}

func (s *store) write(kind plumbing.ObjectType, data []byte) Hash {
	hash := plumbing.ComputeHash(kind, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made[hash] = madeObject{kind, append([]byte{}, data...)}
	return hash
}

func (s *store) find(hash Hash, wanted sizeFilter) (plumbing.ObjectType, []byte, error) {
	s.mu.RLock()
	o, made := s.made[hash]
	s.mu.RUnlock()
	switch {
	case !made:
		return s.disk.read(hash, wanted)
	case wanted.rejects(int64(len(o.data))):
		return o.kind, nil, nil
	}
	return o.kind, slices.Clone(o.data), nil
}

// read returns nil if the object is not wanted at its size.
func (s *store) read(kind plumbing.ObjectType, hash Hash, wanted sizeFilter) ([]byte, error) {
	found, data, err := s.find(hash, wanted)
	switch {
	case errors.Is(err, plumbing.ErrObjectNotFound), data != nil && found != kind:
		return nil, fmt.Errorf("the repository lacks %s %s; it is damaged, or a partial clone", kind, hash)
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", kind, hash, err)
	}
	return data, nil
}

func (s *store) has(hash Hash) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, made := s.made[hash]
	return made || s.disk.has(hash)
}

func (s *store) EncodedObject(kind plumbing.ObjectType, hash Hash) (plumbing.EncodedObject, error) {
	found, data, err := s.find(hash, nil)
	if err == nil && kind != plumbing.AnyObject && kind != found {
		err = plumbing.ErrObjectNotFound
	}
	if err != nil {
		return nil, err
	}
	o := &plumbing.MemoryObject{}
	o.SetType(found)
	_, err = o.Write(data)
	return o, err
}
