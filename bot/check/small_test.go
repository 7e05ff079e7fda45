package check

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/report"
	"kvet/bot/targets"
)

const smallEntries = `config COMPILE_TEST
	bool "Anywhere"
config HAS_PORTS
	def_bool !ARM64
config SMP
	bool "Several processors"
config POWER
	bool "Regulators"
config BUS
	tristate "A bus"
config CABLE
	tristate "One whose header has a stub"
config LIB
	tristate
config BRIDGE
	tristate
	depends on BUS
config HELPER
	tristate
	select LIB
config USER
	tristate "A user"
	depends on BUS
	depends on CABLE || !CABLE
	select LIB
config TARGET
	bool "A member"
config SLAVE
	tristate "A user of that"
	select TARGET
config OTHER
	tristate "One that has LIB through HELPER"
	select HELPER
config PORTS
	tristate "One for port I/O"
	depends on HAS_PORTS
config LONER
	tristate "One with no objects"
config CALL
	bool "A system call"
config FILES
	tristate "One that needs a bus only for what it selects"
	depends on BUS
	select BUFFERS
config BUFFERS
	tristate
	select BLOCKS
config BLOCKS
	tristate
`

const (
	clientC, slaveC, otherC = "drivers/user.c", "drivers/slave.c", "drivers/other.c"
	busH                    = "include/linux/bus.h"
	moduleHead              = "#include <linux/module.h>\n#include <linux/bus.h>\nMODULE_LICENSE(\"GPL\");\nMODULE_DESCRIPTION(\"x\");\n"
)

func library(name string) lab.Edit {
	return lab.Create("drivers/"+name+".c", fmt.Sprintf("%sint %s_call(void) { return 1; }\nEXPORT_SYMBOL(%[2]s_call);\n", moduleHead, name))
}

// newSmallBench has the real Kconfig, and drivers that lean on each other in the usual ways.
func newSmallBench(t *testing.T) *bench {
	b := newBench(t)
	b.Further = targets.Choice{Auto: true, Configs: true}
	base := append(stub.Kconfig(t, smallEntries), library("bus"), library("cable"), library("lib"), library("power"),
		lab.Append("include/linux/module.h", "#ifndef MODULE_DESCRIPTION\n#define MODULE_DESCRIPTION(text)\n#endif\n"),
		lab.Create(busH, `#ifndef BUS_H
#define BUS_H
int bus_call(void);
int lib_call(void);
#if defined(CONFIG_CABLE) || defined(CONFIG_CABLE_MODULE)
int cable_call(void);
#else
static inline int cable_call(void) { return 0; }
#endif
#ifdef CONFIG_POWER
int power_call(void);
#else
static inline int power_call(void) { return -1; }
#endif
struct ops {
	int start;
#ifdef CONFIG_TARGET
	int target;
#endif
};
#ifdef CONFIG_SMP
extern int cpus;
#endif
#ifdef CONFIG_HAS_PORTS
static inline int port(void) { return 0; }
#endif
#endif
`),
		lab.Create(clientC, moduleHead+"int probe(void)\n{\n\tif (power_call() < 0)\n\t\treturn -1;\n\treturn bus_call() + lib_call() + cable_call();\n}\n"),
		lab.Create(slaveC, moduleHead+"struct ops slave = { .target = 1 };\n"),
		lab.Create(otherC, moduleHead+"int other(void) { return lib_call(); }\n"),
		lab.Create("drivers/blocks.c", moduleHead+"int blocks(void) { return bus_call(); }\n"),
		lab.Create("drivers/ports.c", moduleHead+"int ports[1];\nint *ported(void) { return ports + sizeof(&port); }\n"),
		lab.Create("kernel/cpus.c", "#include <linux/bus.h>\n#ifdef CONFIG_SMP\nint cpus;\n#endif\nint count(void)\n{\n#ifdef CONFIG_SMP\n\tcpus++;\n#endif\n\treturn 0;\n}\n"),
		lab.Append(makefile, "obj-y += cpus.o\n"),
		lab.Append("drivers/Makefile", `obj-$(CONFIG_BUS) += bus.o
obj-$(CONFIG_CABLE) += cable.o
obj-$(CONFIG_LIB) += lib.o
obj-$(CONFIG_POWER) += power.o
obj-$(CONFIG_USER) += user.o
obj-$(CONFIG_SLAVE) += slave.o
obj-$(CONFIG_OTHER) += other.o
obj-$(CONFIG_PORTS) += ports.o
obj-$(CONFIG_BLOCKS) += blocks.o
`))
	b.base = stub.Commit(t, b.base, "drivers", base...)
	return b
}

