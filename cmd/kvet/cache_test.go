package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// Each change moves a ret in or out of the code by another route, without touching its source. A warm
// cache must then say what an empty one says.
func TestCachedAndUncachedAgree(t *testing.T) {
	t.Parallel() // most of it runs on one core
	r, dir := probeKernel(t), t.TempDir()
	gcc, err := exec.LookPath("gcc")
	lab.Must(t, err)
	compiler := func(flag string) {
		lab.Must(t, os.Chmod(lab.Write(t, dir+"/bin/cc-under-test", fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", gcc, flag)), 0o755))
	}
	compiler("")
	source := "#include <asm/asm-offsets.h>\n#include <linux/probe.h>\n#ifdef PATCHED\n"
	for _, route := range []string{"BY_HEADER", "BY_SHADOW", "BY_FLAG", "CONFIG_BY_DEFAULT", "BY_OFFSETS", "BY_COMPILER"} {
		source += fmt.Sprintf("#ifdef %s\n%s_ret: ret\n#endif\n", route, strings.ToLower(route))
	}
	base := r.Commit("master", "routes", lab.Append(asmFile, source+"#endif\n"), lab.Create("include/linux/probe.h", "\n"),
		lab.Append("arch/x86/Kconfig.debug", "config BY_DEFAULT\n\tbool\n\tdefault n\n"))
	changes := []patch{
		{lab.Append("include/linux/probe.h", "#define BY_HEADER\n")},
		{lab.Create("arch/x86/include/linux/probe.h", "#include_next <linux/probe.h>\n#define BY_SHADOW\n")},
		{lab.Append(makefile, "AFLAGS_probe_64.o += -DBY_FLAG\n")},
		{lab.Replace("arch/x86/Kconfig.debug", `(BY_DEFAULT\n\tbool\n\tdefault) n`, "$1 y")},
		{lab.Replace("arch/x86/kernel/asm-offsets.c", `^\tBLANK\(\);`, "\tDEFINE(BY_OFFSETS, 1);")},
		nil,
	}
	rand.New(rand.NewPCG(5, 6)).Shuffle(len(changes), func(a, b int) { changes[a], changes[b] = changes[b], changes[a] })
	build := []string{"--targets", "none", "--kconfig", "allnoconfig", "--make", "CC=" + dir + "/bin/cc-under-test"}
	symbols := func(cache string) []string {
		tip := r.Commit(base, "patch", lab.Replace(asmFile, `^#ifdef PATCHED`, "#define PATCHED\n$0"))
		var found []string
		args := append([]string{"check", "--cache", cache, "--format", "json", "--no-fix", "--rules", "sls", base + ".." + tip}, build...)
		for _, f := range reportOf(t, lab.Kvet(t, r.Dir, args...)).Findings {
			found = append(found, f.Symbol)
		}
		return found
	}
	warm, cold := dir+"/warm", dir+"/cold"
	lab.Contains(t, lab.Kvet(t, r.Dir, append([]string{"warm", "--cache", warm, base}, build...)...).Stdout, "ready: "+base[:12], "allnoconfig")
	lab.Contains(t, lab.Kvet(t, "", "cache", "--cache", warm).Stdout, "index (2)", "prepared (1)")
	lab.Equal(t, "before any change", len(symbols(warm)), 0)
	lab.Contains(t, lab.Kvet(t, "", "cache", "--cache", warm).Stdout, "index (2)", "prepared (1)")
	for _, shared := range []string{"index", "checkouts"} { // these hold nothing that was built
		lab.Must(t, os.MkdirAll(cold, 0o755))
		lab.Must(t, os.Symlink(filepath.Join(warm, shared), filepath.Join(cold, shared)))
	}
	var last []string
	for n, edits := range changes {
		if edits == nil {
			compiler("-DBY_COMPILER")
		} else {
			base = r.Commit(base, "change", edits...)
		}
		for _, built := range []string{"prepared", "plans", "objects", "summaries"} {
			lab.Must(t, os.RemoveAll(filepath.Join(cold, built)))
		}
		last = symbols(warm)
		if uncached := symbols(cold); len(last) != n+1 || !slices.Equal(last, uncached) {
			t.Fatalf("after change %d: cached %v, uncached %v", n+1, last, uncached)
		}
	}

	lab.Contains(t, lab.Kvet(t, "", "cache", "--cache", warm).Stdout, "checkouts (1)", "objects (")
	lab.Write(t, warm+"/objects/notes", "mine")
	lab.Contains(t, lab.Kvet(t, "", "cache", "prune", "--cache", warm, "--size", "200MB").Stdout, "freed")
	lab.Equal(t, "after pruning", fmt.Sprint(symbols(warm), lab.Read(t, warm+"/objects/notes")), fmt.Sprint(last, "mine"))
}

func TestMovedBaseCompilesOnlyWhatChanged(t *testing.T) {
	r := probeKernel(t)
	unique := "/* " + t.TempDir() + " */\n"
	compiled := func(base string) int {
		return reportOf(t, runCheck(t, r.Dir, base+".."+r.Commit(base, "a", lab.Append(asmFile, unique), lab.Append(cFile, unique)))).Compiled
	}
	compiled("master")
	lab.Equal(t, "again", compiled("master"), 0)
	moved := r.Commit("master", "a day", lab.Append(header, unique), lab.Append(makefile, "obj-n += other.o\n"), lab.Append("kernel/fork.c", unique))
	lab.Equal(t, "the header's one user, before and after", compiled(moved), 2)
}

// The patches are compiled side by side from one checkout. Each must still see its own source and header,
// and no object may be compiled twice.
func TestPatchesCompiledAheadSeeTheirOwnFiles(t *testing.T) {
	r := probeKernel(t)
	unique := "/* " + t.TempDir() + " */\n"
	const driver = "drivers/misc/probe.S"
	// The kernel goes on using the return thunk, so there is no need to compile its definition.
	const returns = "void probe_returns(void);\nvoid probe_returns(void) {}\n"
	base := r.Commit("master", "base", lab.Append(asmFile, unique), lab.Append(cFile, unique+returns),
		lab.Create(driver, unique), lab.Append("drivers/misc/Makefile", "obj-y += probe.o\n"))
	tip := r.Commits(base,
		patch{lab.Replace(asmFile, "nop", "nop; nop")},
		patch{bareReturn, lab.Append(driver, "nop\n")},
		patch{lab.Replace(header, "ASM_RET", `"ret"`), lab.Append(cFile, "int probe_three;\n")},
		patch{lab.Replace(asmFile, `\tret$`, "\tRET; nop")},
		patch{lab.Create("arch/x86/kernel/probe.inc", "ret\n"), lab.Append(driver, "#include \"../../arch/x86/kernel/probe.inc\"\n")},
		patch{lab.Replace(header, `"ret"`, "ASM_RET"), lab.Append(cFile, "int probe_six;\n")},
	)
	report := reportOf(t, runCheck(t, r.Dir, "--no-fix", "-j", "4", base+".."+tip))
	lab.Equal(t, "verdict", digest(report), strings.Join([]string{
		bareReturnAt(2, "probe_64.S:6", " fixed by 4"), bareReturnAt(3, "probe.c:3", " fixed by 6"), bareReturnAt(5, "probe.inc:1", ""),
		"5 warning objtool probe.inc:1",
	}, "; "))
	lab.Equal(t, "objects", report.Objects, 3)
	lab.Equal(t, "versions of the three sources", report.Compiled, 4+3+3)
}
