package csource

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"kvet/bot/git"
)

// Every review opens the index, and most look up a few words. So it is searched as it lies on disk: filling maps
// with a kernel's files would take longer than all those lookups.

const hashSize = len(git.Hash{})

// hashes are those of blobs, in order and end to end.
type hashes []byte

func compareHashes(a, b git.Hash) int { return bytes.Compare(a[:], b[:]) }

func (h hashes) count() int        { return len(h) / hashSize }
func (h hashes) at(n int) git.Hash { return git.Hash(h[n*hashSize:]) }

// find returns the first place at which the hash is, or would be.
func (h hashes) find(hash git.Hash) (n int, found bool) {
	return sort.Find(h.count(), func(n int) int { return compareHashes(hash, h.at(n)) })
}

// without returns those that the others lack.
func (h hashes) without(others hashes) hashes {
	var rest hashes
	for hash := range slices.Chunk(h, hashSize) {
		for len(others) > 0 && bytes.Compare(others[:hashSize], hash) < 0 {
			others = others[hashSize:]
		}
		if !bytes.HasPrefix(others, hash) {
			rest = append(rest, hash...)
		}
	}
	return rest
}

// A fileList has the paths of a tree's blobs. Its bytes are:
//
//	4          the number of files
//	20 each    their hashes
//	4 each     where each path starts, and where the last ends
//	           the paths
type fileList struct {
	blobs         hashes
	starts, paths []byte
}

func encodeFileList(files []git.File) []byte {
	slices.SortStableFunc(files, func(a, b git.File) int { return compareHashes(a.Hash, b.Hash) })
	data := le.AppendUint32(nil, uint32(len(files)))
	for _, f := range files {
		data = append(data, f.Hash[:]...)
	}
	var paths []byte
	for _, f := range files {
		data = le.AppendUint32(data, uint32(len(paths)))
		paths = append(paths, f.Path...)
	}
	data = le.AppendUint32(data, uint32(len(paths)))
	return append(data, paths...)
}

// decodeFileList reports false for one that is cut short, or whose paths are out of place.
func decodeFileList(data []byte) (l fileList, ok bool) {
	if len(data) < 4 {
		return l, false
	}
	count := int(le.Uint32(data))
	starts := 4 + hashSize*count
	paths := starts + 4*(count+1)
	if paths > len(data) {
		return l, false
	}
	l = fileList{blobs: data[4:starts], starts: data[starts:paths], paths: data[paths:]}
	for n := range count {
		if l.start(n) > l.start(n+1) {
			return l, false
		}
	}
	return l, l.start(count) == len(l.paths)
}

func (l *fileList) start(n int) int { return int(le.Uint32(l.starts[4*n:])) }

// pathsOf yields those of the files that have the blob.
func (l *fileList) pathsOf(hash git.Hash) iter.Seq[string] {
	return func(yield func(string) bool) {
		first, _ := l.blobs.find(hash)
		for n := first; n < l.blobs.count() && l.blobs.at(n) == hash; n++ {
			if !yield(string(l.paths[l.start(n):l.start(n+1)])) {
				return
			}
		}
	}
}
