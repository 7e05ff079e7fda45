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
	renamed    bool   // objcopy has given its symbols a prefix, and it is linked that way
	skip       string // why the rules do not apply, if they do not
}

var (
	sourceLine = regexp.MustCompile(`(?m)^source_\S+ := (\S+)`)
	// Kbuild gives one of these to all of arm64, whose kernel has the code model of any program.
	withoutCodeModel = regexp.MustCompile(` -m(?:little|big)-endian `)
	moduleName       = regexp.MustCompile(`-DKBUILD_MODNAME='"([^"]+)"'`)
)

const unlinked = "not linked into vmlinux or a module"

// describe finds out whether the object is kernel code. The vDSO, the EFI stub and boot code have bare
// returns on purpose, and no directory tells them apart. For C on x86 the code model does. Otherwise only
// the archives do, so in an unfinished build it counts only if the user named it.
func (b *Build) describe(path string, named bool) file {
	f := file{name: path}
	f.path, _ = filepath.Abs(path) // the caller has just found the file
	if rel, ok := strings.CutPrefix(f.path, b.Root+"/"); ok && b.Root != "" {
		f.name = rel
	}
	stem := strings.TrimSuffix(f.path, ".o")
	if _, err := os.Stat(stem + ".mod"); err == nil {
		f.module = strings.ReplaceAll(filepath.Base(stem), "-", "_")
	}
	command, source := readRecord(f.path)
	switch {
	case source == "" && !strings.Contains(command, "objcopy"):
		return f // linked from other objects, or not built by Kbuild
	case source == "" && strings.Contains(command, "--prefix-symbols"):
		f.renamed, _ = archived(f.path, b.Root)
		if !f.renamed {
			f.skip = unlinked
		}
		return f
	case source == "" || !strings.Contains(command, " -D__KERNEL__"):
		f.skip = unlinked
		return f
	}
	f.source = source
	switch {
	case strings.Contains(command, " -DMODULE "):
		f.module = f.name
		if match := moduleName.FindStringSubmatch(command); match != nil {
			f.module = match[1]
		}
	case strings.Contains(command, " -D__ASSEMBLY__"), withoutCodeModel.MatchString(command):
		listed, finished := archived(f.path, b.Root)
		if finished && !listed {
			f.skip = unlinked
		} else if !finished && !named {
			f.skip = "its directory's build is unfinished, so it may be no kernel code; name it to have it checked"
		}
	case !hasKernelCodeModel(command):
		f.skip = unlinked
	}
	return f
}

// readRecord returns what Kbuild's .cmd file beside the object says. Without one, both are empty.
func readRecord(object string) (command, source string) {
	record, _ := os.ReadFile(filepath.Join(filepath.Dir(object), "."+filepath.Base(object)+".cmd"))
	command, _, _ = strings.Cut(string(record), "\n")
	if match := sourceLine.FindSubmatch(record); match != nil {
		source = string(match[1])
	}
	return command, source
}

// hasKernelCodeModel goes by the last flag, as the compiler does.
func hasKernelCodeModel(command string) bool {
	last := strings.LastIndex(command, "-mcmodel=")
	return last >= 0 && strings.HasPrefix(command[last:], "-mcmodel=kernel")
}

// archived looks for the object in the thin archives of the directories above it.
func archived(object, root string) (listed, finished bool) {
	for dir := filepath.Dir(object); strings.HasPrefix(dir, root) && dir != "/"; dir = filepath.Dir(dir) {
		member := []byte("\n" + strings.TrimPrefix(object, dir+"/") + "/\n")
		for _, name := range linkedArchives(dir) {
			archive, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				break // a lib.a with no built-in.a beside it is not the kernel's
			}
			finished = true
			if bytes.Contains(archive, member) {
				return true, true
			}
		}
	}
	return false, finished
}

// linkedArchives names the archives of a directory that go into vmlinux. Kbuild links the lib.a of
// lib/ and arch/*/lib/. Any other is there for the decompressor or the EFI stub.
func linkedArchives(dir string) []string {
	if filepath.Base(dir) == "lib" {
		return []string{"built-in.a", "lib.a"}
	}
	return []string{"built-in.a"}
}
