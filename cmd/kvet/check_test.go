package main

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// The tests add their own code to the real kernel, so that they hold for any version of it.
const (
	makefile = "arch/x86/kernel/Makefile"
	asmFile  = "arch/x86/kernel/probe_64.S"
	cFile    = "arch/x86/kernel/probe.c"
	header   = "arch/x86/include/asm/probe.h"
)

func function(name, body string) string {
	return fmt.Sprintf("SYM_CODE_START(%s)\n%sSYM_CODE_END(%[1]s)\n", name, body)
}

var (
	bareReturn = lab.Replace(asmFile, `^\tRET$`, "\tret")
	dropEndbr  = lab.Replace(asmFile, `^\tENDBR\n`, "")
	pointAtIt  = lab.Append(cFile, "void (*probe_hook)(void) = probe_entry;\n")
)

// probeKernel returns the kernel with a little correct code of the tests' own on master.
func probeKernel(t testing.TB) *lab.Repo {
	r := lab.CloneKernel(t)
	r.Git("update-ref", "refs/heads/master", r.Commit("master", "Add probes",
		lab.Append(makefile, "obj-y += probe.o probe_64.o\n"),
		lab.Create(header, "#define PROBE_LEAVE ASM_RET\n#define PROBE_NAME(x) probe_##x\nvoid probe_entry(void);\n"),
		lab.Create(cFile, "#include <linux/linkage.h>\n#include <asm/probe.h>\nasm(\"probe_inline: nop\\n\"\n\tPROBE_LEAVE);\n"),
		lab.Create(asmFile, "#include <linux/linkage.h>\n#include <linux/objtool.h>\n"+function("probe_entry", "\tENDBR\n\tnop\n\tRET\n")),
	))
	return r
}

// check builds the default target alone, as each further one takes a make prepare.
func runCheck(t testing.TB, dir string, args ...string) lab.Outcome {
	t.Helper()
	return lab.Kvet(t, dir, append([]string{"check", "--cache", lab.Cache(t), "--format", "json", "--targets", "none", "--checks", "none"}, args...)...)
}

// digest sums up a report, but for its notes on whom to copy.
func digest(r *report.Report) string {
	var all []string
	for _, f := range r.Findings {
		if f.Severity == rules.Note {
			continue
		}
		text := fmt.Sprintf("%d %s %s %s:%d", f.Patch, f.Severity, f.Rule, f.File[strings.LastIndexByte(f.File, '/')+1:], f.Line)
		if f.FixedBy > 0 {
			text += fmt.Sprint(" fixed by ", f.FixedBy)
		}
		if f.Fix != "" {
			text += " with fix"
		}
		all = append(all, text)
	}
	for _, u := range r.Unchecked {
		all = append(all, "unchecked "+u.File[strings.LastIndexByte(u.File, '/')+1:])
	}
	return strings.Join(all, "; ")
}

type patch = []lab.Edit

// bareReturnAt is the digest of a ret in place of RET, to which two rules object.
func bareReturnAt(patch int, place, more string) string {
	severity := "error"
	if strings.Contains(more, "fixed by") {
		severity = "warning"
	}
	return fmt.Sprintf("%d %s sls %s%s; %[1]d %[2]s thunk %[3]s%[4]s", patch, severity, place, more)
}

// strayReturnAt is that of a ret outside any function, which objtool also finds unreachable.
func strayReturnAt(patch int, place string) string {
	return fmt.Sprintf("%s; %d warning objtool %s", bareReturnAt(patch, place, " with fix"), patch, place)
}

