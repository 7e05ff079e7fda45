package check

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/report"
)

func TestAMendedObjectFixesOnlyItsBuild(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	broken := stub.Commit(t, b.base, "broken", with(linked, breaks(offerC))...)
	r := b.scan(t, broken, stub.Commit(t, broken, "mended", mends(offerC), calls(offerC, "missing"), addsCode(userC, 1)))
	lab.Equal(t, "fixed", ofCode(&report.Report{Findings: r.Fixed}), "error build kernel/offer.c:7")
	lab.Equal(t, "new", ofCode(r), "error link kernel/offer.c:8")
	lab.Equal(t, "its commit", r.Findings[0].Subject, "mended")
	lab.Equal(t, "unchecked", len(r.Unchecked), 0)
	lab.Equal(t, "its users are compiled", strings.Contains(r.Log, "# drivers/part.o"), false)
}

func TestANewSymbolHadNoUsersToMend(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	const header, definer = "include/linux/lock.h", "kernel/lock.c"
	base := patch{
		lab.Create(header, "static inline int unlock(void) { return 0; }\n"),
		source(definer, ""),
		lab.Append(makefile, "obj-y += lock.o\n"),
	}
	// The budget is too small for the users of the header, and that is all that it may leave out.
	for n := range 12 {
		text := fmt.Sprintf("#include <linux/lock.h>\nint user%d(void);\nint user%[1]d(void) { return unlock(); }\n", n)
		base = append(base, lab.Create(fmt.Sprintf("kernel/user%d.c", n), text), lab.Append(makefile, fmt.Sprintf("obj-y += user%d.o\n", n)))
	}
	old := stub.Commit(t, b.base, "base", base...)
	now := stub.Commit(t, old, "day", defines(definer, "reset_locks"),
		lab.Replace(header, `^static.*`, "int reset_locks(void);\nstatic inline int unlock(void) { return reset_locks(); }"))
	b.Budget = 4
	r := b.scan(t, old, now)
	for _, u := range r.Unchecked {
		lab.Equal(t, "what is unchecked, as "+u.Reason, u.File, header)
	}
	lab.Equal(t, "files that are unchecked", len(r.Unchecked), 1)
}

func TestANewSymbolMendsItsOldUsers(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	const definer = "kernel/late.c"
	old := stub.Commit(t, b.base, "base", source(definer, ""), calls("kernel/early.c", "late_call"), lab.Append(makefile, "obj-y += early.o late.o\n"))
	r := b.scan(t, old, stub.Commit(t, old, "day", defines(definer, "late_call")))
	lab.Contains(t, ofCode(&report.Report{Findings: r.Fixed}), "link kernel/early.c")
}

func TestAGeneratedHeaderIsNotPutDownToAHostProgram(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	const program = "scripts/tool.c"
	base := patch{
		lab.Create(program, "int tool;\n"),
		lab.Replace("Makefile", `^\tinstall .*fixdep.*\n`, "$0\techo '#define RELEASE 1' >include/generated/release.h\n"),
	}
	for n := range 12 {
		text := fmt.Sprintf("#include \"include/generated/release.h\"\nint release%d = RELEASE;\n", n)
		base = append(base, lab.Create(fmt.Sprintf("kernel/user%d.c", n), text), lab.Append(makefile, fmt.Sprintf("obj-y += user%d.o\n", n)))
	}
	old := stub.Commit(t, b.base, "base", append(base, lab.Append(makefile, "ccflags-y += -I.\n"))...)
	b.Budget = 4
	r := b.scan(t, old, stub.Commit(t, old, "day", lab.Replace("Makefile", `RELEASE 1`, "RELEASE 2"), lab.Append(program, "int more;\n")))
	var left []string
	for _, u := range r.Unchecked {
		if strings.Contains(u.Reason, "budget") {
			left = append(left, u.File)
		}
	}
	lab.Equal(t, "left to the budget", left, []string{"Makefile"})
}
