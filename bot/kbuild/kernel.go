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

	"kvet/bot/git"
)

// A Kernel is a tree that has been configured and prepared, so that its objects can be compiled.
type Kernel struct {
	Tree git.Tree
	// Makefiles says what it builds, and how.
	Makefiles *Makefiles

	builder *Builder
	// base is the builder's base, once prepared.
	base *Kernel
	// differs holds the files that are not as in the base, and their directories.
	differs    map[string]bool
	cache      *treeCache
	prepared   entry
	objtool    objtool
	symbols    map[string]string // Kconfig's, from autoconf.h, without the CONFIG_
	extraFlags extraFlags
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
		Tree:    t,
		builder: b,
		base:    b.baseKernel,
		differs: map[string]bool{},
	}
	k.Makefiles = &Makefiles{kernel: k, checks: map[string]*Unit{}}
	k.cache = &treeCache{kernel: k, programs: programs(changes), states: map[string]string{}, failures: map[string]string{}}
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
	p := preparation{k}
	if err := p.setUp(ctx); err != nil {
		return nil, err
	}
	var err error
	if k.extraFlags, err = readExtraFlags(k.prepared.dir); err != nil {
		return nil, err
	}
	if !k.Enabled(b.Target.Arch.symbol) {
		return nil, &BrokenError{Tree: t, Stage: "configuring", Log: "error: the configuration is not for " + b.Target.Arch.Name}
	}
	if isBase && t.Repo.Err() == nil {
		b.baseKernel = k
		if err := p.writeProof(); err != nil {
			return nil, fmt.Errorf("the cache: %w", err)
		}
	}
	oldest := max(0, len(b.recent)-KernelsKept)
	b.recent = append(b.recent[oldest:], k)
	return k, nil
}

func (b *Builder) preparedKey() string {
	return b.keyDir("prepared", b.kconfig.target, b.kconfig.settings, b.prepareScript(), kconfigHeader, kconfigName)
}

// HasPrepared reports whether Kernel is sure to need no make prepare. For a patched tree that is known only
// once Kernel has had the base.
func (b *Builder) HasPrepared(t git.Tree) bool {
	if t.Hash != b.base.Hash {
		return preparation{b.newKernel(t)}.preparedLikeBase()
	}
	proofs, _ := fs.Glob(os.DirFS(b.preparedKey()), path.Join("*", proofsName, t.Hash.String())) // the pattern is sound
	return len(proofs) > 0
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
	return slices.DeleteFunc(names, func(name string) bool { return k.cache.state("/"+name) == other.cache.state("/"+name) }), err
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
