package check

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/scan"
	"kvet/bot/targets"
)

const oneC, twoC, apiH = "kernel/one.c", "kernel/two.c", "include/linux/api.h"

// built adds a source that the kernel builds.
func built(file, text string) patch {
	object := strings.TrimSuffix(path.Base(file), ".c") + ".o"
	return patch{lab.Create(file, text), lab.Append(path.Dir(file)+"/Makefile", "obj-y += "+object+"\n")}
}

func usersOfSize(count int) patch {
	var all patch
	for n := range count {
		all = append(all, built(fmt.Sprintf("kernel/user%02d.c", n), fmt.Sprintf("#include <linux/api.h>\nint user%d[SIZE];\n", n))...)
	}
	return all
}

func newBenchFor32Bits(t *testing.T) *bench {
	t.Parallel()
	b := newBench(t)
	b.Further = targets.Choice{Auto: true}
	b.Quick = true
	return b
}

func TestFaultsThatOnlyCompilingShows(t *testing.T) {
	b := newBenchFor32Bits(t)
	var near patch
	for n := range 10 {
		near = append(near, built(fmt.Sprintf("drivers/near%d.c", n), fmt.Sprintf("#include \"regs.h\"\nint near%d = KEEP;\n", n))...)
	}
	const same = "#define SIZE 4\nstatic inline int same(int x)\n{\n\treturn x;\n}\n"
	const callsInner = "int inner(void);\nint call(void) { return inner(); }\n"
	for _, c := range []verdictCase{
		{"a header that a flag leads to",
			slices.Concat(near, built(oneC, "#include \"regs.h\"\nint one[SIZE];\n"), patch{
				lab.Create("drivers/regs.h", "#define SIZE 4\n#define KEEP 1\n"), lab.Append(makefile, "ccflags-y += -I$(srctree)/drivers\n"),
			}),
			[]patch{{lab.Replace("drivers/regs.h", `#define SIZE 4\n`, "")}}, "1 error build one.c:2; unchecked regs.h"},
		{"mended for 64 bits only", built(oneC, "#ifndef CONFIG_X86_32\n/* later */\n#endif\n"),
			[]patch{{lab.Append(oneC, "int width = WIDTH;\n")}, {lab.Replace(oneC, `/\* later \*/`, "enum { WIDTH = 64 };")}}, "1 error build one.c:4"},
		{"a function that only 32 bits use",
			slices.Concat(built(oneC, "int stays;\nint inner(void) { return 1; }\n"), built(twoC, "#ifdef CONFIG_X86_32\n"+callsInner+"#endif\n")),
			[]patch{{lab.Replace(oneC, `int inner.*\n`, "")}}, "1 error link two.c:3"},
		{"a late user that breaks on 32 bits",
			slices.Concat(patch{lab.Create(apiH, "#define SIZE 4\n")}, usersOfSize(11), built("kernel/zz.c", "#include <linux/api.h>\n_Static_assert(SIZE <= sizeof(long), \"fits\");\n")),
			[]patch{{lab.Replace(apiH, `4`, "8")}}, "1 error build zz.c:2"},
		{"a definition that a macro renames",
			slices.Concat(patch{lab.Create(apiH, "#define inner inner_v2\n")}, built(oneC, "#include <linux/api.h>\nint inner(void) { return 1; }\n"), built(twoC, "int two;\n")),
			[]patch{{lab.Append(twoC, callsInner)}}, "1 error link two.c:3"},
		{"a local that is named like a macro",
			slices.Concat(patch{lab.Create(apiH, same)}, usersOfSize(11), built("kernel/zz.c", "#define tmp 3\n#include <linux/api.h>\nint zz;\n")),
			[]patch{{lab.Replace(apiH, `\treturn x;`, "\tint tmp = x;\n\treturn tmp;")}}, "1 error build zz.c:1; unchecked api.h"},
		{"a broken file that is renamed", built(oneC, "int slip = NOWHERE;\n"),
			[]patch{{lab.Replace(oneC, `.*\n`, ""), lab.Create(twoC, "int slip = NOWHERE;\n"), lab.Replace(makefile, `one\.o`, "two.o")}},
			"unchecked Makefile; unchecked one.c; unchecked two.c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, c.base, c.patches...)
			lab.Equal(t, "verdict", summary(r), c.want)
			change := b.series(t, c.base, c.patches...)
			lab.Equal(t, "the scan's findings", ofCode(b.scan(t, change.Base, change.Steps[len(change.Steps)-1].Commit)), ofCode(r))
		})
	}
}

