package kbuild

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Variant says how a further target differs from the default one. It is written as in
// "arm64+clang+CONFIG_SMP=n", which means the same on any machine.
type Variant struct {
	Arch *Arch
	// Clang asks for that compiler. Otherwise it is taken only where there is no gcc.
	Clang bool
	// Rust asks for that too, and starts from allyesconfig, as much of it wants its C built in.
	Rust bool
	// Minimal starts from allnoconfig, in place of the architecture's usual configuration.
	Minimal bool
	// Settings, such as CONFIG_SMP=n, go on top of the architecture's configuration.
	Settings []string
}

const clangWord, minimalWord = "clang", "allnoconfig"

// String is empty for the zero value, which stands for no further target.
func (v Variant) String() string {
	if v.Arch == nil {
		return ""
	}
	parts := []string{v.Arch.Name}
	if v.Clang {
		parts = append(parts, clangWord)
	}
	if v.Rust {
		parts = append(parts, rustConfig)
	}
	if v.Minimal {
		parts = append(parts, minimalWord)
	}
	return strings.Join(append(parts, v.Settings...), "+")
}

var plainSetting = regexp.MustCompile(`^(?i:CONFIG_)(\w+)=([\w-]+)$`)

// ParseVariant reads what String writes.
func ParseVariant(text string) (Variant, error) {
	parts := strings.Split(text, "+")
	arch, err := ArchNamed(parts[0])
	if err != nil {
		return Variant{}, err
	}
	v := Variant{Arch: arch}
	for _, part := range parts[1:] {
		part = strings.TrimSpace(part)
		setting := plainSetting.FindStringSubmatch(part)
		switch {
		case strings.EqualFold(part, clangWord):
			v.Clang = true
		case strings.EqualFold(part, rustConfig):
			v.Rust = true
		case strings.EqualFold(part, minimalWord):
			v.Minimal = true
		case setting != nil:
			v.Settings = append(v.Settings, "CONFIG_"+setting[1]+"="+strings.ToLower(setting[2]))
		default:
			return Variant{}, fmt.Errorf("in the target %q, %q is neither clang, rust, allnoconfig nor of the form CONFIG_NAME=value", text, part)
		}
	}
	return v, nil
}

// ArchNamed returns the architecture with that name or one of its usual others, in any letter case.
func ArchNamed(name string) (*Arch, error) {
	word := strings.ToLower(strings.TrimSpace(name))
	var names []string
	for _, a := range Arches {
		if a.Name == word || slices.Contains(a.aliases, word) {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return nil, fmt.Errorf("kvet does not build for %q; its architectures are %s", name, strings.Join(names, ", "))
}

// Configured returns a target with the variant's architecture and configuration, and with the toolchain of t.
func (t Target) Configured(v Variant) Target {
	var start []string
	switch {
	case v.Minimal:
		start = []string{minimalWord}
	case v.Rust:
		start = []string{"allyesconfig"}
	case v.Arch == t.Arch:
		start = t.Kconfig
	}
	if v.Rust {
		start = append(start, rustConfig)
	}
	return Target{Arch: v.Arch, Kconfig: slices.Concat(start, v.Settings), Make: t.Make}
}

// For derives a further target from the default one. The user's configuration is for the default
// architecture, so any other starts from allmodconfig. If there is no compiler, the error names the package.
func (t Target) For(ctx context.Context, v Variant) (Target, error) {
	further := t.Configured(v)
	if v.Arch.Dir != t.Arch.Dir {
		tools, err := crossVariables(ctx, v.Arch, t.Make)
		if err != nil {
			return Target{}, err
		}
		further.Make = append(slices.DeleteFunc(slices.Clone(t.Make), choosesTool), tools...)
	}
	if v.Rust {
		var err error
		further, err = further.withRust(ctx)
		if err != nil {
			return Target{}, err
		}
	}
	if v.Clang {
		return further.withClang(ctx)
	}
	return further, nil
}
