package targets

import (
	"fmt"
	"path/filepath"
	"strings"

	"kvet/bot/compare"
	"kvet/bot/kbuild"
	"kvet/rules"
)

// A target is one that has been opened, and what has been built for it.
type target struct {
	*compare.Builder
	// variant is zero for one of the user's own.
	variant kbuild.Variant
	// why has what each of its jobs was for.
	why    []string
	latest *kbuild.Kernel
	// checked are the objects that compiled, and log has their commands and every failure.
	checked map[string]bool
	log     strings.Builder
	// hasEvidence means that it has compiled a changed line, be it only in make prepare.
	hasEvidence bool
	unbuildable bool
	skipped     []*rules.Rule
}

// name is that of the architecture and the configuration. Something must have been built.
func (t *target) name() string {
	name := t.Target.Arch.Name + " " + t.Kbuild.ConfigName()
	if t.Target.Name != "" && t.variant.Arch == nil {
		name += " (profile " + t.Target.Name + ")"
	}
	return name
}

// builtFor adds the compiler to the name.
func (t *target) builtFor() string {
	return t.Target.Arch.Name + " " + t.Kbuild.ConfigName() + ", " + filepath.Base(kbuild.Tools(t.Target.Make)[0].Name)
}

func (t *target) dotConfig() string {
	if t.latest == nil {
		return ""
	}
	return string(t.latest.Generated(".config"))
}

// record logs each object's command once, and every failure.
func (t *target) record(b *compare.Build) {
	const longestLog, longestFailure = 1 << 20, 16 << 10
	t.latest = b.Kernel
	t.skipped = b.Program.Skipped()
	for _, out := range b.Outputs {
		object := out.Unit.Object
		if t.log.Len() < longestLog && (!t.checked[object] || out.Failed()) {
			fmt.Fprintf(&t.log, "# %s\n%s\n%.*s\n", object, out.Unit.Command(), longestFailure, out.Failure)
		}
		if !out.Failed() {
			t.checked[object] = true
		}
	}
}
