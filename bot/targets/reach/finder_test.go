package reach

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/locate/csource"
)

// branches has one line under each condition. A test names it by its variable.
const branches = `int always;
#ifndef CONFIG_SMP
int up;
int up_too;
#endif
#ifdef CONFIG_SMALL
int small;
#endif
#ifdef CONFIG_TINY
int tiny;
#endif
#ifndef CONFIG_NET
int no_net;
#endif
#ifdef CONFIG_ARM64
int on_arm64;
#endif
#ifdef CONFIG_X86_32
int on_i386;
#endif
#ifdef CONFIG_XTENSA
int on_xtensa;
#endif
#ifdef CONFIG_CC_IS_CLANG
int with_clang;
#endif
#if 0
int never;
#endif
#ifdef CONFIG_NO_SUCH_SYMBOL
int undefined;
#endif
`

var kernelFiles = map[string]string{
	"Kconfig": `source "arch/$(SRCARCH)/Kconfig"
config MODULES
	bool "modules"
	modules
config CC_IS_CLANG
	def_bool $(success,test clang)
config SMP
	bool "smp"
config NET
	bool "net"
choice
	prompt "size"
config BIG
	bool "big"
config SMALL
	bool "small"
config TINY
	bool "tiny"
endchoice
config LIB
	tristate "lib"
config LOOSE
	tristate "loose"
config SELECTS
	tristate "selects"
	select LIB
config DEPENDS
	tristate "depends"
	depends on LIB
config BUILT_IN
	tristate "built in"
	depends on LIB != n
config ONLY_UP
	bool "only up"
	depends on !SMP
`,
	"arch/x86/Kconfig": `config 64BIT
	bool "64" if "$(ARCH)" = "x86"
	default "$(ARCH)" != "i386"
config X86
	def_bool y
config X86_32
	def_bool !64BIT
config X86_64
	def_bool 64BIT
`,
	"arch/arm64/Kconfig":         "config ARM64\n\tdef_bool y\n",
	"arch/arm64/Makefile":        "obj-y += kernel/\n",
	"arch/arm64/kernel/Makefile": "obj-y += setup.o\n",
	"arch/arm64/kernel/setup.c":  "int setup;\n",
	"arch/xtensa/Kconfig":        "config XTENSA\n\tdef_bool y\n",
	"Kbuild":                     "obj-y += kernel/ drivers/\nobj-$(CONFIG_TINY) += tiny/\n",
	"tiny/Makefile":              "obj-y += entered.o\n",
	"tiny/entered.c":             "int entered;\n",
	"kernel/Makefile": `obj-y += core.o whole.o
obj-$(CONFIG_SMALL) += listed.o
whole-y := base.o
whole-$(CONFIG_TINY) += part.o
ifneq ($(CONFIG_SMP),y)
obj-y += up.o
endif
`,
	"kernel/core.c":   branches,
	"kernel/listed.c": "int listed;\n",
	"kernel/part.c":   "int part;\n",
	"kernel/up.c":     "#include \"up.h\"\nint up;\n",
	"kernel/up.h":     "int in_header;\n",
	"kernel/base.c":   "int core_call(void) { return 0; }\n",
	"scripts/tool.c":  "#ifdef CONFIG_TINY\nint tool;\n#endif\n",
	"drivers/Makefile": `obj-$(CONFIG_LIB) += lib.o
obj-$(CONFIG_LOOSE) += loose.o guarded.o tested.o
obj-$(CONFIG_SELECTS) += selects.o
obj-$(CONFIG_DEPENDS) += depends.o
obj-$(CONFIG_BUILT_IN) += built_in.o
`,
	"drivers/lib.c":      "int lib_call(void) { return 0; }\nEXPORT_SYMBOL(lib_call);\n",
	"drivers/loose.c":    "int f(void) { return lib_call() + core_call() + nowhere(); }\n",
	"drivers/selects.c":  "int f(void) { return lib_call(); }\n",
	"drivers/depends.c":  "int f(void) { return lib_call(); }\n",
	"drivers/built_in.c": "int f(void) { return lib_call(); }\n",
	"drivers/guarded.c":  "#ifdef CONFIG_LIB\nint f(void) { return lib_call(); }\n#endif\n",
	"drivers/tested.c":   "#if IS_REACHABLE(CONFIG_LIB)\nint f(void) { return lib_call(); }\n#endif\n",
}

// A kernel is a tree of kernelFiles, whose default target is allmodconfig on x86-64.
type kernel struct {
	t       *testing.T
	tree    git.Tree
	options Options
}

