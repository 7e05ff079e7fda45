package kbuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kvet/bot/review/repo"
	"kvet/bot/review/sandbox"
)

// A Kernel is a tree that has been configured and prepared, so that its objects can be compiled.
type Kernel struct {
	Tree repo.Tree

	builder *Builder
	// base is the builder's base, once prepared, and differs holds the files that are not as there, and their folders.
	base     *Kernel
	differs  map[string]bool
	programs []string
	prepared entry
	options  map[string]string // from autoconf.h, without the CONFIG_
	root     *Folder

	mu     sync.Mutex
	states map[string]string
}

// A BrokenError says that Kbuild itself fails on a tree.
type BrokenError struct {
	Stage string
	Log   string
}

func (e *BrokenError) Error() string {
	lines := strings.Split(strings.TrimSpace(e.Log), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return len(line) > 300 }) // echoed commands
	return fmt.Sprintf("%s failed:\n%s", e.Stage, strings.Join(lines[max(0, len(lines)-8):], "\n"))
}

func (b *Builder) newKernel(t repo.Tree) *Kernel {
	changes := b.base.Diff(t)
	k := &Kernel{Tree: t, builder: b, base: b.baseKernel, programs: programs(changes), differs: map[string]bool{}, states: map[string]string{}}
	for _, c := range changes {
		for name := c.Path; !k.differs[name]; name = path.Dir(name) {
			k.differs[name] = true
		}
	}
	return k
}

// Kernel configures and prepares the tree.
func (b *Builder) Kernel(ctx context.Context, t repo.Tree) (*Kernel, error) {
	if n := slices.IndexFunc(b.recent, func(k *Kernel) bool { return k.Tree.Hash == t.Hash }); n >= 0 {
		return b.recent[n], nil
	}
	if t.Hash == b.base.Hash && b.baseKernel != nil {
		return b.baseKernel, nil
	}
	k := b.newKernel(t)
	shelf := b.shelf("prepared", b.kconfig.target, b.kconfig.settings, prepareScript)
	var cached bool
	if k.preparedLikeBase() {
		k.prepared, k.options = k.base.prepared, k.base.options
	} else if k.prepared, cached = k.lookup(shelf); !cached {
		if err := k.prepare(ctx, shelf); err != nil {
			return nil, err
		}
	}
	for _, other := range b.recent {
		if other.prepared.dir == k.prepared.dir {
			k.prepared, k.options = other.prepared, other.options
		}
	}
	if k.options == nil {
		k.options = parseOptions(string(k.Generated("include/generated/autoconf.h")))
	}
	if k.options["X86_64"] == "" {
		return nil, &BrokenError{"configuring", "error: the configuration is not for x86-64"}
	}
	if t.Hash == b.base.Hash && t.Repo.Err() == nil {
		b.baseKernel = k
		proof := k.proof(k.prepared)
		if err := errors.Join(os.MkdirAll(filepath.Dir(proof), 0o755), os.WriteFile(proof, nil, 0o644)); err != nil {
			return nil, fmt.Errorf("the cache: %w", err)
		}
	}
	b.recent = append(b.recent[max(0, len(b.recent)-KernelsKept):], k)
	return k, nil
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
			if was, read := k.base.prepared.inputs[input]; read && k.state(input) != was {
				return false
			}
		}
	}
	return true
}

func parseOptions(autoconf string) map[string]string {
	options := map[string]string{}
	for line := range strings.Lines(autoconf) {
		if rest, ok := strings.CutPrefix(line, "#define CONFIG_"); ok {
			name, value, _ := strings.Cut(rest, " ")
			options[name] = value
		}
	}
	return options
}

