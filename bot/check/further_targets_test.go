package check

import (
	"slices"
	"strings"
	"testing"

	"kvet/bot/compare"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/targets"
)

const setupC = "arch/arm64/setup.c"

var divides = lab.Append(mathC, "unsigned long long rate(unsigned long long n, unsigned d) { return n / d; }\n")

var callsWide = lab.Append(mathC, "void wide(void);\nvoid narrow(void) { wide(); }\n")

// only64 adds to a directory a function that i386 does not build.
func only64(dir string) patch {
	return patch{
		lab.Create(dir+"/wide.c", "void wide(void) {}\n"),
		lab.Append(dir+"/Makefile", "ifndef CONFIG_X86_32\nobj-y += wide.o\nendif\n"),
	}
}

func newBenchFor(t *testing.T, words ...string) *bench {
	b := newBench(t)
	b.Quick = true
	var err error
	b.Further, err = targets.ParseTargets(words)
	lab.Must(t, err)
	return b
}

// withTargets is summary, and then the target of each finding and all that were built.
func withTargets(r *report.Report) string {
	text := summary(r)
	for _, f := range r.Findings {
		if f.Variant != "" {
			text += " for " + f.Variant
		}
	}
	return strings.TrimSpace(text + " [" + strings.Join(r.Targets(), " ") + "]")
}

func TestTargetsFollowThePatch(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t, "-configs")
	only32Bit := lab.Append(mathC, "_Static_assert(sizeof(long) == 8, \"too small\");\n")
	for _, c := range []verdictCase{
		{"portable code", nil, []patch{{lab.Append(mathC, "int more;\n")}}, "[x86-64 i386]"},
		{"a comment", nil, []patch{{lab.Append(mathC, "/* More. */\n")}}, "[x86-64]"},
		{"a division", nil, []patch{{divides}}, "1 error link math.c:6 for i386 [x86-64 i386]"},
		{"an old division", patch{divides}, []patch{{lab.Append(mathC, "int more;\n")}}, "[x86-64 i386]"},
		{"one by a power of two", nil, []patch{{divides, lab.Replace(mathC, `n / d`, "n / 8 + d")}}, "[x86-64 i386]"},
		{
			"one that a later patch repairs", nil, []patch{{divides}, {lab.Replace(mathC, `n / d`, "n >> d")}},
			"1 warning link math.c:6 fixed by 2 for i386 [x86-64 i386]",
		},
		{
			"one in a header", nil, []patch{{lab.Replace(commonH, `2 \* x`, "(1ULL << 40) % x")}},
			"1 error link common.h:20 for i386 [x86-64 i386]",
		},
		{
			"one for which the kernel has the helper",
			patch{lab.Append("kernel/box.c", "unsigned long long __udivdi3(unsigned long long n, unsigned long long d) { return 0; }\n")},
			[]patch{{divides}}, "[x86-64 i386]",
		},
		{
			"one whose helper a Makefile names", patch{lab.Append(makefile, "redirected := __udivdi3\n")},
			[]patch{{divides}}, "1 error link math.c:6 for i386 [x86-64 i386]",
		},
		{"an error on 32 bits alone", nil, []patch{{only32Bit}}, "1 error build math.c:6 for i386 [x86-64 i386]"},
		{"64-bit assembly", nil, []patch{{lab.Append(entryS, "pushq %rbx\n")}}, "1 error build entry.S:17 for i386 [x86-64 i386]"},
		{"the same inline", nil, []patch{{lab.Append(mathC, "void f(void) { asm(\"\" ::: \"r11\"); }\n")}}, "1 error build math.c:6 for i386 [x86-64 i386]"},
		{
			"the same in a branch for 32 bits", nil, []patch{{lab.Append(entryS, "#ifdef CONFIG_X86_32\npushq %rbx\n#endif\n")}},
			"1 error build entry.S:18 for i386 [x86-64 i386]",
		},
		{"a call into x86-64's own code", only64("arch/x86"), []patch{{callsWide}}, "1 error link math.c:7 for i386 [x86-64 i386]"},
		{"one into other code that i386 lacks", only64("kernel"), []patch{{callsWide}}, "1 error link math.c:7 for i386 [x86-64 i386]"},
		{"an error on both", nil, []patch{{breaks(mathC)}}, "1 error build math.c:6; unchecked math.c [x86-64]"},
		{
			"one beside a division", nil, []patch{{breaks(driverC), divides}},
			"1 error build driver.c:5; 1 error link math.c:6; unchecked driver.c for i386 [x86-64 i386]",
		},
		{
			"one that a later patch repairs with a division", nil, []patch{{breaks(mathC)}, {mends(mathC), divides}},
			"1 warning build math.c:6 fixed by 2; 2 error link math.c:7 for i386 [x86-64 i386]",
		},
		{"a branch for 32 bits", nil, []patch{{lab.Append(mathC, "#ifdef CONFIG_X86_32\nint more;\n#endif\n")}}, "[x86-64 i386]"},
		{"one for neither", nil, []patch{{lab.Append(mathC, "#ifdef CONFIG_OFF\nint more;\n#endif\n")}}, "unchecked math.c [x86-64 i386]"},
		{"arm64", nil, []patch{{lab.Append(setupC, "int more;\n")}}, "[arm64]"},
		{"an error there", nil, []patch{{lab.Append(mathC, "int more;\n")}, {breaks(setupC)}}, "2 error build setup.c:3 for arm64 [x86-64 arm64 i386]"},
		{"an old error there", patch{breaks(setupC)}, []patch{{lab.Append(setupC, "int more;\n")}}, "unchecked setup.c [arm64]"},
		{"a file that it does not build", nil, []patch{{lab.Create("arch/arm64/spare.c", "int more;\n")}}, "unchecked spare.c []"},
		{
			"one that a later patch wires up", nil,
			[]patch{{lab.Create("arch/arm64/spare.c", "int more;\n")}, {lab.Append("arch/arm64/Makefile", "obj-y += spare.o\n")}}, "[arm64]",
		},
		{"a device tree", nil, []patch{{lab.Create("arch/arm64/boot/dts/board.dts", "/dts-v1/;\n")}}, "unchecked board.dts []"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, c.base, c.patches...)
			lab.Equal(t, "verdict", withTargets(r), c.want)
			if t.Failed() {
				t.Log(r.Unchecked)
			}
		})
	}
}

