package stub

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"kvet/bot/lab"
)

// Tools returns the edits that give the stub the last steps of a real build. modpost and the scripts are those
// of the real kernel.
func Tools(t testing.TB) []lab.Edit {
	edits := []lab.Edit{
		lab.Create("scripts/Makefile.modpost", `include include/config/auto.conf
modpost-args = -M $(if $(CONFIG_STRICT_SECTIONS),-E) $(if $(CONFIG_LAX_IMPORTS),-N) -o $@ -T modules.order
`),
		lab.Append("Makefile", "\tinstall -D $(srctree)/scripts/mod/modpost-$(if $(bits_$(ARCH)),32,64) scripts/mod/modpost\n"),
		lab.Create("scripts/mod/modpost-32", lab.Read(t, Modpost(t, "i386"))),
		lab.Create("scripts/mod/modpost-64", lab.Read(t, Modpost(t, "x86_64"))),
	}
	for _, script := range []string{"scripts/modules-check.sh", "scripts/check-function-names.sh"} {
		edits = append(edits, lab.Create(script, lab.Read(t, filepath.Join(lab.Kernel(t), script))))
	}
	return edits
}

// Kconfig returns the edits that give the stub the real kernel's Kconfig program, with those entries to choose among.
func Kconfig(t testing.TB, entries string) []lab.Edit {
	const always = `config X86_64
	def_bool "$(ARCH)" = "x86"
config X86_32
	def_bool "$(ARCH)" = "i386"
config ARM64
	def_bool "$(ARCH)" = "arm64"
config X86_KERNEL_IBT
	def_bool X86_64
config MITIGATION_SLS
	def_bool X86_64
config MODULES
	bool "Modules"
	modules
config DRIVER
	tristate "A driver"
`
	const goals = `conf = install $$(srctree)/scripts/conf conf && ./conf -s
allmodconfig allnoconfig olddefconfig:
	$$(conf) --$$@ $$(srctree)/Kconfig
prepare0:
`
	return []lab.Edit{
		lab.Create("Kconfig", always+entries),
		lab.Create("scripts/conf", lab.Read(t, hostProgram(t, "scripts/kconfig/conf", "x86_64"))),
		lab.Replace("Makefile", `(?s)^allmodconfig:.*^prepare0: olddefconfig\n`, goals),
	}
}

// Modpost returns the path of the real one for an architecture.
func Modpost(t testing.TB, arch string) string { return hostProgram(t, "scripts/mod/modpost", arch) }

var building sync.Mutex

// hostProgram builds one once for each kernel.
func hostProgram(t testing.TB, name, arch string) string {
	building.Lock()
	defer building.Unlock()
	program := lab.Dir(t, filepath.Base(name)+"-"+filepath.Base(lab.Kernel(t))+"-"+arch)
	if _, err := os.Stat(program); err != nil {
		out, err := os.MkdirTemp(filepath.Dir(program), "programs-")
		lab.Must(t, err)
		defer os.RemoveAll(out)
		lab.Run(t, lab.Kernel(t), "make", "-s", "-j2", "O="+out, "ARCH="+arch, "HOSTCFLAGS=-O0", "allnoconfig", "prepare0")
		lab.Must(t, os.Rename(filepath.Join(out, name), program))
	}
	return program
}

// Borrow returns the edits that copy files and directories of the real kernel into the stub.
func Borrow(t testing.TB, paths ...string) []lab.Edit {
	var edits []lab.Edit
	for _, file := range strings.Fields(lab.Run(t, lab.Kernel(t), append([]string{"git", "ls-files", "--"}, paths...)...)) {
		text := lab.Read(t, filepath.Join(lab.Kernel(t), file))
		edits = append(edits, lab.Create(file, cmp.Or(text, "\n")))
	}
	return edits
}