// Enabled reports whether CONFIG_name is defined.
func (k *Kernel) Enabled(name string) bool { return k.options[name] != "" }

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
	var names []string
	err := fs.WalkDir(os.DirFS(other.output()), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(name, "include/generated/") && path.Ext(name) == ".h" && k.state("/"+name) != other.state("/"+name) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// The target prepare0 is "prepare" without objtool and the other host tools that only a link needs.
// A pattern rule captures the environment, as any other would become the default goal of every sub-make.
// The empty files in include/config only mark options as changed, and make needs none from the past.
const prepareScript = `
target=$1 jobs=$2; shift 2
[ ! -d ../seed ] || cp -a ../seed/. .
case $target in
'') ;;
all*) make -s -j$jobs -f "$src/Makefile" "$@" KCONFIG_ALLCONFIG=../settings $target ;;
*) rm -f .config; [ $target = olddefconfig ] || make -s -j$jobs -f "$src/Makefile" "$@" $target
   cat ../settings >>.config; make -s -j$jobs -f "$src/Makefile" "$@" olddefconfig ;;
esac
make -j$jobs -f "$src/Makefile" "$@" V=1 --eval='kvet-%: prepare0; @env -0 >../result/env' kvet-env >../result/log
find include/config -type f -size 0 -delete
cd ..; mv obj result/`

// variables returns what goes on make's command line. -g1 gives line tables and little else.
func (b *Builder) variables() []string {
	return append([]string{"ARCH=x86", "KCFLAGS=-g1 -Wno-error", "KAFLAGS=-g"}, b.Make...)
}

func (k *Kernel) prepare(ctx context.Context, shelf string) error {
	b := k.builder
	job := sandbox.Job{Script: prepareScript, Output: "result"}
	target := b.kconfig.target
	var inputs []string
	// A patched tree starts from the base's output. Having run the patch's code, it cannot be
	// believed about its inputs, so it inherits the base's too.
	if k.Tree.Hash != b.base.Hash {
		seed, err := b.Kernel(ctx, b.base)
		if err != nil {
			return err
		}
		inputs = slices.Collect(maps.Keys(seed.prepared.inputs))
		changed := slices.DeleteFunc(slices.Clone(inputs), func(in string) bool { return k.state(in) == seed.prepared.inputs[in] })
		if !slices.ContainsFunc(changed, func(in string) bool { return !IsCode(in) && !strings.HasSuffix(in, "/") }) {
			target = ""
		}
		if err := b.sync(ctx, k.Tree); err != nil {
			return err
		}
		if err := b.checkout.touch(k.Tree, changed); err != nil {
			return err
		}
		job.Inputs = []sandbox.Input{{Name: "seed", Host: seed.output()}}
	}
	var err error
	if job.Into, err = b.scratch(); err != nil {
		return err
	}
	defer os.RemoveAll(job.Into)
	if err := b.sync(ctx, k.Tree); err != nil {
		return err
	}
	b.Progress("preparing "+b.kconfig.name, 0, 0)
	// A whole .config is too long for an argument.
	settings := job.Into + ".settings"
	defer os.Remove(settings)
	if err := os.WriteFile(settings, []byte(b.kconfig.settings), 0o644); err != nil {
		return err
	}
	job.Inputs = append(job.Inputs, sandbox.Input{Name: "settings", Host: settings})
	job.Args = append([]string{target, strconv.Itoa(b.Jobs)}, b.variables()...)
	result, err := b.run(ctx, k.Tree, job, "")
	if err != nil {
		return fmt.Errorf("make prepare: %w", err)
	}
	if !result.OK {
		return &BrokenError{"make prepare", b.tidy(result.Log)}
	}
	read, err := k.preparedFrom(job.Into)
	if err != nil {
		return err
	}
	k.prepared, err = k.keep(shelf, job.Into, append(inputs, read...))
	return err
}

var mentionedPath = regexp.MustCompile(`[\w./+-]+`)

// preparedFrom lists the inputs of make prepare: the build system, and every file of the tree that
// its commands or dependency lists mention.
func (k *Kernel) preparedFrom(result string) ([]string, error) {
	inputs := []string{
		"Makefile", "Kbuild", "./", "arch/x86/Makefile", "arch/x86/Kbuild", "arch/x86/include/asm/", "arch/x86/include/uapi/asm/",
		"arch/x86/include/asm/Kbuild", "arch/x86/include/uapi/asm/Kbuild", "include/asm-generic/Kbuild", "include/uapi/asm-generic/Kbuild",
	}
	for _, dir := range []string{"scripts", "arch/x86/tools", "arch/x86/configs", "arch/x86/entry/syscalls", "kernel/configs"} {
		for f := range k.Tree.Files(dir, nil) {
			inputs = append(inputs, f.Path)
		}
	}
	words := map[string]bool{}
	err := filepath.WalkDir(result, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".cmd" && filepath.Base(name) != "log" {
			return err
		}
		text, err := os.ReadFile(name)
		for _, word := range mentionedPath.FindAllString(k.builder.tidy(string(text)), -1) {
			words[path.Clean(word)] = true
		}
		return err
	})
	for word := range words {
		if k.Tree.Lookup(word).Mode.IsFile() {
			inputs = append(inputs, word)
		}
	}
	return inputs, err
}

// PreparedFrom reports whether configuring and preparing the kernel read that file of the tree.
func (k *Kernel) PreparedFrom(name string) bool {
	_, read := k.prepared.inputs[name]
	return read
}
