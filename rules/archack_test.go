package rules_test

import (
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
	"kvet/rules/maintainers"
)

func warnsOfAck(known *maintainers.File, file string, involved ...string) bool {
	return len(rules.CheckCommit(rules.Commit{Files: []string{file}, Involved: involved}, known)) > 0
}

func TestWhoMayTakeAnArchFile(t *testing.T) {
	known := maintainers.Parse(`X86
M:	x86@example.org
T:	git git://example.org/tip/tip.git x86/core
F:	arch/x86/

ARM64
M:	arm64@example.org
T:	git git://example.org/arm64/linux.git
F:	arch/arm64/

PERF
M:	perf@example.org
R:	perf-reviewer@example.org
T:	git https://example.org/tip/tip perf/core
F:	arch/*/events/*
F:	arch/*/include/asm/perf_event.h
X:	arch/x86/events/theirs.c

CRYPTO
M:	crypto@example.org
F:	arch/*/crypto/

TRACING
M:	tracing@example.org
T:	git git://example.org/trace/linux-trace.git
F:	arch/*/*/*ftrace*
`, "")
	for _, c := range []struct {
		who, file string
		warns     bool
	}{
		{"perf", "arch/x86/events/core.c", false},
		{"perf", "arch/x86/include/asm/perf_event.h", false},
		{"crypto", "arch/arm64/crypto/aes.S", false},
		{"perf", "arch/arm64/include/asm/perf_event.h", true},
		{"perf", "arch/x86/events/theirs.c", true},
		{"perf", "arch/x86/kernel/ftrace.c", true},
		{"perf-reviewer", "arch/x86/events/core.c", true},
		{"tracing", "arch/x86/kernel/ftrace.c", true},
	} {
		lab.Equal(t, c.who+" takes "+c.file, warnsOfAck(known, c.file, c.who+"@example.org"), c.warns)
	}
}

func TestWhoMayTakeAnArchFileOfTheKernel(t *testing.T) {
	known := maintainers.Parse(lab.Read(t, lab.Kernel(t)+"/MAINTAINERS"), "")
	for _, person := range known.Named("PERFORMANCE EVENTS SUBSYSTEM").Maintainers {
		for _, file := range []string{"arch/x86/events/core.c", "arch/x86/events/intel/core.c", "arch/x86/include/asm/perf_event.h"} {
			lab.Equal(t, person+" takes "+file, warnsOfAck(known, file, person), false)
		}
	}
	tracers := known.Named("FUNCTION HOOKS (FTRACE)").Maintainers
	for _, file := range []string{"arch/x86/kernel/ftrace_64.S", "arch/x86/kernel/rethook.c", "arch/arm64/kernel/ftrace.c"} {
		lab.Equal(t, "tracing takes "+file, warnsOfAck(known, file, tracers...), true)
	}
}
