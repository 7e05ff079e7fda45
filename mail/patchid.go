package mail

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"slices"
)

// patchID computes git's stable patch-id of a text diff: the sum over its files of the SHA-1 of their
// lines, without white space, line numbers and blob hashes.
func patchID(diff []byte) string {
	var sum [sha1.Size]byte
	file := sha1.New()
	flush := func() {
		carry := 0
		for n, b := range file.Sum(nil) {
			carry += int(sum[n]) + int(b)
			sum[n] = byte(carry)
			carry >>= 8
		}
		file.Reset()
	}
	var kept []byte
	var hunk hunkRest
	inHeader := true
	for line := range bytes.Lines(diff) {
		switch inHunk := hunk.takes(line); {
		case line[0] == '\\':
			continue
		case inHunk && line[0] == '@':
			inHeader = false
			continue
		case inHunk:
		case !inHeader && bytes.HasPrefix(line, []byte("diff ")):
			flush()
			inHeader = true
		case !inHeader, bytes.HasPrefix(line, []byte("index ")):
			continue
		}
		kept = append(kept[:0], line...)
		kept = slices.DeleteFunc(kept, isSpace)
		file.Write(kept)
	}
	flush()
	return hex.EncodeToString(sum[:])
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\n' || b == '\r' }
