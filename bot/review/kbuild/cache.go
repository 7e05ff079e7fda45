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

// The cache keeps each result in a directory, under a key for what was asked and a digest of what was read.
// The file "inputs" in it lists, one to a line, the state and the name of each input:
//
//	a/b.h       a file of the source, or its absence; "." is the whole tree
//	a/b/        the names in a directory
//	/a/b.h      a file of the prepared output
//	=FOO        the Kconfig symbol CONFIG_FOO
//
// Directories appear by rename and never change, so any number of processes can share them.

// cacheFormat changes whenever a result of an earlier kvet could mislead this one.
const cacheFormat = "2"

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

// keyDir returns the directory for all results of one request, whatever they read.
func (b *Builder) keyDir(kind string, request ...string) string {
	key := digest(append(request, cacheFormat, b.Target.Arch.Name, b.toolchain.identity, b.source())...)
	return filepath.Join(b.Cache, kind, key)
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
		state = digest(k.symbols[input[1:]], k.symbols[input[1:]+"_MODULE"])[:12]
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

// lookup finds in a key's directory an intact result whose inputs are all as they are for this kernel.
func (k *Kernel) lookup(keyDir string) (entry, bool) {
	variants, _ := os.ReadDir(keyDir) // no directory is a miss like any other
	for _, variant := range variants {
		dir := filepath.Join(keyDir, variant.Name())
		list, err := os.ReadFile(filepath.Join(dir, "inputs"))
		if err != nil || digest(string(list)) != variant.Name() {
			k.builder.discard(dir)
			continue
		}
		e, fits := k.match(dir, string(list))
		if !fits {
			continue
		}
		if !intact(dir) {
			k.builder.discard(dir)
			continue
		}
		// The time of last use decides what is evicted.
		err = os.Chtimes(dir, time.Time{}, time.Now())
		if !errors.Is(err, fs.ErrNotExist) {
			return e, true
		}
	}
	return entry{}, false
}

// match compares an entry's list of inputs with this kernel.
func (k *Kernel) match(dir, list string) (e entry, fits bool) {
	e = entry{dir, map[string]string{}}
	_, err := os.Stat(k.proof(e))
	proven := err == nil
	for line := range strings.Lines(list) {
		state, input, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if proven {
			k.mu.Lock()
			k.states[input] = state
			k.mu.Unlock()
		} else if k.state(input) != state {
			return entry{}, false
		}
		e.inputs[input] = state
	}
	return e, true
}

const proofsName = "fits"

// proof names an empty file which records that a prepared kernel fits a tree. Finding that out reads
// a thousand of its directories.
func (k *Kernel) proof(e entry) string { return filepath.Join(e.dir, proofsName, k.Tree.Hash.String()) }

// scratch returns a directory for a result in the making.
func (b *Builder) scratch() (string, error) {
	dir := filepath.Join(b.Cache, "tmp")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("the cache: %w", err)
	}
	return os.MkdirTemp(dir, "kvet-")
}

// keep moves a finished result into the key's directory.
func (k *Kernel) keep(keyDir, scratch string, inputs []string) (entry, error) {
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
	if err := k.Tree.Repo.Err(); err != nil {
		return entry{}, err
	}
	e.dir = filepath.Join(keyDir, digest(list.String()))
	if err := publish(scratch, e.dir, list.String()); err != nil {
		return entry{}, fmt.Errorf("the cache: %w", err)
	}
	return e, nil
}

func publish(scratch, home, inputs string) error {
	// A build must not bring its own proof.
	if err := os.RemoveAll(filepath.Join(scratch, proofsName)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, "inputs"), []byte(inputs), 0o644); err != nil {
		return err
	}
	sum, err := seal(scratch, home)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, sealName), []byte(sum), 0o644); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	err = os.Rename(scratch, home)
	if errors.Is(err, fs.ErrExist) && intact(home) { // another process made the same
		return nil
	}
	return err
}
