package kbuild

import "slices"

// Recipe returns the make target with which the target's .config is made, and the settings that override it.
func (t Target) Recipe() (goal, settings string, err error) {
	k, err := readKconfig(t)
	return k.target, k.settings, err
}

// Unbuildable returns the Kconfig symbols that are off whatever the settings say.
func Unbuildable() []string { return slices.Clone(unbuildable) }

// Symbol returns the Kconfig symbol that every configuration for the architecture has.
func (a *Arch) Symbol() string { return a.symbol }

// HasClang reports whether that compiler can build for the architecture.
func (a *Arch) HasClang() bool { return !a.onlyGCC }
