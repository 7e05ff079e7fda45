package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"kvet/bot/compare"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
)

func TestFaultsInSources(t *testing.T) {
	pointAtBare := lab.Append(mathC, "void (*math_hook)(void) = bare;\n")
	twoLabels := patch{
		lab.Append(entryS, "SYM_CODE_START(one)\n\tnop\n\tRET\nSYM_CODE_END(one)\nSYM_CODE_START(two)\n\tpause\n\tRET\nSYM_CODE_END(two)\n"),
		lab.Append(tableC, "void one(void), two(void);\nvoid *first = one;\nvoid *second = two;\n"),
	}
	checkVerdicts(t, []verdictCase{
		{"clean", nil, []patch{{lab.Replace(entryS, "nop", "nop; nop")}}, ""},
		{"pinned to its patch", nil, []patch{{lab.Append(mathC, "int x;\n")}, {bareReturn}, {lab.Create("README", "x\n")}}, "2 error sls entry.S:5 with fix"},
		{"repaired later", nil, []patch{{bareReturn}, {restoreReturn}}, "1 warning sls entry.S:5 fixed by 2"},
		{"put back", patch{bareReturn}, []patch{{restoreReturn}, {bareReturn}}, ""},
		{"untouched referrer", nil, []patch{{dropEndbr}}, "1 error endbr table.c:0 with fix"},
		{"untouched definer", nil, []patch{{pointAtBare}}, "1 error endbr math.c:0 with fix"},
		{
			"pasted referrer", patch{lab.Append(commonH, "#define ENTRY(x) early_##x\nvoid early_one(void);\n"), lab.Append(mathC, "void *math_hook = ENTRY(one);\n")},
			[]patch{{lab.Append(entryS, "SYM_CODE_START(early_one)\n\tRET\nSYM_CODE_END(early_one)\n")}}, "1 error endbr math.c:0 with fix",
		},
		{
			"reference into the middle", patch{lab.Replace(entryS, `^\tRET`, "\tENDBR\n\tRET"), lab.Append(mathC, "void *math_hook = entry + 5;\n")},
			[]patch{{lab.Replace(entryS, `nop\n\tENDBR`, "nop")}}, "1 error endbr math.c:0 with fix",
		},
		{"source that another includes", nil, []patch{{lab.Append("kernel/part.c", `asm("ret; nop");`+"\n")}}, "1 error sls part.c:2 with fix"},
		{"old fault, moved and renamed", patch{bareReturn}, []patch{{lab.Replace(entryS, "nop", "nop; nop")}, {
			lab.Replace(entryS, `(?s)entry(.*)entry`, "other${1}other"), lab.Append(commonH, "void other(void);\n#define entry other\n"),
		}}, ""},
		{"old fault hides no second", patch{bareReturn}, []patch{{lab.Replace(entryS, `^\tnop`, "\tret\n\tnop")}}, "1 error sls entry.S:4 with fix"},
		{
			"old fault goes and the new one stays", patch{bareReturn},
			[]patch{{lab.Replace(entryS, `^\tnop`, "\tret\n\tnop")}, {lab.Replace(entryS, `nop\n\tret`, "nop\n\tRET")}}, "1 error sls entry.S:4 with fix",
		},
		{"labels renamed while their references swap", twoLabels, []patch{{
			lab.Replace(entryS, `(?s)\(one\)(.*)one(.*)two(.*)two`, "(uno)${1}uno${2}dos${3}dos"),
			lab.Replace(tableC, `(?s)void one.*`, "void uno(void), dos(void);\nvoid *second = uno;\nvoid *first = dos;\n"),
		}}, ""},
		{"references swap", twoLabels, []patch{{lab.Replace(tableC, `(?s)= one(.*)= two`, "= two${1}= one")}}, ""},
		{"one more reference to an old label", twoLabels, []patch{{lab.Append(tableC, "void *third = one;\n")}}, "1 error endbr table.c:0 with fix"},
		{"no fix that has a control character", nil, []patch{{lab.Replace(entryS, `^\tRET$`, "\tret /* \x1b */")}}, "1 error sls entry.S:5"},
		{"undecodable code", nil, []patch{{lab.Append(entryS, ".byte 0x06\nret\n")}}, "unchecked entry.S"},
		{"undecodable already", patch{lab.Append(entryS, ".byte 0x06\nret\n")}, []patch{{lab.Replace(entryS, "nop", "nop; nop")}}, ""},
	})
}

