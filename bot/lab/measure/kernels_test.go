//go:build measure

package measure

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"kvet/bot/cli/objects"
	"kvet/bot/lab"
	"kvet/objcheck"
	"kvet/rules"
)

// TestWholeKernels builds unmodified kernels, or reuses earlier builds, and wants no finding in them.
func TestWholeKernels(t *testing.T) {
	skipUnless(t, "x86")
	t.Setenv("PATH", "/usr/lib/llvm-19/bin:"+os.Getenv("PATH"))
	var rows []string
	for _, version := range kernelVersions(t) {
		source := lab.Run(t, "", lab.Project("testdata/kernel.sh"), version)
		for _, name := range []string{"defconfig-gcc", "allmodconfig-gcc", "allmodconfig-clang"} {
			t.Run(name+"-"+version, func(t *testing.T) {
				k := kernelBuild{source: source, out: lab.Dir(t, name+"-"+version)}
				built := buildOnce(t, name, k)
				checkLinks(t, k)
				rows = append(rows, fmt.Sprintf("| %s | %s | %s |", version, name, checkBuild(t, built)))
			})
		}
	}
	fmt.Println("| Kernel | Build | Objects | Instructions | Findings | Boundaries unlike objdump's |\n|---|---|--:|--:|--:|--:|")
	fmt.Println(strings.Join(rows, "\n"))
}

func kernelVersions(t *testing.T) []string {
	versions := strings.Fields(setting("VERSIONS", lab.Run(t, "", lab.Project("testdata/kernel.sh"), "--list")))
	if len(versions) == 0 {
		t.Fatal("there is no kernel source; run: make deps")
	}
	return versions
}

// buildOnce returns the file or directory to check. A build that was interrupted goes on where it stopped.
func buildOnce(t *testing.T, name string, k kernelBuild) string {
	config, compiler, _ := strings.Cut(name, "-")
	if compiler == "clang" {
		k.variables = []string{"LLVM=1"}
	}
	// Kbuild does not descend from arch/x86 into its lib, pci and power, and most assembly for ciphers is in lib/crypto.
	targets := []string{"arch/x86/", "arch/x86/lib/", "arch/x86/pci/", "arch/x86/power/", "lib/crypto/"}
	built := k.out
	if config == "defconfig" {
		targets = []string{"vmlinux", "modules"}
		built = k.out + "/vmlinux.o"
	}
	stamp := k.out + "/built"
	if exists(stamp) {
		return built
	}
	if config == "defconfig" {
		defconfig(t, k.source, k.out)
	} else {
		k.allmodconfig(t)
	}
	k.make(t, targets...)
	lab.Write(t, stamp, "")
	return built
}

// checkBuild returns the figures for the table.
func checkBuild(t *testing.T, path string) string {
	build, err := objects.Load([]string{path})
	lab.Must(t, err)
	report, err := objects.Check{}.Run(build)
	lab.Must(t, err)
	lab.Equal(t, "mitigations", report.Mitigations, []string{"ibt", "sls", "rethunk", "retpoline"})
	for _, f := range report.Findings {
		unexpected(t, f)
	}
	for _, o := range build.Program.Objects {
		for _, gap := range o.Gaps {
			t.Errorf("%s: %s", o.Name, gap)
		}
	}
	count, unlike := compareBoundaries(t, build.Program.Objects)
	return fmt.Sprintf("%d | %d | %d | %d", report.Objects, count, len(report.Findings), unlike)
}

// unexpected fails the test, except for a pointer to untyped assembly whose calls the compiler has made direct.
// That neither crashes nor breaks a build, so a kernel may have it.
func unexpected(t *testing.T, f rules.Finding) {
	t.Logf("%s: %s+%#x: %s: %s [%s]", f.Object, f.Symbol, f.Offset, f.Severity, f.Message, f.Rule)
	inlined := f.Rule == "cfi" && strings.Contains(f.Advice, "make the calls direct")
	if !inlined || f.Severity == rules.Error {
		t.Fail()
	}
}

// compareBoundaries has objdump sweep all the code in one go, with nops between the sections.
func compareBoundaries(t *testing.T, all []*objcheck.Object) (count, unlike int) {
	const nop, padding = 0x90, 16
	var code []byte
	var ours []bool
	for _, o := range all {
		for _, s := range o.Sections {
			if !s.Code {
				continue
			}
			data := slices.Clone(s.Data)
			for at := range data {
				starts := objcheck.Addr{Section: s, Offset: at}.Kind() != 0
				ours = append(ours, starts)
				if starts {
					count++
					spareObjdump(data[at:])
				}
			}
			code = append(code, data...)
			code = append(code, slices.Repeat([]byte{nop}, padding)...)
			ours = append(ours, slices.Repeat([]bool{true}, padding)...)
		}
	}
	theirs := make([]bool, len(code))
	lab.Objdump(t, code, func(offset int, _ string) { theirs[offset] = true })
	for at := range code {
		if ours[at] == theirs[at] {
			continue
		}
		unlike++
		if unlike <= 10 {
			t.Errorf("objdump %v, kvet %v at the ninth byte of %x", theirs[at], ours[at], code[max(0, at-8):at+8])
		}
	}
	return count, unlike
}

// spareObjdump replaces an instruction that objdump 2.40 misreads with another of the same length.
func spareObjdump(insn []byte) {
	switch {
	case len(insn) > 3 && string(insn[:3]) == "\xf2\x0f\x00" && insn[3]>>3&7 == 6: // lkgs
		insn[3] &^= 0x38
	case bytes.HasPrefix(insn, []byte("\xf2\x0f\x01\xfd")): // rmpread
		insn[3] = 0xfe
	case insn[0] == 0x9b: // fwait, which it joins to the next instruction
		insn[0] = 0x90
	case insn[0] == 0xea: // the far jump of 32-bit code
		copy(insn, "\x0f\x1f\x80")
	}
}
