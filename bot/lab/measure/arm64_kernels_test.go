//go:build measure

package measure

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kvet/bot/cli/objects"
	"kvet/bot/lab"
	"kvet/objcheck"
	"kvet/rules"
)

// skipUnless leaves out the part of a measurement whose architecture ARCHES does not list.
func skipUnless(t *testing.T, arch string) {
	if !slices.Contains(strings.Fields(setting("ARCHES", arch)), arch) {
		t.Skip("ARCHES does not have " + arch)
	}
}

// TestWholeKernelsARM64 wants no error in arch/arm64, and no warning but those that are true of the shipped source.
func TestWholeKernelsARM64(t *testing.T) {
	skipUnless(t, "arm64")
	var rows []string
	for _, version := range kernelVersions(t) {
		source := lab.Run(t, "", lab.Project("testdata/kernel.sh"), version)
		for _, compiler := range []string{"gcc", "clang"} {
			t.Run(compiler+"-"+version, func(t *testing.T) {
				k := arm64Build(t, source, version, compiler)
				rows = append(rows, fmt.Sprintf("| %s | %s | %s |", version, compiler, checkARM64(t, k)))
			})
		}
	}
	fmt.Println("| Kernel | Compiler | Objects | Instructions | Errors | `bti` | `sls` | `cfi` | Branches unlike objdump's |\n|---|---|--:|--:|--:|--:|--:|--:|--:|")
	fmt.Println(strings.Join(rows, "\n"))
}

// arm64Build returns a build of arch/arm64 and of the code that has most pointers into its assembly. It is made once.
func arm64Build(t *testing.T, source, version, compiler string) kernelBuild {
	k := kernelBuild{source: source, out: lab.Dir(t, "arm64-"+compiler+"-"+version)}
	k.variables = []string{"ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"}
	if compiler == "clang" {
		k.variables = []string{"ARCH=arm64", "LLVM=-19"}
	}
	stamp := k.out + "/built"
	if exists(stamp) {
		return k
	}
	k.allmodconfig(t)
	k.make(t, "arch/arm64/", "arch/arm64/lib/", "lib/crypto/", "kernel/trace/ftrace.o", "kernel/trace/fgraph.o", "kernel/trace/trace.o")
	lab.Write(t, stamp, "")
	return k
}

// checkARM64 returns the figures for the table.
func checkARM64(t *testing.T, k kernelBuild) string {
	build, err := objects.Load([]string{k.out, k.out + "/kernel/trace/ftrace.o", k.out + "/kernel/trace/fgraph.o"})
	lab.Must(t, err)
	report, err := objects.Check{}.Run(build)
	lab.Must(t, err)
	errors, warnings := 0, map[string]int{}
	for _, f := range report.Findings {
		t.Logf("%s: %s+%#x: %s: %s [%s]", f.Object, f.Symbol, f.Offset, f.Severity, f.Message, f.Rule)
		if f.Severity == rules.Error {
			errors++
		} else {
			warnings[f.Rule]++
		}
		// The test module for relocations does call untyped assembly through pointers.
		if f.Rule != "sls" && (f.Rule != "cfi" || !strings.Contains(f.Object, "reloc_test")) {
			t.Fail()
		}
	}
	lab.Equal(t, "errors", errors, 0)
	count, unlike, bareErets := compareBranches(t, build.Program.Objects)
	lab.Equal(t, "erets without a barrier, against objdump's", warnings["sls"], bareErets)
	return fmt.Sprintf("%d | %d | %d | %d | %d | %d | %d", report.Objects, count, errors, warnings["bti"], warnings["sls"], warnings["cfi"], unlike)
}

// compareBranches has objdump name all instructions in one go, and counts those whose kind is another than kvet's.
func compareBranches(t *testing.T, all []*objcheck.Object) (count, unlike, bareErets int) {
	var code []byte
	var ours []objcheck.Insn
	for _, o := range all {
		for i := range o.Insns() {
			code = append(code, i.Section.Data[i.Offset:][:i.Len()]...)
			ours = append(ours, i)
		}
	}
	kinds := map[string]objcheck.Kind{
		"b": objcheck.Jump, "bl": objcheck.Call, "br": objcheck.IndirectJump, "blr": objcheck.IndirectCall, "ret": objcheck.Return,
		"eret": objcheck.ExceptionReturn, "nop": objcheck.Nop, "brk": objcheck.Stop, "hlt": objcheck.Stop, "udf": objcheck.Stop,
		"b.": objcheck.CondJump, "cbz": objcheck.CondJump, "cbnz": objcheck.CondJump, "tbz": objcheck.CondJump, "tbnz": objcheck.CondJump,
	}
	var mnemonics []string
	lab.ObjdumpARM64(t, code, func(_ int, text string) { mnemonics = append(mnemonics, strings.Fields(text)[0]) })
	lab.Equal(t, "instructions that objdump lists", len(mnemonics), len(ours))
	for n, mnemonic := range mnemonics {
		theirs, branches := kinds[strings.SplitAfter(mnemonic, ".")[0]]
		if !branches {
			theirs = objcheck.Plain
		}
		if theirs != ours[n].Kind {
			unlike++
			t.Errorf("%s: %s: objdump has %s", ours[n].Section.Object.Name, ours[n].Addr, mnemonic)
		}
	}
	return len(ours), unlike, countBareErets(mnemonics)
}

func countBareErets(mnemonics []string) int {
	text := " " + strings.Join(mnemonics, "  ") + " "
	return strings.Count(text, " eret ") - strings.Count(text, " eret  sb ") - strings.Count(text, " eret  dsb  isb ")
}