func TestFaultsInHeaders(t *testing.T) {
	inHeader := func(text string) lab.Edit { return lab.Replace(commonH, `^struct box`, text+"\nstruct box") }
	b := newBench(t)
	t.Parallel()
	for name, c := range map[string]struct {
		edit lab.Edit
		// want is an object in which a finding must show, and its rule.
		want string
	}{
		"macro":                    {lab.Replace("include/linux/linkage.h", `"ret; int3`, `"ret; nop`), "arch/x86/inline.o sls"},
		"macro reached by ##":      {lab.Replace(commonH, `nop; ret; int3`, "ret; nop"), "kernel/pasted.o sls"},
		"#error":                   {inHeader("#error no"), "kernel/idle.o build"},
		"#undef":                   {inHeader("#undef LIMIT"), "kernel/limit.o build"},
		"#if with no #endif":       {inHeader("#if 1"), " build"},
		"#endif with no #if":       {inHeader("#endif"), " build"},
		"#if 0":                    {lab.Replace(commonH, `^#define LIMIT 4`, "#if 0\n$0\n#endif"), "kernel/whole.o build"},
		"#include":                 {inHeader("#include <linux/absent.h>"), "kernel/idle.o build"},
		"order":                    {lab.Replace(commonH, `(?s)(#define LIMIT 4\n)(.*)#endif`, "${2}static inline int most(void) { return LIMIT; }\n${1}#endif"), " build"},
		"comment left open":        {lab.Replace(commonH, `uses a part. \*/`, "uses a part."), " build"},
		"other header's inline":    {lab.Replace(commonH, `twice\(int x\)`, "twice(int x, int y)"), "kernel/pasted.o build"},
		"type of one includer":     {inHeader("handle_t open_handle(void);"), "kernel/idle.o build"},
		"code in each includer":    {inHeader(`asm(".text\nret; nop");`), "kernel/idle.o sls"},
		"C where assembly sees it": {lab.Replace("include/linux/linkage.h", `^#ifdef`, "int more;\n$0"), "arch/x86/entry.o build"},
		"address in a macro":       {lab.Replace(commonH, `HOOK entry`, "HOOK bare"), "kernel/table.o endbr"},
	} {
		t.Run(name, func(t *testing.T) {
			b.NoFixes = true
			var found []string
			for _, f := range b.review(t, nil, patch{c.edit}).Findings {
				found = append(found, f.Object+" "+f.Rule)
			}
			lab.Contains(t, strings.Join(found, "\n"), c.want)
		})
	}
}

func TestCostOfHeaders(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for name, c := range map[string]struct {
		edit    lab.Edit
		objects int
	}{
		"one includer, whatever changes":  {lab.Append("include/linux/private.h", "#include <linux/linkage.h>\n#undef LIMIT\n"), 1},
		"a comment gets one includer":     {lab.Replace(commonH, "uses a part", "needs a part"), 1},
		"an unused macro gets two":        {lab.Replace(commonH, `^#define LIMIT`, "#define UNUSED 1\n$0"), 2},
		"a used one gets a sample too":    {lab.Replace(commonH, `LIMIT 4`, "LIMIT 5"), 6},
		"a directive gets every includer": {lab.Replace(commonH, `^#define LIMIT`, "#undef UNUSED\n$0"), 10},
	} {
		r := b.review(t, nil, patch{c.edit})
		lab.Equal(t, name, fmt.Sprint(r.Objects, summary(r)), fmt.Sprint(c.objects))
	}
}

