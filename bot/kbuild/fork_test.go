package kbuild_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
)

const (
	forkedC = "kernel/math.c"
	ownH    = "kernel/own.h"
)

var forkBase = []lab.Edit{
	lab.Create(forkedC, "// A source.\n\n#include <linux/common.h>\n\n#include \"own.h\"\n\nconst char run[] = RUN;\n\n"+
		"int doubled(int x)\n{\n\tif (x > MOST)\n\t\tx--;\n\tx++;\n\treturn twice(x) + __LINE__;\n}\n"),
	lab.Create(ownH, "#ifndef OWN_H\n#define OWN_H\n\n#include <linux/linkage.h>\n\n#define MOST 3\n\n#endif\n"),
	lab.Create("kernel/unread.h", "// A header.\n\nint unread;\n"),
}

var runMark = regexp.MustCompile(`run-[0-9a-f]{16}`)

// markingCompiler returns a target whose compiler is a shell command. That gets another RUN each time.
func markingCompiler(t *testing.T, command string) kbuild.Target {
	const script = "#!/bin/sh\nset -- -DRUN=\\\"run-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')\\\" \"$@\"\n%s\n"
	program := lab.Write(t, t.TempDir()+"/marking-cc", fmt.Sprintf(script, command))
	lab.Must(t, os.Chmod(program, 0o755))
	return kbuild.Target{Arch: kbuild.DefaultArch, Make: []string{"CC=" + program}}
}

// A compiled is all that a review takes from one compilation.
type compiled struct {
	object, warnings, failure string
	read                      []string
}

// bothSides compiles math.o in two trees with an empty cache. It reports whether one run of the compiler did.
func bothSides(t *testing.T, k *stub.Kernel, target kbuild.Target, ahead bool, trees ...git.Tree) (sides []compiled, isOneRun bool) {
	options := k.Options
	options.Cache = t.TempDir()
	b, err := kbuild.Open(t.Context(), options, target, trees[0])
	lab.Must(t, err)
	defer b.Close()
	var batches []kbuild.Batch
	for _, tree := range trees {
		kernel, err := b.Kernel(t.Context(), tree)
		lab.Must(t, err)
		u, err := kernel.Makefiles.Unit(t.Context(), "kernel", "kernel/math.o")
		lab.Must(t, err)
		batches = append(batches, kbuild.Batch{Kernel: kernel, Units: []*kbuild.Unit{u}})
	}
	if ahead {
		lab.Must(t, b.CompileAhead(t.Context(), []kbuild.Sides{{Before: batches[0], After: batches[1]}}, func() []kbuild.Sides { return nil }))
	}
	var runs []string
	for _, batch := range batches {
		outputs, err := kbuild.Compile(t.Context(), batch.Kernel, batch.Units...)
		lab.Must(t, err)
		out := outputs[0]
		side := compiled{warnings: out.Warnings, failure: out.Failure, read: out.Read()}
		if !out.Failed() {
			stripped := t.TempDir() + "/object" // as clang's line table has a checksum of each file
			lab.Run(t, "", "objcopy", "--strip-debug", out.Path(), stripped)
			object := lab.Read(t, stripped)
			runs = append(runs, runMark.FindString(object))
			side.object = runMark.ReplaceAllString(object, "")
		}
		sides = append(sides, side)
	}
	return sides, len(runs) == 2 && runs[0] == runs[1]
}

