package kbuild

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/pool"

	"kvet/bot/git"
)

// A Kernel is a tree that has been configured and prepared, so that its objects can be compiled.
type Kernel struct {
	Tree git.Tree

	builder *Builder
	// base is the builder's base, once prepared.
	base *Kernel
	// differs holds the files that are not as in the base, and their directories.
	differs  map[string]bool
	programs []string
	prepared entry
	objtool  objtool
	symbols  map[string]string // Kconfig's, from autoconf.h, without the CONFIG_
	root     *Dir
	checks   map[string]*Unit

	mu       sync.Mutex
	states   map[string]string
	failures map[string]string // the compiler's log, by objectKey
}

// A BrokenError says that Kbuild itself fails on a tree.
type BrokenError struct {
	Tree  git.Tree
	Stage string
	// Dir is the directory whose Makefile fails, if it is one's.
	Dir string
	Log string
}

func (e *BrokenError) Error() string {
	lines := strings.Split(strings.TrimSpace(e.Log), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return len(line) > 300 }) // echoed commands
	return fmt.Sprintf("%s failed:\n%s", e.Stage, strings.Join(lines[max(0, len(lines)-8):], "\n"))
}

func (b *Builder) newKernel(t git.Tree) *Kernel {
	changes := b.base.Diff(t)
	k := &Kernel{
		Tree:     t,
		builder:  b,
		base:     b.baseKernel,
		programs: programs(changes),
		differs:  map[string]bool{},
		checks:   map[string]*Unit{},
		states:   map[string]string{},
		failures: map[string]string{},
	}
	for _, c := range changes {
		for name := c.Path; !k.differs[name]; name = path.Dir(name) {
			k.differs[name] = true
		}
	}
	return k
}

// Kernel configures and prepares the tree.
func (b *Builder) Kernel(ctx context.Context, t git.Tree) (*Kernel, error) {
	for _, k := range b.recent {
		if k.Tree.Hash == t.Hash {
			return k, nil
		}
	}
	isBase := t.Hash == b.base.Hash
	if isBase && b.baseKernel != nil {
		return b.baseKernel, nil
	}
	k := b.newKernel(t)
	if err := k.setUp(ctx); err != nil {
		return nil, err
	}
	if !k.Enabled(b.Target.Arch.symbol) {
		return nil, &BrokenError{Tree: t, Stage: "configuring", Log: "error: the configuration is not for " + b.Target.Arch.Name}
	}
	if isBase && t.Repo.Err() == nil {
		b.baseKernel = k
		if err := k.writeProof(); err != nil {
			return nil, fmt.Errorf("the cache: %w", err)
		}
	}
	oldest := max(0, len(b.recent)-KernelsKept)
	b.recent = append(b.recent[oldest:], k)
	return k, nil
}

// setUp prepares the tree and builds its objtool, unless the base or the cache has them.
func (k *Kernel) setUp(ctx context.Context) error {
	if k.findObjtool() {
		return k.findPrepared(ctx)
	}
	if k.Tree.Hash != k.builder.base.Hash {
		// Preparing this tree may check out the base, so nothing can run beside it.
		if err := k.findPrepared(ctx); err != nil || k.findObjtool() {
			return err
		}
		return k.buildObjtool(ctx)
	}
	// Much of make prepare runs on one core.
	both := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	both.Go(k.findPrepared)
	both.Go(k.buildObjtool)
	return both.Wait()
}

// findPrepared takes the output of make prepare from the base or the cache, or else makes it.
func (k *Kernel) findPrepared(ctx context.Context) error {
	b := k.builder
	if k.preparedLikeBase() {
		k.prepared = k.base.prepared
		k.symbols = k.base.symbols
		return nil
	}
	key := b.preparedKey()
	var cached bool
	k.prepared, cached = k.lookup(key)
	if !cached {
		if err := k.prepare(ctx, key); err != nil {
			return err
		}
	}
	// Kernels that are prepared alike share these, which are large.
	for _, other := range b.recent {
		if other.prepared.dir == k.prepared.dir {
			k.prepared = other.prepared
			k.symbols = other.symbols
			return nil
		}
	}
	k.prepared.mapInputs()
	k.symbols = parseAutoconf(string(k.Generated(Autoconf)))
	return nil
}

func (b *Builder) preparedKey() string {
	return b.keyDir("prepared", b.kconfig.target, b.kconfig.settings, b.prepareScript(), kconfigHeader, kconfigName)
}

