package mail

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// MaxBinarySize bounds what the binary parts of one patch unpack to.
const MaxBinarySize = 64 << 20

var binaryChunk = regexp.MustCompile(`(?m)^(literal|delta) \d+\n((?:[A-Za-z]\S+\n)+)`)

// gitAlphabet is git's base 85, which differs from Ascii85 only in its letters.
const gitAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

// checkBinarySizes unpacks binary hunks into nothing. The diff parser would unpack any amount into memory.
func checkBinarySizes(diff []byte) error {
	if !bytes.Contains(diff, []byte("\nGIT binary patch\n")) {
		return nil
	}
	remaining := int64(MaxBinarySize)
	for _, m := range binaryChunk.FindAllSubmatch(diff, -1) {
		var packed []byte
		for line := range bytes.Lines(m[2]) {
			packed = append(packed, decodeBinaryLine(line)...)
		}
		r, err := zlib.NewReader(bytes.NewReader(packed))
		if err != nil {
			continue // the parser reports what is corrupt
		}
		unpacked, _ := io.CopyN(io.Discard, r, remaining+1)
		remaining -= unpacked
		if remaining < 0 {
			return fmt.Errorf("its binary files unpack to more than %d MiB", MaxBinarySize>>20)
		}
	}
	return nil
}

// decodeBinaryLine decodes as much of a line as it can. The first letter is the number of bytes in
// it: A to Z for 1 to 26, and a to z for 27 to 52.
func decodeBinaryLine(line []byte) []byte {
	length := int(line[0]-'A') + 1
	if line[0] >= 'a' {
		length = int(line[0]-'a') + 27
	}
	toASCII85 := func(r rune) rune { return '!' + rune(strings.IndexRune(gitAlphabet, r)) }
	letters := bytes.Map(toASCII85, line[1:len(line)-1])
	decoded, _ := io.ReadAll(ascii85.NewDecoder(bytes.NewReader(letters)))
	return decoded[:min(len(decoded), length)]
}
