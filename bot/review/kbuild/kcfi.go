package kbuild

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kcfiConfig is the part of a configuration that turns on kcfiSymbols, which are the new name and the old.
const kcfiConfig = "kcfi"

var kcfiSymbols = []string{"CFI", "CFI_CLANG"}

// HasKCFI reports whether the kernel is configured with kCFI.
func (k *Kernel) HasKCFI() bool { return slices.ContainsFunc(kcfiSymbols, k.Enabled) }

// firstKCFIClang is the release that brought -fsanitize=kcfi.
const firstKCFIClang = 16

// ErrNoClang means that no compiler on PATH can build with kCFI.
var ErrNoClang = errors.New("there is no clang 16 or later on PATH (apt-get install clang-19)")

// WithKCFI returns the target with kCFI on, and with clang as its compiler. The linker stays as it is.
func (t Target) WithKCFI(ctx context.Context) (Target, error) {
	t.Kconfig = append(slices.Clone(t.Kconfig), kcfiConfig)
	if clangName.MatchString(filepath.Base(Tools(t.Make)[0].Name)) {
		return t, nil
	}
	clang := newestClang(ctx)
	if clang == "" {
		return t, ErrNoClang
	}
	t.Make = slices.DeleteFunc(slices.Clone(t.Make), func(variable string) bool { return strings.HasPrefix(variable, "CC=") })
	t.Make = append(t.Make, "CC="+clang)
	return t, nil
}

var clangName = regexp.MustCompile(`^clang(?:-\d+)?$`)

// newestClang returns the name of the latest on PATH that has kCFI, or "".
func newestClang(ctx context.Context) string {
	var names []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir) // PATH may name what does not exist
		for _, e := range entries {
			if clangName.MatchString(e.Name()) && !slices.Contains(names, e.Name()) {
				names = append(names, e.Name())
			}
		}
	}
	newest, release := "", firstKCFIClang-1
	for _, name := range names {
		version, _ := exec.CommandContext(ctx, name, "-dumpversion").Output()
		major, _, _ := strings.Cut(strings.TrimSpace(string(version)), ".")
		if number, err := strconv.Atoi(major); err == nil && number > release {
			newest, release = name, number
		}
	}
	return newest
}