func TestAFaultThatComesBehindABrokenBuild(t *testing.T) {
	b := newBenchFor32Bits(t)
	c := b.series(t, built(oneC, "int one;\n"), patch{breaks(oneC)}, patch{calls(oneC, "gone")}, patch{mends(oneC)})
	r := b.scan(t, c.Steps[1].Commit, c.Steps[2].Commit)
	lab.Equal(t, "new", ofCode(r), "error link kernel/one.c:3")
	lab.Equal(t, "its commit", r.Findings[0].Subject, "patch 2")
}

func TestAScanCallsFixedOnlyWhatEveryTargetIsRidOf(t *testing.T) {
	b := newBenchFor32Bits(t)
	c := b.series(t, built(oneC, "#ifndef CONFIG_X86_32\n/* later */\n#endif\nint width = WIDTH;\n"),
		patch{lab.Replace(oneC, `/\* later \*/`, "enum { WIDTH = 64 };")}, patch{lab.Replace(oneC, `#ifndef CONFIG_X86_32`, "#if 1")})
	lab.Equal(t, "fixed for 64 bits", len(b.scan(t, c.Base, c.Steps[0].Commit).Fixed), 0)
	lab.Equal(t, "fixed for both", len(b.scan(t, c.Base, c.Steps[1].Commit).Fixed), 1)
}

func TestWhatALimitLeavesOfAFurtherTargetWaits(t *testing.T) {
	b := newBenchFor32Bits(t)
	c := b.series(t, nil, patch{addsCode("kernel/box.c", 1), lab.Append(mathC, "long long part(long long a, long long b) { return a / b; }\n")})
	b.Budget = 1
	day := b.scan(t, c.Base, c.Steps[0].Commit)
	lab.Equal(t, "waiting for i386", day.Scan.Backlog.Left[0].Further["i386"], []string{mathC})

	late, err := scan.Scan{Settings: b.Settings, Old: c.Steps[0].Commit, New: c.Steps[0].Commit, Backlog: day.Scan.Backlog}.Run(t.Context())
	lab.Must(t, err)
	lab.Contains(t, ofCode(late), "error link kernel/math.c")
	lab.Equal(t, "waiting", late.Scan.Waiting, 0)
}

func TestABacklogWhoseTargetCannotBeBuiltIsListed(t *testing.T) {
	t.Parallel()
	b := newBench(t) // which allows no further target
	c := b.series(t, nil, patch{addsCode(mathC, 1)})
	left := report.Leftover{Since: c.Base.Hash.String(), Further: map[string][]string{"i386": {mathC}}}
	tip := c.Steps[0].Commit
	r, err := scan.Scan{Settings: b.Settings, Old: tip, New: tip, Backlog: report.Backlog{Left: []report.Leftover{left}}}.Run(t.Context())
	lab.Must(t, err)
	lab.Contains(t, fmt.Sprint(r.Unchecked), mathC, "not compiled for i386")
}

func TestAFullDiskOnAFurtherTargetFailsTheReview(t *testing.T) {
	b := newBenchFor32Bits(t)
	// 125 is the status with which a job says that it can write no more.
	gcc, err := exec.LookPath("gcc")
	lab.Must(t, err)
	compiler := filepath.Join(t.TempDir(), "gcc")
	lab.Must(t, os.WriteFile(compiler, []byte("#!/bin/sh\ncase \"$*\" in *-m32*math.c*) exit 125;; esac\nexec "+gcc+" \"$@\"\n"), 0o755))
	b.Targets[0].Make = []string{"CC=" + compiler}
	_, err = b.Review(t.Context(), b.series(t, nil, patch{addsCode(mathC, 1)}))
	lab.Fails(t, err, "i386", "no space left")
}

func TestTheLastLineCountsASampleOfIncluders(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	r := b.review(t, append(usersOfSize(12), lab.Create(apiH, "#define SIZE 4\n")), patch{lab.Append(apiH, "#define UNUSED 1\n")})
	lab.Equal(t, "the last line", report.Coverage(r), "2 objects checked for x86-64, with all users of what changed and 2 of the 12 includers of "+apiH)
}