func TestErrorOnEveryTargetCountsOnce(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t, "i386")
	lab.Equal(t, "verdict", withTargets(b.review(t, nil, patch{breaks(mathC)})), "1 error build math.c:6; unchecked math.c [x86-64 i386]")
}

func TestTargetsCanBeLimitedAndAdded(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	edits := patch{lab.Append(mathC, "int more;\n"), lab.Append(setupC, "int other;\n")}
	for words, want := range map[string]string{
		"none":                        "unchecked setup.c [x86-64]",
		"-i386":                       "[x86-64 arm64]",
		"-arm64":                      "unchecked setup.c [x86-64 i386]",
		"aarch64":                     "[x86-64 arm64]",
		"auto,x86-64+CONFIG_DRIVER=n": "[x86-64 x86-64+CONFIG_DRIVER=n arm64 i386]",
	} {
		var err error
		b.Further, err = targets.ParseTargets(strings.Split(words, ","))
		lab.Must(t, err)
		lab.Equal(t, words, withTargets(b.review(t, nil, edits)), want)
	}
}

func TestTargetsAsTyped(t *testing.T) {
	choice, err := targets.ParseTargets([]string{" Auto", "", "AArch64 + config_SMP=N\r", "arm64+CONFIG_SMP=n", "x86_64", "-S390X"})
	lab.Must(t, err)
	lab.Equal(t, "named", choice.Named, []kbuild.Variant{{Arch: kbuild.ARM64, Settings: []string{"CONFIG_SMP=n"}}})
	lab.Equal(t, "taken out", choice.Excluded[0].Name, "s390")
	for words, want := range map[string]string{
		"vax":          `does not build for "vax"; its architectures are x86-64, i386, arm64`,
		"none,arm64":   "cannot go with others",
		"arm64,-arm64": "both named and taken out",
		"-x86-64":      "always built",
		"arm64+SMP":    "CONFIG_NAME=value",
		"-":            "does not build for",
	} {
		_, err := targets.ParseTargets(strings.Split(words, ","))
		lab.Fails(t, err, want)
	}
}

func TestDefaultTargetIsReportedFirst(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	var events []string
	b.Build.Progress = func(what string, _, _ int) {
		if strings.HasPrefix(what, "preparing") {
			events = append(events, what)
		}
	}
	b.Early = func(r *report.Report) { events = append(events, summary(r)) }
	b.review(t, nil, patch{divides, breaks(tableC)})
	want := []string{"preparing x86-64 allmodconfig", "1 error build table.c:3; unchecked table.c", "preparing i386 allmodconfig"}
	lab.Equal(t, "events", events, want)
}