// inEntry edits the entry of a symbol.
func inEntry(symbol, pattern, with string) lab.Edit {
	return lab.Replace("Kconfig", `^(config `+symbol+`\n(?:\t.*\n)*?)`+pattern, "${1}"+with)
}

func TestSmallConfigurations(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	for _, c := range []struct {
		name       string
		edits      patch
		want, says string
	}{
		{"a dependency is dropped, and a stub could hide that", patch{inEntry("USER", `\tdepends on BUS\n`, "")},
			"1 error link user.c:9 with fix", "CONFIG_BUS=n and user.o built in.&+\tdepends on BUS\n"},
		{"built in, it calls a module", patch{inEntry("USER", `\tdepends on CABLE.*\n`, "")},
			"1 error link user.c:9 with fix", "CONFIG_CABLE=m&+\tdepends on CABLE || !CABLE\n"},
		{"a select is dropped", patch{inEntry("USER", `\tselect LIB\n`, "")},
			"1 error link user.c:9 with fix", "CONFIG_LIB=n&+\tselect LIB\n"},
		{"a select for a member", patch{inEntry("SLAVE", `\tselect TARGET\n`, "")},
			"1 error build slave.c:5 with fix", "CONFIG_TARGET=n&+\tselect TARGET\n"},
		{"one object does not compile, and one would not link", patch{
			inEntry("SLAVE", `\tselect TARGET\n`, "\tselect HELPER\n"), inEntry("HELPER", `\tselect LIB\n`, ""),
		}, "1 error build slave.c:5; 1 error link other.c:5 with fix", "only once drivers/slave.c compiles&install -D /dev/null ../kvet-build/drivers/slave.c make &rm ../kvet-build/drivers/slave.c"},
		{"the object belongs to a selector", patch{inEntry("HELPER", `\tselect LIB\n`, "")},
			"1 error link other.c:5 with fix", "CONFIG_LIB=n"},
		{"it belongs to what is selected", patch{inEntry("FILES", `\tdepends on BUS\n`, "")},
			"1 error link blocks.c:5 with fix", "CONFIG_BUS=n&+\tdepends on BUS\n"},
		{"a select goes past a dependency", patch{inEntry("LONER", `(\ttristate.*\n)`, "${2}\tselect BRIDGE\n")},
			"1 warning kconfig Kconfig:54 with fix", "CONFIG_BUS=n&+\tdepends on BUS\n"},
		{"a sound select counts as checked", patch{inEntry("LONER", `(\ttristate.*\n)`, "${2}\tselect LIB\n")}, "", ""},
		{"a select that another makes up for", patch{inEntry("OTHER", `\tselect HELPER\n`, "\tselect LIB\n")}, "", ""},
		{"a driver is opened to an architecture", patch{inEntry("PORTS", `\tdepends on HAS_PORTS\n`, "\tdepends on HAS_PORTS || COMPILE_TEST\n")},
			"1 error build ports.c:6 with fix", "ARCH=arm64&CONFIG_HAS_PORTS=n&+\tdepends on HAS_PORTS\n"},
		{"a Makefile builds a library in fewer configurations", patch{lab.Replace("drivers/Makefile", `CONFIG_LIB\)`, "CONFIG_USER)")},
			"1 error link other.c:5", "lib_call"},
		{"a Makefile builds a source in more", patch{lab.Replace("drivers/Makefile", `CONFIG_SLAVE\)`, "CONFIG_LONER)")},
			"1 error build slave.c:5", "CONFIG_TARGET=n"},
		{"an #ifdef is dropped", patch{lab.Replace("kernel/cpus.c", `#ifdef CONFIG_SMP\n(\tcpus.*\n)#endif\n`, "$1")},
			"1 error build cpus.c:7", "CONFIG_SMP=n"},
		{"a member that may be configured out", patch{lab.Append(otherC, "struct ops ops = { .target = 1 };\n")},
			"1 error build other.c:6", "CONFIG_TARGET=n"},
		{"the only caller of a static is", patch{lab.Append(otherC, "static int one(void) { return 1; }\n#ifdef CONFIG_SMP\nint two(void) { return one(); }\n#endif\n")},
			"1 warning compiler other.c:6", "defined but not used"},
		{"a stub is deleted", patch{lab.Replace(busH, `static inline int cable_call.*`, "int cable_call(void);")},
			"1 error link user.c:9", "CONFIG_CABLE=n"},
		{"a stub keeps its old prototype", patch{
			lab.Replace(busH, `^int cable_call\(void\)`, "int cable_call(int)"), lab.Replace("drivers/cable.c", `\(void\)`, "(int n)"), lab.Replace(clientC, `cable_call\(`, "cable_call(1"),
		}, "1 error build user.c:9", "too many arguments"},
		{"a definition goes under an #ifdef", patch{lab.Replace("drivers/lib.c", `(?s)int lib_call.*`, "#ifdef CONFIG_SMP\n${0}#endif\n")},
			"1 error link other.c:5; 1 error link user.c:9", "CONFIG_SMP=n"},
		{"portable code uses what only x86 has", patch{lab.Append(otherC, "int (*in)(void) = port;\n")}, "1 error build other.c:6", "ARCH=arm64"},
		{"a sound change", patch{lab.Append(clientC, "int spare;\n")}, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, nil, c.edits)
			lab.Equal(t, "verdict", summary(r), c.want)
			text := ""
			for _, f := range r.Findings {
				text += fmt.Sprintln(f.Message, f.Advice, f.Commands, f.Fix)
			}
			lab.Contains(t, text, strings.Split(c.says, "&")...)
			for _, target := range r.Further {
				lab.Equal(t, "it says why it built "+target.Variant, len(target.Why) > 0, true)
			}
			b.checkScan(t, b.series(t, nil, c.edits), r)
			if t.Failed() {
				t.Log(report.Text(r, false))
			}
		})
	}
}

