package check

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/rules"
)

// newBenchChecking runs some checks, on a stub with more in it.
func newBenchChecking(t *testing.T, checks string, base ...lab.Edit) *bench {
	b := newBench(t)
	var err error
	b.Checks, err = targets.ParseChecks(strings.Fields(checks))
	lab.Must(t, err)
	if base != nil {
		b.base = stub.Commit(t, b.base, "tools", base...)
	}
	return b
}

func one(edits ...lab.Edit) []patch { return []patch{edits} }

var withWarnings = patch{
	lab.Create("scripts/Makefile.warn", "ifneq ($(findstring 1,$(KBUILD_EXTRA_WARN)),)\nKBUILD_CFLAGS += -Wunused-const-variable\nelse\n"+
		"KBUILD_CFLAGS += -Wno-unused-but-set-variable -Wno-unused-const-variable\nendif\n"),
	lab.Replace("Makefile", `-O2 -Wall`, "-O2 -Wall -Werror -Wno-unused-but-set-variable -Wno-unused-const-variable"),
}

func TestWarningsOfW1(t *testing.T) {
	t.Parallel()
	const setButUnused = "void idle(void)\n{\n\tint mask;\n\tmask = 1;\n}\n"
	b := newBenchChecking(t, "w=1", withWarnings...)
	b.checkVerdicts(t, []verdictCase{
		{"one that W=1 stops hiding", nil, one(lab.Append(driverC, setButUnused)), "1 warning compiler driver.c:7"},
		{"one that it adds", nil, one(lab.Append(driverC, "static const int spare = 1;\n")), "1 warning compiler driver.c:5"},
		{"an old one", patch{lab.Append(driverC, setButUnused)}, one(lab.Append(driverC, "int spare;\n")), ""},
		{"the real build's is still an error, and is said once", nil, one(lab.Append(driverC, "static int spare;\n")), "1 error compiler driver.c:5"},
		{"so is one that a Makefile turns on", patch{lab.Append("drivers/Makefile", "ccflags-y += -Wunused-but-set-variable\n")},
			one(lab.Append(driverC, setButUnused)), "1 error compiler driver.c:7"},
	})
	onlyWithW1 := patch{lab.Replace("scripts/Makefile.warn", `\+= -Wunused-const-variable`, "$0 -DKBUILD_EXTRA_WARN1")}
	stops := b.review(t, onlyWithW1, patch{lab.Append(driverC, "#ifdef KBUILD_EXTRA_WARN1\n#error only with W=1\n#endif\n")})
	lab.Equal(t, "an error of W=1 alone breaks the build", slices.ContainsFunc(stops.Findings, rules.Finding.IsCompileError), false)

	unknownFlag := patch{lab.Replace("scripts/Makefile.warn", `\+= -Wunused-const-variable`, "$0 -fno-such-flag")}
	newFile := b.review(t, unknownFlag, patch{lab.Create("drivers/more.c", "int more;\n"), lab.Append("drivers/Makefile", "obj-y += more.o\n")})
	lab.Equal(t, "a flag of W=1 alone breaks the build", slices.ContainsFunc(newFile.Findings, rules.Finding.IsCompileError), false)

	r := b.review(t, nil, patch{lab.Append(driverC, setButUnused)})
	lab.Equal(t, "its check", r.Findings[0].Check, "W=1")
	lab.Contains(t, report.Coverage(r), "(also ran W=1)")
}

const documented = "/**\n * struct crate - a crate\n * @size: how large it is\n */\nstruct crate {\n\tint size;\n};\n"

func TestKernelDoc(t *testing.T) {
	t.Parallel()
	b := newBenchChecking(t, "kernel-doc", append(stub.Borrow(t, "tools/docs/kernel-doc", "tools/lib/python"), lab.Append(commonH, documented))...)
	undocumented := lab.Replace(commonH, `^ \* @size.*\n`, "")
	for name, c := range map[string]verdictCase{
		"in a header": {patches: one(undocumented), want: "not described"},
		"an old one":  {base: patch{undocumented}, patches: one(lab.Append(commonH, "extern int spare;\n"))},
		"one that moves": {base: patch{undocumented}, patches: one(
			lab.Replace(commonH, `(?s)/\*\*\n.*`, ""), lab.Append(mathC, undocumented.Apply(documented)),
		)},
		"in a source": {patches: one(lab.Append(mathC, "/**\n * This is no kernel-doc.\n */\nint spare;\n")), want: "isn't a kernel-doc comment"},
	} {
		r := b.review(t, c.base, c.patches...)
		lab.Equal(t, name, len(r.Findings), min(len(c.want), 1))
		lab.Contains(t, report.Text(r, false), c.want, "also ran kernel-doc")
	}
}

