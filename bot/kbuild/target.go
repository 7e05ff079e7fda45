package kbuild

import "path/filepath"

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
