// Package kbuild compiles single kernel objects as the kernel's own build would, in a sandbox.
//
// It works in three stages, each cached by what it really read. Kbuild configures and prepares a tree.
// Kbuild is asked, folder by folder, what it would compile and how. Those commands are then run
// directly, so that objtool never rewrites the compiler's output.
package kbuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"kvet/bot/review/repo"
	"kvet/bot/review/sandbox"
)

// Options say how to build.
type Options struct {
	Cache string
	// CacheSize, if not 0, is the size that the cache is pruned to now and then.
	CacheSize int64
	Box       *sandbox.Box
	// Kconfig lists make targets such as defconfig, .config files and fragments, to apply in order.
	Kconfig []string
	// Make holds variables for make's command line, such as LLVM=1 or CC=gcc-14.
	Make []string
	Jobs int
	// Progress, if set, is told of slow work. Total is 0 where there is nothing to count.
	Progress func(what string, done, total int)
}

// A Builder builds a base and trees that derive from it. The base is trusted, and the others are not.
// All share one checkout, so it takes one call at a time.
type Builder struct {
	Options
	base       repo.Tree
	toolchain  toolchain
	kconfig    kconfig
	inUse      *os.File // keeps others from pruning the cache
	baseKernel *Kernel
	recent     []*Kernel

	mu       sync.Mutex
	checkout *checkout
	compiled int
}

// Open checks the toolchain and the configuration. It builds nothing yet.
func Open(ctx context.Context, options Options, base repo.Tree) (*Builder, error) {
	b := &Builder{Options: options, base: base}
	if b.Jobs <= 0 {
		b.Jobs = runtime.NumCPU()
	}
	if b.Progress == nil {
		b.Progress = func(string, int, int) {}
	}
	var err error
	if b.kconfig, err = readKconfig(options.Kconfig); err != nil {
		return nil, err
	}
	if b.toolchain, err = findToolchain(ctx, options.Make); err != nil {
		return nil, err
	}
	if b.inUse, err = lockCache(b.Cache, syscall.LOCK_SH); err != nil {
		return nil, err
	}
	if !b.Box.Confined() { // commands then hold the checkout's real path
		if b.checkout, err = claimCheckout(b.Cache, base); err != nil {
			return nil, errors.Join(err, b.inUse.Close())
		}
	}
	return b, nil
}

// CheckTools says what is wrong with the toolchain or the configuration, if anything is.
func CheckTools(ctx context.Context, options Options) error {
	_, configErr := readKconfig(options.Kconfig)
	_, toolErr := findToolchain(ctx, options.Make)
	return errors.Join(configErr, toolErr)
}

// Close lets other processes use the checkout, and prunes the cache if that is due.
func (b *Builder) Close() error {
	err := b.inUse.Close()
	if b.checkout != nil {
		err = errors.Join(err, b.checkout.lock.Close(), pruneIfDue(b.Cache, b.CacheSize))
	}
	return err
}

// Compiler is the first line of the compiler's --version.
func (b *Builder) Compiler() string { return b.toolchain.compiler }

// ConfigName describes the configuration in a few words.
func (b *Builder) ConfigName() string { return b.kconfig.name }

// Compiled counts the objects that were not in the cache.
func (b *Builder) Compiled() int { return b.compiled }

// ErrNotKernel is wrapped by the errors of CheckTree.
var ErrNotKernel = errors.New("this is not a Linux kernel tree")

// CheckTree says why the tree is no kernel that kvet can build, if it is not.
func CheckTree(t repo.Tree) error {
	for _, name := range []string{"Makefile", "Kconfig", "Kbuild", "MAINTAINERS", "scripts/Makefile.build", "arch/x86/Makefile"} {
		if !t.Lookup(name).IsFile() {
			return errors.Join(t.Repo.Err(), fmt.Errorf("%w: it has no %s", ErrNotKernel, name))
		}
	}
	return nil
}

// source is the path at which jobs see the tree.
func (b *Builder) source() string {
	if b.checkout == nil {
		return b.Box.SourcePath("")
	}
	return b.Box.SourcePath(b.checkout.dir)
}

// TreePath turns a path from a compiler's message or line table into one within the tree.
func (b *Builder) TreePath(name string) (string, bool) {
	return strings.CutPrefix(path.Clean(name), b.source()+"/")
}

// tidy makes the paths in a log relative to the tree.
func (b *Builder) tidy(log string) string { return strings.ReplaceAll(log, b.source()+"/", "") }

// sync makes the checkout hold the tree, including the named areas of it.
func (b *Builder) sync(ctx context.Context, t repo.Tree, areas ...string) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.checkout == nil {
		if b.checkout, err = claimCheckout(b.Cache, b.base); err != nil {
			return err
		}
	}
	if err = b.checkout.sync(ctx, b.base, t, b.Progress); err == nil {
		err = b.checkout.widen(ctx, t, areas, b.Progress)
	}
	if err != nil {
		return fmt.Errorf("checking out the source into the cache: %w", err)
	}
	return nil
}

// run runs a job on the tree. Its script starts in the output folder, "obj", and finds the source in $src.
// It gets the area of the file near, and if it then misses any file, a second try with all of them.
func (b *Builder) run(ctx context.Context, t repo.Tree, job sandbox.Job, near string) (sandbox.Result, error) {
	if err := b.sync(ctx, t, area(near)); err != nil {
		return sandbox.Result{}, err
	}
	job.Script = "src=$1; shift; mkdir -p obj result; cd obj\n" + job.Script
	job.Args = append([]string{b.source()}, job.Args...)
	job.Env = slices.Concat(job.Env, b.toolchain.env())
	job.Source, job.Tools = b.checkout.dir, b.toolchain.folders
	b.mu.Lock()
	whole := b.checkout.has(everyArea)
	b.mu.Unlock()
	result, err := b.Box.Run(ctx, job)
	if err == nil && !whole && missingFile.MatchString(result.Log) {
		if err = errors.Join(b.sync(ctx, t, everyArea), os.RemoveAll(job.Into), os.Mkdir(job.Into, 0o755)); err == nil {
			result, err = b.Box.Run(ctx, job)
		}
	}
	if trouble := machineTrouble.FindString(result.Log); err == nil && !result.OK && trouble != "" {
		err = fmt.Errorf("the build failed through no fault of the code: %s", b.tidy(trouble))
	}
	return result, err
}

var missingFile = regexp.MustCompile(`No such file|No rule to make target|file not found|[cC]an't open`)

// programs lists the files in which a tree differs from the base, and that a build might execute. Such a
// build can lie about what it read, so whatever it makes is kept only for trees with the same programs.
func programs(changes []repo.Change) []string {
	var names []string
	for _, c := range changes {
		host := strings.HasPrefix(c.Path, "scripts/") || strings.Contains("/"+c.Path, "/tools/")
		if checkedOut(c.Path) && c.Path != "MAINTAINERS" && (host || !IsCode(c.Path) || c.New.IsLink()) {
			names = append(names, c.Path)
		}
	}
	return names
}

// IsCode reports whether the file is C or assembly.
func IsCode(name string) bool { return slices.Contains([]string{".c", ".h", ".S"}, path.Ext(name)) }

// IsMakefile reports whether the file is for make.
func IsMakefile(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "Makefile") || strings.HasPrefix(base, "Kbuild") || path.Ext(base) == ".mk"
}

// IsKconfig reports whether the file defines configuration options.
func IsKconfig(name string) bool { return strings.HasPrefix(path.Base(name), "Kconfig") }
