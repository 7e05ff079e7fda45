package kbuild

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// rustConfig is the part of a configuration that turns Rust on.
const rustConfig = "rust"

// rustSettings leave out what CONFIG_RUST cannot go with, and what needs more tools than rustc and bindgen.
var rustSettings = assign("y", "RUST", "RANDSTRUCT_NONE") +
	assign("n", "MODVERSIONS", "DEBUG_INFO_BTF", "CFI", "CFI_CLANG", "RUST_KERNEL_DOCTESTS", "RUST_INLINE_HELPERS")

// RustDir has the crates that all others use. They are built as the tree is prepared.
const RustDir = "rust"

// IsRust reports whether the file is written in Rust.
func IsRust(name string) bool { return path.Ext(name) == ".rs" }

// The kernel's own test of the toolchain prints a box, which becomes one line.
const (
	rustCheckScript = `
make -s -f "$src/Makefile" "$@" rustavailable >../why 2>&1 ||
	{ echo "error: $(sed -n '/Please see/q; s/^\*\*\*//p' ../why | xargs -d '\n' | tr -s ' ' | cut -c 2-)"; exit 1; }`
	rustCratesScript = `
grep -q ^CONFIG_RUST=y .config || { echo "error: Kconfig does not allow CONFIG_RUST with this toolchain"; exit 1; }
make -s -O -j$jobs -f "$src/Makefile" "$@" $lenient cmd_objtool= --eval='kvet-%: ; @$(MAKE) $(build)=` + RustDir + `' kvet-crates`
)

// withRust adds the make variables for the first rustc on PATH that has the source of its library, and for bindgen.
func (t Target) withRust(ctx context.Context) (Target, error) {
	rustc, err := findRustc(ctx, t.Make)
	bindgen, lookErr := exec.LookPath(cmp.Or(valueOf(t.Make, "BINDGEN"), "bindgen"))
	var missing []string
	if err != nil {
		missing = append(missing, err.Error())
	}
	if lookErr != nil {
		missing = append(missing, "there is no bindgen (apt-get install bindgen)")
	}
	if len(missing) > 0 {
		return t, errors.New(strings.Join(missing, ", and "))
	}
	// This puts each message on one line, in the form of gcc's.
	flags := strings.TrimSpace(valueOf(t.Make, "KRUSTFLAGS") + " --error-format=short")
	t.Make = append(slices.Clone(t.Make), "RUSTC="+rustc, "HOSTRUSTC="+rustc, "BINDGEN="+bindgen, "KRUSTFLAGS="+flags)
	return t, nil
}

// findRustc returns the compiler itself. What rustup puts on PATH needs the user's home, which a job does not see.
func findRustc(ctx context.Context, variables []string) (string, error) {
	candidates := []string{valueOf(variables, "RUSTC")}
	if candidates[0] == "" {
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			candidates = append(candidates, filepath.Join(dir, "rustc"))
		}
	}
	missing := errors.New("there is no rustc (apt-get install rustc rust-src)")
	for _, name := range candidates {
		cmd := exec.CommandContext(ctx, name, "--print", "sysroot")
		cmd.Dir = "/" // in a kernel tree, a file could tell rustup to fetch some other toolchain
		out, err := cmd.Output()
		if err != nil {
			continue
		}
		sysroot := strings.TrimSpace(string(out))
		library := cmp.Or(valueOf(variables, "RUST_LIB_SRC"), filepath.Join(sysroot, "lib/rustlib/src/rust/library"))
		if _, err := os.Stat(filepath.Join(library, "core/src/lib.rs")); err == nil {
			return filepath.Join(sysroot, "bin/rustc"), nil
		}
		missing = errors.New("rustc lacks the source of its library (rustup component add rust-src, or apt-get install rust-src)")
	}
	return "", missing
}

// rustTools returns those that the variables name.
func rustTools(variables []string) []Tool {
	var tools []Tool
	for _, name := range []string{"rustc", "bindgen"} {
		if program := valueOf(variables, strings.ToUpper(name)); program != "" {
			tools = append(tools, Tool{program, name})
		}
	}
	return tools
}

// rustDirectories returns those that rustc reads, which a job must be shown.
func rustDirectories(variables []string) []string {
	var directories []string
	if rustc := valueOf(variables, "RUSTC"); filepath.IsAbs(rustc) {
		directories = append(directories, filepath.Join(rustc, "../../lib"))
	}
	if library := valueOf(variables, "RUST_LIB_SRC"); filepath.IsAbs(library) {
		directories = append(directories, library)
	}
	return directories
}

// planWithRust keeps a directory's objects from the rules about links and machine code, which cannot find the
// symbols that Rust defines.
func planWithRust(d *Dir) {
	for _, u := range d.Units {
		u.Linked = false
		u.LinkedApart = false
		u.Image = ""
		u.objtoolFlags = ""
	}
	d.Subdirs = slices.DeleteFunc(d.Subdirs, func(sub *Dir) bool { return sub.Path == RustDir })
}

// cratesAbove returns the crates of the nearest directory above a file that has any. One may have it as a module.
func cratesAbove(directories []*Dir, file string) []*Unit {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		var crates []*Unit
		for _, d := range directories {
			for _, u := range d.Units {
				if IsRust(u.Source) && path.Dir(u.Source) == dir {
					crates = append(crates, u)
				}
			}
		}
		if crates != nil {
			return crates
		}
	}
	return nil
}
