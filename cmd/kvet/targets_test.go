package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

var (
	dividesOn32Bits = lab.Append("kernel/math.c", "unsigned long long rate(unsigned long long n, unsigned d) { return n / d; }\n")
	breaksARM64     = lab.Append("arch/arm64/setup.c", "int spare = no_such_constant;\n")
)

func TestFurtherTargetsInEachFormat(t *testing.T) {
	t.Parallel()
	r, cache := lab.Stub(t), t.TempDir()
	span := "master.." + r.Commit("master", "Add a rate", dividesOn32Bits, breaksARM64, lab.Append("kernel/table.c", "static int idle;\n"))
	runCheck := func(args ...string) lab.Outcome {
		return lab.Kvet(t, r.Dir, append([]string{"check", "--quick", "--cache", cache}, args...)...)
	}

	text := runCheck(span)
	lab.Equal(t, "exit status", text.Status, 1)
	landmarks := regexp.MustCompile(`config: \S+|\[(compiler|build|link)\]|checked for .*,`).FindAllString(text.Stdout, -1)
	lab.Equal(t, "order", landmarks, []string{
		"config: x86-64", "[compiler]", "config: arm64", "config: i386", "[build]", "[link]", "checked for x86-64, arm64 and i386 (also ran fixes and signoff),",
	})

	command := regexp.MustCompile(`kvet check (--targets .*)`).FindStringSubmatch(runCheck("--format", "mail", span).Stdout)
	if command == nil {
		t.Fatal("the reply has no command with --targets")
	}
	lab.Contains(t, runCheck(strings.Fields(command[1])...).Stdout, "(for arm64) [build]", "(for i386) [link]")

	mailed := lab.Kvet(t, r.Dir, "scan", "--cache", cache, "--format", "mail", span).Stdout
	command = regexp.MustCompile(`kvet scan (--targets .*i386.*)`).FindStringSubmatch(mailed)
	if command == nil {
		t.Fatal("a scan's mail has no command with --targets")
	}
	lab.Contains(t, lab.Kvet(t, r.Dir, append([]string{"scan", "--cache", cache}, strings.Fields(command[1])...)...).Stdout, "(for i386) [link]")

	settings := lab.Write(t, t.TempDir()+"/kvet.toml", "[build]\ntargets = [\"-i386\"]\n")
	lab.Equal(t, "by the file", reportOf(t, runCheck("--config", settings, "--format", "json", span)).Targets(), []string{"x86-64", "arm64"})
	lab.Equal(t, "by the flag", reportOf(t, runCheck("--config", settings, "--targets", "none", "--format", "json", span)).Targets(), []string{"x86-64"})
}

func TestFurtherTargetsOfTheRealKernel(t *testing.T) {
	r := probeKernel(t)
	tip := r.Commits("master",
		patch{lab.Append("arch/arm64/kernel/irq.c", "int spare = no_such_constant;\n")},
		patch{lab.Append(asmFile, "#ifdef CONFIG_X86_32\npushq %rbx\n#endif\n")},
	)
	var found []string
	for _, f := range reportOf(t, lab.Kvet(t, r.Dir, "check", "--quick", "--cache", lab.Cache(t), "--format", "json", "master.."+tip)).Findings {
		if f.Severity == rules.Error {
			found = append(found, fmt.Sprint(f.Patch, " ", f.Rule, " ", f.Variant))
		}
	}
	lab.Equal(t, "errors", found, []string{"1 build arm64", "2 build i386"})
}

// TestCrosstoolWorksInTheSandbox has the compiler in the home directory, which a job does not otherwise see.
func TestCrosstoolWorksInTheSandbox(t *testing.T) {
	t.Parallel()
	r, home, bin := lab.Stub(t), t.TempDir(), t.TempDir()
	crosstool := home + "/cross/gcc-14.2.0-nolibc/aarch64-linux"
	for _, tool := range []string{"gcc", "as", "ld"} {
		inner := lab.Write(t, crosstool+"/libexec/gcc/"+tool, "#!/bin/sh\nexec /usr/bin/aarch64-linux-gnu-"+tool+" \"$@\"\n")
		outer := lab.Write(t, crosstool+"/bin/aarch64-linux-"+tool, "#!/bin/sh\nexec /bin/sh "+inner+" \"$@\"\n")
		lab.Must(t, os.Chmod(outer, 0o755))
	}
	lab.Run(t, bin, "sh", "-c", `for tool in kvet git bwrap gcc as ld make flex bison bc perl; do ln -s "$(command -v $tool)"; done`)
	span := "master.." + r.Commit("master", "Add a counter", breaksARM64)
	check := lab.Finish(t, lab.Command(r.Dir, "env", "HOME="+home, "PATH="+bin, "kvet", "check", "--cache", t.TempDir(), "--format", "json", span))
	found := reportOf(t, check).Findings
	if len(found) == 0 {
		t.Fatal(check.Stdout)
	}
	lab.Contains(t, found[0].Message, "no_such_constant")
	lab.Contains(t, found[0].BuiltFor, "aarch64-linux-gcc")
}