// HasPrepared reports whether Kernel is sure to need no make prepare. For a patched tree that is known only
// once Kernel has had the base.
func (b *Builder) HasPrepared(t git.Tree) bool {
	if t.Hash != b.base.Hash {
		return b.newKernel(t).preparedLikeBase()
	}
	proofs, _ := fs.Glob(os.DirFS(b.preparedKey()), path.Join("*", proofsName, t.Hash.String())) // the pattern is sound
	return len(proofs) > 0
}

func (k *Kernel) writeProof() error {
	proof := k.proof(k.prepared)
	if err := os.MkdirAll(filepath.Dir(proof), 0o755); err != nil {
		return err
	}
	return os.WriteFile(proof, nil, 0o644)
}

// Autoconf is the generated header that defines the Kconfig symbols.
const Autoconf = "include/generated/autoconf.h"

// Target returns what the kernel is built for.
func (k *Kernel) Target() Target { return k.builder.Target }

// Describe names the architecture and the configuration in a few words.
func (k *Kernel) Describe() string { return k.builder.Target.Arch.Name + " " + k.builder.ConfigName() }

// Unapplied returns those of the user's Kconfig settings that did not take.
func (k *Kernel) Unapplied() []string {
	return k.builder.kconfig.unapplied(string(k.Generated(".config")))
}

// KernelsKept is how many of the latest kernels a builder hands out again, with their plans.
const KernelsKept = 32

// preparedLikeBase reports whether nothing has changed that preparing the base read. It looks only at what
// differs, where a lookup would go through thousands of inputs for each patch.
func (k *Kernel) preparedLikeBase() bool {
	if k.base == nil {
		return false
	}
	for name := range k.differs {
		for _, input := range []string{name, name + "/"} {
			was, read := k.base.prepared.inputs[input]
			if read && k.state(input) != was {
				return false
			}
		}
	}
	return true
}

func parseAutoconf(autoconf string) map[string]string {
	symbols := map[string]string{}
	for line := range strings.Lines(autoconf) {
		if rest, ok := strings.CutPrefix(line, "#define CONFIG_"); ok {
			name, value, _ := strings.Cut(rest, " ")
			symbols[name] = value
		}
	}
	return symbols
}

// Enabled reports whether CONFIG_name is defined.
func (k *Kernel) Enabled(name string) bool { return k.symbols[name] != "" }

// Selects reports whether the Kconfig symbol is on, be it for a module.
func (k *Kernel) Selects(symbol string) bool { return k.Enabled(symbol) || k.Enabled(symbol+"_MODULE") }

// TreePath turns a path from a compiler's message or line table into one within the tree.
func (k *Kernel) TreePath(name string) (string, bool) { return k.builder.treePath(name) }

// Generated returns a file of the prepared output, such as .config, or nil if there is none.
func (k *Kernel) Generated(name string) []byte {
	data, _ := fs.ReadFile(os.DirFS(k.output()), name)
	return data
}

func (k *Kernel) output() string { return filepath.Join(k.prepared.dir, "obj") }

// GeneratedChanges lists the generated headers that differ between two kernels.
func (k *Kernel) GeneratedChanges(other *Kernel) ([]string, error) {
	if k.prepared.dir == other.prepared.dir {
		return nil, nil
	}
	names, err := other.GeneratedHeaders()
	return slices.DeleteFunc(names, func(name string) bool { return k.state("/"+name) == other.state("/"+name) }), err
}

// GeneratedHeaders lists those that make prepare has written.
func (k *Kernel) GeneratedHeaders() ([]string, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(k.output()), ".", func(name string, _ fs.DirEntry, err error) error {
		switch {
		case name == "include/config": // a file for each Kconfig symbol
			return fs.SkipDir
		case strings.Contains(name, "include/generated/") && path.Ext(name) == ".h":
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// HasKCFI reports whether the kernel is configured with kCFI.
func (k *Kernel) HasKCFI() bool { return slices.ContainsFunc(kcfiSymbols, k.Enabled) }

// HasRust reports whether the kernel is configured with Rust.
func (k *Kernel) HasRust() bool { return k.builder.kconfig.rust }

// Base returns the trusted tree from which the kernel's derives.
func (k *Kernel) Base() git.Tree { return k.builder.base }

// MakeVariables returns those that go on make's command line.
func (k *Kernel) MakeVariables() []string { return k.builder.variables() }

// TestsAddresses reports whether the file is boot code that tests where the link has put something.
func (k *Kernel) TestsAddresses(file string) bool {
	return k.builder.Target.Arch.Owns(file) && testsAnAddress.Match(k.Tree.Read(file))
}
