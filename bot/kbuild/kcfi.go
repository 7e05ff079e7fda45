package kbuild

import (
	"context"
	"errors"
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

// firstKCFIClang is the release that brought -fsanitize=kcfi.
const firstKCFIClang = 16

// ErrNoClang means that no compiler on PATH can build with kCFI.
var ErrNoClang = errors.New("there is no clang 16 or later on PATH (apt-get install clang-19)")

// WithKCFI returns the target with kCFI on, and with clang as its compiler.
func (t Target) WithKCFI(ctx context.Context) (Target, error) {
	t.Kconfig = append(slices.Clone(t.Kconfig), kcfiConfig)
	return t.withClang(ctx)
}

// withClang leaves the linker as it is.
func (t Target) withClang(ctx context.Context) (Target, error) {
	if clangName.MatchString(filepath.Base(Tools(t.Make)[0].Name)) {
		return t, nil
	}
	found := clangs(ctx)
	if len(found) == 0 {
		return t, ErrNoClang
	}
	t.Make = slices.DeleteFunc(slices.Clone(t.Make), func(variable string) bool { return strings.HasPrefix(variable, "CC=") })
	t.Make = append(t.Make, "CC="+found[0])
	return t, nil
}

var clangName = regexp.MustCompile(`^clang(?:-\d+)?$`)

// clangs returns the names of those on PATH that have kCFI, the latest first.
func clangs(ctx context.Context) []string {
	names := onPath(clangName)
	release := map[string]int{}
	for _, name := range names {
		version, _ := exec.CommandContext(ctx, name, "-dumpversion").Output()
		major, _, _ := strings.Cut(strings.TrimSpace(string(version)), ".")
		release[name], _ = strconv.Atoi(major) // one that does not run counts as too old
	}
	slices.SortStableFunc(names, func(a, b string) int { return release[b] - release[a] })
	return slices.DeleteFunc(names, func(name string) bool { return release[name] < firstKCFIClang })
}
