package check

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/rules"
)

// A configCase is a verdictCase that also wants some further targets, and some text in the findings or reasons.
type configCase struct {
	name                string
	patches             []patch
	want, targets, says string
}

func checkConfigs(t *testing.T, budget int, base patch, cases []configCase) {
	t.Parallel()
	b := newBench(t)
	b.Further = targets.Choice{Configs: true}
	b.Budget = budget
	b.Quick = true
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, base, c.patches...)
			lab.Equal(t, "verdict", summary(r), c.want)
			var targets []string
			for _, target := range r.Further {
				targets = append(targets, strings.NewReplacer("x86-64+", "", "CONFIG_", "").Replace(target.Variant))
			}
			lab.Equal(t, "targets", strings.Join(targets, " "), c.targets)
			text := fmt.Sprint(r.Unchecked)
			for _, f := range r.Findings {
				text += f.Message + f.Advice
			}
			lab.Contains(t, text, c.says)
			checkReproduces(t, *b, base, c.patches, r)
			if t.Failed() {
				t.Log(text)
			}
		})
	}
}

// checkReproduces holds that naming a finding's target, as a reply does, shows the finding again.
func checkReproduces(t *testing.T, b bench, base patch, patches []patch, r *report.Report) {
	t.Helper()
	for _, f := range r.Findings {
		if f.Variant == "" {
			continue
		}
		var err error
		b.Further, err = targets.ParseTargets([]string{f.Variant})
		lab.Must(t, err)
		lab.Equal(t, "found again with --targets "+f.Variant, slices.ContainsFunc(b.review(t, base, patches...).Findings, func(again rules.Finding) bool { return again.ID == f.ID }), true)
	}
}

const loneC, loneH = "kernel/lone.c", "include/linux/lone.h"

var withChoices = patch{
	lab.Append("Kconfig", `config MODULES
	bool "Modules"
config SMP
	bool "Several processors"
config LONE
	bool "For one"
	depends on !SMP
config TRACE
	bool "Tracing"
config STUBBORN
	bool "One that this Kconfig will not turn off"
`),
	lab.Replace("scripts/kconfig.awk", `^\t\tcomplain\(`, `		if (symbol == "CONFIG_LONE") value[symbol] = value["CONFIG_SMP"] == "n" ? "y" : "n"
		if (symbol == "CONFIG_STUBBORN") value[symbol] = "y"
		complain(`),
	lab.Append(makefile, "obj-$(CONFIG_LONE) += lone.o\n"),
	lab.Append(makefile, "way-y := plain.o\nway-$(CONFIG_TRACE) :=\nobj-y += $(way-y)\n"),
	lab.Create("kernel/plain.c", "int plain;\n"),
	lab.Create(loneC, "#include <linux/lone.h>\nint lone;\n"),
	lab.Create(loneH, "extern int lone;\n"),
	lab.Append(tableC, "#ifndef CONFIG_SMP\nint old;\n#endif\n"),
}

func under(directive, code string) lab.Edit {
	return lab.Append(mathC, directive+"\n"+code+"\n#endif\n")
}