// Another header that has a changed name matters only to the sources that include both.
func TestHeadersThatShareOnlyAName(t *testing.T) {
	t.Parallel()
	const ownH = "kernel/own.h"
	base := patch{
		lab.Create(ownH, "#define SPARE 1\n"),
		lab.Replace(mathC, `^#include`, "#include \"own.h\"\n$0"),
		lab.Append("include/linux/private.h", "enum { SPARE };\n"),
		// By its text alone, this source may include both.
		lab.Append("drivers/driver.c", "#include \"own.h\"\n"),
		lab.Create("drivers/inc/own.h", "#define UNRELATED 1\n"),
		lab.Append("drivers/Makefile", "ccflags-y += -I$(srctree)/drivers/inc\n"),
	}
	for n := range 9 { // which are too many to compile them all
		source := fmt.Sprintf("more%d", n)
		base = append(base, lab.Create("kernel/"+source+".c", "#include \"own.h\"\n"), lab.Append(makefile, "obj-y += "+source+".o\n"))
	}
	b := newBench(t)
	apart := b.review(t, base, patch{lab.Replace(ownH, "1", "2")})
	lab.Equal(t, "the verdict", summary(apart), "")
	lab.Equal(t, "the other header's includer is compiled", strings.Contains(apart.Log, "driver.o"), false)

	base = append(base, lab.Replace(ownH, "SPARE", "OTHER"), lab.Append("kernel/more8.c", "#include <linux/private.h>\n"))
	together := b.review(t, base, patch{lab.Replace(ownH, "OTHER", "SPARE")})
	lab.Contains(t, summary(together), "error build")
	lab.Equal(t, "the object with both", together.Findings[0].Object, "kernel/more8.o")

	// Each source may now include both, and only the compiler can tell.
	base = append(base, lab.Append("kernel/own.h", "#ifdef NEVER\n#include <linux/private.h>\n#endif\n"))
	b.Budget = 2
	cut := b.review(t, base, patch{lab.Replace(ownH, "OTHER", "SPARE")})
	lab.Contains(t, cut.Unchecked[0].Reason, "more files may include it together with include/linux/private.h")
}

func TestFaultsInBuildFiles(t *testing.T) {
	newDriver := lab.Create("drivers/new.S", "#include <linux/linkage.h>\nSYM_CODE_START(new)\n\tjmp *%rdi\nSYM_CODE_END(new)\n")
	checkVerdicts(t, []verdictCase{
		{"flag", nil, []patch{{lab.Append("arch/x86/Makefile", "AFLAGS_entry.o += -DODD\n")}}, "1 error sls entry.S:14 with fix"},
		{"symbol turned on", nil, []patch{{lab.Replace("Kconfig", `\tdepends on BROKEN\n`, "")}}, "1 error endbr idle.c:0 with fix; 1 error sls off.c:2 with fix"},
		{"wired up later", nil, []patch{{newDriver}, {lab.Append("Kconfig", "config NEW\n\ttristate\n"), lab.Append("drivers/Makefile", "obj-$(CONFIG_NEW) += new.o\n")}}, "2 error sls new.S:3 with fix"},
		{"never wired up", nil, []patch{{newDriver}}, "unchecked new.S"},
		{"object removed", nil, []patch{{lab.Replace(makefile, " math.o", ""), lab.Create(mathC, "")}}, ""},
		{"missing source", nil, []patch{{lab.Append(makefile, "obj-y += absent.o\n")}}, "1 error build Makefile:0; unchecked Makefile"},
		{"broken Makefile", nil, []patch{{lab.Append(makefile, "$(error no)\n")}}, "1 error build Makefile:4; unchecked Makefile"},
		{"line for another configuration", nil, []patch{{lab.Append(makefile, "obj-$(CONFIG_OFF) += more.o\nCFLAGS_math.o += -DX\n")}}, "unchecked Makefile"},
	})
}

