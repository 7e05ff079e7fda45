// Package kbuild compiles single kernel objects as the kernel's own build would, in a sandbox.
//
// It works in three stages, each cached by what it really read. Kbuild configures and prepares a tree.
// Kbuild is asked, directory by directory, what it would compile and how. Those commands are then run
// directly, so that objtool never rewrites the compiler's output.
package kbuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
)

// Options say how to build.
type Options struct {
	Cache string
	// CacheSize, if not 0, is the size that the cache is pruned to now and then.
	CacheSize int64
	Box       *sandbox.Box
	Jobs      int
	// Checkers are the tools that may run beside the compiler.
	Checkers []*Checker
	// ExtraWarnings has C compiled with the flags of W=1 too.
	ExtraWarnings bool
	// Progress, if set, is told of slow work. Total is 0 where there is nothing to count.
	Progress func(what string, done, total int)
}

// A Builder builds a base and trees that derive from it. The base is trusted, and the others are not.
// All share one checkout, so it takes one call at a time.
type Builder struct {
	Options
	Target     Target
	base       git.Tree
	toolchain  toolchain
	kconfig    kconfig
	inUse      *os.File // keeps others from pruning the cache
	baseKernel *Kernel
	// first is the builder that this one is a sibling of, or nil.
	first *Builder
	// siblings are those of the first, in the order of their opening.
	siblings []*Builder
	recent   []*Kernel
	// includedNames has what each file of a device tree includes.
	includedNames map[git.Content][]string

	plans knownPlans

	mu       *sync.Mutex // guards the checkout, which siblings share
	checkout *checkout
	compiled atomic.Int64
	// producing keeps two jobs from making the same thing that both need.
	producing sync.Mutex
}

// Open checks the toolchain and the configuration. It builds nothing yet.
func Open(ctx context.Context, options Options, target Target, base git.Tree) (*Builder, error) {
	b := &Builder{Options: options, Target: target, base: base, mu: &sync.Mutex{}}
	if b.Jobs <= 0 {
		b.Jobs = runtime.NumCPU()
	}
	if b.Progress == nil {
		b.Progress = func(string, int, int) {}
	}
	var err error
	b.kconfig, err = readKconfig(target)
	if err != nil {
		return nil, err
	}
	b.toolchain, err = findToolchain(ctx, target)
	if err != nil {
		return nil, err
	}
	b.inUse, err = lockCache(b.Cache, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	if !b.Box.Confined() { // commands then hold the checkout's real path
		b.checkout, err = claimCheckout(b.Cache, base)
		if err != nil {
			return nil, errors.Join(err, b.inUse.Close())
		}
	}
	return b, nil
}

// Check says what is wrong with the target's toolchain or configuration, if anything is.
func (t Target) Check(ctx context.Context) error {
	_, configErr := readKconfig(t)
	_, toolErr := findToolchain(ctx, t)
	return errors.Join(configErr, toolErr)
}

// Close lets other processes use the checkout, and prunes the cache if that is due.
func (b *Builder) Close() error {
	err := unlock(b.inUse)
	if b.checkout != nil {
		err = errors.Join(err, b.checkout.release(), pruneIfDue(b.Cache, b.CacheSize))
	}
	return err
}

// Compiler is the first line of the compiler's --version.
func (b *Builder) Compiler() string { return b.toolchain.compiler }

func (b *Builder) isClang() bool { return strings.Contains(b.toolchain.compiler, "clang") }

// ConfigName describes the configuration in a few words.
func (b *Builder) ConfigName() string { return b.kconfig.name }

// Compiled counts the objects that were not in the cache.
func (b *Builder) Compiled() int { return int(b.compiled.Load()) }

// source is the path at which jobs see the tree.
func (b *Builder) source() string {
	if b.checkout == nil {
		return b.Box.SourcePath("")
	}
	return b.Box.SourcePath(b.checkout.dir)
}

func (b *Builder) treePath(name string) (string, bool) {
	return strings.CutPrefix(path.Clean(name), b.source()+"/")
}

// tidy makes the paths in a log relative to the tree.
func (b *Builder) tidy(log string) string { return strings.ReplaceAll(log, b.source()+"/", "") }

// sync makes the checkout hold the tree, with the target's architecture and the named areas.
func (b *Builder) sync(ctx context.Context, t git.Tree, areas ...string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.checkout == nil {
		claimed, err := claimCheckout(b.Cache, b.base)
		if err != nil {
			return err
		}
		b.checkout = claimed
	}
	if b.Box.Confined() { // or else commands hold the path of one checkout
		if err := b.checkout.turnTo(b.Cache, b.base, t); err != nil {
			return err
		}
	}
	err := b.checkout.sync(ctx, b.base, t, b.Progress)
	if err == nil {
		areas = append(areas, b.Target.Arch.Dir+"/", area(b.Target.Arch.borrowedDir+"/"))
		err = b.checkout.widen(ctx, t, areas, b.Progress)
	}
	if err != nil {
		return fmt.Errorf("checking out the source into the cache: %w", err)
	}
	return nil
}

// Sibling returns a builder for another target that works in b's checkout, which spares a second copy of
// the source. The two take one call at a time between them. Closing b ends both, and only b is closed.
func (b *Builder) Sibling(ctx context.Context, target Target) (*Builder, error) {
	s := &Builder{Options: b.Options, Target: target, base: b.base, mu: b.mu, first: b}
	var err error
	s.kconfig, err = readKconfig(target)
	if err != nil {
		return nil, err
	}
	s.toolchain, err = findToolchain(ctx, target)
	if err != nil {
		return nil, err
	}
	if b.checkout == nil {
		b.checkout, err = claimCheckout(b.Cache, b.base)
	}
	s.checkout = b.checkout
	b.mu.Lock()
	defer b.mu.Unlock()
	b.siblings = append(b.siblings, s)
	return s, err
}
