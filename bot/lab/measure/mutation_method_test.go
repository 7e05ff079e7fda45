//go:build measure

package measure

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// These tests of the measurement itself need no kernel. "make mutations" runs them first.

func TestMethodCountsEachComplaintOnce(t *testing.T) {
	for log, want := range map[string][]string{
		"ld: vmlinux.o: in function `a':\n" +
			"a.c:(.text+0x1): undefined reference to `gone'\n" +
			"ld: vmlinux.o:(.text+0x9): more undefined references to `gone' follow\n" +
			"ERROR: modpost: fs/m.ko: symbol 'gone' undefined!\n" +
			"make[3]: *** [scripts/Makefile.vmlinux:72: vmlinux.unstripped] Error 1\n" +
			"make: Target 'vmlinux' not remade because of errors.\n": {"symbol: fs/m gone", "symbol: vmlinux gone"},

		"WARNING: modpost: vmlinux: section mismatch in reference: a.isra.0+0x1 (section: .text) -> b (section: .init.text)\n" +
			"WARNING: modpost: vmlinux: section mismatch in reference: a+0x9 (section: .text) -> b (section: .init.text)\n": {"section mismatch: vmlinux a b"},

		"fs/a.c:1:2: error: one\n    1 | x\nfs/a.c:3:4: error: two\nfs/a.c:5:6: warning: three\n" +
			"make[4]: *** [scripts/Makefile.build:295: fs/b/../a.o] Error 1\n": {"object that does not compile: fs/a.o"},

		"fs/a.c:5:6: warning: 'f' defined but not used [-Wunused-function]\n": {"compiler warning: fs/a.c 'f' defined but not used"},

		"vmlinux.o: warning: objtool: pv_ops[2]: g\n" +
			"vmlinux.o: warning: objtool: f+0x4: call to {dynamic}() leaves .noinstr.text section\n" +
			"fs/m.o: warning: objtool: f() falls through to next function g()\n": {"objtool: fs/m f", "objtool: vmlinux f"},

		"ld: words that nobody foresaw\n": {"other: words that nobody foresaw"},
	} {
		var got []string
		for _, c := range readComplaints(log, func(string) linkedKernel { return nil }) {
			got = append(got, c.String())
		}
		lab.Equal(t, log, got, want)
	}
}

func TestMethodFindsDefinitions(t *testing.T) {
	const source = `int declared(void);
extern int elsewhere;
struct ops table[] __ro_after_init = {
	.a = 1,
};
static unsigned long
split(int a,
      int b)
{
	return a;
}
#ifdef A
int twice;
#else
int twice = 1;
#endif
`
	lab.Equal(t, "definitions", definitions(slices.Collect(strings.Lines(source))), []definition{
		{name: "table", first: 2, named: 2, end: 5},
		{name: "split", first: 5, named: 6, end: 11},
	})
}

func TestMethodTakesTurns(t *testing.T) {
	var all []mutation
	for n := range 100 {
		all = append(all, mutation{kind: exportDropped, line: n, aside: n%2 == 0}, mutation{kind: retDropped, line: n}, mutation{kind: int3Removed, line: n})
	}
	counts := map[string]int{}
	for _, m := range takeTurns(all, rand.New(rand.NewPCG(1, 0)))[:32] {
		counts[fmt.Sprint(m.kind.name, " ", m.aside)]++
	}
	lab.Equal(t, "sites", counts, map[string]int{"export dropped false": 9, "export dropped true": 3, "RET dropped false": 12, "int3 removed false": 8})
}