func TestBlamePastABreak(t *testing.T) {
	otherError := lab.Append(mathC, "int other = not_declared;\n")
	checkVerdicts(t, []verdictCase{
		{"a compile error hides nothing else", nil, []patch{{breaks(mathC), bareReturn}}, "1 error build math.c:6; 1 error sls entry.S:5 with fix; unchecked math.c"},
		{"broken already", patch{breaks(mathC)}, []patch{{lab.Append(mathC, "int y;\n")}}, "unchecked math.c"},
		{"fault while it is broken", nil, []patch{{breaks(inlineC)}, {inlineReturn}, {mends(inlineC)}}, "1 warning build inline.c:5 fixed by 3; 2 error sls inline.c:4"},
		{"fault with the break", nil, []patch{{breaks(inlineC), inlineReturn}, {lab.Append(mathC, "int y;\n")}, {mends(inlineC)}}, "1 warning build inline.c:5 fixed by 3; 1 error sls inline.c:4"},
		{"fault with the mending", nil, []patch{{breaks(inlineC)}, {lab.Append(inlineC, "int y;\n")}, {mends(inlineC), inlineReturn}}, "1 warning build inline.c:5 fixed by 3; 3 error sls inline.c:4 with fix"},
		{
			"fault through a header", nil, []patch{{breaks(driverC)}, {lab.Replace("include/linux/private.h", "ASM_RET", `"ret; nop"`)}, {mends(driverC)}},
			"1 warning build driver.c:5 fixed by 3; 2 error sls driver.c:4",
		},
		{"fault whose referrer is broken", nil, []patch{{breaks(tableC)}, {dropEndbr}, {mends(tableC)}}, "1 warning build table.c:3 fixed by 3; 2 error endbr table.c:0"},
		{"whose referrer stays broken", nil, []patch{{breaks(tableC)}, {dropEndbr}}, "1 error build table.c:3; unchecked table.c"},
		{
			"in a file that starts out broken", nil, []patch{
				{lab.Create("kernel/new.c", `asm(".text\nnew: ret; nop");`+"\nint spare = no_such_constant;\n"), lab.Append(makefile, "obj-y += new.o\n")},
				{mends("kernel/new.c")},
			}, "1 warning build new.c:2 fixed by 2; 1 error sls new.c:1",
		},
		{
			"fault while Kbuild is broken", nil, []patch{{lab.Append(makefile, "$(error no)\n")}, {bareReturn}, {lab.Replace(entryS, "nop", "nop; nop"), lab.Replace(makefile, `\$\(error no\)\n`, "")}},
			"1 warning build Makefile:4 fixed by 3; 2 error sls entry.S:5; unchecked Makefile; unchecked Makefile",
		},
		{
			"repair while it is broken", nil, []patch{{inlineReturn}, {breaks(inlineC)}, {lab.Replace(inlineC, `"ret; nop\\n"`, "ASM_RET")}, {mends(inlineC)}},
			"1 warning sls inline.c:4 fixed by 3; 2 warning build inline.c:5 fixed by 4",
		},
		{"one error for another", nil, []patch{{breaks(mathC)}, {mends(mathC), otherError}}, "1 warning build math.c:6 fixed by 2; 2 error build math.c:7; unchecked math.c"},
		{"a second error", nil, []patch{{breaks(mathC)}, {lab.Replace(mathC, `twice\(x\)`, "twice(y)")}}, "1 error build math.c:6; 2 error build math.c:4; unchecked math.c"},
		{"half repaired", nil, []patch{{breaks(mathC), otherError}, {mends(mathC)}}, "1 error build math.c:7; unchecked math.c"},
		{
			"an error that only follows from the first", nil, []patch{{lab.Append(mathC, "struct absent thing;\n")}, {lab.Append(mathC, "int get(void) { return thing.x; }\n")}},
			"1 error build math.c:6; unchecked math.c",
		},
		{
			"an error behind a fatal one", nil, []patch{{lab.Replace(mathC, `^int`, "#include <absent.h>\nint")}, {breaks(mathC)}, {lab.Replace(mathC, `#include <absent.h>\n`, "")}},
			"1 warning build math.c:2 fixed by 3; 2 error build math.c:6; unchecked math.c",
		},
		{
			"a fatal error repairs nothing", nil, []patch{{breaks(mathC)}, {lab.Replace(mathC, `^int`, "#include <absent.h>\nint")}},
			"1 error build math.c:6; 2 error build math.c:2; unchecked math.c",
		},
	})
}

// Each patch rewrites the same line, so none can be taken out without the others.
func TestGuessedPatchIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.NoFixes = true
	r := b.review(t, nil,
		patch{lab.Replace(entryS, `^\tRET$`, "\tnonsense")},
		patch{lab.Replace(entryS, `^\tnonsense$`, "\tnonsense; ret")},
		patch{lab.Replace(entryS, `^\tnonsense; ret$`, "\tret")})
	lab.Contains(t, summary(r), "3 warning sls entry.S:5")
	lab.Contains(t, r.Findings[len(r.Findings)-2].Advice, "any patch from 1 on may have brought this")
}

