package summaries

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/gob"
)

// An Indexer makes an Index, from one summary after the other.
type Indexer struct {
	Contents
	terms map[string]*posting
}

type posting struct {
	steps []byte
	last  int // objects are counted from 1
}

// NewIndexer starts on the kernel of a git tree.
func NewIndexer(tree string) *Indexer {
	return &Indexer{Contents: Contents{Tree: tree}, terms: map[string]*posting{}}
}

// Add takes an object: its source and its entry.
func (x *Indexer) Add(source string, e *Entry) {
	x.Sources = append(x.Sources, source)
	for _, need := range e.Summary.Needs {
		x.note(uses + need.Name)
	}
	for _, definition := range e.Summary.Defines {
		x.note(defines + definition.Name)
	}
	for _, export := range e.Summary.Exports {
		x.note(defines + export.Name)
	}
	for _, file := range e.Read() {
		x.note(reads + file)
	}
}

func (x *Indexer) note(term string) {
	p := x.terms[term]
	if p == nil {
		p = &posting{}
		x.terms[term] = p
	}
	if number := len(x.Sources); number > p.last {
		p.steps = binary.AppendUvarint(p.steps, uint64(number-p.last))
		p.last = number
	}
}

// SaveIndex replaces the index of that name.
func (c *Cache) SaveIndex(name string, x *Indexer) error {
	parts := map[string]postings{}
	for term, p := range x.terms {
		part := partOf(term)
		if parts[part] == nil {
			parts[part] = postings{}
		}
		parts[part][term] = p.steps
	}
	var data bytes.Buffer
	file := zip.NewWriter(&data)
	if err := writePart(file, "contents", x.Contents); err != nil {
		return err
	}
	for part, terms := range parts {
		if err := writePart(file, part, terms); err != nil {
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	return c.write(c.indexFile(name), data.Bytes())
}

func writePart[T Contents | postings](file *zip.Writer, name string, value T) error {
	part, err := file.Create(name)
	if err != nil {
		return err
	}
	return gob.NewEncoder(part).Encode(value)
}