func TestOtherConfigurations(t *testing.T) {
	const sound, broken = "int spare;", "int spare = no_such_constant;"
	checkConfigs(t, 0, withChoices, []configCase{
		{"an active line", one(under("#ifdef CONFIG_SMP", sound)), "", "", ""},
		{"an inactive one", one(under("#ifndef CONFIG_SMP", sound)), "", "SMP=n", ""},
		{"an error there", one(under("#ifndef CONFIG_SMP", broken)), "1 error build math.c:7", "SMP=n", "no_such_constant"},
		{"an #else", one(under("#ifdef CONFIG_TRACE\n#else", broken)), "1 error build math.c:8", "TRACE=n", ""},
		{"a macro that stands for a symbol", one(under("#ifdef CONFIG_SMP\n#define MANY\n#endif\n#if !defined(MANY)", sound)), "", "SMP=n", ""},
		{"a removed line", one(lab.Replace(tableC, `^int old;\n`, "")), "", "SMP=n", ""},
		{"an unbuilt file", one(breaks(loneC)), "1 error build lone.c:3", "SMP=n", ""},
		{"one in a list that a symbol replaces", one(breaks("kernel/plain.c")), "1 error build plain.c:2", "TRACE=n", ""},
		{"a header that only it includes", one(lab.Append(loneH, "extern int other;\n")), "", "SMP=n", ""},
		{"its flags", one(lab.Append(makefile, "CFLAGS_lone.o += -DLONE\n")), "", "SMP=n", ""},
		{"a module's code when built in", one(lab.Append(driverC, "#ifndef CONFIG_DRIVER_MODULE\nint spare;\n#endif\n")), "", "DRIVER=y", ""},
		{"two branches in one configuration", one(under("#ifndef CONFIG_SMP", sound), under("#ifndef CONFIG_TRACE", "int more;")), "", "SMP=n+TRACE=n", ""},
		{
			"two that exclude each other",
			one(under("#ifndef CONFIG_SMP", sound), under("#if defined(CONFIG_SMP) && !defined(CONFIG_TRACE)", "int more;")),
			"", "SMP=n TRACE=n", "",
		},
		{
			"a file that a later patch builds",
			[]patch{{lab.Create("kernel/late.c", "int late;\n")}, {lab.Append(makefile, "obj-$(CONFIG_LONE) += late.o\n")}},
			"", "SMP=n", "",
		},
		{"a repair in the series", []patch{{under("#ifndef CONFIG_SMP", broken)}, {mends(mathC)}}, "1 warning build math.c:7 fixed by 2", "SMP=n", ""},
		{"a line that nothing reaches", one(under("#if 0", broken)), "unchecked math.c", "", "inactive"},
		{"a symbol that cannot be on", one(under("#ifdef CONFIG_OFF", broken)), "unchecked math.c", "", "inactive"},
		{"a guess that Kconfig does not bear out", one(under("#ifndef CONFIG_STUBBORN", broken)), "unchecked math.c", "STUBBORN=n allnoconfig", "inactive"},
	})
}

func TestCodeThatNeedsBTFNamesPahole(t *testing.T) {
	b := newBenchFor(t, "configs")
	bin := onlyOnPath(t)
	base := patch{
		lab.Append("Kconfig", "config PAHOLE_VERSION\n\tint\n\tdefault 0\nconfig DEBUG_INFO_BTF\n\tbool \"BTF\"\n\tdepends on PAHOLE_VERSION >= 122\n"),
		lab.Replace("scripts/kconfig.awk", `^\t\tcomplain\(`, `		if (symbol == "CONFIG_PAHOLE_VERSION") value[symbol] = system("test -e ${PATH%%:*}/pahole") ? 0 : 124
		if (symbol == "CONFIG_DEBUG_INFO_BTF" && value["CONFIG_PAHOLE_VERSION"]) value[symbol] = "y"
		complain(`),
	}
	edits := patch{under("#ifdef CONFIG_DEBUG_INFO_BTF", "int spare;")}
	lab.Contains(t, fmt.Sprint(b.review(t, base, edits).Unchecked), "it takes BTF, and there is no pahole (apt-get install pahole)")

	lab.Must(t, os.Symlink("/usr/bin/true", bin+"/pahole"))
	lab.Equal(t, "verdict once it is installed", summary(b.review(t, base, edits)), "")
}

func TestBudgetOfConfigurations(t *testing.T) {
	edits := patch{under("#ifndef CONFIG_SMP", "int spare;"), under("#if defined(CONFIG_SMP) && !defined(CONFIG_TRACE)", "int more;")}
	checkConfigs(t, 8, withChoices, []configCase{
		{"one too many", []patch{edits}, "unchecked math.c", "SMP=n", "it takes a build for x86-64+CONFIG_TRACE=n, and the budget allows no more targets"},
	})
}

