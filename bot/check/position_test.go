package check

import (
	"testing"

	"kvet/bot/lab"
)

func TestLinesInFileScopeAsm(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.NoFixes = true
	const header = "include/linux/stub.h"
	// Each line that should be named ends in "here".
	for name, text := range map[string]string{
		"after other returns": `asm(".text\n"
			"first: ret; int3\n"
			"second:\n\t"
			"jz 1f\n\t" ASM_RET
			/* "ret\n" */
			"1: retq; int3\n"
			"rep; ret\n" // here
			"nop\n"
			"third: ret; int3\n");`,
		"in the branch that is compiled": `asm(".text\n"
			"entry:\n"
			#ifndef CONFIG_X86_64
			"ret; int3\n"
			#else
			"ret\n" // here
			#endif
			"nop\n");`,
		"an indirect jump": `asm(".text\n"
			"entry: jmp 1f\n"
			"1: jmpq *%rax\n" // here
			"nop\n");`,
		"at the label, if a macro hides the instruction": `#define LEAVE "ret\n"
			const char *message = "ret";
			asm(".text\n"
			"entry:\n" // here
			"ret; int3\n" LEAVE "nop\n");`,
		"at a macro that writes the label": `#define DEFINE_ASM_FUNC(name, code) asm(".text\n" #name ": " code)
DEFINE_ASM_FUNC(entry, "ret; nop\n"); // here`,
	} {
		text += "\n"
		for file, edits := range map[string]patch{
			inlineC: {lab.Append(inlineC, text)},
			header:  {lab.Append(inlineC, "#include <linux/stub.h>\n"), lab.Create(header, text)},
		} {
			t.Run(name+" of "+file, func(t *testing.T) {
				r := b.review(t, nil, edits)
				found := 0
				for _, f := range r.Findings {
					if f.Object != "" {
						found++
						lab.Equal(t, "file", f.File, file)
						lab.Contains(t, f.Source, "// here")
					}
				}
				lab.Equal(t, "there are findings", found > 0, true)
			})
		}
	}
}
