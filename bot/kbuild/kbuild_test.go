package kbuild_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
)

// compile builds objects of the directory "kernel" as a new process would. It also returns how many of
// them the cache lacked.
func compile(t *testing.T, k *stub.Kernel, target kbuild.Target, tree git.Tree, objects ...string) ([]*kbuild.Output, int, error) {
	b, err := kbuild.Open(t.Context(), k.Options, target, k.Base.Tree)
	lab.Must(t, err)
	defer b.Close()
	kernel, err := b.Kernel(t.Context(), tree)
	if err != nil {
		return nil, 0, err
	}
	var units []*kbuild.Unit
	for _, object := range objects {
		u, err := kernel.Makefiles.Unit(t.Context(), "kernel", "kernel/"+object)
		lab.Must(t, err)
		units = append(units, u)
	}
	outputs, err := kbuild.Compile(t.Context(), kernel, units...)
	return outputs, b.Compiled(), err
}

func TestDamagedCacheHeals(t *testing.T) {
	t.Parallel()
	k := stub.New(t)
	build := func() (own, other string, compiled int) {
		outputs, compiled, err := compile(t, k, stub.Target(), k.Base.Tree, "math.o", "box.o")
		lab.Must(t, err)
		lab.Contains(t, fmt.Sprint(outputs[0].Read()), "include/linux/common.h")
		return outputs[0].Path(), outputs[1].Path(), compiled
	}
	object, other, _ := build()
	dir := filepath.Dir(object)
	good := lab.Read(t, object)
	empty := func(pattern string) {
		names, err := filepath.Glob(filepath.Join(k.Options.Cache, pattern))
		lab.Must(t, err)
		lab.Equal(t, "files that match "+pattern, len(names) > 0, true)
		for _, name := range names {
			lab.Write(t, name, "")
		}
	}
	for name, c := range map[string]struct {
		damage   func()
		compiled int
	}{
		"truncated":       {func() { lab.Write(t, object, good[:len(good)/2]) }, 1},
		"emptied":         {func() { lab.Write(t, object, "") }, 1},
		"one byte":        {func() { lab.Write(t, object, good[:70]+string(good[70]^1)+good[71:]) }, 1},
		"removed":         {func() { lab.Must(t, os.Remove(object)) }, 1},
		"swapped":         {func() { lab.Write(t, object, lab.Read(t, other)) }, 1},
		"with its seal":   {func() { lab.Run(t, filepath.Dir(other), "cp", "object", "read", "seal", dir) }, 1},
		"what it read":    {func() { lab.Write(t, dir+"/read", "") }, 1},
		"its inputs":      {func() { lab.Write(t, dir+"/inputs", "") }, 1},
		"plans":           {func() { empty("plans/*/*/plan") }, 0},
		"prepared kernel": {func() { empty("prepared/*/*/obj/include/generated/autoconf.h") }, 0},
	} {
		c.damage()
		healed, _, compiled := build()
		lab.Equal(t, name+": compilations", compiled, c.compiled)
		lab.Equal(t, name+": the object is as it was", lab.Read(t, healed) == good, true)
		_, _, compiled = build()
		lab.Equal(t, name+": compilations once healed", compiled, 0)
	}
}

func TestTextOfAnErrorIsNeverTheMachinesFault(t *testing.T) {
	t.Parallel()
	k := stub.New(t)
	for _, text := range []string{"Input/output error", "No space left on device", "internal compiler error", "gcc: not found"} {
		tip := stub.Commit(t, k.Base, "error", lab.Append("kernel/math.c", "#error "+text+"\n"))
		outputs, _, err := compile(t, k, stub.Target(), tip.Tree, "math.o")
		lab.Must(t, err)
		lab.Contains(t, outputs[0].Failure, text)
	}
	// Nor is one with no position.
	tip := stub.Commit(t, k.Base, "flag", lab.Append("kernel/Makefile", "ccflags-y += '--Killed signal'\n"))
	outputs, _, err := compile(t, k, stub.Target(), tip.Tree, "math.o")
	lab.Must(t, err)
	lab.Contains(t, outputs[0].Failure, "Killed signal")

	tip = stub.Commit(t, k.Base, "recipe", lab.Append("Makefile", "\t@echo Cannot allocate memory >&2; false\n"))
	_, _, err = compile(t, k, stub.Target(), tip.Tree)
	var broken *kbuild.BrokenError
	lab.Equal(t, "Kbuild is broken", errors.As(err, &broken), true)
}