func TestUnselectedCallee(t *testing.T) {
	const userC, userEntry = "drivers/user.c", `^\ttristate "A user"\n`
	base := patch{
		lab.Append("Kconfig", `config MODULES
	bool "Modules"
config SUM
	tristate "A library"
config GUARDED
	tristate "One whose header has a stub"
config HEDGED
	tristate "One whose Makefile is not understood, and whose name others use"
config USER
	tristate "A user"
`),
		lab.Append("drivers/Makefile", "obj-$(CONFIG_SUM) += sum.o\nobj-$(CONFIG_GUARDED) += guarded.o\nobj-$(CONFIG_USER) += user.o\n"),
		lab.Create("drivers/sum.c", "#include <linux/module.h>\nint sum(void) { return 1; }\nEXPORT_SYMBOL(sum);\nMODULE_LICENSE(\"GPL\");\n"),
		lab.Create("drivers/guarded.c", "#include <linux/module.h>\nint guarded(void) { return 1; }\nEXPORT_SYMBOL(guarded);\nMODULE_LICENSE(\"GPL\");\n"),
		lab.Append("drivers/Makefile", "ifeq ($(KBUILD_EXTMOD),)\nobj-$(CONFIG_HEDGED) += hedged.o\nendif\n"),
		lab.Create("drivers/hedged.c", "#include <linux/module.h>\nint hedged(void) { return 1; }\nEXPORT_SYMBOL(hedged);\nMODULE_LICENSE(\"GPL\");\n"),
		lab.Append(tableC, "#define NOTE(name) extern int note_##name\nNOTE(hedged);\n"),
		lab.Append(mathC, "#include <linux/module.h>\nEXPORT_SYMBOL(doubled);\n"),
		lab.Create("include/linux/sum.h", `int sum(void);
int doubled(int x);
int hedged(void);
static inline int wrapped_sum(void) { return sum(); }
#if defined(CONFIG_GUARDED) || defined(CONFIG_GUARDED_MODULE)
int guarded(void);
#else
__attribute__((unused)) static inline int guarded(void) { return 0; }
#endif
#ifdef CONFIG_SUM_MODULE
#define HAS_SUM 1
#else
#define HAS_SUM 0
#endif
`),
		lab.Create(userC, "#include <linux/module.h>\n#include <linux/sum.h>\nMODULE_LICENSE(\"GPL\");\n"),
	}
	calls := func(callee string) lab.Edit { return lab.Append(userC, "int use(void) { return "+callee+"; }\n") }
	entry := func(line string) lab.Edit {
		return lab.Replace("Kconfig", userEntry, "\ttristate \"A user\"\n\t"+line+"\n")
	}
	const fails, alone = "1 error link user.c:4 with fix", "allnoconfig+MODULES=y+USER=m"
	checkConfigs(t, 0, base, []configCase{
		{"no dependency", []patch{{calls("sum()")}}, fails, alone, "It shows with CONFIG_SUM=n and user.o in a module."},
		{"through an inline function", []patch{{calls("wrapped_sum()")}}, "1 error link sum.h:4 with fix", alone, `user.ko: symbol 'sum' undefined!`},
		{
			"built in, with the callee as a module", []patch{{calls("guarded()")}},
			"1 error link user.c:4", "allnoconfig+GUARDED=m+MODULES=y+USER=y", "CONFIG_GUARDED=m",
		},
		{"a callee under a condition of make's own", []patch{{calls("hedged()")}}, fails, alone, "CONFIG_HEDGED=n"},
		{
			"a caller under one", []patch{{lab.Append("drivers/hedged.c", "int sum(void);\nint use(void) { return sum(); }\n")}},
			"1 error link hedged.c:6 with fix", "allnoconfig+HEDGED=m+MODULES=y", "CONFIG_SUM=n",
		},
		{"a callee that is always built", []patch{{calls("doubled(1)")}}, "", "", ""},
		{"a dependency", []patch{{calls("sum()"), entry("depends on SUM")}}, "unchecked Kconfig", "", ""},
		{"a select in a later patch", []patch{{calls("sum()")}, {entry("select SUM")}}, "unchecked Kconfig", "", ""},
		{"a dependency that allows the stub", []patch{{calls("guarded()"), entry("depends on GUARDED || !GUARDED")}}, "unchecked Kconfig", "", ""},
		{"a call that the compiler drops there", []patch{{calls("HAS_SUM ? sum() : 0")}}, "", alone, ""},
	})
}

func TestUnselectedCalleeOnARM64(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	base := patch{
		lab.Append("Kconfig", "config SUM\n\tbool \"A library\"\n"),
		lab.Append(makefile, "obj-$(CONFIG_SUM) += sum.o\n"),
		lab.Create("kernel/sum.c", "int sum(void) { return 1; }\n"),
	}
	r := b.review(t, base, patch{lab.Append(setupC, "int sum(void);\nint use(void) { return sum(); }\n")})
	lab.Equal(t, "verdict", withTargets(r), "1 error link setup.c:4 for arm64+allnoconfig [arm64 arm64+allnoconfig]")
}

func TestErrorInOneTargetLeavesOtherBranchesToOthers(t *testing.T) {
	t.Parallel()
	b := newBenchFor(t)
	r := b.review(t, withChoices, patch{under("#ifdef CONFIG_X86_32", "int a = absent;"), under("#ifndef CONFIG_SMP", "int b = missing;")})
	lab.Equal(t, "verdict", summary(r), "1 error build math.c:7; 1 error build math.c:10")
}
