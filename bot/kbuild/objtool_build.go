package kbuild

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/kbuild/sandbox"
	"kvet/rules"
)

// ObjtoolDir is where a tree has the source of objtool.
const ObjtoolDir = "tools/objtool"

// objtoolDirs are the inputs of objtool that its build does not list file by file.
var objtoolDirs = []string{ObjtoolDir, "tools/build", "tools/scripts", "tools/lib/subcmd"}

// IsObjtool reports whether the file is part of objtool's own source.
func IsObjtool(name string) bool {
	return within(name, ObjtoolDir) && !within(name, ObjtoolDir+"/Documentation")
}

// An objtool is the tree's own program, or the reason why there is none.
type objtool struct {
	entry
	// sum is that of the program. Sources that differ often build the same one.
	sum     string
	trouble string
}

func (t objtool) mount() sandbox.Input {
	return sandbox.Input{Name: "objtool", Host: filepath.Join(t.dir, "objtool")}
}

// Without optimisation it builds in a third of the time, and still takes only milliseconds for an object.
// Only objtool.c needs it, to clear a large table. Each release reads these flags from another variable.
const objtoolScript = `
flags="$HOSTCFLAGS -O0 -g0 -w"
make -s -O -j$1 -C "$src/tools/objtool" O="$PWD" srctree="$src" ARCH=$2 DEBUG=1 CFLAGS_objtool.o=-O2 \
	HOSTCFLAGS="$flags" KBUILD_HOSTCFLAGS="$flags" EXTRA_CFLAGS="$flags"
find . -name '.*.cmd' -exec cat {} + >../result/deps
mv objtool ../result/`

// findObjtool takes objtool from the base or the cache. It reports false if it must be built.
func (p preparation) findObjtool() bool {
	k := p.kernel
	if !k.builder.Target.Arch.objtool {
		return true
	}
	if k.base != nil && !k.differs["tools"] {
		k.objtool = k.base.objtool
		return true
	}
	if !k.Tree.Lookup(ObjtoolDir + "/Makefile").IsFile() {
		k.objtool.trouble = "the tree has no " + ObjtoolDir
		return true
	}
	e, cached := k.cache.lookup(k.builder.keyDir("objtool", objtoolScript))
	if !cached {
		return false
	}
	sum, err := os.ReadFile(filepath.Join(e.dir, "sum"))
	k.objtool = objtool{entry: e, sum: string(sum)}
	return err == nil
}

// buildObjtool does not fail where objtool does not build. The other rules can do without it.
func (p preparation) buildObjtool(ctx context.Context) error {
	k := p.kernel
	b := k.builder
	scratch, err := b.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := b.sync(ctx, k.Tree); err != nil {
		return err
	}
	jobs := max(1, b.Jobs/2) // make prepare runs beside it, and takes longer
	result, err := b.start(ctx, sandbox.Job{
		Script: objtoolScript,
		Args:   []string{strconv.Itoa(jobs), b.Target.Arch.makeName},
		Env:    b.hostVariables(),
		Output: "result",
		Into:   scratch,
	}, prologue)
	if err != nil {
		return fmt.Errorf("building objtool: %w", err)
	}
	if trouble := machineTrouble(result.Status); trouble != "" {
		return fmt.Errorf("building objtool: %w: %s", ErrMachine, trouble)
	}
	if !result.OK() {
		k.objtool = objtool{trouble: whyObjtoolFailed(result.Log)}
		return nil
	}
	program, err := os.ReadFile(filepath.Join(scratch, "objtool"))
	if err != nil {
		return fmt.Errorf("building objtool: %w", err)
	}
	inputs, err := p.objtoolInputs(scratch)
	if err != nil {
		return err
	}
	sum := digest(string(program))
	if err := os.WriteFile(filepath.Join(scratch, "sum"), []byte(sum), 0o644); err != nil {
		return err
	}
	e, err := k.cache.keep(b.keyDir("objtool", objtoolScript), scratch, inputs)
	k.objtool = objtool{entry: e, sum: sum}
	return err
}

// hostVariables returns those of the user's make variables that choose how host programs are built.
func (b *Builder) hostVariables() []string {
	return slices.DeleteFunc(slices.Clone(b.Target.Make), func(variable string) bool {
		return !strings.HasPrefix(variable, "HOST") && !strings.HasPrefix(variable, "LLVM=")
	})
}

func whyObjtoolFailed(log string) string {
	if strings.Contains(log, "gelf.h") || strings.Contains(log, "libelf.h") || strings.Contains(log, "-lelf") {
		return "objtool does not build without libelf (apt-get install libelf-dev)"
	}
	_, _, message := rules.FirstError(log)
	return fmt.Sprintf("objtool does not build: %.200s", message)
}

// objtoolInputs lists the files of the tree that objtool was built from.
func (p preparation) objtoolInputs(result string) ([]string, error) {
	k := p.kernel
	name := filepath.Join(result, "deps")
	deps, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	inputs := append(slices.Clone(objtoolDirs), "tools/"+k.builder.Target.Arch.Dir+"/lib", "tools/"+k.builder.Target.Arch.Dir+"/tools")
	for word := range strings.FieldsSeq(string(deps)) {
		if !filepath.IsAbs(word) {
			word = filepath.Join(k.builder.source(), ObjtoolDir, word)
		}
		file, inTree := k.builder.treePath(word)
		if inTree && k.Tree.Lookup(file).IsFile() {
			inputs = append(inputs, file)
		}
	}
	return inputs, os.Remove(name)
}