// It runs alone, as a script cannot be run while a child of another test has it open for writing.
func TestForkGivesWhatTwoRunsWould(t *testing.T) {
	k := stub.New(t)
	ownChange := lab.Replace(forkedC, `x\+\+`, "x += 7")
	misleads := lab.Replace(forkedC, `^\tx\+\+`, "\t\tx++")
	type edits = []lab.Edit
	fromElsewhere := edits{
		lab.Replace("kernel/Makefile", " math.o", " ../drivers/../kernel/math.o"),
		lab.Append("kernel/Makefile", "ccflags-y += -Idrivers -Wmissing-include-dirs\n"),
	}
	cases := []struct {
		name        string
		base, patch edits
		isOneRun    bool
	}{
		{"a longer source", nil, edits{lab.Replace(forkedC, `^int doubled`, fmt.Sprintf("/*%9000s\n*/\nint doubled", ""))}, true},
		{"a shorter one", edits{lab.Append(forkedC, fmt.Sprintf("%40000s\nint last;\n", ""))}, edits{lab.Replace(forkedC, `^ +\nint last;\n`, "")}, true},
		{"a header", nil, edits{lab.Replace(ownH, `3`, "300")}, true},
		{"a header and its user", nil, edits{lab.Replace(ownH, `3`, "300"), ownChange}, true},
		{"a header that is read after the fork", nil, edits{lab.Replace(ownH, `3`, "300"), lab.Replace(forkedC, `^#include "own.h"`, "#define MORE\n$0")}, true},
		{"one that it does not read", nil, edits{lab.Append("kernel/unread.h", "int more;\n")}, true},
		{"an object whose path leads through another directory", fromElsewhere, edits{ownChange}, true},
		{"a new warning about indentation", nil, edits{misleads}, true},
		{"an old one", edits{misleads}, edits{lab.Replace(forkedC, `^\t\tx\+\+`, "\tx++")}, true},
		{"text that looks like the fork's own", nil, edits{lab.Append(forkedC, "/*\n#include \"/out/twins/1\"\n*/\n"), ownChange}, true},
		{"a new error", nil, edits{lab.Replace(forkedC, `x\+\+`, "y++")}, false},
		{"an old error", edits{lab.Replace(forkedC, `x\+\+`, "y++")}, edits{lab.Replace(forkedC, `y\+\+`, "x++")}, false},
		{"an error for which gcc proposes an #include", nil, edits{lab.Replace(forkedC, `x\+\+`, "x = !NULL")}, false},
		{"an error at the end", nil, edits{lab.Replace(forkedC, `^}\n`, "")}, false},
		{"a comment with no end", nil, edits{lab.Append(forkedC, "/*\n")}, false},
		{"a change in the first line", nil, edits{lab.Replace(forkedC, `A source`, "The source"), ownChange}, false},
		{"a changed Makefile", nil, edits{ownChange, lab.Append("kernel/Makefile", "# More.\n")}, false},
	}
	for _, compiler := range []string{"gcc", someClang(t)} {
		target := markingCompiler(t, compiler+` "$@"`)
		for _, c := range cases {
			t.Run(filepath.Base(compiler)+"/"+c.name, func(t *testing.T) {
				before := stub.Commit(t, k.Base, "base", slices.Concat(forkBase, c.base)...)
				after := stub.Commit(t, before, "patch", c.patch...)
				want, _ := bothSides(t, k, target, false, before.Tree, after.Tree)
				got, isOneRun := bothSides(t, k, target, true, before.Tree, after.Tree)
				for n, side := range []string{"before", "after"} {
					lab.Equal(t, side+": the object is the same", got[n].object == want[n].object, true)
					got[n].object, want[n].object = "", ""
					lab.Equal(t, side, got[n], want[n])
				}
				lab.Equal(t, "one run made both", isOneRun, c.isOneRun)
			})
		}
	}
}

// It runs alone too.
func TestSidesAreCompiledAgainUnlessTheForkIsSound(t *testing.T) {
	k := stub.New(t)
	before := stub.Commit(t, k.Base, "base", forkBase...)
	after := stub.Commit(t, before, "patch", lab.Replace(forkedC, `x\+\+`, "x += 7"))
	want, _ := bothSides(t, k, markingCompiler(t, `gcc "$@"`), false, before.Tree, after.Tree)
	for name, script := range map[string]string{
		"ignores the library":         `LD_PRELOAD= exec gcc "$@"`,
		"is killed in the fork":       `case $* in *" -S "*) echo "gcc: fatal error: Killed signal" >&2; exit 1; esac; exec gcc "$@"`,
		"misses a file in the fork":   `case $* in *" -S "*) echo "a.c:1:1: fatal error: a.h: No such file" >&2; exit 1; esac; exec gcc "$@"`,
		"changes the child's results": `gcc "$@" && if [ -f ../result/earlier/output ]; then cp ../result/later/output ../result/earlier; fi`,
	} {
		got, isOneRun := bothSides(t, k, markingCompiler(t, script), true, before.Tree, after.Tree)
		lab.Equal(t, "with a compiler that "+name+", the sides are right", reflect.DeepEqual(got, want), true)
		lab.Equal(t, "one run of it made both", isOneRun, false)
	}
}

func someClang(t *testing.T) string {
	versions, err := filepath.Glob("/usr/bin/clang-[0-9]*")
	lab.Must(t, err)
	program, err := exec.LookPath(append([]string{"clang"}, versions...)[len(versions)])
	lab.Must(t, err)
	return program
}
