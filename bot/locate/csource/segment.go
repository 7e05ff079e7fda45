package csource

import (
	"encoding/binary"
	"iter"
	"slices"

	"kvet/bot/git"
)

// A segment is an inverted index of some blobs, which never changes. Its bytes are:
//
//	4          the number of blobs
//	4          the number of bits b that choose a bucket
//	20 each    the blobs' hashes, in order
//	4 each     where each of the 2^b buckets starts among the postings, and where the last ends
//	4 each     the postings: a blob's number in the low b bits, and the rest of the term above
type segment struct {
	blobs            hashes
	starts, postings []byte
	bits             uint32
}

// A blob is the content of a file, as the index has it.
type blob struct {
	hash  git.Hash
	terms []uint32
}

var le = binary.LittleEndian

func encodeSegment(blobs []blob) []byte {
	slices.SortFunc(blobs, func(a, b blob) int { return compareHashes(a.hash, b.hash) })
	bits, total := uint32(8), 0
	for _, b := range blobs {
		total += len(b.terms)
	}
	for 1<<bits < max(len(blobs), total/32) {
		bits++
	}
	mask := uint32(1)<<bits - 1
	next := make([]uint32, mask+2)
	for _, b := range blobs {
		for _, h := range b.terms {
			next[h&mask+1]++
		}
	}
	data := make([]byte, 0, 8+hashSize*len(blobs)+4*len(next)+4*total)
	data = le.AppendUint32(le.AppendUint32(data, uint32(len(blobs))), bits)
	for _, b := range blobs {
		data = append(data, b.hash[:]...)
	}
	for n := range next {
		if n > 0 {
			next[n] += next[n-1]
		}
		data = le.AppendUint32(data, next[n])
	}
	postings := data[len(data):cap(data)]
	for n, b := range blobs {
		for _, h := range b.terms {
			le.PutUint32(postings[4*next[h&mask]:], h&^mask|uint32(n))
			next[h&mask]++
		}
	}
	return data[:cap(data)]
}

// decodeSegment reports false for one that is cut short.
func decodeSegment(data []byte) (s segment, ok bool) {
	if len(data) < 8 || le.Uint32(data[4:]) > 30 {
		return s, false
	}
	s.bits = le.Uint32(data[4:])
	starts := 8 + hashSize*int(le.Uint32(data))
	postings := starts + 4*(1<<s.bits+1)
	if postings > len(data) || 4*int(le.Uint32(data[postings-4:])) != len(data)-postings {
		return s, false
	}
	s.blobs, s.starts, s.postings = data[8:starts], data[starts:postings], data[postings:]
	return s, true
}

// having yields the numbers of the blobs that have the term.
func (s *segment) having(h uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		mask := uint32(1)<<s.bits - 1
		start := s.starts[4*(h&mask):]
		for at := 4 * int(le.Uint32(start)); at < min(4*int(le.Uint32(start[4:])), len(s.postings)); at += 4 {
			if posting := le.Uint32(s.postings[at:]); posting&^mask == h&^mask && !yield(int(posting&mask)) {
				return
			}
		}
	}
}
