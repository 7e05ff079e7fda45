package check

import (
	"fmt"
	"slices"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
)

func TestUsersThatAllmodconfigLeavesOut(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	const thingH, definer = "include/linux/thing.h", "kernel/cpus.c"
	common := patch{
		lab.Create(thingH, "struct thing {\n\tint knob;\n\tint other;\n};\nint twist(int a);\nstatic inline int half(int a) { return a / 2; }\n"),
		lab.Append(definer, "#include <linux/thing.h>\nint twist(int a) { return a; }\n"),
	}
	const use = "int use(struct thing *t) { return t->knob + twist(half(1)); }\n"
	const head = moduleHead + "#include <linux/thing.h>\n"
	driver := func(dependency, text string) patch {
		return patch{
			lab.Append("Kconfig", "config UNSEEN\n\ttristate \"x\"\n\tdepends on "+dependency+"\n"),
			lab.Create("drivers/unseen.c", head+text), lab.Append("drivers/Makefile", "obj-$(CONFIG_UNSEEN) += unseen.o\n"),
		}
	}
	for _, c := range []struct {
		name string
		base patch
		want string
	}{
		{"a driver for another configuration", driver("!SMP", use), "1 error build unseen.c:6"},
		{"one for another architecture, and another configuration", driver("ARM64 && !SMP", use), "1 error build unseen.c:6"},
		{"code under an #ifndef", driver("BUS", "#ifndef CONFIG_SMP\n"+use+"#endif\n"), "1 error build unseen.c:7"},
		{"code under #if 0", driver("BUS", "#if 0\n"+use+"#endif\n"), ""},
		{"a driver for an architecture that kvet lacks", driver("XTENSA", use), "unchecked thing.h"},
		{"code of that architecture", patch{lab.Create("arch/xtensa/kernel/unseen.c", head+use)}, "unchecked thing.h"},
	} {
		for change, edits := range map[string]patch{
			"a member":    {lab.Replace(thingH, "knob", "dial")},
			"a prototype": {lab.Replace(thingH, `twist\(int a`, "$0, int b"), lab.Replace(definer, `twist\(int a`, "$0, int b")},
		} {
			t.Run(c.name+" uses "+change, func(t *testing.T) {
				r := b.review(t, slices.Concat(common, c.base), edits)
				lab.Equal(t, "verdict", summary(r), c.want)
				if t.Failed() {
					t.Log(report.Text(r, false))
				}
			})
		}
	}
	r := b.review(t, slices.Concat(common, driver("!SMP", use)), patch{lab.Replace(thingH, "a / 2", "a >> 1")})
	lab.Equal(t, "a new body", summary(r), "")
	lab.Equal(t, "its targets: "+fmt.Sprint(r.Targets()), slices.Contains(r.Targets(), "x86-64+allnoconfig+CONFIG_UNSEEN=y"), false)
}
