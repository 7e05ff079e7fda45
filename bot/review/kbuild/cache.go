package kbuild

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The cache keeps each result in a folder, under a key for what was asked and a digest of what was read.
// The file "inputs" in it lists, one to a line, the state and the name of each input:
//
//	a/b.h       a file of the source, or its absence; "." is the whole tree
//	a/b/        the names in a folder
//	/a/b.h      a file of the prepared output
//	=FOO        the option CONFIG_FOO
//
// Folders appear by rename and never change, so any number of processes can share them.

// cacheFormat changes whenever a result of an earlier kvet could mislead this one.
const cacheFormat = "1"

type entry struct {
	dir    string
	inputs map[string]string
}

func digest(parts ...string) string {
	h := sha256.New()
	for _, p := range parts {
		h.Write([]byte(strconv.Itoa(len(p)) + " " + p))
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

func (b *Builder) shelf(kind string, key ...string) string {
	return filepath.Join(b.Cache, kind, digest(append(key, cacheFormat, b.toolchain.identity, b.source())...))
}

// state describes an input as it is for this kernel, in one word.
func (k *Kernel) state(input string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	state, known := k.states[input]
	if known {
		return state
	}
	switch {
	case strings.HasPrefix(input, "="):
		state = digest(k.options[input[1:]], k.options[input[1:]+"_MODULE"])[:12]
	case strings.HasPrefix(input, "/"):
		state = digest(string(k.Generated(input[1:])))
	case k.base != nil && !k.differs[strings.TrimSuffix(input, "/")]:
		state = k.base.state(input)
	case strings.HasSuffix(input, "/"):
		var names []string
		for _, e := range k.Tree.List(strings.TrimSuffix(input, "/")) {
			names = append(names, e.Name)
		}
		state = digest(names...)
	default:
		c := k.Tree.Lookup(input)
		state = strconv.FormatUint(uint64(c.Mode), 8) + c.Hash.String()
	}
	k.states[input] = state
	return state
}

// lookup finds a result on the shelf whose inputs are all as they are for this kernel.
func (k *Kernel) lookup(shelf string) (entry, bool) {
	variants, _ := os.ReadDir(shelf) // no shelf is a miss like any other
	for _, v := range variants {
		e := entry{filepath.Join(shelf, v.Name()), map[string]string{}}
		list, err := os.ReadFile(filepath.Join(e.dir, "inputs"))
		fits := err == nil && digest(string(list)) == v.Name()
		_, unproven := os.Stat(k.proof(e))
		for line := range strings.Lines(string(list)) {
			state, input, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			if unproven == nil && fits {
				k.states[input] = state
			}
			if fits = fits && k.state(input) == state; !fits {
				break
			}
			e.inputs[input] = state
		}
		// The time of last use decides what is evicted.
		if fits && !errors.Is(os.Chtimes(e.dir, time.Time{}, time.Now()), fs.ErrNotExist) {
			return e, true
		}
	}
	return entry{}, false
}

// proof names an empty file which records that a prepared kernel fits a tree. Finding that out reads
// a thousand of its folders.
func (k *Kernel) proof(e entry) string { return filepath.Join(e.dir, "fits", k.Tree.Hash.String()) }

// scratch returns a folder for a result in the making.
func (b *Builder) scratch() (string, error) {
	dir := filepath.Join(b.Cache, "tmp")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("the cache: %w", err)
	}
	return os.MkdirTemp(dir, "kvet-")
}

// keep moves a finished result onto the shelf.
func (k *Kernel) keep(shelf, scratch string, inputs []string) (entry, error) {
	inputs = slices.Concat(inputs, k.programs)
	slices.Sort(inputs)
	e := entry{inputs: map[string]string{}}
	var list strings.Builder
	for _, input := range slices.Compact(inputs) {
		if strings.Contains(input, "\n") {
			input = "."
		}
		e.inputs[input] = k.state(input)
		list.WriteString(e.inputs[input] + " " + input + "\n")
	}
	e.dir = filepath.Join(shelf, digest(list.String()))
	// A build must not bring its own proof.
	err := errors.Join(k.Tree.Repo.Err(), os.RemoveAll(filepath.Join(scratch, "fits")), os.WriteFile(filepath.Join(scratch, "inputs"), []byte(list.String()), 0o644), os.MkdirAll(shelf, 0o755))
	if err == nil {
		err = os.Rename(scratch, e.dir)
	}
	if errors.Is(err, fs.ErrExist) { // another process made the same
		err = nil
	}
	return e, err
}