func newBenchWithClang(t *testing.T) *bench {
	b := newBenchChecking(t, "clang", lab.Replace("Makefile", `^export CC =`, "export CC ?="), lab.Replace("Makefile", ` -mharden-sls=all`, ""),
		lab.Replace("Makefile", `^export srctree`, "MAKEFLAGS += -R\nCC = gcc\nexport srctree"))
	b.Further = targets.Choice{Auto: true, Excluded: slices.Clone(kbuild.Arches[1:])}
	return b
}

func TestClangsWarnings(t *testing.T) {
	t.Parallel()
	b := newBenchWithClang(t)
	r := b.review(t, nil, patch{lab.Append(driverC, "int both(int a) { if ((a == 1)) return 1; return 0; }\n")})
	r.Findings = slices.DeleteFunc(r.Findings, func(f rules.Finding) bool { return f.Rule != "compiler" })
	lab.Equal(t, "findings", len(r.Findings), 1)
	lab.Equal(t, "its check", r.Findings[0].Check, "clang")
	lab.Contains(t, r.Findings[0].Message, "-Wparentheses-equality")
}

func TestSparse(t *testing.T) {
	if _, err := exec.LookPath("sparse"); err != nil {
		t.Fatal("there is no sparse; make test installs it")
	}
	t.Parallel()
	const iomem = "#ifdef __CHECKER__\n#define __iomem __attribute__((noderef, address_space(__iomem)))\n#else\n#define __iomem\n#endif\n"
	const old = "#include <linux/api.h>\nint first;\nint third;\nstatic int *get(void) { return base; }\nint *(*getter)(void) = get;\n"
	b := newBenchChecking(t, "sparse", append(built(oneC, old), lab.Create(apiH, iomem+"extern int *base;\nextern int *(*getter)(void);\n"))...)
	b.checkVerdicts(t, []verdictCase{
		{"a new one among old ones", nil, one(lab.Replace(oneC, `^int third`, "int second;\nint third")), "1 warning sparse one.c:3"},
		{"none that is new", nil, one(lab.Replace(oneC, `^int third`, "extern int more;\nint third")), ""},
		{"a user of a header's annotation", nil, one(lab.Replace(apiH, `int \*base`, "int __iomem *base")), "1 warning sparse one.c:4"},
		{"a repair in the series", nil, []patch{{lab.Append(oneC, "int late;\n")}, {lab.Append(apiH, "extern int late;\n"), lab.Append(oneC, "/* */\n")}},
			"1 warning sparse one.c:6 fixed by 2"},
	})
	declared := append(built(twoC, "#include <linux/api.h>\nint other;\n"), lab.Append(apiH, "extern int first;\nextern int other;\n"))
	r := b.review(t, declared, patch{lab.Replace(apiH, `^extern int first;\nextern int other;\n`, "")})
	lab.Contains(t, report.Text(r, false), "symbol 'first' was not declared", "symbol 'other' was not declared")

	r = b.review(t, patch{lab.Create("scripts/checker-valid.sh", "echo 0\n")}, patch{lab.Append(oneC, "int late;\n")})
	lab.Contains(t, report.Coverage(r), "sparse did not run, as it is too old")
	lab.Equal(t, "it reads as clean", strings.Contains(report.Coverage(r), "nothing left out"), false)
}

const faultyPage = ":orphan:\n\nA page\n======\n\nWith *half of it.\n"