func newKernel(t *testing.T) *kernel {
	var edits []lab.Edit
	for name, text := range kernelFiles {
		edits = append(edits, lab.Create(name, text))
	}
	toy := lab.Toy(t)
	tip := toy.Commit("master", "files", edits...)
	r, err := git.Open(toy.Dir)
	lab.Must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	commit, err := r.Resolve(tip)
	lab.Must(t, err)
	indexes := map[*kbuild.Arch]*csource.Index{}
	return &kernel{t, commit.Tree, Options{
		Main:   kbuild.Target{Arch: kbuild.DefaultArch, Kconfig: []string{"allmodconfig"}},
		Usable: func(context.Context, kbuild.Variant) error { return nil },
		Search: func(ctx context.Context, arch *kbuild.Arch, tree git.Tree) (*csource.Search, error) {
			if indexes[arch] == nil {
				indexes[arch] = csource.NewIndex(t.TempDir(), arch, commit.Tree, nil)
			}
			return indexes[arch].Search(ctx, tree)
		},
	}}
}

// need asks for the first line of the file with each text.
func (k *kernel) need(file string, texts ...string) Need {
	need := Need{Tree: k.tree, File: file}
	for _, text := range texts {
		before, _, found := strings.Cut(kernelFiles[file], text)
		lab.Equal(k.t, file+" has "+text, found, true)
		need.Lines = append(need.Lines, strings.Count(before, "\n")+1)
	}
	return need
}

// propose returns each target with what it is to compile.
func (k *kernel) propose(f *Finder, most int, needs ...Need) (targets []string, misses []Miss) {
	proposals, misses, err := f.Propose(k.t.Context(), needs, most)
	lab.Must(k.t, err)
	for _, p := range proposals {
		files := slices.Concat(append(slices.Collect(maps.Values(p.Sources)), p.BuildFiles)...)
		slices.Sort(files)
		targets = append(targets, fmt.Sprint(p.Variant, " ", files))
	}
	return targets, misses
}

func TestProposalForOneLine(t *testing.T) {
	k := newKernel(t)
	for _, c := range []struct{ file, text, want string }{
		{"kernel/core.c", "int up;", "x86-64+CONFIG_SMP=n [kernel/core.c]"},
		{"kernel/core.c", "int small;", "x86-64+CONFIG_SMALL=y [kernel/core.c]"},
		{"kernel/core.c", "int on_arm64;", "arm64 [kernel/core.c]"},
		{"kernel/core.c", "int on_i386;", "i386 [kernel/core.c]"},
		{"kernel/core.c", "int with_clang;", "x86-64+clang [kernel/core.c]"},
		{"kernel/core.c", "int always;", ""},
		{"kernel/core.c", "int never;", ""},
		{"kernel/core.c", "int undefined;", ""},
		{"kernel/listed.c", "int", "x86-64+CONFIG_SMALL=y [kernel/listed.c]"},
		{"kernel/part.c", "int", "x86-64+CONFIG_TINY=y [kernel/part.c]"},
		{"kernel/up.c", "int", "x86-64+CONFIG_SMP=n [kernel/up.c]"},
		{"kernel/up.h", "int", "x86-64+CONFIG_SMP=n [kernel/up.c]"},
		{"tiny/entered.c", "int", "x86-64+CONFIG_TINY=y [tiny/entered.c]"},
		{"arch/arm64/kernel/setup.c", "int", "arm64 [arch/arm64/kernel/setup.c]"},
		{"kernel/Makefile", "listed.o", "x86-64+CONFIG_SMALL=y [kernel/Makefile]"},
		{"Kconfig", `"only up"`, "x86-64+CONFIG_SMP=n [Kconfig]"},
		{"scripts/tool.c", "int", ""},
	} {
		targets, misses := k.propose(NewFinder(k.options), 4, k.need(c.file, c.text))
		lab.Equal(t, c.file+": "+c.text, strings.Join(targets, ", "), c.want)
		lab.Equal(t, c.file+": "+c.text+": misses", misses, nil)
	}
}

func TestBranchesShareATargetWhereTheyCan(t *testing.T) {
	k := newKernel(t)
	targets, _ := k.propose(NewFinder(k.options), 4, k.need("kernel/core.c", "int up;", "int no_net;"), k.need("kernel/up.c", "int"))
	lab.Equal(t, "that agree", targets, []string{"x86-64+CONFIG_NET=n+CONFIG_SMP=n [kernel/core.c kernel/up.c]"})
	targets, _ = k.propose(NewFinder(k.options), 4, k.need("kernel/core.c", "int small;", "int tiny;"))
	lab.Equal(t, "that conflict", targets, []string{"x86-64+CONFIG_SMALL=y [kernel/core.c]", "x86-64+CONFIG_TINY=y [kernel/core.c]"})
}