// What is selected could be built without the lost dependency before, but not without what that brings along.
func TestALostDependencyTakesItsOwnAlong(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	const entries = "config CORE\n\ttristate \"x\"\n\tselect TARGET\nconfig REMOTE\n\ttristate \"x\"\n\tdepends on CORE\n" +
		"config PORT\n\ttristate \"x\"\n\tdepends on REMOTE\n\tselect TIMER\n"
	for name, timer := range map[string]string{
		"its own dependency":    "config TIMER\n\ttristate \"x\"\n\tdepends on CORE\n",
		"that of its selectors": "config TIMER\n\ttristate\nconfig CLOCK\n\ttristate \"x\"\n\tdepends on CORE\n\tselect TIMER\n",
	} {
		t.Run(name, func(t *testing.T) {
			base := patch{
				lab.Append("Kconfig", entries+timer),
				lab.Create("drivers/timer.c", moduleHead+"struct ops timer = { .target = 1 };\n"),
				lab.Append("drivers/Makefile", "obj-$(CONFIG_TIMER) += timer.o\n"),
			}
			r := b.review(t, base, patch{inEntry("PORT", `\tdepends on REMOTE\n`, "")})
			lab.Contains(t, summary(r), "1 error build timer.c:5")
		})
	}
}

func TestAFaultOfTheBaseInASmallConfigurationIsNotThePatchs(t *testing.T) {
	t.Parallel()
	r := newSmallBench(t).review(t, patch{lab.Append(otherC, "#ifndef CONFIG_SMP\nstatic int idle;\n#endif\n")}, patch{lab.Append(otherC, "int spare;\n")})
	lab.Equal(t, "verdict", summary(r), "")
	lab.Contains(t, fmt.Sprint(r.Targets()), "x86-64+allnoconfig+CONFIG_OTHER=y")
}

