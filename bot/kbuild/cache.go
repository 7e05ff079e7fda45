package kbuild

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The cache keeps each result in a directory, under a key for what was asked and a digest of what was read.
// The file "inputs" in it lists, one to a line, the state and the name of each input:
//
//	a/b.h       a file of the source, or its absence; "." is the whole tree
//	a/b/        the names in a directory
//	/a/b.h      a file of the prepared output
//	=FOO        the Kconfig symbol CONFIG_FOO
//	!           the process, for a result that no other may use
//
// Directories appear by rename and never change, so any number of processes can share them.

// cacheFormat changes whenever a result of an earlier kvet could mislead this one.
const cacheFormat = "5"

const thisProcess = "!"

var processState = rand.Text()

type entry struct {
	dir string
	// list is its file "inputs".
	list string
	// inputs has the same as a map. Only a prepared kernel has use for one.
	inputs map[string]string
}

// listedInputs yields each input of a list with its state.
func listedInputs(list string) iter.Seq2[string, string] {
	return func(yield func(input, state string) bool) {
		for line := range strings.Lines(list) {
			state, input, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			if !yield(input, state) {
				return
			}
		}
	}
}

func (e *entry) mapInputs() {
	e.inputs = make(map[string]string, strings.Count(e.list, "\n"))
	maps.Insert(e.inputs, listedInputs(e.list))
}

func digest(parts ...string) string {
	h := sha256.New()
	var buffer [1024]byte // which spares a copy of each large part
	for _, p := range parts {
		h.Write(append(strconv.AppendInt(buffer[:0], int64(len(p)), 10), ' '))
		for p != "" {
			n := copy(buffer[:], p)
			h.Write(buffer[:n])
			p = p[n:]
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// keyDir returns the directory for all results of one request, whatever they read.
func (b *Builder) keyDir(kind string, request ...string) string {
	key := digest(append(request, cacheFormat, b.Target.Arch.Name, b.toolchain.identity, b.source())...)
	return filepath.Join(b.Cache, kind, key)
}

// A treeCache is the cache as one kernel sees it. It finds only results that fit that kernel.
type treeCache struct {
	kernel *Kernel
	// programs are the changed files that a build could execute.
	programs []string

	mu       sync.Mutex
	states   map[string]string
	failures map[string]string // the compiler's log, by objectKey
}

// state describes an input as it is for this kernel, in one word.
func (c *treeCache) state(input string) string {
	k := c.kernel
	c.mu.Lock()
	defer c.mu.Unlock()
	state, known := c.states[input]
	if known {
		return state
	}
	switch {
	case input == thisProcess:
		state = processState
	case c.likeBase(input):
		return k.base.cache.state(input)
	case strings.HasPrefix(input, "="):
		state = digest(k.symbols[input[1:]], k.symbols[input[1:]+"_MODULE"])[:12]
	case strings.HasPrefix(input, "/"):
		state = digest(string(k.Generated(input[1:])))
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
	c.states[strings.Clone(input)] = state // the name is cut from a long list, which must not stay
	return state
}

// likeBase reports whether an input is known to be as in the base, without a look at it.
func (c *treeCache) likeBase(input string) bool {
	k := c.kernel
	switch {
	case k.base == nil:
		return false
	case strings.HasPrefix(input, "="), strings.HasPrefix(input, "/"):
		return k.prepared.dir == k.base.prepared.dir
	}
	return !k.differs[strings.TrimSuffix(input, "/")]
}

// lookup finds in a key's directory an intact result whose inputs are all as they are for this kernel.
func (c *treeCache) lookup(keyDir string) (entry, bool) {
	variants, _ := os.ReadDir(keyDir) // no directory is a miss like any other
	for _, variant := range variants {
		dir := filepath.Join(keyDir, variant.Name())
		list, err := os.ReadFile(filepath.Join(dir, "inputs"))
		e := entry{dir: dir, list: string(list)}
		if err != nil || digest(e.list) != variant.Name() {
			c.kernel.builder.discard(dir)
			continue
		}
		if !c.fits(e) {
			continue
		}
		if !intact(dir) {
			c.kernel.builder.discard(dir)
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

// fits compares an entry's list of inputs with this kernel.
func (c *treeCache) fits(e entry) bool {
	if _, err := os.Stat(c.proof(e)); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		maps.Insert(c.states, listedInputs(e.list))
		return true
	}
	for input, state := range listedInputs(e.list) {
		if c.state(input) != state {
			return false
		}
	}
	return true
}

const proofsName = "fits"

// proof names a file which records that a prepared kernel fits a base. Finding that out reads
// a thousand of its directories. The file holds the kernel's family.
func (c *treeCache) proof(e entry) string {
	return filepath.Join(e.dir, proofsName, c.kernel.Tree.Hash.String())
}

// scratch returns a directory for a result in the making.
func (b *Builder) scratch() (string, error) {
	dir := filepath.Join(b.Cache, "tmp")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("the cache: %w", err)
	}
	return os.MkdirTemp(dir, "kvet-")
}

// keep moves a finished result into the key's directory.
func (c *treeCache) keep(keyDir, scratch string, inputs []string) (entry, error) {
	inputs = c.withPrograms(inputs)
	var list strings.Builder
	const usualLine = 64
	list.Grow(usualLine * len(inputs))
	for _, input := range inputs {
		for _, part := range []string{c.state(input), " ", input, "\n"} {
			list.WriteString(part)
		}
	}
	if err := c.kernel.Tree.Repo.Err(); err != nil {
		return entry{}, err
	}
	e := entry{dir: filepath.Join(keyDir, digest(list.String())), list: list.String()}
	if err := publish(scratch, e.dir, e.list); err != nil {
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

// withPrograms completes the inputs of a result, and puts them in order.
func (c *treeCache) withPrograms(inputs []string) []string {
	inputs = slices.Concat(inputs, c.programs)
	for n, input := range inputs {
		if strings.Contains(input, "\n") { // which no list of lines can name
			inputs[n] = "."
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// Request sums up all that is known of a unit before it is compiled: its configuration, toolchain, command
// and source, and where its object goes. The caller adds what else its result depends on.
func (k *Kernel) Request(u *Unit, more string) string {
	return digest(filepath.Base(compilation{kernel: k, unit: u}.objectKey()), k.builder.kconfig.target, k.builder.kconfig.settings,
		fmt.Sprint(u.Linked, u.LinkedApart, u.Image, u.validatedLinked), u.Module, u.kbuildWarning, k.objtool.trouble, more)
}

// Identity names the builder's architecture, toolchain and configuration, whatever the tree.
func (b *Builder) Identity() string {
	return filepath.Base(b.keyDir("identity", b.kconfig.target, b.kconfig.settings))
}

// Fingerprint sums up some inputs as they are for this kernel.
func (k *Kernel) Fingerprint(inputs []string) string {
	parts := make([]string, 0, 2*len(inputs))
	for _, input := range inputs {
		parts = append(parts, input, k.cache.state(input))
	}
	return digest(strings.Join(parts, "\n"))
}
