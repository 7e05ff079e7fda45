package check

import (
	"slices"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
)

func TestACompileErrorHidesNoCallThatAnIfdefHasFreed(t *testing.T) {
	t.Parallel()
	const user = "kernel/freed.c"
	base := append(built(user, "#include <linux/freed.h>\n#ifdef CONFIG_POWER\nstruct hook hook = { 1 };\nint start(void) { return hook_call(); }\n#endif\n"),
		inEntry("POWER", `(\tbool.*\n)`, "${2}\tdepends on SMP\n"), lab.Append("drivers/power.c", "int hook_call(void) { return 1; }\n"),
		lab.Create("include/linux/freed.h", "#ifdef CONFIG_SMP\nstruct hook { int a; };\nint hook_call(void);\n#endif\n"))
	r := newSmallBench(t).review(t, base, patch{lab.Replace(user, `(?s)#ifdef CONFIG_POWER\n(.*)#endif\n`, "$1")})
	lab.Contains(t, report.Text(r, false), "incomplete type (for x86-64 with CONFIG_SMP=n)", "`hook_call' (for x86-64 with CONFIG_POWER=n)")
}

func TestDeadCodeHidesNoLostDependency(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	const sleepH = `#ifdef CONFIG_SMP
#define SET_SLEEP(f) .suspend = f,
#define may_sleep() (cpus > 1)
static inline int can_sleep(int n) { return n > 1; }
#else
#define may_sleep() (0)
static inline int can_sleep(int n) { return 0; }
#define SET_SLEEP(f)
#endif
#define TEXT(word) #word
#define IS_ON(symbol) (sizeof(TEXT(symbol)) == sizeof("1"))
#define sleep_ptr(p) (IS_ON(CONFIG_SMP) ? (p) : 0)
#define DEFINE_SLEEP(name, f) struct sleep name = { SET_SLEEP(f) }
struct sleep { int (*suspend)(void); };
`
	const suspends = moduleHead + "#include <linux/sleep.h>\nstatic __attribute__((unused)) int suspend(void) { return bus_call(); }\n"
	common := patch{
		lab.Create("include/linux/sleep.h", sleepH), lab.Append("drivers/Makefile", "obj-$(CONFIG_SLEEPER) += sleeper.o\n"),
		lab.Append("Kconfig", "config SLEEPER\n\ttristate \"x\"\n\tdepends on BUS\n"),
	}
	sleeper := func(text string) lab.Edit { return lab.Create("drivers/sleeper.c", text) }
	for name, base := range map[string]patch{
		"a macro drops its argument":      {sleeper(suspends + "struct sleep ops = { SET_SLEEP(suspend) };\n")},
		"it does so through another":      {sleeper(suspends + "DEFINE_SLEEP(ops, suspend);\n")},
		"a macro tests the symbol":        {sleeper(suspends + "struct sleep ops = { .suspend = sleep_ptr(suspend) };\n")},
		"a test is a macro on both sides": {sleeper(moduleHead + "#include <linux/sleep.h>\nint start(void) { return may_sleep() ? bus_call() : 0; }\n")},
		"a test is inline on both sides":  {sleeper(moduleHead + "#include <linux/sleep.h>\nint start(int n) { if (can_sleep(n)) return bus_call(); return 0; }\n")},
		"a stub comes with the lost one":  {sleeper(moduleHead + "\nint start(void) { return power_call() < 0 ? -1 : bus_call(); }\n"), inEntry("BUS", `(\ttristate.*\n)`, "${2}\tselect POWER\n")},
	} {
		t.Run(name, func(t *testing.T) {
			r := b.review(t, slices.Concat(common, base), patch{inEntry("SLEEPER", `\tdepends on BUS\n`, "")})
			lab.Contains(t, report.Text(r, false), "undefined reference to `bus_call' (for x86-64 with CONFIG_BUS=n)")
		})
	}
}