func TestASourceWithNoSmallConfigurationIsListed(t *testing.T) {
	t.Parallel()
	// That is more settings than one search may add.
	base := patch{lab.Append("drivers/Makefile", "obj-$(CONFIG_STEP70) += far.o\n"), lab.Create("drivers/far.c", moduleHead), lab.Append("Kconfig", "config STEP0\n\tdef_bool y\n")}
	for n := range 70 {
		base = append(base, lab.Append("Kconfig", fmt.Sprintf("config STEP%d\n\tbool \"x\"\n\tdepends on STEP%d\n", n+1, n)))
	}
	r := newSmallBench(t).review(t, base, patch{lab.Append("drivers/far.c", "int far;\n")})
	lab.Contains(t, fmt.Sprint(r.Unchecked), "drivers/far.c no small configuration was found")
}

func TestALostDependencyThatTheSearchGivesUpOnIsListed(t *testing.T) {
	t.Parallel()
	base := patch{lab.Append("Kconfig", "config STEP0\n\tdef_bool y\nconfig FAR\n\ttristate \"x\"\n\tdepends on BUS\n\tdepends on STEP70\n")}
	for n := range 70 {
		base = append(base, lab.Append("Kconfig", fmt.Sprintf("config STEP%d\n\tbool \"x\"\n\tdepends on STEP%d\n", n+1, n)))
	}
	r := newSmallBench(t).review(t, base, patch{inEntry("FAR", `\tdepends on BUS\n`, "")})
	lab.Contains(t, fmt.Sprint(r.Unchecked), "the search for a configuration to check FAR without BUS gave up")
}

// The model cannot know what a shell command gives in a configuration that has not been made.
func TestAConfigurationThatKconfigSettlesOtherwiseIsListed(t *testing.T) {
	t.Parallel()
	base := patch{
		lab.Append("Kconfig", "config ASKED\n\ttristate \"x\"\n\tdepends on BUS\n\tdepends on SMP || $(shell,echo n)\n"),
		lab.Create("drivers/asked.c", moduleHead+"int asked(void) { return bus_call(); }\n"),
		lab.Append("drivers/Makefile", "obj-$(CONFIG_ASKED) += asked.o\n"),
	}
	r := newSmallBench(t).review(t, base, patch{inEntry("ASKED", `\tdepends on BUS\n`, "")})
	lab.Contains(t, fmt.Sprint(r.Unchecked), "Kconfig did not give the configuration that was proposed to check ASKED without BUS")
}

func TestQuickLeavesOutThePrecautions(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	b.Quick = true
	lab.Equal(t, "targets", b.review(t, nil, patch{lab.Append(otherC, "int spare;\n")}).Targets(), []string{"x86-64", "i386"})
}

func TestASystemCallInOptionalCodeNeedsItsDefault(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	base := slices.Concat(built("kernel/calls.c", "#define ENTRY(name) int __x64_sys_##name(void); void *to_##name = __x64_sys_##name;\n"), patch{
		lab.Create(apiH, "#define SYSCALL_DEFINE0(name) int __x64_sys_##name(void)\n#define COND_SYSCALL(name) __attribute__((weak)) int __x64_sys_##name(void) { return -38; }\n"),
		lab.Create("kernel/call.c", "#include <linux/api.h>\n"), lab.Append(makefile, "obj-$(CONFIG_CALL) += call.o\n"),
	}, built("kernel/sys_ni.c", "#include <linux/api.h>\n"))
	adds := patch{lab.Append("kernel/call.c", "SYSCALL_DEFINE0(ping)\n{\n\treturn 0;\n}\n"), lab.Append("kernel/calls.c", "ENTRY(ping)\n")}
	r := b.review(t, base, adds)
	lab.Equal(t, "findings", len(r.Findings), 1)
	lab.Contains(t, report.Text(r, false), "undefined reference to `__x64_sys_ping' (for x86-64 with CONFIG_CALL=n)")
	lab.Equal(t, "with it", summary(b.review(t, base, append(adds, lab.Append("kernel/sys_ni.c", "COND_SYSCALL(ping)\n")))), "")
}

