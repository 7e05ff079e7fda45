package summaries

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// An Index leads from a symbol or a header to the sources of the objects that have it. It is of one whole
// kernel. On disk it is a zip file, so that a lookup reads only one of many parts.
type Index struct {
	Contents
	file  *zip.ReadCloser
	parts map[string]postings
}

// Contents says what an index is of.
type Contents struct {
	// Tree is the hash of the kernel's git tree.
	Tree string
	// Sources has one for each object, in the order of their numbers.
	Sources []string
	// Unsure are the sources that did not compile.
	Unsure []string
}

// postings have for each term the numbers of its objects, each as a varint of the step from the last.
type postings map[string][]byte

// A term is one of these, and a name.
const (
	uses    = "u"
	defines = "d"
	reads   = "r"
)

func partOf(term string) string {
	const parts = 512
	return strconv.Itoa(int(crc32.ChecksumIEEE([]byte(term)) % parts))
}

// Users returns the sources whose objects leave a symbol to others.
func (x *Index) Users(symbol string) ([]string, error) { return x.lookUp(uses + symbol) }

// Definers returns the sources whose objects define or export a symbol.
func (x *Index) Definers(symbol string) ([]string, error) { return x.lookUp(defines + symbol) }

// Readers returns the sources whose objects are made from a file, such as a header.
func (x *Index) Readers(file string) ([]string, error) { return x.lookUp(reads + file) }

func (x *Index) lookUp(term string) ([]string, error) {
	name := partOf(term)
	part, loaded := x.parts[name]
	if !loaded {
		if err := readPart(x.file, name, &part); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		x.parts[name] = part
	}
	var sources []string
	var number uint64
	for steps := part[term]; len(steps) > 0; {
		step, size := binary.Uvarint(steps)
		number += step
		if size <= 0 || number-1 >= uint64(len(x.Sources)) {
			return nil, fmt.Errorf("the index has a bad list for %q", term)
		}
		sources = append(sources, x.Sources[number-1])
		steps = steps[size:]
	}
	return sources, nil
}

func readPart[T Contents | postings](file *zip.ReadCloser, name string, value *T) error {
	part, err := file.Open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	data, err := io.ReadAll(io.LimitReader(part, mostBytes)) // the checksum comes last
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(value)
}

// Close ends the lookups.
func (x *Index) Close() error { return x.file.Close() }

func (c *Cache) indexFile(name string) string { return filepath.Join(c.dir, "kvet-index-"+name) }

// OpenIndex returns the index that was last saved under a name.
func (c *Cache) OpenIndex(name string) (*Index, error) {
	file, err := zip.OpenReader(c.indexFile(name))
	if err != nil {
		return nil, err
	}
	x := &Index{file: file, parts: map[string]postings{}}
	if err := readPart(file, "contents", &x.Contents); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	_ = os.Chtimes(c.indexFile(name), time.Time{}, time.Now()) // the cache evicts by the time of last use
	return x, nil
}
