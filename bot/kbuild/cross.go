package kbuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// choosesTool reports whether a make variable names a program for the kernel's own code.
func choosesTool(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"CROSS_COMPILE", "LLVM", "CC", "AS", "LD", "AR", "NM", "OBJCOPY", "OBJDUMP", "READELF", "STRIP"}, name)
}

// crossVariables returns the make variables that choose a toolchain for another architecture.
func crossVariables(ctx context.Context, arch *Arch, users []string) ([]string, error) {
	if llvm := valueOf(users, "LLVM"); llvm != "" && !arch.onlyGCC {
		return []string{"LLVM=" + llvm}, nil
	}
	if variables := crossGCC(arch); variables != nil {
		return variables, nil
	}
	if variables := wholeLLVM(ctx); variables != nil && !arch.onlyGCC {
		return variables, nil
	}
	return nil, fmt.Errorf("there is no compiler for %s (apt-get install %s)", arch.Name, arch.Package)
}

// crossGCC looks on PATH, and then for a toolchain from kernel.org. It returns nil if there is none.
func crossGCC(arch *Arch) []string {
	for _, triplet := range append(slices.Clone(arch.triplets), arch.toolchainDir) {
		prefix := triplet + "-"
		if !installed(prefix+"ld", prefix+"as") {
			continue
		}
		if installed(prefix + "gcc") {
			return []string{"CROSS_COMPILE=" + prefix}
		}
		// Debian's gcc-14-aarch64-linux-gnu has no name without the release.
		versioned := onPath(regexp.MustCompile(`^` + regexp.QuoteMeta(prefix) + `gcc-\d+$`))
		if len(versioned) > 0 {
			return []string{"CROSS_COMPILE=" + prefix, "CC=" + slices.MaxFunc(versioned, byRelease)}
		}
	}
	if found := crosstools(arch); len(found) > 0 {
		return []string{"CROSS_COMPILE=" + strings.TrimSuffix(slices.MaxFunc(found, byRelease), "gcc")}
	}
	return nil
}

// crosstools returns the compilers of kernel.org's archives, which unpack to gcc-RELEASE-nolibc/TRIPLET/bin.
func crosstools(arch *Arch) []string {
	homes := []string{"/opt", "/opt/*", "/usr/local"}
	if home, err := os.UserHomeDir(); err == nil {
		homes = append(homes, home, filepath.Join(home, "*"))
	}
	// One on PATH, for any architecture, shows where the others are.
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if release := filepath.Join(dir, "../.."); filepath.IsAbs(dir) && strings.HasSuffix(release, "-nolibc") {
			homes = append(homes, filepath.Dir(release))
		}
	}
	var found []string
	for _, home := range homes {
		more, _ := filepath.Glob(filepath.Join(home, "gcc-*-nolibc", arch.toolchainDir, "bin", arch.toolchainDir+"-gcc")) // an odd name matches nothing
		found = append(found, more...)
	}
	return slices.DeleteFunc(found, func(gcc string) bool { return !installed(gcc) })
}

var gccRelease = regexp.MustCompile(`gcc-(\d+)(?:\.(\d+))?`)

// byRelease orders compilers by the release in their paths.
func byRelease(a, b string) int {
	release := func(name string) []int {
		var numbers []int
		for _, digits := range gccRelease.FindStringSubmatch(name) {
			number, _ := strconv.Atoi(digits) // what is no number counts as 0
			numbers = append(numbers, number)
		}
		return numbers
	}
	return cmp.Or(slices.Compare(release(a), release(b)), strings.Compare(a, b))
}

// wholeLLVM returns LLVM= for the latest clang that has its linker and binary tools beside it, or nil.
func wholeLLVM(ctx context.Context) []string {
	for _, clang := range clangs(ctx) {
		suffix := strings.TrimPrefix(clang, "clang")
		if installed("ld.lld"+suffix, "llvm-nm"+suffix) {
			return []string{"LLVM=" + cmp.Or(suffix, "1")}
		}
	}
	return nil
}

func installed(programs ...string) bool {
	return !slices.ContainsFunc(programs, func(name string) bool {
		_, err := exec.LookPath(name)
		return err != nil
	})
}

// onPath returns the programs whose names match, each once.
func onPath(name *regexp.Regexp) []string {
	var names []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir) // PATH may name what does not exist
		for _, e := range entries {
			if name.MatchString(e.Name()) && !slices.Contains(names, e.Name()) {
				names = append(names, e.Name())
			}
		}
	}
	return names
}