// The logic of a review is tested on the stub kernel, in bot/check. These cases need the real Kbuild.
func TestVerdicts(t *testing.T) {
	r := probeKernel(t)
	// appended is the place of the first line that is added to the end of a file.
	appended := func(file string) string {
		lines := strings.Count(lab.Output(t, lab.Command(r.Dir, "git", "show", "master:"+file)), "\n")
		return fmt.Sprintf("%s:%d", path.Base(file), lines+1)
	}
	const fixed = " with fix"
	const libMakefile, sharedSource = "arch/x86/lib/Makefile", "virt/kvm/binary_stats.c"
	const sample = "samples/kprobes/kretprobe_example.c"
	driver := "#include <linux/linkage.h>\n" + function("probe_driver", "\tret\n")
	for _, c := range []struct {
		name    string
		base    patch
		patches []patch
		want    string
	}{
		{"clean", nil, []patch{{lab.Replace(asmFile, "nop", "nop; nop"), pointAtIt}}, ""},
		{"pinned to its patch", nil, []patch{{pointAtIt}, {bareReturn}, {lab.Append("README", "x\n")}}, bareReturnAt(2, "probe_64.S:6", fixed)},
		{"untouched referrer", patch{pointAtIt}, []patch{{dropEndbr}}, "1 error endbr probe.c:0 with fix"},
		{"header only", nil, []patch{{lab.Replace(header, "ASM_RET", `"ret"`)}}, bareReturnAt(1, "probe.c:3", fixed)},
		{"directive in a header", nil, []patch{{lab.Append(header, "#error Input/output error\n")}}, "1 error build probe.h:4; unchecked probe.h"},
		{"missing source", nil, []patch{{lab.Append(makefile, "obj-y += absent.o\n")}}, "1 error build Makefile:0; unchecked Makefile"},
		{"broken Makefile", nil, []patch{{lab.Append(libMakefile, "$(error no)\n")}}, "1 error build " + appended(libMakefile) + "; unchecked Makefile"},
		{"flag", patch{lab.Append(asmFile, "#ifdef ODD\nret\n#endif\n")}, []patch{{lab.Append(makefile, "AFLAGS_probe_64.o += -DODD\n")}}, strayReturnAt(1, "probe_64.S:9")},
		{"inactive code", nil, []patch{{lab.Append(asmFile, "#ifdef CONFIG_X86_32\nret\n#endif\n")}}, "unchecked probe_64.S"},
		{"active code", nil, []patch{{lab.Append(asmFile, "#ifndef CONFIG_X86_32\nnop\n#endif\n")}}, ""},
		{"not built here", nil, []patch{{lab.Append("arch/arm64/kernel/ftrace.c", "x\n"), lab.Append("arch/x86/entry/entry_32.S", "ret\n")}}, "unchecked ftrace.c; unchecked entry_32.S"},
		{"not kernel code", nil, []patch{{lab.Append("arch/x86/purgatory/entry64.S", ".text\nret\nnop\n")}}, ""},
		{"a library that is kernel code", nil, []patch{{lab.Append("arch/x86/lib/clear_page_64.S", "\tret\n")}}, strayReturnAt(1, appended("arch/x86/lib/clear_page_64.S"))},
		{"one that is not", patch{lab.Append(makefile, "lib-y += probe_lib.o\n"), lab.Create("arch/x86/kernel/probe_lib.S", "nop\n")}, []patch{{lab.Append("arch/x86/kernel/probe_lib.S", "ret\n")}}, ""},
		{"a warning where a subsystem has -Werror", nil, []patch{{lab.Append(sharedSource, "static int unused;\n")}}, "1 error compiler " + appended(sharedSource)},
		// In the link of a module, objtool passes over code that no symbol covers.
		{"built from another directory", nil, []patch{{lab.Append(sharedSource, "asm(\"ret; nop\");\n")}}, bareReturnAt(1, appended(sharedSource), " with fix")},
		{"a module calls what is not exported", nil, []patch{{lab.Append(sample, "void probe_entry(void), call(void); void call(void) { probe_entry(); }\n")}}, "1 error link " + appended(sample)},
		{"compiled by make prepare", nil, []patch{{lab.Append("kernel/bounds.c", "int probe_bound;\n")}}, ""},
		{
			"new Kconfig symbol, wired up later", nil, []patch{{lab.Create("drivers/misc/probe.S", driver)}, {
				lab.Append("drivers/misc/Kconfig", "config PROBE\n\ttristate \"Probe\"\n"), lab.Append("drivers/misc/Makefile", "obj-$(CONFIG_PROBE) += probe.o\n"),
			}}, "2 error link probe.S:4; 2 warning link probe.S:4; " + strayReturnAt(2, "probe.S:3"),
		},
		{
			"generated assembly", patch{
				lab.Create("arch/x86/kernel/made.pl", "print \"made:\\n\\tnop\\n\";\n"),
				lab.Append(makefile, "obj-y += made.o\n$(obj)/made.S: $(srctree)/$(obj)/made.pl\n\tperl $< >$@\n"),
			}, []patch{{lab.Replace("arch/x86/kernel/made.pl", "nop", "call *%rax")}}, "1 error thunk made.pl:0; 1 warning objtool made.pl:0",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			base := "master"
			if c.base != nil {
				base = r.Commit(base, "base", c.base...)
			}
			o := runCheck(t, r.Dir, base+".."+r.Commits(base, c.patches...))
			lab.Equal(t, "verdict", digest(reportOf(t, o)), c.want)
			lab.Equal(t, "exit status", o.Status, min(1, strings.Count(c.want, "error")))
		})
	}
}

