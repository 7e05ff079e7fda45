package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"
)

const hashSize = len(Hash{})

// A packIndex is a view of a pack's .idx file, in version 2 of git's format. After eight bytes of
// header it has these tables:
//
//	256 × 4    how many hashes start with each byte or a lower one
//	n × 20     the hashes, sorted
//	n × 4      checksums
//	n × 4      offsets in the pack; with the top bit set, the number of an entry in the next table
//	m × 8      large offsets
type packIndex struct{ hashes, offsets, large []byte }

func parsePackIndex(data []byte) (packIndex, error) {
	const start, trailer = 8 + 256*4, 2 * hashSize
	if len(data) < start+trailer || !bytes.HasPrefix(data, []byte("\xfftOc\x00\x00\x00\x02")) {
		return packIndex{}, errors.New("not a pack index of version 2; git repack -ad writes one")
	}
	n := int(binary.BigEndian.Uint32(data[start-4:]))
	tables := data[start : len(data)-trailer]
	if len(tables) < n*(hashSize+8) {
		return packIndex{}, errors.New("the pack index is cut short")
	}
	return packIndex{
		hashes:  tables[:n*hashSize],
		offsets: tables[n*(hashSize+4):][:n*4],
		large:   tables[n*(hashSize+8):],
	}, nil
}

// from returns the hashes from the first that is not below the prefix.
func (x packIndex) from(prefix []byte) []byte {
	n := sort.Search(len(x.hashes)/hashSize, func(n int) bool {
		hash := x.hashes[n*hashSize:][:hashSize]
		return bytes.Compare(hash, prefix) >= 0
	})
	return x.hashes[n*hashSize:]
}

// find returns where the object starts in the pack. A damaged entry gives an offset that no pack has.
func (x packIndex) find(hash Hash) (offset int64, ok bool) {
	rest := x.from(hash[:])
	if !bytes.HasPrefix(rest, hash[:]) {
		return 0, false
	}
	number := (len(x.hashes) - len(rest)) / hashSize
	offset = int64(binary.BigEndian.Uint32(x.offsets[number*4:]))
	const largeBit = 1 << 31
	if offset < largeBit {
		return offset, true
	}
	at := (offset - largeBit) * 8
	if at+8 > int64(len(x.large)) {
		return -1, true
	}
	return int64(binary.BigEndian.Uint64(x.large[at:])), true
}