func TestPages(t *testing.T) {
	t.Parallel()
	const index, first, second = "Documentation/index.rst", "Documentation/first.rst", "Documentation/second.rst"
	const sysfsA = "Documentation/ABI/testing/sysfs-a"
	entry := func(name string) string { return "\nWhat:\t\t/sys/" + name + "\nDescription:\tA file.\n" }
	base := append(stub.Borrow(t, "Documentation/conf.py", "Documentation/sphinx", "Documentation/images", "tools/docs/kernel-doc", "tools/lib/python", "tools/net/ynl/pyynl/lib"),
		lab.Create(index, "Index\n=====\n\n.. toctree::\n\n   first\n   second\n"),
		lab.Create(first, ".. _first-label:\n\nFirst\n=====\n\n.. kernel-doc:: include/linux/common.h\n"),
		lab.Create(second, "Second\n======\n\nSee :ref:`first-label`.\n"),
		lab.Append(commonH, documented))
	b := newBenchChecking(t, "docs", base...)
	var err error
	b.Build.Box, err = sandbox.New(t.Context(), sandbox.DefaultLimits)
	lab.Must(t, err)
	b.checkVerdicts(t, []verdictCase{
		{"sound references to other pages", nil, one(lab.Append(second, "\nAnd :doc:`first`.\n")), ""},
		{"and to the ABI", patch{lab.Create("Documentation/ABI/testing/sysfs-a", "What:\t/sys/a\nDescription:\tA file.\n\nWhat:\t/sys/a\nDescription:\tAn old fault.\n")},
			one(lab.Append(second, "\nAnd Documentation/ABI/testing/sysfs-a.\n")), ""},
		{"one to an ABI that there is not", nil, one(lab.Append(second, "\nAnd Documentation/ABI/testing/sysfs-b.\n")), "1 warning docs second.rst:0"},
		{"a sound entry of the ABI", patch{lab.Create(sysfsA, entry("a"))}, one(lab.Append(sysfsA, entry("b")+"\t\tSee "+sysfsA+" and "+second+".\n")), ""},
		{"one with faulty markup", patch{lab.Create(sysfsA, entry("a"))}, one(lab.Append(sysfsA, entry("b")+"\t\tWith *half of it.\n")), "1 warning docs sysfs-a:5"},
		{"one that another file has", patch{lab.Create(sysfsA, entry("a"))}, one(lab.Create(sysfsA+"2", entry("a"))), "1 warning docs sysfs-a2:2"},
		{"one above such a one", patch{lab.Create(sysfsA, entry("a")), lab.Create(sysfsA+"2", entry("a"))}, one(lab.Create(sysfsA, entry("b")+entry("a"))), ""},
		{"a file of the ABI that goes", patch{lab.Create(sysfsA, entry("a")), lab.Append(second, "\nAnd "+sysfsA+".\n")}, one(lab.Create(sysfsA, "")), "1 warning docs second.rst:0"},
		{"and to a comment", patch{lab.Replace(commonH, `^ \* @size.*\n`, "${0} *\n * .. _in-crate:\n *\n * Text.\n")},
			one(lab.Append(second, "\nAnd :ref:`this <in-crate>`.\n")), ""},
		{"one that leads nowhere", nil, one(lab.Append(second, "\nAnd :ref:`nowhere`.\n")), "1 warning docs second.rst:6"},
		{"a label that another page uses", nil, one(lab.Replace(first, `^\.\. _first-label:\n\n`, "")), "1 warning docs second.rst:4"},
		{"a faulty page that moves", patch{lab.Create("Documentation/old.rst", faultyPage)},
			one(lab.Create("Documentation/old.rst", ""), lab.Create("Documentation/new.rst", faultyPage)), ""},
		{"a page in no toctree", nil, one(lab.Create("Documentation/third.rst", "Third\n=====\n")), "1 warning docs third.rst:0"},
		{"a comment that a page includes", nil, one(lab.Replace(commonH, `how large it is`, "how *large it is")), "1 warning docs common.h:26"},
	})
	b.Quick = true
	lab.Contains(t, fmt.Sprint(b.review(t, nil, patch{lab.Append(second, "\nMore.\n")}).Unchecked), "not read by Sphinx, as a quick check leaves that out")
}