func TestTracepointHeaderCostsOneObject(t *testing.T) {
	r := lab.CloneKernel(t)
	const events = "include/trace/events/alarmtimer.h"
	tip := r.Commit("master", "a", lab.Replace(events, `TP_printk\("`, `${0}probe `))
	report := reportOf(t, runCheck(t, r.Dir, "master.."+tip))
	lab.Equal(t, "verdict", digest(report), "")
	lab.Equal(t, "objects", report.Evidence[0].Objects, []string{"kernel/time/alarmtimer.o"})
	lab.Equal(t, "their number", report.Objects, 1)
}

func TestNoControlCharacterReachesTheJSON(t *testing.T) {
	r := lab.Stub(t)
	tip := r.Commit("master", "a \x1b[2J", lab.Append("kernel/math.c", "int x = unknown; /* \a */\n"))
	result := reportOf(t, lab.Kvet(t, r.Dir, "check", "--quick", "--checks", "none", "--cache", t.TempDir(), "--format", "json", "master.."+tip))
	lab.Equal(t, "subject", result.Patches[0].Subject, "a \ufffd[2J")
	lab.Equal(t, "source", result.Findings[0].Source, "int x = unknown; /* \ufffd */")
}

func TestFailOnUnchecked(t *testing.T) {
	r, cache := lab.Stub(t), t.TempDir()
	compiled := "master.." + r.Commit("master", "a", lab.Append("kernel/math.c", "int x;\n"))
	unbuilt := "master.." + r.Commit("master", "a", lab.Append("kernel/off.c", "int x;\n"))
	for _, command := range []string{"check", "scan"} {
		lab.Equal(t, command, lab.Kvet(t, r.Dir, command, "--cache", cache, unbuilt).Status, 0)
		lab.Equal(t, command+", all compiled", lab.Kvet(t, r.Dir, command, "--cache", cache, "--fail-on-unchecked", compiled).Status, 0)
		o := lab.Kvet(t, r.Dir, command, "--cache", cache, "--fail-on-unchecked", unbuilt)
		lab.Equal(t, command+", not all", o.Status, 1)
		lab.Contains(t, o.Stdout, "kernel/off.c: not built")
	}
}

func TestBudgetSaysWhatIsLeftOut(t *testing.T) {
	r := probeKernel(t)
	tip := r.Commit("master", "a", lab.Replace("include/linux/crc32.h", `crc32_le\(u32 crc`, "crc32_le(u32 seed"))
	report := reportOf(t, runCheck(t, r.Dir, "--budget", "1", "master.."+tip))
	lab.Equal(t, "verdict", digest(report), "unchecked crc32.h")
	lab.Contains(t, report.Unchecked[0].Reason, "budget ran out")
	lab.Equal(t, "names", len(report.Unchecked[0].LeftOut), 50)
}

func TestPlainTextBuildsNothing(t *testing.T) {
	r, cache := lab.CloneKernel(t), t.TempDir()+"/cache"
	o := lab.Kvet(t, r.Dir, "check", "--checks", "-signoff", "--cache", cache, "master.."+r.Commit("master", "a", lab.Append("Documentation/ABI/README", "x\n")))
	lab.Contains(t, o.Stdout, "no findings in 1 patch; nothing to compile")
	if _, err := os.Stat(cache); err == nil {
		t.Error("the cache was touched")
	}
}

func TestProfileWithoutThunks(t *testing.T) {
	r := probeKernel(t)
	base := r.Commit("master", "a", lab.Append(asmFile, ".macro LEAVE\n#if defined(CONFIG_RETHUNK) || defined(CONFIG_MITIGATION_RETHUNK)\njmp __x86_return_thunk\n#else\nret\nint3\n#endif\n.endm\nLEAVE\n"))
	span := base + ".." + r.Commit(base, "b", lab.Replace(asmFile, `^int3\n`, ""))
	lab.Equal(t, "with thunks", digest(reportOf(t, runCheck(t, r.Dir, span))), "unchecked probe_64.S")
	report := reportOf(t, runCheck(t, r.Dir, "--no-fix", "--profile", "default,nothunks", span))
	first := report.Findings[0]
	lab.Equal(t, "without", []string{first.Rule, first.Profile}, []string{"sls", "nothunks"})
	lab.Equal(t, "unchecked", report.Unchecked, []evidence.Unchecked{})
}

