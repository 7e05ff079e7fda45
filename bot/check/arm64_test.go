package check

import (
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/targets"
)

const (
	exitS    = "arch/arm64/exit.S"
	callersC = "arch/arm64/callers.c"
)

// arm64Base gives the stub kernel some arm64 assembly, and C that points at it. As in Linux, only clang has kCFI.
var arm64Base = patch{
	lab.Append("Kconfig", "config ARM64\n\tbool\nconfig CPU_LITTLE_ENDIAN\n\tbool\nconfig CFI\n\tbool\n"),
	lab.Append("Makefile", `ifeq ($(ARCH),arm64)
CC = $(CROSS_COMPILE)gcc
KBUILD_CFLAGS := -O2 -Wall -fno-pie $(KCFLAGS) $(KCPPFLAGS)
ifneq ($(findstring clang,$(CC)),)
KBUILD_CFLAGS += --target=aarch64-linux-gnu -fsanitize=kcfi
KBUILD_AFLAGS += --target=aarch64-linux-gnu
else
olddefconfig: without-kcfi
without-kcfi:
	sed -i 's/^CONFIG_CFI=y/# CONFIG_CFI is not set/' .config
endif
endif
`),
	lab.Append("Kbuild", "ifeq ($(ARCH),arm64)\nobj-y := arch/arm64/\nendif\n"),
	lab.Create("arch/arm64/Makefile", "obj-y += exit.o callers.o\n"),
	lab.Create("include/linux/cfi_types.h", `#ifdef CONFIG_CFI
#define TYPE_OF(name) .long __kcfi_typeid_##name;
#else
#define TYPE_OF(name)
#endif
#define SYM_CODE_START(name) .globl name; name:
#define SYM_CODE_END(name) .size name, . - name
#define SYM_FUNC_START(name) .type name, %function; SYM_CODE_START(name) bti c
#define SYM_TYPED_FUNC_START(name) TYPE_OF(name) SYM_FUNC_START(name)
.macro sb
	dsb nsh
	isb
.endm
`),
	lab.Create(exitS, `#include <linux/cfi_types.h>
SYM_CODE_START(to_user)
	eret
	sb
SYM_CODE_END(to_user)
SYM_CODE_START(from_boot)
	eret
SYM_CODE_END(from_boot)
SYM_CODE_START(tracer)
	bti	c
	ret
SYM_CODE_END(tracer)
SYM_CODE_START(helper)
	ret
SYM_CODE_END(helper)
SYM_TYPED_FUNC_START(work)
	ret
SYM_CODE_END(work)
`),
	lab.Create(callersC, "void tracer(void), helper(void), work(void);\nvoid (*hooks[])(void) = { tracer, work };\n"),
}

func TestRulesOnARM64(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Further = targets.Choice{Auto: true}
	dropPad := lab.Replace(exitS, `^\tbti\tc\n`, "")
	for _, c := range []struct {
		name          string
		patches       []patch
		want, wantFix string
	}{
		{"an old bare eret", []patch{{lab.Replace(exitS, `\(from_boot\)\n\teret`, "(from_boot)\n\tnop\n\teret")}}, "", ""},
		{"barrier dropped", []patch{{lab.Replace(exitS, `^\tsb\n`, "")}}, "1 warning sls exit.S:3 with fix", "\teret\n+\tsb\n"},
		{"pad dropped", []patch{{dropPad}}, "1 warning bti exit.S:9 with fix", "(tracer)\n+\tbti\tc\n"},
		{"pad dropped and its pointer too", []patch{{dropPad}, {lab.Replace(callersC, `\{ tracer,`, "{")}}, "1 warning bti exit.S:9 fixed by 2", ""},
		{"new pointer", []patch{{lab.Append(callersC, "void (*more)(void) = helper;\n")}}, "1 warning bti exit.S:13 with fix", "(helper)\n+\tbti\tc\n"},
		{"new direct call", []patch{{lab.Append(callersC, "void more(void) { helper(); }\n")}}, "", ""},
		{"type dropped", []patch{{lab.Replace(exitS, `SYM_TYPED_`, "SYM_")}}, "1 warning cfi exit.S:16 with fix", "+SYM_TYPED_FUNC_START(work)\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, arm64Base, c.patches...)
			lab.Equal(t, "verdict", summary(r), c.want)
			if t.Failed() {
				t.Fatal(r.Unchecked)
			}
			if c.wantFix != "" {
				found := r.Findings[0]
				lab.Equal(t, "target", found.Variant, "arm64")
				lab.Contains(t, found.Fix, c.wantFix)
				lab.Equal(t, "the note speaks of x86", strings.Contains(found.FixNote, "ENDBR"), false)
			}
		})
	}
}

func TestCodeThatARM64BuildsInOtherWays(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Further = targets.Choice{Auto: true}
	const hostS = "arch/arm64/host.S"
	base := append(slices.Clone(arm64Base),
		lab.Create(hostS, "#include <linux/cfi_types.h>\nSYM_CODE_START(host)\n\tbl\tnowhere\n\teret\n\tsb\nSYM_CODE_END(host)\n"),
		lab.Create("arch/arm64/other.S", "nop\n"),
		lab.Create("arch/arm/xen/guest.c", "void spare(void);\nvoid (*guest)(void) = spare;\n"),
		lab.Append(exitS, "SYM_FUNC_START(spare)\n\tret\nSYM_CODE_END(spare)\n"),
		lab.Append("arch/arm64/Makefile", `obj-y += hyp.o ../arm/xen/guest.o
targets += host.o other.o
$(obj)/hyp.o: $(obj)/host.o $(obj)/other.o
	@$(CROSS_COMPILE)ld -r -o $@ $^
`))
	r := b.review(t, base, patch{lab.Replace(hostS, `^\tsb\n`, "")})
	lab.Equal(t, "with a link of its own", summary(r), "1 warning sls host.S:4 with fix")
	r = b.review(t, base, patch{lab.Replace(hostS, `^\tsb\n`, "")}, patch{lab.Append(hostS, "no_such_instruction\n")})
	lab.Equal(t, "a later error repairs nothing", strings.Contains(summary(r), "fixed by"), false)
	lab.Contains(t, summary(r), "1 warning sls host.S:4", "2 error build host.S:6")
	r = b.review(t, base, patch{lab.Replace(exitS, `SYM_FUNC_START\(spare`, "SYM_CODE_START(spare")})
	lab.Equal(t, "in a directory of arm", summary(r), "1 warning bti exit.S:19 with fix")
}
