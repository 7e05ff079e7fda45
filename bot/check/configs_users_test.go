package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

func TestUsersThatAllmodconfigLeavesOut(t *testing.T) {
	t.Parallel()
	b := newSmallBench(t)
	const thingH, oldH, definer = "include/linux/thing.h", "include/linux/old.h", "kernel/cpus.c"
	common := patch{
		lab.Create(thingH, "struct thing {\n\tint knob;\n\tint other;\n};\nint twist(int a);\nstatic inline int half(int a) { return a / 2; }\n"),
		lab.Append(definer, "#include <linux/module.h>\n#include <linux/thing.h>\nint twist(int a) { return a; }\nEXPORT_SYMBOL(twist);\n"),
		lab.Create(oldH, "#define OLD 1\n"),
	}
	const use = "int use(struct thing *t) { return t->knob + twist(half(1)); }\n#include <linux/old.h>\n"
	const head = moduleHead + "#include <linux/thing.h>\n"
	driver := func(dependency, text string) patch {
		return patch{
			lab.Append("Kconfig", "config UNSEEN\n\ttristate \"x\"\n\tdepends on "+dependency+"\n"),
			lab.Create("drivers/unseen.c", head+text), lab.Append("drivers/Makefile", "obj-$(CONFIG_UNSEEN) += unseen.o\n"),
		}
	}
	changes := []struct {
		name, file, rule string
		edits            patch
	}{
		{"a member is renamed", thingH, "build", patch{lab.Replace(thingH, "knob", "dial")}},
		{"a prototype changes", thingH, "build", patch{lab.Replace(thingH, `twist\(int a`, "$0, int b"), lab.Replace(definer, `twist\(int a`, "$0, int b")}},
		{"a new name clashes", thingH, "build", patch{lab.Append(thingH, "extern long use;\n")}},
		{"a header is deleted", oldH, "build", patch{lab.Create(oldH, "")}},
		{"an export is dropped", definer, "link", patch{lab.Replace(definer, `EXPORT_SYMBOL.*`, "")}},
		{"a definition is dropped", definer, "link", patch{lab.Replace(definer, `(?s)int twist.*`, "")}},
	}
	const found, listed, harmless = "found", "listed", "harmless"
	for _, user := range []struct {
		name string
		base patch
		want string
	}{
		{"a driver for another configuration", driver("!SMP", use), found},
		{"one for another architecture too", driver("ARM64 && !SMP", use), found},
		{"code under an #ifndef", driver("BUS", "#ifndef CONFIG_SMP\n"+use+"#endif\n"), found},
		{"code under #if 0", driver("BUS", "#if 0\n"+use+"#endif\n"), harmless},
		{"a driver for an architecture that kvet lacks", driver("XTENSA", use), listed},
		{"code of that architecture", patch{lab.Create("arch/xtensa/kernel/unseen.c", head+use)}, listed},
	} {
		for _, change := range changes {
			t.Run(user.name+": "+change.name, func(t *testing.T) {
				r := b.review(t, slices.Concat(common, user.base), change.edits)
				isInUser := func(f rules.Finding) bool { return f.File == "drivers/unseen.c" && f.Rule == change.rule }
				namesUser := func(u evidence.Unchecked) bool {
					return u.File == change.file && strings.Contains(fmt.Sprint(u.LeftOut), "unseen.c")
				}
				lab.Equal(t, found, slices.ContainsFunc(r.Findings, isInUser), user.want == found)
				lab.Equal(t, listed, slices.ContainsFunc(r.Unchecked, namesUser), user.want == listed)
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