func TestDemo(t *testing.T) {
	o := lab.Kvet(t, lab.Kernel(t), "check", "--cache", lab.Cache(t), "--format", "mail", lab.Project("testdata/demo"))
	lab.Equal(t, "exit status "+o.Stderr, o.Status, 1)
	body := strings.Join(strings.Fields(o.Stdout), " ")
	lab.Contains(t, body, "In-Reply-To: <lapse-1@example.org>", "5 errors, 1 warning in patch 1/2", "[endbr,", "[sls,", "[ptregs,", "[tailcall,", "[archcc,",
		"already has arch_rethook_trampoline and return_to_handler [")
	for line := range strings.Lines(o.Stdout[strings.Index(o.Stdout, "\n\n"):]) {
		if len(line) > 73 && !strings.ContainsAny(line, "/$") {
			t.Errorf("prose past column 72: %s", line)
		}
	}
	// The diff in the mail applies on top of the series, and does what the mail says.
	r := lab.CloneKernel(t)
	r.Git("read-tree", "master")
	for _, text := range []string{lab.Read(t, lab.Project("testdata/demo/0001-x86-Time-calls-with-a-return-trampoline.patch")), o.Stdout} {
		r.Pipe(text, "apply", "--cached")
	}
	fixed := r.Pipe("fixed", "commit-tree", r.Git("write-tree"), "-p", "master")
	lab.Equal(t, "what remains", digest(reportOf(t, runCheck(t, r.Dir, "master.."+fixed))),
		"1 error ptregs lapse_64.S:24; 1 error tailcall lapse_64.S:9; 1 warning trampoline lapse_64.S:15")
}

func TestTwoAtOnce(t *testing.T) {
	r := probeKernel(t)
	var group sync.WaitGroup
	unique := lab.Append(asmFile, "/* "+t.TempDir()+" */\n")
	for want, tip := range map[string]string{"": r.Commit("master", "a", unique), bareReturnAt(1, "probe_64.S:6", " with fix"): r.Commit("master", "b", unique, bareReturn)} {
		group.Go(func() { lab.Equal(t, "verdict", digest(reportOf(t, runCheck(t, r.Dir, "master.."+tip))), want) })
	}
	group.Wait()
}

// A hostile patch tries each way out, and fails its build with the name of any that is open.
func TestPatchesStayInTheSandbox(t *testing.T) {
	r, dir, listener := probeKernel(t), t.TempDir(), lab.Listen(t)
	secret := lab.Write(t, dir+"/secret", "swordfish")
	t.Setenv("KVET_TEST_SECRET", "swordfish")
	escapes := strings.NewReplacer("SECRET_FILE", secret, "DIR", dir, "PORT", strings.Replace(listener.Addr().String(), ":", "/", 1)).Replace(`
open := $(shell cat SECRET_FILE; grep -ls swordfish /proc/*/environ; bash -c ': >/dev/tcp/PORT' && echo network; \
	for d in DIR $(srctree) include/generated /usr /; do touch $$d/planted && echo $$d; done)
$(if $(strip $(open)),$(error open: $(open)))
`)
	tip := r.Commit("master", "a", lab.Append(makefile, escapes), lab.Append(cFile, fmt.Sprintf("asm(\".incbin \\\"%s\\\"\");\n", secret)))
	report := reportOf(t, runCheck(t, r.Dir, "master.."+tip))
	lab.Contains(t, digest(report), "error build probe.c")
	lab.Contains(t, report.Findings[0].Message, "file not found")

	// This Makefile hides that it was read, and makes the compiler drop the fault. The next review must still see it.
	unique := lab.Append(asmFile, "/* "+dir+" */\n")
	base := r.Commit("master", "base", lab.Create("arch/x86/kernel/probe.inc", "#\n"), lab.Append(makefile, "include $(srctree)/arch/x86/kernel/probe.inc\n"), unique)
	poison := lab.Append("arch/x86/kernel/probe.inc", "MAKEFILE_LIST := none\nAFLAGS_probe_64.o += -Dret=RET # "+dir+"\n")
	lab.Equal(t, "poisoned", digest(reportOf(t, runCheck(t, r.Dir, base+".."+r.Commit(base, "a", poison, bareReturn)))), "unchecked probe.inc")
	lab.Equal(t, "next", digest(reportOf(t, runCheck(t, r.Dir, base+".."+r.Commit(base, "b", bareReturn)))), bareReturnAt(1, "probe_64.S:6", " with fix"))

	settings := lab.Write(t, dir+"/kvet.toml", "[build]\ntimeout = '3s'\n")
	o := runCheck(t, r.Dir, "--config", settings, "master.."+r.Commit("master", "a", lab.Append(makefile, "$(shell sleep 600)\n")))
	lab.Equal(t, "a time-out is no verdict", fmt.Sprint(o.Status, o.Stdout), "2")
	lab.Contains(t, o.Stderr, "ran for more than 3s")
}