func TestTheBudgetReturnsWhatItCuts(t *testing.T) {
	k := newKernel(t)
	f := NewFinder(k.options)
	small, tiny := k.need("kernel/listed.c", "int"), k.need("kernel/core.c", "int tiny;")
	targets, misses := k.propose(f, 1, small, tiny)
	lab.Equal(t, "targets", targets, []string{"x86-64+CONFIG_SMALL=y [kernel/listed.c]"})
	lab.Equal(t, "misses", misses, []Miss{{1, tiny.Lines, "it takes a build for x86-64+CONFIG_TINY=y, and " + NoMoreTargets}})
	targets, _ = k.propose(f, 1, tiny)
	lab.Equal(t, "with a new budget", targets, []string{"x86-64+CONFIG_TINY=y [kernel/core.c]"})
	targets, _ = k.propose(f, 0, k.need("kernel/core.c", "int on_arm64;"))
	lab.Equal(t, "an architecture's usual configuration is free", targets, []string{"arm64 [kernel/core.c]"})
}

func TestTheBranchWithMostLinesComesFirst(t *testing.T) {
	k := newKernel(t)
	targets, _ := k.propose(NewFinder(k.options), 1, k.need("kernel/listed.c", "int"), k.need("kernel/core.c", "int tiny;", "tiny;"))
	lab.Equal(t, "targets", targets, []string{"x86-64+CONFIG_TINY=y [kernel/core.c]"})
}

func TestAProposalIsNotRepeated(t *testing.T) {
	k := newKernel(t)
	f, need := NewFinder(k.options), k.need("kernel/core.c", "int up;")
	first, _ := k.propose(f, 4, need)
	second, _ := k.propose(f, 4, need)
	lab.Equal(t, "targets", slices.Concat(first, second), []string{"x86-64+CONFIG_SMP=n [kernel/core.c]", "x86-64+allnoconfig [kernel/core.c]"})
}

func TestAMissSaysWhatItWouldTake(t *testing.T) {
	k := newKernel(t)
	k.options.Usable = func(context.Context, kbuild.Variant) error { return errors.New("there is no compiler") }
	for text, reason := range map[string]string{
		"int on_arm64;":  "it takes a build for arm64, and there is no compiler",
		"int on_xtensa;": "it takes a build for another architecture, such as xtensa, which kvet does not build for",
	} {
		need := k.need("kernel/core.c", text)
		targets, misses := k.propose(NewFinder(k.options), 4, need)
		lab.Equal(t, text, targets, nil)
		lab.Equal(t, text, misses, []Miss{{0, need.Lines, reason}})
	}
}

func TestUnselected(t *testing.T) {
	k := newKernel(t)
	for _, c := range []struct{ source, symbol, want string }{
		{"drivers/loose.c", "lib_call", "x86-64+allnoconfig+CONFIG_LOOSE=m+CONFIG_MODULES=y"},
		{"drivers/built_in.c", "lib_call", "x86-64+allnoconfig+CONFIG_BUILT_IN=y+CONFIG_LIB=m+CONFIG_MODULES=y"},
		{"drivers/selects.c", "lib_call", ""},
		{"drivers/depends.c", "lib_call", ""},
		{"drivers/guarded.c", "lib_call", ""},
		{"drivers/tested.c", "lib_call", ""},
		{"drivers/loose.c", "core_call", ""},
		{"drivers/loose.c", "nowhere", ""},
	} {
		change := Change{Old: k.tree, New: k.tree, Calls: []Call{{kbuild.DefaultArch, c.source, c.symbol, c.source}}, MostConfigs: 4}
		proposed, gaps, err := NewFinder(k.options).Small(t.Context(), change)
		lab.Must(t, err)
		got := ""
		for _, p := range proposed {
			got += p.Variant().String()
		}
		lab.Equal(t, c.source+" calls "+c.symbol, got, c.want)
		lab.Equal(t, "gaps", gaps, nil)
	}
}

func TestCallsShareAConfigurationOrLeaveAGap(t *testing.T) {
	k := newKernel(t)
	calls := []Call{
		{kbuild.DefaultArch, "drivers/built_in.c", "lib_call", "drivers/built_in.c"},
		{kbuild.DefaultArch, "drivers/loose.c", "lib_call", "drivers/loose.c"},
	}
	change := Change{Old: k.tree, New: k.tree, Calls: calls, MostConfigs: 1}
	proposed, gaps, err := NewFinder(k.options).Small(t.Context(), change)
	lab.Must(t, err)
	lab.Equal(t, "targets", len(proposed), 1)
	lab.Equal(t, "files that are built or listed", len(proposed[0].Sources())+len(gaps), 2)

	change.MostConfigs = 0
	_, gaps, err = NewFinder(k.options).Small(t.Context(), change)
	lab.Must(t, err)
	lab.Equal(t, "gaps with no configuration to spare", len(gaps), 2)
	lab.Contains(t, gaps[0].Reason, "drivers/built_in.c without lib_call", NoMoreTargets)
}