// In a day, the number of configurations does not grow with the files, and a finding still has few settings.
func TestManyFilesShareAConfiguration(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	b.Further.Auto = false
	entries := "config MANY#\n\ttristate \"x\"\n\tdepends on A# && B# && C# && D#\n"
	for _, letter := range "ABCD" {
		entries += fmt.Sprintf("config %c#\n\tbool \"x\"\n", letter)
	}
	var base, day patch
	for n := range 9 {
		file := fmt.Sprintf("drivers/many%d.c", n)
		base = append(base, lab.Create(file, moduleHead), lab.Append("Kconfig", strings.ReplaceAll(entries, "#", fmt.Sprint(n))))
		base = append(base, lab.Append("drivers/Makefile", fmt.Sprintf("obj-$(CONFIG_MANY%d) += many%[1]d.o\n", n)))
		day = append(day, lab.Append(file, fmt.Sprintf("int many%d;\n", n)))
	}
	c := b.series(t, base, append(day, lab.Append("drivers/many7.c", "struct ops seventh = { .target = 1 };\n")))
	r := b.scan(t, c.Base, c.Steps[0].Commit)
	lab.Equal(t, "findings", ofCode(r), "error build drivers/many7.c:6")
	lab.Equal(t, "its target", r.Findings[0].Variant, "x86-64+allnoconfig+CONFIG_A7=y+CONFIG_B7=y+CONFIG_C7=y+CONFIG_D7=y+CONFIG_MANY7=y")
	lab.Equal(t, "its commit", r.Findings[0].Commit, c.Steps[0].Commit.Hash.String())
	lab.Equal(t, "further targets", len(r.Further), 2)
}

func TestCommandsQuoteWhatAPatchChooses(t *testing.T) {
	t.Parallel()
	commands, err := stub.Target("allnoconfig", "CONFIG_A=y").Commands("CONFIG_A=y\n", []string{"it's; touch x.o"})
	lab.Must(t, err)
	dir := filepath.Join(t.TempDir(), "tree")
	lab.Must(t, os.Mkdir(dir, 0o755))
	printed := lab.Run(t, dir, "sh", "-ec", `make() { printf '[%s]' "$@"; }`+"\n"+strings.Join(commands, "\n"))
	lab.Contains(t, printed, "[KCONFIG_ALLCONFIG=settings][allnoconfig]", "[it's; touch x.o]")
	lab.Equal(t, "settings", lab.Read(t, dir+"/../kvet-build/settings"), "CONFIG_A=y\n")
}

func TestCommandsSpellAnObjectAsKbuildDoes(t *testing.T) {
	t.Parallel()
	base := patch{lab.Create("kernel/piece.c", moduleHead), lab.Append("drivers/Makefile", "obj-$(CONFIG_LONER) += ../kernel/piece.o\n")}
	r := newSmallBench(t).review(t, base, patch{lab.Append("kernel/piece.c", "struct ops ops = { .target = 1 };\n")})
	lab.Contains(t, report.Text(r, false), "kernel/piece.c:5: error", " drivers/../kernel/piece.o")
}