func TestAMissingToolIsNamed(t *testing.T) {
	const binding = "Documentation/devicetree/bindings/a.yaml"
	b := newBenchChecking(t, "dtschema")
	onlyOnPath(t)
	r := b.review(t, nil, patch{lab.Create(binding, "not: [yaml\n")})
	lab.Equal(t, "verdict", summary(r), "unchecked a.yaml")
	lab.Equal(t, "last line", report.Coverage(r),
		"nothing to compile, 1 file not fully checked; dtschema did not run, as there is no dt-validate (apt-get install dt-schema)")
}

func TestTools(t *testing.T) {
	t.Parallel()
	const mainC = "tools/testing/selftests/demo/main.c"
	b := newBenchChecking(t, "tools",
		lab.Create("tools/include/demo.h", "#define DEMO 0\n"),
		lab.Create("tools/testing/selftests/demo/Makefile", "CFLAGS = -Wall -I../../../include\nall: main\n"),
		lab.Create("tools/testing/selftests/demo/spare.c", "int spare;\n"),
		lab.Create(mainC, "#include <demo.h>\nstatic int old;\nint main(void) { return DEMO; }\n"))
	b.checkVerdicts(t, []verdictCase{
		{"a sound change", nil, one(lab.Append(mainC, "int more;\n")), ""},
		{"an error", nil, one(breaks(mainC)), "1 error build main.c:4; unchecked main.c"},
		{"a warning", nil, one(lab.Append(mainC, "static int more;\n")), "1 warning compiler main.c:4"},
		{"a source that its Makefile does not build", nil, one(breaks("tools/testing/selftests/demo/spare.c")), "unchecked spare.c"},
		{"a line under an #if", nil, one(lab.Append(mainC, "#ifdef __sparc__\nint a = b;\n#endif\n")), "unchecked main.c"},
		{"a header of its own that is missing", nil, one(lab.Append(mainC, "#include \"own.h\"\n")), "1 error build main.c:4; unchecked main.c"},
	})
	r := b.review(t, nil, patch{lab.Append(mainC, "#include <no/such_library.h>\n")})
	lab.Equal(t, "verdict without a library", summary(r), "unchecked main.c")
	lab.Contains(t, r.Unchecked[0].Reason, "the machine lacks no/such_library.h")
}

func TestParseChecks(t *testing.T) {
	for words, want := range map[string]string{
		"":                                      "W=1 clang kernel-doc sparse dtschema docs tools fixes signoff duplicate",
		"None":                                  "",
		"Docs w=1":                              "W=1 docs",
		"-clang -sparse -docs -tools -dtschema": "W=1 kernel-doc fixes signoff duplicate",
	} {
		checks, err := targets.ParseChecks(strings.Fields(words))
		lab.Must(t, err)
		lab.Equal(t, words, strings.Join(checks, " "), want)
	}
	_, err := targets.ParseChecks([]string{"smatch"})
	lab.Fails(t, err, `there is no check "smatch"`)
}

func TestClangDoesNotRepeatAnErrorInItsOwnPlaces(t *testing.T) {
	t.Parallel()
	b := newBenchWithClang(t)
	base := append(built(oneC, "#include <linux/api.h>\nint one = API;\n"), lab.Create(apiH, "#define API 1\n"))
	r := b.review(t, base, patch{lab.Replace(apiH, "1", "missing"), lab.Append(oneC, "int two;\n")})
	lab.Equal(t, "findings", ofCode(r), "error build include/linux/api.h:1")
	lab.Contains(t, report.Coverage(r), "also ran clang")
}

func TestCheckerRunsOnTheEarlierTreeOnlyIfItComplains(t *testing.T) {
	t.Parallel()
	for member, want := range map[string]int{"\t/** @more: more */\n\tint more;\n": 1, "\tint more;\n": 2} {
		b := newBenchChecking(t, "kernel-doc", append(stub.Borrow(t, "tools/docs/kernel-doc", "tools/lib/python"), lab.Append(driverC, documented))...)
		b.review(t, nil, patch{lab.Replace(driverC, `^\tint size;\n`, "${0}"+member)})
		results, err := filepath.Glob(b.Build.Cache + "/objects/*/*/inputs")
		lab.Must(t, err)
		runs := slices.DeleteFunc(results, func(name string) bool { return !strings.Contains(lab.Read(t, name), "kernel-doc") })
		lab.Equal(t, "runs for "+member, len(runs), want)
	}
}
