package check

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/report"
)

// records writes each as "PATCH FILE +ADDED -REMOVED STATE OBJECTS: REASON".
func records(r *report.Report) []string {
	var all []string
	for _, e := range r.Evidence {
		text := fmt.Sprint(e.Patch, " ", path.Base(e.File))
		for _, lines := range e.Added {
			text += fmt.Sprintf(" +%d-%d", lines[0], lines[1])
		}
		for _, lines := range e.Removed {
			text += fmt.Sprintf(" -%d-%d", lines[0], lines[1])
		}
		text += " " + string(e.State)
		for _, object := range e.Objects {
			text += " " + path.Base(object)
		}
		if e.State == evidence.IsUnchecked {
			text += ": " + e.Reason
		}
		all = append(all, text)
	}
	return all
}

func TestEvidence(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	const inactive = ", which is inactive in this configuration"
	for _, c := range []struct {
		name    string
		base    patch
		patches []patch
		want    []string
	}{
		{"code and a comment", nil, []patch{{lab.Append(mathC, "\n/* Why. */\nint x;\n")}}, []string{"1 math.c +6-7 prose", "1 math.c +8-8 compiled math.o"}},
		{"code put into a comment", nil, []patch{{lab.Replace(mathC, `(?s)int doubled.*`, "/*\n$0*/\n")}}, []string{"1 math.c -2-5 compiled math.o", "1 math.c +2-7 prose"}},
		{"documentation", nil, []patch{{lab.Create("Documentation/a.rst", "x\n")}}, []string{"1 a.rst +1-1 prose"}},
		{"code among the documentation", nil, []patch{{lab.Create("Documentation/a.c", "x\n")}}, []string{"1 a.c +1-1 unchecked: no part of the kernel's objects"}},
		{"another architecture", nil, []patch{{lab.Replace("arch/arm64/setup.c", `(?s)Another(.*)setup`, "One more${1}x")}}, []string{
			"1 setup.c +1-1 -1-1 prose", "1 setup.c +2-2 -2-2 unchecked: not built for x86-64",
		}},
		{"a file that is not built", nil, []patch{{lab.Append("kernel/off.c", "x\n")}}, []string{"1 off.c +3-3 unchecked: not built into vmlinux or a module by x86-64 allmodconfig"}},
		{"a header that nothing includes", nil, []patch{{lab.Create("include/linux/new.h", "x\n")}}, []string{
			"1 new.h +1-1 unchecked: no object that was compiled for x86-64 allmodconfig includes it",
		}},
		{"a header that a later patch includes", nil, []patch{{lab.Create("include/linux/new.h", "int x;\n")}, {lab.Append(mathC, "#include <linux/new.h>\n")}}, []string{
			"1 new.h +1-1 compiled math.o", "2 math.c +6-6 compiled math.o",
		}},
		{"both branches", nil, []patch{{lab.Append(mathC, "#if LIMIT > 2\nint x;\n#else\nint y;\n#endif\n")}}, []string{
			"1 math.c +6-7 +10-10 compiled math.o", `1 math.c +8-9 unchecked: code changed under "#else" at line 8` + inactive,
		}},
		{"an inactive line removed", nil, []patch{{lab.Replace("kernel/idle.c", `(?s)#ifdef.*`, "")}}, []string{
			`1 idle.c -2-3 unchecked: code changed under "#ifdef CONFIG_OFF" at line 2` + inactive, "1 idle.c -4-4 compiled idle.o",
		}},
		{"a symbol that is on, and undefined", patch{lab.Append(mathC, "#undef CONFIG_X86_64\n#ifdef CONFIG_X86_64\n#endif\n")}, []patch{{lab.Replace(mathC, `^#endif`, "x\n$0")}}, []string{
			`1 math.c +8-8 unchecked: code changed under "#ifdef CONFIG_X86_64" at line 7` + inactive,
		}},
		{
			"an include guard that another header has", patch{lab.Append(mathC, "#include <linux/twin.h>\n"), lab.Create("include/linux/twin.h", "#ifndef COMMON_H\n#define COMMON_H\n#endif\n")},
			[]patch{{lab.Replace("include/linux/twin.h", `^#endif`, "x\n$0")}}, []string{`1 twin.h +3-3 unchecked: code changed under "#ifndef COMMON_H" at line 1` + inactive},
		},
		{"the half of a header for assembly", nil, []patch{{lab.Replace("include/linux/linkage.h", `endbr64$`, "endbr64; nop")}}, []string{"1 linkage.h +4-4 -4-4 compiled entry.o"}},
		{"a branch that a later patch turns on", nil, []patch{{lab.Append(mathC, "#ifdef CONFIG_NEW\nint x;\n#endif\n")}, {lab.Append("Kconfig", "config NEW\n\tbool\n\thelp\n\t  New.\n")}}, []string{
			"1 math.c +6-8 compiled math.o", "2 Kconfig +20-22 compiled math.o", "2 Kconfig +23-23 prose",
		}},
		{"Kconfig that changes nothing", nil, []patch{{lab.Append("Kconfig", "config NEW\n\tbool\nconfig NEWER\n\tdepends on OFF\n")}}, []string{
			"1 Kconfig +20-21 unchecked: has lines that change no object of x86-64 allmodconfig",
			"1 Kconfig +22-23 unchecked: has lines for Kconfig symbols that are off in x86-64 allmodconfig",
		}},
		{"a Makefile", nil, []patch{{lab.Append(makefile, "# Why.\nCFLAGS_box.o += -DX\nifdef CONFIG_OFF\nccflags-y += -DY\nendif\nCFLAGS_absent.o += -DX\n")}}, []string{
			"1 Makefile +4-4 prose", "1 Makefile +5-5 +8-8 compiled box.o",
			"1 Makefile +6-7 unchecked: has lines for Kconfig symbols that are off in x86-64 allmodconfig",
			"1 Makefile +9-9 unchecked: has lines that change no object of x86-64 allmodconfig",
		}},
		{"flags and parts of an object that is off", nil, []patch{{lab.Append(makefile, "CFLAGS_off.o += -DX\noff-y += part.o\nUNUSED := 1\n")}}, []string{
			"1 Makefile +4-5 unchecked: has lines for Kconfig symbols that are off in x86-64 allmodconfig",
			"1 Makefile +6-6 unchecked: has lines that change no object of x86-64 allmodconfig",
		}},
		{
			"a directory that is off", patch{lab.Append(makefile, "obj-$(CONFIG_OFF) += sub/\n"), lab.Create("kernel/sub/Makefile", "obj-y += a.o\n")},
			[]patch{{lab.Append("kernel/sub/Makefile", "obj-y += b.o\n")}},
			[]string{"1 Makefile +2-2 unchecked: has lines for Kconfig symbols that are off in x86-64 allmodconfig"},
		},
		{
			"removed lines keep their reasons through a later patch", patch{lab.Append(makefile, "UNUSED := 1\nSPARE := 1\nobj-$(CONFIG_OFF) += gone.o\n")},
			[]patch{{lab.Replace(makefile, `UNUSED.*\n(SPARE.*\n).*\n`, "$1")}, {lab.Append(makefile, "# Why.\nCFLAGS_box.o += -DX\n")}},
			[]string{
				"1 Makefile -4-4 unchecked: has lines that change no object of x86-64 allmodconfig",
				"1 Makefile -6-6 unchecked: has lines for Kconfig symbols that are off in x86-64 allmodconfig",
				"2 Makefile +5-5 prose", "2 Makefile +6-6 compiled box.o",
			},
		},
		{
			"a line whose symbol a later patch brings", patch{lab.Create("kernel/new.c", "int x;\n")},
			[]patch{{lab.Append(makefile, "obj-$(CONFIG_NEW) += new.o\n")}, {lab.Append("Kconfig", "config NEW\n\tbool\n")}},
			[]string{"1 Makefile +4-4 compiled new.o", "2 Kconfig +20-21 compiled new.o"},
		},
		{"a file removed", nil, []patch{{lab.Replace(makefile, " limit.o", ""), lab.Create("kernel/limit.c", "")}}, []string{
			"1 Makefile +1-1 -1-1 compiled limit.o", "1 limit.c -1-2 compiled limit.o",
		}},
		{"lines that compile once a later patch mends the file", nil, []patch{{breaks(mathC)}, {lab.Append(mathC, "int y;\n")}, {mends(mathC)}}, []string{
			"1 math.c +6-6 compiled math.o", "2 math.c +7-7 compiled math.o", "3 math.c +6-6 -6-6 compiled math.o",
		}},
		{"a binary file", nil, []patch{{lab.Create("kernel/blob.bin", "\x00\n")}}, []string{"1 blob.bin unchecked: no part of the kernel's objects"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			lab.Equal(t, "evidence", records(b.review(t, c.base, c.patches...)), c.want)
		})
	}
}

