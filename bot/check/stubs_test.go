package check

import (
	"fmt"
	"slices"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
)

const (
	spareDeclaration = "#ifdef CONFIG_POWER\nint spare_call(void);\n#else\nstatic inline int spare_call(void) { return 0; }\n#endif\n"
	spareH           = "include/linux/spare.h"
	withSpare        = "#include <linux/spare.h>\n"
)

var (
	// The flag is the kernel's.
	spareFunction = patch{lab.Append(makefile, "ccflags-y += -Werror=implicit-function-declaration\n"), lab.Create(spareH, spareDeclaration), lab.Append("drivers/power.c", "int spare_call(void) { return 1; }\n")}
	deletesStub   = patch{lab.Replace(spareH, `#else\n.*\n`, "")}
)

// spareCallers returns sources that are always built, each with one call.
func spareCallers(count int) (all patch) {
	for n := range count {
		all = append(all, built(fmt.Sprintf("kernel/caller%d.c", n), fmt.Sprintf("%sint caller%d(void) { return spare_call(); }\n", withSpare, n))...)
	}
	return all
}

func TestALinkIsShownInTheSmallConfiguration(t *testing.T) {
	t.Parallel()
	r := newSmallBench(t).review(t, slices.Concat(spareFunction, spareCallers(1)), patch{lab.Replace(spareH, `static inline .*`, "int spare_call(void);")})
	lab.Equal(t, "verdict", summary(r), "1 error link caller0.c:2")
	lab.Contains(t, fmt.Sprint(r.Targets()), "x86-64+CONFIG_POWER=n")
	lab.Contains(t, fmt.Sprint(r.Findings[0].Commands), "allnoconfig")
}

func TestUsersOfWhatAHeaderLosesInOneBranch(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	const wrapsH, withWraps = "include/linux/wraps.h", "#include <linux/wraps.h>\n"
	for _, c := range []struct {
		name        string
		base, edits patch
		want        string
	}{
		{"every caller", spareCallers(5), deletesStub,
			"1 error build caller0.c:2; 1 error build caller1.c:2; 1 error build caller2.c:2; 1 error build caller3.c:2; 1 error build caller4.c:2"},
		{"the prototype leaves the #ifdef", spareCallers(1), patch{lab.Create(spareH, "int spare_call(void);\n")},
			"1 error link caller0.c:2"},
		{"through a macro", append(built("kernel/far.c", withWraps+"int far(void) { return wrap(); }\n"), lab.Create(wrapsH, withSpare+"#define wrap() spare_call()\n"),
			lab.Append("kernel/cpus.c", withSpare)), deletesStub,
			"1 error build wraps.h:2"},
		{"in an inline function that nobody calls", append(built("kernel/far.c", withWraps), lab.Create(wrapsH, withSpare+"static inline int wrap(void) { return spare_call(); }\n"),
			lab.Append("kernel/cpus.c", withSpare)), deletesStub,
			"1 error build wraps.h:2"},
		{"in a source that another includes", append(built("kernel/whole.c", "#include \"piece.c\"\n"), lab.Create("kernel/piece.c", withSpare+"int piece(void) { return spare_call(); }\n"),
			lab.Append("kernel/cpus.c", withSpare)), deletesStub,
			"1 error build piece.c:2"},
		{"it goes from every branch, and allmodconfig hides a caller", built("kernel/up.c", withSpare+"#ifndef CONFIG_SMP\nint up(void) { return spare_call(); }\n#endif\n"),
			patch{lab.Create(spareH, "#define SPARE 1\n"), lab.Replace("drivers/power.c", `int spare_call.*\n`, "")},
			"1 error build up.c:3"},
		{"no caller needs the stub", built("kernel/guarded.c", withSpare+"#ifdef CONFIG_POWER\nint guarded(void) { return spare_call(); }\n#endif\n"), deletesStub, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, slices.Concat(spareFunction, c.base), c.edits)
			if c.want != "" {
				r.Unchecked = nil // an object that does not compile is no evidence
			}
			lab.Equal(t, "verdict", summary(r), c.want)
			if t.Failed() {
				t.Log(report.Text(r, false))
			}
		})
	}
}