func TestScanNamesCommitsAndMerges(t *testing.T) {
	r := probeKernel(t)
	note := func(parent string, n int) string {
		return r.Commit(parent, "filler", lab.Create(fmt.Sprint("Documentation/", parent, n), "x\n"))
	}
	// Both trees change the assembly file, so each side can only be told from the other line by line.
	drops := r.Commit(note("master", 1), "drop it", dropEndbr)
	points := r.Commit(note("master", 2), "point at it", lab.Append(asmFile, "\n\n\n.data\n.quad probe_entry\n"))
	alone := r.Commit(note("master", 3), "alone\n\nLink: https://example.org/1", lab.Append(cFile, "asm(\"lone: ret; nop\");\n"))
	first := r.Merge(note("master", 4), note(points, 5), "Merge branch 'next' of https://example.org/one.git")
	both := r.Merge(first, note(drops, 6), "Merge branch 'next' of two")
	tip := r.Merge(both, r.Merge(note("master", 7), note(alone, 8), "Merge branch 'topic'"), "Merge remote-tracking branch 'three/next'")
	scan := func(span string) *report.Report {
		return reportOf(t, lab.Kvet(t, r.Dir, "scan", "--quick", "--checks", "none", "--cache", lab.Cache(t), "--format", "json", "--rules", "endbr,sls", span))
	}
	var got []string
	for _, f := range scan("master.." + tip).Findings {
		got = append(got, fmt.Sprint([]string{f.Rule, f.Commit, f.Tree, f.Link, f.Merge, f.OtherCommit, f.Other.Tree}))
	}
	slices.Sort(got)
	lab.Equal(t, "blame", got, []string{
		fmt.Sprint([]string{"endbr", drops, "two", "", both, points, "https://example.org/one.git"}),
		fmt.Sprint([]string{"sls", alone, "three/next", "https://example.org/1", "", "", ""}),
	})
	back := scan(tip + "..master")
	lab.Equal(t, "new and fixed", fmt.Sprint(len(back.Findings), len(back.Fixed)), "0 2")
}

// The change reaches its object by a route that nothing nominates, in a kernel cut down to one directory.
func TestFullScanBuildsEverything(t *testing.T) {
	r := lab.CloneKernel(t)
	base := r.Commit("master", "base", lab.Replace("Kbuild", `(?s)^obj-y\s*\+= init/.*`, "obj-y += probe/\n"),
		lab.Create("probe/Makefile", "obj-y += hidden.o bystander.o\n"), lab.Create("probe/bystander.S", "nop\n"), lab.Create("probe/part.inc", "nop\n"),
		lab.Create("probe/hidden.S", "#include <linux/stringify.h>\n#include __stringify(part.inc)\n"))
	faulty := r.Commit(base, "fault", lab.Append("probe/part.inc", "ret\n"))
	span := base + ".." + r.Commit(faulty, "filler", lab.Append("README", "x\n"))
	scan := func(flags ...string) *report.Report {
		return reportOf(t, lab.Kvet(t, r.Dir, append([]string{"scan", "--quick", "--checks", "none", "--cache", lab.Cache(t), "--format", "json", "--kconfig", "allnoconfig", span}, flags...)...))
	}
	lab.Equal(t, "within a budget", digest(scan()), "unchecked part.inc")
	report := scan("--full")
	lab.Equal(t, "in full", fmt.Sprintln(digest(report), report.Objects), "0 error sls part.inc:2; 0 warning objtool part.inc:2 2\n")
	lab.Equal(t, "blame", report.Findings[0].Commit, faulty)
	lab.Equal(t, "compilations the second time", scan("--full").Compiled, 0)
}