func TestChangeOfModeNeedsEvidence(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	const file = "kernel/off.c"
	c := b.series(t, nil, patch{lab.Append(file, "/* Why. */\n")})
	commit := c.Steps[0].Commit
	commit.Tree = commit.Tree.With(map[string]git.Content{file: {Mode: filemode.Executable, Hash: commit.Tree.Lookup(file).Hash}})
	r, err := b.Review(t.Context(), c)
	lab.Must(t, err)
	lab.Equal(t, "verdict", summary(r), "unchecked off.c")
}

func TestLineCountsIfAnyTargetCompilesIt(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Targets = []kbuild.Target{stub.Target(), stub.Target("CONFIG_DRIVER=n")}
	r := b.review(t, nil, patch{lab.Append(mathC, "#ifdef CONFIG_DRIVER_MODULE\nint a;\n#else\nint b;\n#endif\n")})
	lab.Equal(t, "each compiles one branch", summary(r), "")
	r = b.review(t, nil, patch{lab.Append(mathC, "#ifdef CONFIG_DRIVER_MODULE\nint a;\n#elif 0\nint b;\n#endif\n")})
	lab.Equal(t, "neither compiles one", summary(r), "unchecked math.c")
}

func TestUncheckedBelongsToItsPatch(t *testing.T) {
	t.Parallel()
	r := newBench(t).review(t, nil, patch{lab.Append(mathC, "int x;\n")}, patch{lab.Append(mathC, "#if 0\n#endif\n")})
	lab.Equal(t, "patch 1", len(r.UncheckedIn(1)), 0)
	lab.Equal(t, "patch 2", strings.HasPrefix(r.UncheckedIn(2)[0].Reason, "code changed under"), true)
}
