package kbuild

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
)

// ErrNotKernel is wrapped by the errors of CheckTree.
var ErrNotKernel = errors.New("this is not a Linux kernel tree")

// CheckTree says why the tree is no kernel that kvet can build, if it is not.
func CheckTree(t git.Tree) error {
	for _, name := range []string{"Makefile", "Kconfig", "Kbuild", "MAINTAINERS", "scripts/Makefile.build", DefaultArch.Dir + "/Makefile"} {
		if !t.Lookup(name).IsFile() {
			return errors.Join(t.Repo.Err(), fmt.Errorf("%w: it has no %s", ErrNotKernel, name))
		}
	}
	return nil
}

var archData = regexp.MustCompile(`^arch/[^/]+/(?:boot/dts|configs)/`)

// IsArchData reports whether the file is a defconfig or a list of device trees, from which nothing is compiled.
func IsArchData(name string) bool { return archData.MatchString(name) && !IsDeviceTree(name) }

// IsCode reports whether the file is C or assembly.
func IsCode(name string) bool { return slices.Contains([]string{".c", ".h", ".S"}, path.Ext(name)) }

// IsHeader reports whether the file is a header for C or assembly.
func IsHeader(name string) bool { return path.Ext(name) == ".h" && !IsDeviceTree(name) }

// IsMakefile reports whether the file is for make.
func IsMakefile(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "Makefile") || strings.HasPrefix(base, "Kbuild") || path.Ext(base) == ".mk"
}

// IsKconfig reports whether the file defines Kconfig symbols.
func IsKconfig(name string) bool { return strings.HasPrefix(path.Base(name), "Kconfig") }

// IsLinkerScript reports whether the file is, or is part of, a linker script.
func IsLinkerScript(name string) bool {
	return strings.HasSuffix(name, ".lds.S") || strings.HasSuffix(name, ".lds.h")
}

// programs lists the files in which a tree differs from the base, and that a build might execute. Such a
// build can lie about what it read, so whatever it makes is kept only for trees with the same programs.
func programs(changes []git.Change) []string {
	var names []string
	for _, c := range changes {
		if !checkedOut(c.Path) || c.Path == "MAINTAINERS" {
			continue
		}
		hostCode := strings.HasPrefix(c.Path, "scripts/") || strings.Contains("/"+c.Path, "/tools/")
		if hostCode || !IsCode(c.Path) || c.New.IsLink() {
			names = append(names, c.Path)
		}
	}
	return names
}
