package mail

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
)

var hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)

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
	count := func(digits []byte) int {
		if n, err := strconv.Atoi(string(digits)); err == nil {
			return n
		}
		return 1
	}
	var kept []byte
	before, after := 0, 0 // the lines that are left of the hunk, on each side
	inHeader := true
	for line := range bytes.Lines(diff) {
		op := line[0]
		switch {
		case op == '\\':
			continue
		case before > 0 || after > 0:
			if op != '+' {
				before--
			}
			if op != '-' {
				after--
			}
		case hunkHeader.Match(line):
			m := hunkHeader.FindSubmatch(line)
			before = count(m[1])
			after = count(m[2])
			inHeader = false
			continue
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