// It runs alone, as a script cannot be run while a child of another test has it open for writing.
func TestMachineTroubleIsNoVerdict(t *testing.T) {
	gcc, err := exec.LookPath("gcc")
	lab.Must(t, err)
	k := stub.New(t)
	box, err := sandbox.New(t.Context(), sandbox.Limits{Time: sandbox.DefaultLimits.Time, Memory: 1 << 30, Processes: 64, Output: 8 << 20})
	lab.Must(t, err)
	k.Options.Box = box
	for _, c := range []struct{ name, compiler, cc1, want string }{
		{"killed", "kill -KILL $$", "", "killed by signal 9"},
		{"crashed", "exit 4", "", "the compiler crashed"},
		{"missing", "no-such-program", "", "is missing"},
		{"disk full", "cat /dev/zero >/tmp/fill; echo a.c:1:1: error: cannot write >&2; exit 1", "", "no space left"},
		// gcc itself then exits with 1, as it does for faulty code.
		{"the compiler proper killed", `exec ` + gcc + ` -B"${0%/*}" "$@"`, "kill -KILL $$", "killed by signal 9"},
	} {
		dir := t.TempDir()
		script := func(name, body string) string {
			lab.Must(t, os.Chmod(lab.Write(t, dir+"/bin/"+name, "#!/bin/sh\n"+body+"\n"), 0o755))
			return dir + "/bin/" + name
		}
		script("cc1", c.cc1)
		target := stub.Target()
		target.Make = []string{"CC=" + script("cc", `[ "$1" != --version ] || exec `+gcc+" --version\n"+c.compiler)}
		_, _, err := compile(t, k, target, k.Base.Tree, "math.o")
		lab.Fails(t, err, c.want)
		lab.Equal(t, c.name, errors.Is(err, kbuild.ErrMachine), true)
	}

	// make exits with 2 whatever became of a recipe.
	tip := stub.Commit(t, k.Base, "recipe", lab.Append("Makefile", "\t@kill -KILL $$$$\n"))
	_, _, err = compile(t, k, stub.Target(), tip.Tree)
	lab.Fails(t, err, "killed by signal 9")
}

func TestSettingsThatDoNotTake(t *testing.T) {
	t.Parallel()
	k, dir := stub.New(t), t.TempDir()
	fragment := lab.Write(t, dir+"/extra.config", "\ufeffCONFIG_OFF=y\r\n\r\n# CONFIG_DRIVER is not set\rCONFIG_UNKNOWN=m\r\n")
	whole := lab.Write(t, dir+"/.config", "CONFIG_WERROR=y\nCONFIG_UNKNOWN=m\nCONFIG_RUST=y\n")
	for _, c := range []struct {
		parts         []string
		unapplied, on []string
	}{
		{[]string{fragment}, []string{"CONFIG_OFF=y", "CONFIG_UNKNOWN=m"}, nil},
		{[]string{fragment, "CONFIG_OFF=n", "CONFIG_X86_NATIVE_CPU=y"}, []string{"CONFIG_UNKNOWN=m"}, []string{"X86_NATIVE_CPU"}},
		{[]string{whole}, []string{"CONFIG_RUST=y"}, []string{"WERROR"}},
	} {
		b, err := kbuild.Open(t.Context(), k.Options, stub.Target(c.parts...), k.Base.Tree)
		lab.Must(t, err)
		kernel, err := b.Kernel(t.Context(), k.Base.Tree)
		lab.Must(t, err)
		lab.Equal(t, fmt.Sprint(c.parts), kernel.Unapplied(), c.unapplied)
		for _, symbol := range c.on {
			lab.Equal(t, symbol, kernel.Enabled(symbol), true)
		}
		lab.Must(t, b.Close())
	}
}

func TestFreshClonesShareAFewCheckouts(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	for n := range 10 {
		k := stub.New(t)
		k.Options.Cache = cache
		name := fmt.Sprint("only_in_", n)
		k.Base = stub.Commit(t, k.Base, "Differ", lab.Append("kernel/math.c", "int "+name+";\n"))
		outputs, _, err := compile(t, k, stub.Target(), k.Base.Tree, "math.o")
		lab.Must(t, err)
		lab.Contains(t, lab.Read(t, outputs[0].Path()), name)
	}
	checkouts, err := os.ReadDir(cache + "/checkouts")
	lab.Must(t, err)
	lab.Equal(t, "checkouts", len(checkouts), 8)
}

// Kbuild's recipe for the seed of RANDSTRUCT also writes a header, which make does not know of.
func TestFurtherTargetGetsWhatARecipeWritesBesideItsGoal(t *testing.T) {
	t.Parallel()
	for header, isSameSeed := range map[string]bool{"randstruct_hash.h": true, "of_a_later_release.h": false} {
		k := stub.New(t)
		header = "include/generated/" + header
		const seed = "scripts/basic/randstruct.seed"
		recipe := fmt.Sprintf("\t[ -f %[1]s ] || od -N8 /dev/urandom | tee %[1]s >%[2]s\n\tcmp %[1]s %[2]s\n", seed, header)
		base := stub.Commit(t, k.Base, "seed", lab.Append("Makefile", recipe)).Tree
		first, err := kbuild.Open(t.Context(), k.Options, stub.Target(), base)
		lab.Must(t, err)
		defer first.Close()
		usual, err := first.Kernel(t.Context(), base)
		lab.Must(t, err)
		sibling, err := first.Sibling(t.Context(), first.Target.Configured(kbuild.Variant{Arch: kbuild.I386}))
		lab.Must(t, err)
		further, err := sibling.Kernel(t.Context(), base)
		lab.Must(t, err)
		lab.Equal(t, header+": the seed is the first target's", string(further.Generated(seed)) == string(usual.Generated(seed)), isSameSeed)
	}
}

// clang prints a message in many pieces.
func TestMessagesOfMakePrepareAreNotMixed(t *testing.T) {
	t.Parallel()
	k := stub.New(t)
	k.Options.Jobs = 2
	const rules = "prepare0: one two\none two:\n\t@printf $@: >&2; touch $@; until [ -f one -a -f two ]; do :; done; echo ' error: no' >&2; false\n"
	tip := stub.Commit(t, k.Base, "break", lab.Append("Makefile", rules))
	_, _, err := compile(t, k, stub.Target(), tip.Tree)
	lab.Fails(t, err, "one: error: no\n")
	lab.Fails(t, err, "two: error: no\n")
}
