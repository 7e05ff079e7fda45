package git

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
	"github.com/klauspost/compress/zlib"
)

// A pack reads single objects from a pack file, and is safe for concurrent use. go-git's reader first
// puts the whole index into a map, which for a kernel's history takes many times as long as a review.
type pack struct {
	packIndex
	file io.ReaderAt
	// bases holds the objects that deltas were applied to, by id plus offset, each followed by its type.
	bases *cache.BufferLRU
	id    int64
}

const (
	largestObject = 1 << 30
	longestChain  = 10000 // git stops at 4,095 deltas
)

var errDamagedPack = errors.New("its pack is damaged")

// A sizeFilter says whether an object of that size is wanted. A nil one wants all.
type sizeFilter func(size int64) bool

func (f sizeFilter) rejects(size int64) bool { return f != nil && !f(size) }

// A packEntry is an object, or a delta against the entry at base.
type packEntry struct {
	kind         plumbing.ObjectType
	offset, base int64
	data         []byte
}

// read returns the object at the offset. Its data is nil only if it is not wanted.
func (p *pack) read(offset int64, wanted sizeFilter) (plumbing.ObjectType, []byte, error) {
	object, deltas, err := p.chain(offset, wanted)
	if err != nil {
		return 0, nil, fmt.Errorf("%w: %w", errDamagedPack, err)
	}
	for _, delta := range slices.Backward(deltas) {
		p.keepBase(object)
		object.offset = delta.offset
		object.data, err = packfile.PatchDelta(object.data, delta.data)
		if err != nil {
			return 0, nil, fmt.Errorf("%w: %w", errDamagedPack, err)
		}
		if object.data == nil {
			object.data = []byte{} // an empty file is still wanted
		}
	}
	return object.kind, object.data, nil
}

// chain follows deltas from the offset back to a whole object.
func (p *pack) chain(offset int64, wanted sizeFilter) (object packEntry, deltas []packEntry, err error) {
	e, err := p.entry(offset, wanted)
	for err == nil && e.data != nil && e.kind.IsDelta() {
		deltas = append(deltas, e)
		if len(deltas) > longestChain {
			return e, nil, errors.New("a chain of deltas has no end")
		}
		e, err = p.base(e.base)
	}
	return e, deltas, err
}

func (p *pack) keepBase(e packEntry) {
	p.bases.Put(p.id+e.offset, append(slices.Clip(e.data), byte(e.kind)))
}

func (p *pack) base(offset int64) (packEntry, error) {
	kept, ok := p.bases.Get(p.id + offset)
	if !ok {
		return p.entry(offset, nil)
	}
	last := len(kept) - 1
	return packEntry{kind: plumbing.ObjectType(kept[last]), offset: offset, data: kept[:last]}, nil
}

// An inflater is the buffers that reading an entry takes.
type inflater struct {
	raw   *bufio.Reader
	plain io.ReadCloser
}

var inflaters = sync.Pool{New: func() any { return &inflater{raw: bufio.NewReaderSize(nil, 8<<10)} }}

func (z *inflater) inflate(size int64) (data []byte, err error) {
	if z.plain == nil {
		z.plain, err = zlib.NewReader(z.raw)
	} else {
		err = z.plain.(zlib.Resetter).Reset(z.raw, nil)
	}
	if err != nil {
		z.plain = nil
		return nil, err
	}
	return readWhole(z.plain, size)
}

// readWhole reads on to the end of the stream, where its checksum is tested.
func readWhole(r io.Reader, size int64) ([]byte, error) {
	data := make([]byte, size+1)
	if _, err := io.ReadFull(r, data[:size]); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r, data[size:]); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("an object is longer than it says"))
	}
	return data[:size], nil
}

func (p *pack) entry(offset int64, wanted sizeFilter) (packEntry, error) {
	if offset <= 0 {
		return packEntry{}, errors.New("an offset is out of range")
	}
	z := inflaters.Get().(*inflater)
	defer inflaters.Put(z)
	z.raw.Reset(io.NewSectionReader(p.file, offset, math.MaxInt64-offset))
	e, size, err := p.header(z.raw, offset)
	if err != nil || !e.kind.IsDelta() && wanted.rejects(size) {
		return e, err
	}
	e.data, err = z.inflate(size)
	if err != nil || !e.kind.IsDelta() {
		return e, err
	}
	// A delta starts with the size of its base, and that of its result.
	_, n := binary.Uvarint(e.data)
	result, _ := binary.Uvarint(e.data[max(0, n):])
	switch {
	case result > largestObject:
		return e, errHugeObject
	case wanted.rejects(int64(result)):
		e.data = nil
	}
	return e, nil
}

var errHugeObject = fmt.Errorf("an object is larger than %d GiB", largestObject>>30)

// header reads an entry's type and size, which share a number, and then what names a delta's base.
func (p *pack) header(r *bufio.Reader, offset int64) (e packEntry, size int64, err error) {
	number, err := binary.ReadUvarint(r)
	if err != nil {
		return e, 0, err
	}
	e = packEntry{kind: plumbing.ObjectType(number >> 4 & 7), offset: offset}
	// The three bits of the type lie between the lowest four bits of the size and the rest.
	size = int64(number>>7<<4 | number&15)
	if size > largestObject {
		return e, 0, errHugeObject
	}
	switch e.kind {
	case plumbing.REFDeltaObject:
		var base Hash
		_, err = io.ReadFull(r, base[:])
		e.base, _ = p.find(base) // a pack on disk holds all its bases
	case plumbing.OFSDeltaObject:
		var distance int64
		distance, err = gitbinary.ReadVariableWidthInt(r)
		e.base = offset - distance
	}
	return e, size, err
}
