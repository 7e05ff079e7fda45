package kbuild

import (
	"debug/elf"
	"path/filepath"
	"strings"

	"kvet/objcheck"
)

// A Target is what a kernel is built for, and with: an architecture, a configuration and a toolchain.
type Target struct {
	// Name is the user's for it, where they have several.
	Name string
	Arch *Arch
	// Kconfig lists make targets such as defconfig, .config files and fragments, to apply in order.
	Kconfig []string
	// Make holds variables for make's command line, such as LLVM=1 or CC=gcc-14. They choose the toolchain.
	Make []string
}

// Flags returns those of kvet check that select the target.
func (t Target) Flags() []string {
	var flags []string
	for _, part := range t.Kconfig {
		flags = append(flags, "--kconfig", filepath.Base(part))
	}
	for _, variable := range t.Make {
		flags = append(flags, "--make", variable)
	}
	return flags
}

// An Arch holds all that the review knows of an architecture. No other code names one.
type Arch struct {
	// Name is for people to read.
	Name string
	// Dir is its directory in the tree.
	Dir     string
	Machine elf.Machine
	// Parse decodes one of its objects.
	Parse func(name string, data []byte) (*objcheck.Object, error)

	makeName string // the value of ARCH
	symbol   string // the Kconfig symbol that every configuration for it has
	// The Kconfig symbols that a make target such as allmodconfig gets on and off, under old and new names.
	on, off []string
	// thunks are those that the configuration "nothunks" turns off.
	thunks []string
	// prepareDirs are the directories below Dir that make prepare reads without saying so.
	prepareDirs []string
	// toolchainDir is where a kernel.org toolchain keeps its assembler, beside bin.
	toolchainDir string
}

// DefaultArch is x86-64, for which the rules were first written.
var DefaultArch = &Arch{
	Name:     "x86-64",
	Dir:      "arch/x86",
	Machine:  elf.EM_X86_64,
	Parse:    objcheck.Parse,
	makeName: "x86",
	symbol:   "X86_64",
	on:       []string{"64BIT", "X86_KERNEL_IBT", "CPU_MITIGATIONS", "SPECULATION_MITIGATIONS", "SLS", "MITIGATION_SLS"},
	// With this, the code would depend on the processor that compiles it.
	off: []string{"X86_NATIVE_CPU"},
	// Return thunks hide a missing int3 inside RET and JMP_NOSPEC.
	thunks:       []string{"RETPOLINE", "MITIGATION_RETPOLINE", "RETHUNK", "MITIGATION_RETHUNK"},
	prepareDirs:  []string{"tools", "configs", "entry/syscalls"},
	toolchainDir: "x86_64-linux",
}

// Owns reports whether the file is in the architecture's directory.
func (a *Arch) Owns(file string) bool { return strings.HasPrefix(file, a.Dir+"/") }

// Builds reports whether code in that directory can be part of a kernel for the architecture.
func (a *Arch) Builds(dir string) bool {
	top, rest, _ := strings.Cut(dir, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch top {
	case "arch":
		return second == "" || "arch/"+second == a.Dir
	case "tools": // the kernel includes a few files of tools/lib
		return second == "" || second == "lib"
	}
	return top != "Documentation" && top != "LICENSES"
}