func TestAMovedFileKeepsItsFaultsInASmallConfiguration(t *testing.T) {
	t.Parallel()
	const text = moduleHead + "struct ops ops = { .target = 1 };\n"
	moves := patch{lab.Create(otherC, ""), lab.Create("drivers/moved.c", text), lab.Replace("drivers/Makefile", `other\.o`, "moved.o")}
	r := newSmallBench(t).review(t, patch{lab.Create(otherC, text)}, moves)
	lab.Equal(t, "findings", ofCode(r), "")
	lab.Contains(t, fmt.Sprint(r.Targets()), "allnoconfig+CONFIG_OTHER=y")
}

func TestFindingsShareTheirCommands(t *testing.T) {
	t.Parallel()
	text := report.Text(newSmallBench(t).review(t, nil, patch{inEntry("USER", `\tdepends on BUS\n((?:\t.*\n)*?)\tselect LIB\n`, "$2")}), false)
	lab.Contains(t, text, "`bus_call'", "`lib_call'", "The commands above show this too.", "-j$(nproc)")
	lab.Equal(t, "sets of commands", strings.Count(text, "mkdir"), 1)
}

func TestAFindingSaysWhereModpostOnlyCountsIt(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	for symbols, isCounted := range map[int]bool{10: false, 11: true} {
		base := patch{
			lab.Append("Kconfig", "config WIDE\n\ttristate \"x\"\n\tdepends on m\n\tdepends on BUS\n"),
			lab.Create("drivers/wide.c", moduleHead),
			lab.Append("drivers/Makefile", "obj-$(CONFIG_WIDE) += wide.o\n"),
		}
		for n := range symbols {
			base = append(base, lab.Append("drivers/bus.c", fmt.Sprintf("int bus%d(void) { return 1; }\nEXPORT_SYMBOL(bus%[1]d);\n", n)))
			base = append(base, lab.Append("drivers/wide.c", fmt.Sprintf("int bus%d(void);\nint wide%[1]d(void) { return bus%[1]d(); }\n", n)))
		}
		r := b.review(t, base, patch{inEntry("WIDE", `\tdepends on BUS\n`, "")})
		lab.Equal(t, "findings", len(r.Findings), symbols)
		lab.Equal(t, "it says so", strings.Contains(r.Findings[0].Advice, "modpost names ten"), isCounted)
	}
}

func TestAChangeInAnInactiveBranchHasNoUsers(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	b.Further = targets.Choice{}
	breaksStub := patch{lab.Replace(busH, `static inline int power_call\(void\)`, "static inline int power_call(int n)")}
	lab.Equal(t, "objects", b.review(t, nil, breaksStub).Objects, 1)
	overrides := patch{lab.Replace(clientC, `^#include <linux/bus.h>`, "#undef CONFIG_POWER\n$0")}
	lab.Contains(t, summary(b.review(t, overrides, breaksStub)), "error build user.c")
}

// The inline function is behind a macro, and under a condition of its own.
func TestOneIncluderDoesForTheCallersOfAnInlineFunctionThatBreaks(t *testing.T) {
	t.Parallel()
	const inline = "#include <linux/bus.h>\n#ifdef CONFIG_SMP\nstatic inline int powered(void) { return POWER(); }\n#else\n#define powered() 0\n#endif\n"
	base := patch{lab.Replace(busH, `^struct ops`, "#define POWER() power_call()\n$0"), lab.Create("include/linux/powered.h", inline)}
	for n := range 12 {
		base = append(base, built(fmt.Sprintf("kernel/caller%d.c", n), fmt.Sprintf("#include <linux/powered.h>\nint caller%d(void) { return powered(); }\n", n))...)
	}
	r := newSmallBench(t).review(t, base, patch{lab.Replace(busH, `static inline int power_call.*\n`, "")})
	lab.Contains(t, report.Text(r, false), "implicit declaration of function 'power_call'", "in kernel/caller0.o")
	_, ofSmall, _ := strings.Cut(r.Log, "# For x86-64 allnoconfig")
	lab.Contains(t, ofSmall, "kernel/caller0.o")
	lab.Equal(t, "a small configuration has the last caller", strings.Contains(ofSmall, "kernel/caller9.o"), false)
}
