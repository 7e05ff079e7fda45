package rules_test

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/objcheck"
	"kvet/rules"
)

const (
	arm64GCC   = "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret -fpatchable-function-entry=4,2"
	arm64Clang = "clang-19 --target=aarch64-linux-gnu -mbranch-protection=pac-ret+bti -fsanitize=kcfi -fpatchable-function-entry=4,2"
)

// arm64Program compiles some C, and links it with some assembly, as a review would.
func arm64Program(t *testing.T, compiler, c, assembly string) *rules.Program {
	dir := t.TempDir()
	lab.Write(t, dir+"/c.c", c)
	lab.Run(t, dir, append(strings.Fields(compiler), "-O2", "-g1", "-fno-pic", "-c", "c.c")...)
	f := assemble(t, "# arch arm64\n# object assembly\n"+assembly)
	f.add(t, "compiled", dir+"/c.o")
	f.program.Mitigations = rules.InferMitigations(f.program.Objects)
	f.program.SourceOf = func(object string) []byte {
		return []byte(map[string]string{"compiled": c, "assembly": assembly}[object])
	}
	return &f.program
}

func findingsOf(p *rules.Program) []string {
	var all []string
	for _, f := range p.Check() {
		all = append(all, f.Rule+" "+f.Target)
	}
	slices.Sort(all)
	return all
}

const pointersInC = `
typedef void fn(void);
fn typed, untyped, unpadded, only_jumps, compared, entry, rethook, fgraph, in_asm, unchecked, direct;
struct regs { unsigned long x[31], sp, pc; };
extern unsigned long offset;
void give(fn *), firmware(unsigned long);
__attribute__((noinline)) void leaf(void) { asm(""); }
fn *const table[] = { typed, untyped, only_jumps, leaf, in_asm };
void pass(void) { give(unpadded); direct(); }
int is(fn *f) { direct(); return f == compared; }
void boot(void) { firmware((unsigned long)entry - offset); }
void hook(struct regs *r, unsigned long *parent) { r->x[30] = (unsigned long)rethook; *parent = (unsigned long)fgraph; }
__attribute__((no_sanitize("kcfi"))) void bold(fn *f) { give(unchecked); f(); direct(); }
asm(".text\n.globl in_asm\n.type in_asm, %function\nin_asm: ret\n.size in_asm, 4");
`

const theirTargets = `
.macro PADDED name, pad=c
FUNC \name
	bti \pad
	ret
END \name
.endm
	.long __kcfi_typeid_typed
PADDED typed
	.long 0 // the end of some table
PADDED untyped
PADDED unchecked
PADDED only_jumps, j
BARE_CODE unpadded
BARE compared
BARE entry
BARE direct
.irp name, rethook, fgraph
FUNC \name
	bl handler
	mov x30, x0
	ret
END \name
.endr`

func TestPointersFromCompiledARM64(t *testing.T) {
	withGCC := arm64Program(t, arm64GCC, pointersInC, theirTargets)
	lab.Equal(t, "gcc's mitigations", withGCC.Mitigations.Names(), []string{"sls"})
	lab.Equal(t, "with gcc", findingsOf(withGCC), []string{"bti in_asm", "bti only_jumps", "bti unpadded"})

	withClang := arm64Program(t, arm64Clang, pointersInC, theirTargets)
	lab.Equal(t, "clang's mitigations", withClang.Mitigations.Names(), []string{"sls", "bti"})
	lab.Equal(t, "with clang", findingsOf(withClang), []string{"bti in_asm", "bti only_jumps", "bti unpadded", "cfi in_asm", "cfi untyped"})

	// Without kCFI, hand-written functions are in doubt, and compiled ones are not.
	var suspects []string
	for _, s := range rules.SuspectCFI(&rules.Program{}, withGCC, nil) {
		suspects = append(suspects, s.Function)
	}
	slices.Sort(suspects)
	lab.Equal(t, "suspects", suspects, []string{"in_asm", "unchecked", "untyped"})
}

func TestPadUnderAnIfdefIsNotMissedWithoutBTI(t *testing.T) {
	const c = "void f(void); void *p = f;"
	const assembly = "// #ifdef CONFIG_ARM64_BTI_KERNEL\nBARE_CODE f"
	lab.Equal(t, "with gcc", findingsOf(arm64Program(t, arm64GCC, c, assembly)), nil)
	lab.Equal(t, "with clang", findingsOf(arm64Program(t, arm64Clang, c, assembly)), []string{"bti f"})
}

func TestCompiledFunctionWithoutPad(t *testing.T) {
	const c = `__attribute__((target("branch-protection=none"))) void f(void) {} void *p = f;`
	program := arm64Program(t, arm64Clang, c, "")
	program.Mitigations = rules.ConfiguredMitigations("CONFIG_ARM64=y\nCONFIG_ARM64_BTI_KERNEL=y\n")
	lab.Equal(t, "findings", findingsOf(program), []string{"bti f"})
}

func TestEretOfAnAlternativeSitsInItsFunction(t *testing.T) {
	f := assemble(t, "# arch arm64\nCODE exit\nnop\nALT\nnop\nELSE_\neret\nDONE\nret\nEND exit\nBARE later")
	lab.Equal(t, "machine", f.program.Machine, elf.EM_AARCH64)
	found := f.program.Check()[0]
	lab.Equal(t, "place", fmt.Sprint(found.Symbol, "+", found.Offset), "exit+4")
	lab.Equal(t, "kind", found.At.Kind(), objcheck.ExceptionReturn)
}