func TestWarmPreparesTheUsualTargets(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	r, err := b.Warm(t.Context(), b.base.Tree)
	lab.Must(t, err)
	lab.Equal(t, "targets", r.Targets(), []string{"x86-64", "i386", "arm64"})
	b.Build.Progress = func(what string, _, _ int) {
		if strings.HasPrefix(what, "preparing") {
			t.Error(what, "again")
		}
	}
	edits := patch{lab.Append(mathC, "int more;\n"), lab.Append(setupC, "int other;\n")}
	lab.Equal(t, "verdict", withTargets(b.review(t, nil, edits)), "[x86-64 arm64 i386]")
	lab.Equal(t, "compilations the second time", b.review(t, nil, edits).Compiled, 0)
}

func TestTargetThatCannotBePreparedLeavesAReason(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	refuses := lab.Append("Makefile", "ifeq ($(ARCH),i386)\n$(error not for 32 bits)\nendif\n")
	r := b.review(t, patch{refuses}, patch{divides})
	lab.Equal(t, "verdict", withTargets(r), "unchecked math.c [x86-64]")
	lab.Contains(t, r.Unchecked[0].Reason, "not compiled for i386: on the base, ", "not for 32 bits")
}

func TestArchitectureThatKvetLacksIsNamed(t *testing.T) {
	t.Parallel()
	r := newBenchFor(t).review(t, nil, patch{lab.Create("arch/xtensa/setup.c", "int more;\n")})
	lab.Equal(t, "reason", r.Unchecked[0].Reason, "not built for x86-64, and kvet does not build for xtensa")
}

func TestMissingCompilerNamesItsPackage(t *testing.T) {
	b := newBenchFor(t)
	onlyOnPath(t)
	r := b.review(t, nil, patch{breaks(setupC)})
	lab.Equal(t, "verdict", withTargets(r), "unchecked setup.c []")
	lab.Contains(t, r.Unchecked[0].Reason, "no compiler for arm64 (apt-get install gcc-aarch64-linux-gnu)")

	r, err := b.Warm(t.Context(), b.base.Tree)
	lab.Must(t, err)
	lab.Equal(t, "warm goes on without it", slices.Contains(r.Targets(), "i386"), true)
	lab.Contains(t, r.Unchecked[0].Reason, "gcc-aarch64-linux-gnu")
}

func TestDivisionComesWithItsRemedy(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	for helper, expression := range map[string]string{
		"__udivdi3": "d / n", "__umoddi3": "n % d", "__divdi3": "(long long)n / d", "__udivmoddi4": "n / d + n % d",
	} {
		r := b.review(t, nil, patch{divides, lab.Replace(mathC, "n / d", expression)})
		lab.Equal(t, expression, r.Findings[0].Target, helper)
		lab.Contains(t, r.Findings[0].Advice, "div_u64()")
	}
}

func TestIdleCoreCompilesFor32Bits(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	var early int
	b.Early = func(r *report.Report) { early = r.Compiled }
	b.review(t, nil, patch{lab.Append(mathC, "int first;\n")})
	lab.Equal(t, "compilations before i386 is prepared", early, 2)
	r := b.review(t, nil, patch{divides})
	lab.Equal(t, "those before the first report, and in all", []int{early, r.Compiled}, []int{2, 2})
	lab.Equal(t, "verdict", withTargets(r), "1 error link math.c:6 for i386 [x86-64 i386]")
}

func TestACompilerThatCrashesOnAFurtherTargetLeavesAReason(t *testing.T) {
	t.Parallel()
	crashes := lab.Append(makefile, "ifdef CONFIG_X86_32\nCC := sh -c 'echo internal compiler error >&2; exit 4' --\nendif\n")
	r := newBenchFor(t).review(t, patch{crashes}, patch{divides})
	lab.Equal(t, "verdict", summary(r), "unchecked math.c")
	lab.Contains(t, r.Unchecked[0].Reason, "not compiled for i386", "the compiler crashed")
}

func TestProgressNamesTargetAndPatch(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t, "-configs")
	b.Build.Cache = t.TempDir()
	var shown strings.Builder
	b.Progress = func(p compare.Progress) { shown.WriteString(p.String() + "\n") }
	b.review(t, nil, patch{lab.Append(mathC, "int more;\n")}, patch{divides})
	lab.Contains(t, shown.String(), "x86-64: preparing", "x86-64: compiling kernel/math.o", "i386, patch 2 of 2: compiling")
}
