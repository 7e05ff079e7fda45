// Package summaries remembers what each object of a kernel is like, under the hash of all that went into
// it. A scan then need not compile yesterday's kernel, and no object has to be kept.
package summaries

import (
	"bytes"
	"encoding/gob"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"kvet/bot/kbuild"
	"kvet/rules"
)

// An Entry is the summary of one object, and what it was made from.
type Entry struct {
	Summary *rules.Summary
	// Warnings is the compiler's log, and Extra that with W=1. Trouble says what a checker could not look at.
	Warnings, Extra, Trouble string
	// Objtool says whether that ran, and why it did not get to the end. What it said is in the summary.
	Objtool kbuild.Validation
	// ModpostTrouble says why that did not get to the end.
	ModpostTrouble string
	// Files are those of the tree that the compiler read, and Others the rest of its inputs, as the build cache
	// names them. Each has a line.
	Files, Others string
}

// Read returns the Files as a list.
func (e *Entry) Read() []string { return strings.Fields(e.Files) }

// Inputs returns all that went into the object.
func (e *Entry) Inputs() []string { return append(e.Read(), strings.Split(e.Others, "\n")...) }

// A Record is an entry as it is stored, and as workers hand it to each other.
type Record struct {
	// Key sums up what was known before compiling, and Inputs the state of all that the compiler then read.
	Key, Inputs string
	Data        []byte
}

// A compressor's tables are larger than what it is given here.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // which fails only for an unknown level
	return w
}}

// Encode returns the data of a record.
func (e *Entry) Encode() ([]byte, error) {
	var data bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&data)
	if err := gob.NewEncoder(w).Encode(e); err != nil {
		return nil, err
	}
	err := w.Close()
	return data.Bytes(), err
}

// mostBytes bounds an entry. The kernel's largest take a hundredth of it.
const mostBytes = 64 << 20

// Decode reads the data of a record. It fails on any that has been damaged.
func Decode(data []byte) (*Entry, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(r, mostBytes)) // the checksum comes last
	if err != nil {
		return nil, err
	}
	e := &Entry{Summary: &rules.Summary{}}
	return e, gob.NewDecoder(bytes.NewReader(plain)).Decode(e)
}
