package objects

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A file is an object, with what Kbuild's records say of it.
type file struct {
	path, name string
	source     string // empty unless Kbuild compiled it with the kernel's headers
	module     string
	skip       string // why the rules do not apply, if they do not
}

var (
	sourceLine = regexp.MustCompile(`(?m)^source_\S+ := (\S+)`)
	moduleName = regexp.MustCompile(`-DKBUILD_MODNAME='"([^"]+)"'`)
)

const unlinked = "not linked into vmlinux or a module"

// describe finds out whether the object is kernel code. The vDSO, the EFI stub and boot code have bare
// returns on purpose, and no folder tells them apart. For C the code model does. For assembly only
// the archives do, so in an unfinished build it counts only if the user named it.
func (b *Build) describe(path string, named bool) file {
	f := file{name: path}
	f.path, _ = filepath.Abs(path) // the caller has just found the file
	if rel, ok := strings.CutPrefix(f.path, b.Root+"/"); ok && b.Root != "" {
		f.name = rel
	}
	stem := strings.TrimSuffix(f.path, ".o")
	record, _ := os.ReadFile(filepath.Join(filepath.Dir(f.path), "."+filepath.Base(f.path)+".cmd"))
	command, _, _ := strings.Cut(string(record), "\n")
	source := sourceLine.FindSubmatch(record)
	if _, err := os.Stat(stem + ".mod"); err == nil {
		f.module = strings.ReplaceAll(filepath.Base(stem), "-", "_")
	}
	if source == nil || !strings.Contains(command, " -D__KERNEL__") {
		if source != nil || strings.Contains(command, "objcopy") {
			f.skip = unlinked
		}
		return f
	}
	f.source = string(source[1])
	switch name := moduleName.FindStringSubmatch(command); {
	case strings.Contains(command, " -DMODULE "):
		if f.module = f.name; name != nil {
			f.module = name[1]
		}
	case !strings.Contains(command, " -D__ASSEMBLY__"):
		if model := strings.LastIndex(command, "-mcmodel="); model < 0 || !strings.HasPrefix(command[model:], "-mcmodel=kernel") {
			f.skip = unlinked
		}
	default:
		if listed, finished := archived(f.path, b.Root); finished && !listed {
			f.skip = unlinked
		} else if !finished && !named {
			f.skip = "its folder's build is unfinished, so it may be no kernel code; name it to have it checked"
		}
	}
	return f
}

// archived looks for the object in the thin archives of the folders above it.
func archived(object, root string) (listed, finished bool) {
	for dir := filepath.Dir(object); strings.HasPrefix(dir, root) && dir != "/"; dir = filepath.Dir(dir) {
		member := []byte("\n" + strings.TrimPrefix(object, dir+"/") + "/\n")
		for _, name := range []string{"built-in.a", "lib.a"} {
			archive, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				break // a lib.a with no built-in.a beside it is not the kernel's
			}
			if finished = true; bytes.Contains(archive, member) {
				return true, true
			}
		}
	}
	return false, finished
}
