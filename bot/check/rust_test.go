package check

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
)

const (
	driverRS = "drivers/rusty.rs"
	moduleRS = "drivers/rusty/inner.rs"
	kernelRS = "rust/kernel.rs"
)

// mockRustc knows "mod name;" and one error, and words that as rustc does with --error-format=short.
const mockRustc = `#!/bin/sh
[ "$1" != --print ] || exec dirname "${0%/*}"
read=$(echo "$1"; sed -n "s|^mod \(.*\);|${1%.rs}/\1.rs|p" "$1")
! grep -Hn no_such_constant $read | sed 's/\(:[0-9]*\):.*/\1:1: error[E0425]: cannot find value/' | grep . >&2 || exit
printf '\nsource_%s := %s\n' "$2" "$read" >"${2%/*}/.${2##*/}.cmd"
echo object >"$2"
`

var withRust = patch{
	lab.Append("Kconfig", "config RUST\n\tbool \"Rust\"\n"),
	lab.Append("Makefile", `	mkdir -p rust; sed 's/^/--cfg=/; s/=.$$//' include/config/auto.conf >include/generated/rustc_cfg
build := -f $(srctree)/scripts/Makefile.build obj
allyesconfig: allmodconfig
rustavailable:
`),
	lab.Append("scripts/Makefile.build", "$(obj)/%.o: $(srctree)/$(obj)/%.rs FORCE\n\tmkdir -p $(@D); $(RUSTC) $< $@\n"),
	lab.Append("drivers/Makefile", "obj-$(CONFIG_RUST) += rusty.o\n"),
	lab.Create("rust/Makefile", "crates: rust/kernel.o\n"),
	lab.Create(kernelRS, "use core;\n"),
	lab.Create(driverRS, "mod inner;\n"),
	lab.Create(moduleRS, "use kernel;\n"),
}

// onlyOnPath leaves on PATH a new directory with the tools for C, and returns that.
func onlyOnPath(t *testing.T) string {
	bin := filepath.Join(t.TempDir(), "bin")
	lab.Must(t, os.Mkdir(bin, 0o755))
	for _, tool := range append(kbuild.Tools(nil), kbuild.Tool{Name: "dirname"}) {
		program, err := exec.LookPath(tool.Name)
		lab.Must(t, err)
		_ = os.Symlink(program, filepath.Join(bin, tool.Name)) // gcc is listed twice
	}
	t.Setenv("PATH", bin)
	t.Setenv("HOME", bin)
	return bin
}

func TestRust(t *testing.T) {
	b := newBenchFor(t, "configs")
	bin := onlyOnPath(t)
	adds := func(file, code string) patch { return patch{lab.Append(file, code+"\n")} }
	lacks := func(base patch, parts ...string) {
		t.Helper()
		r := b.review(t, base, adds(driverRS, "use a;"))
		lab.Equal(t, "verdict", summary(r), "unchecked rusty.rs")
		lab.Contains(t, fmt.Sprint(r.Unchecked), parts...)
	}
	lacks(withRust, "no rustc (apt-get install rustc rust-src)", "no bindgen (apt-get install bindgen)")
	lab.Must(t, os.WriteFile(bin+"/rustc", []byte(mockRustc), 0o755))
	lab.Must(t, os.WriteFile(bin+"/bindgen", []byte("#!/bin/sh\n"), 0o755))
	lacks(withRust, "rustc lacks the source of its library")
	lab.Write(t, bin+"/../lib/rustlib/src/rust/library/core/src/lib.rs", "")
	tooOld := lab.Append("Makefile", "\t@printf '***\\n*** rustc is too old.\\n***   Minimum: 9\\n***\\n*** Please see more.\\n'; false\n")
	lacks(slices.Concat(withRust, patch{tooOld}), "rustc is too old. Minimum: 9")

	const built = "[x86-64 x86-64+rust]"
	const broken = "const A: u8 = no_such_constant;"
	for _, c := range []struct {
		name  string
		edits patch
		want  string
	}{
		{"a crate", adds(driverRS, "use a;"), built},
		{"a comment", adds(driverRS, "// More."), "[x86-64]"},
		{"a module", adds(moduleRS, "use a;"), built},
		{"an error there", adds(moduleRS, broken), "1 error build inner.rs:2 for x86-64+rust " + built},
		{"a file that no crate has", patch{lab.Create("drivers/rusty/spare.rs", broken+"\n")}, "unchecked spare.rs " + built},
		{"an item that is kept", adds(driverRS, "#[cfg(CONFIG_RUST)]\nuse a;"), built},
		{"one that is left out", adds(driverRS, "#[cfg(CONFIG_OFF)]\nuse a;"), "unchecked rusty.rs " + built},
		{"the kernel's crate", adds(kernelRS, "use a;"), built},
		{"an error in that", adds(kernelRS, broken), "1 error build kernel.rs:2; unchecked kernel.rs for x86-64+rust " + built},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, withRust, c.edits)
			lab.Equal(t, "verdict", withTargets(r), c.want)
			if t.Failed() {
				t.Log(r.Unchecked)
			}
		})
	}
}