func TestAnotherCompileErrorHasAnotherID(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	id := func(edits ...lab.Edit) string { return b.review(t, nil, edits).Findings[0].ID }
	v1 := id(breaks(mathC))
	lab.Equal(t, "the same error, moved", id(lab.Append(mathC, "int x;\n"), breaks(mathC)), v1)
	if v2 := id(lab.Append(mathC, "int spare = another;\n")); v2 == v1 {
		t.Errorf("both errors have the ID %s", v1)
	}
}

func TestMissingPrerequisiteMakesCompileErrorsWarnings(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	c := b.series(t, nil, patch{breaks(mathC), bareReturn})
	c.Doubtful = true
	r, err := b.Review(t.Context(), c)
	lab.Must(t, err)
	lab.Contains(t, summary(r), "1 warning build", "1 error sls")
}

func TestBrokenBaseIsNobodysFault(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	c := b.series(t, patch{lab.Append("drivers/Makefile", "$(error no)\n")}, patch{lab.Append("include/linux/private.h", "int x;\n")})
	_, err := b.Review(t.Context(), c)
	lab.Fails(t, err, "make drivers/ failed")
}

func TestWerrorLeavesAnObjectToCheck(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	warning := patch{lab.Append(driverC, "static int unused;\n")}
	r := b.review(t, nil, warning)
	lab.Equal(t, "by default", summary(r), "1 error compiler driver.c:5")
	lab.Contains(t, r.DotConfig, "CONFIG_DRIVER_WERROR=y", "# CONFIG_X86_NATIVE_CPU is not set")
	for _, setting := range []string{"CONFIG_WERROR=n", "CONFIG_DRIVER_WERROR=n"} {
		b.Targets = []kbuild.Target{stub.Target(setting, "CONFIG_OFF=y", "CONFIG_DRIVER=m")}
		r = b.review(t, nil, warning)
		lab.Equal(t, setting, summary(r), "1 error compiler driver.c:5")
		lab.Equal(t, "what did not take", r.Unapplied, []string{"CONFIG_OFF=y"})
	}
}

func TestMissingMitigationIsUnchecked(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Targets = []kbuild.Target{stub.Target("CONFIG_MITIGATION_SLS=n")}
	r := b.review(t, nil, patch{bareReturn})
	lab.Equal(t, "verdict", summary(r), "unchecked .config")
	lab.Contains(t, r.Unchecked[0].Reason, "the rule sls did not run")
}

func TestLimitsSayWhatTheyLeaveOut(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.NoFixes = true
	b.Budget = 1
	r := b.review(t, nil, patch{lab.Replace(commonH, `^#define LIMIT`, "#undef UNUSED\n$0")})
	lab.Equal(t, "users", summary(r), "unchecked common.h")
	lab.Contains(t, r.Unchecked[0].Reason, "object budget ran out: 9 more files")
	lab.Equal(t, "both counts", [2]int{r.Evidence[0].Compiled, r.Evidence[0].LeftOut}, [2]int{2, 9})

	b.SearchTime = time.Nanosecond
	r = b.review(t, nil, patch{dropEndbr})
	lab.Equal(t, "referrers", summary(r), "unchecked entry.S")
	lab.Contains(t, r.Unchecked[0].Reason, "time budget")
}

func TestReferrersAreChosenByWhatTheyDo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.NoFixes = true
	r := b.review(t, nil, patch{dropEndbr})
	lab.Equal(t, "a source that only calls it is not compiled", r.Objects, 2)
}

func TestPanicFailsOneReview(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	rv := b.Reviewer
	rv.Build.Progress = func(what string, _, _ int) {
		if strings.HasPrefix(what, "compiling") { // which happens in a goroutine of its own
			panic("odd")
		}
	}
	_, err := rv.Review(t.Context(), b.series(t, nil, patch{bareReturn}))
	lab.Equal(t, "it is a bug", errors.Is(err, compare.ErrBug), true)
	lab.Equal(t, "the next review", summary(b.review(t, nil, patch{bareReturn})), "1 error sls entry.S:5 with fix")
}

func TestCancelledReviewHasNoReport(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	ctx, cancel := context.WithCancel(t.Context())
	b.Build.Progress = func(what string, _, _ int) {
		if strings.HasPrefix(what, "compiling kernel/table.o") {
			cancel()
		}
	}
	_, err := b.Review(ctx, b.series(t, nil, patch{dropEndbr}))
	lab.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
}
