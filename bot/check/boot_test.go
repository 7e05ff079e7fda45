package check

import (
	"testing"

	"kvet/bot/lab"
)

func TestBootCode(t *testing.T) {
	const (
		mainC = "arch/x86/boot/main.c"
		miscC = "arch/x86/boot/misc.c"
		cpuC  = "arch/x86/boot/cpu.c"
		blobS = "arch/x86/blob.S"
	)
	boot := patch{
		lab.Append("arch/x86/Makefile", `subdir- += boot
obj-y += blob.o
$(obj)/blob.o: $(obj)/boot/blob.bin
$(obj)/boot/blob.bin: FORCE
	$(MAKE) -f $(srctree)/scripts/Makefile.build obj=$(obj)/boot $@
$(obj)/flags.h: FORCE
	mkdir -p $(@D); echo 'int flags;' >$@
`),
		lab.Create("arch/x86/boot/Makefile", `targets += $(obj)/main.o $(obj)/misc.o $(obj)/cpu.o
ccflags-y += -I$(obj) -I$(obj)/..
$(obj)/misc.o: $(obj)/voffset.h
$(obj)/voffset.h: vmlinux
	mkdir -p $(@D); $(NM) $< | sed -n 's/^\(.*\) T \(_text\|_end\)$$/#define VO_\2 0x\1/p' >$@
$(obj)/blob.bin:
	mkdir -p $(@D); echo blob >$@
`),
		lab.Create(mainC, "int boot;\n"),
		lab.Create(miscC, "#include <voffset.h>\nlong start = VO__text;\n"),
		lab.Create(cpuC, "#include <flags.h>\n"),
		lab.Create(blobS, ".data\n.incbin \"arch/x86/boot/blob.bin\"\n"),
	}
	one := func(e lab.Edit) []patch { return []patch{{e}} }
	checkVerdicts(t, []verdictCase{
		{"an error", boot, one(breaks(mainC)), "1 error build main.c:2; unchecked main.c"},
		{"a warning", boot, one(lab.Append(mainC, "static int unused;\n")), "1 warning compiler main.c:2"},
		{"a bare return", boot, one(lab.Append(mainC, "void leave(void) { asm(\"ret; nop\"); }\n")), ""},
		{"an address that the Makefile picks", boot, one(lab.Append(miscC, "long end = VO__end;\n")), ""},
		{"one that it does not", boot, one(lab.Append(miscC, "long data = VO__data;\n")), "1 error build misc.c:3; unchecked misc.c"},
		{"a test of an address", boot, one(lab.Append(miscC, "_Static_assert(VO__text == 1, \"\");\n")), "unchecked misc.c"},
		{"another directory's generated file", boot, one(lab.Append(cpuC, "int *at = &flags;\n")), ""},
		{"an input from a recursive make", boot, one(lab.Append(blobS, ".byte 0\n")), ""},
	})
	r := newBench(t).review(t, boot, patch{lab.Append(miscC, "#if VO__text > 1\n#endif\n")})
	lab.Contains(t, r.Unchecked[0].Reason, "addresses that only a link gives")
}
