package objcheck_test

import (
	"os/exec"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/objcheck"
)

func TestCompiledIndirectJumps(t *testing.T) {
	const kernel = " -fno-pie -mcmodel=kernel"
	for _, command := range []string{
		"gcc" + kernel,
		"gcc -fcf-protection=branch" + kernel,
		"gcc -fcf-protection=none -mindirect-branch=thunk-extern -mindirect-branch-register -fjump-tables" + kernel,
		"gcc -fpie",
		"clang-19" + kernel,
		"clang-19 -fcf-protection=branch" + kernel,
		"clang-19 -mretpoline-external-thunk" + kernel,
		"clang-19 -fpie",
	} {
		t.Run(command, func(t *testing.T) {
			argv := strings.Fields(command)
			if _, err := exec.LookPath(argv[0]); err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			lab.Run(t, dir, append(argv, "-O2", "-c", lab.Project("testdata/rules/goto.c"))...)
			o, err := objcheck.Parse("goto.o", []byte(lab.Read(t, dir+"/goto.o")))
			lab.Must(t, err)
			lab.Equal(t, "tail calls", countTailCalls(o), map[string]int{"tail_pointer": 1, "tail_after_this_ip": 1})
		})
	}
}

func countTailCalls(o *objcheck.Object) map[string]int {
	counts := map[string]int{}
	for _, fn := range o.Section(".text").Functions() {
		for _, exit := range fn.Exits() {
			if exit.Tail {
				counts[fn.Name]++
			}
		}
	}
	return counts
}
