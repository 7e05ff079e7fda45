package objects

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sourcegraph/conc/iter"

	"kvet/bot/compare/evidence"
	"kvet/objcheck"
)

// A Build is the kernel code among some files. Its objects are mapped, and stay so until the process ends.
type Build struct {
	Program objcheck.Program
	// Machine is that of all its objects.
	Machine elf.Machine
	// Root is the nearest directory above the first file that has a .config, or "".
	Root    string
	Skipped []evidence.Unchecked

	sources map[string]string // of each object, where Kbuild has recorded it
}

// Load reads objects, modules and the objects in build directories.
func Load(paths []string) (*Build, error) {
	b := &Build{Root: findRoot(paths[0]), Skipped: []evidence.Unchecked{}, sources: map[string]string{}}
	var files []file
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := b.collect(path)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			switch {
			case seen[f.path]:
			case f.skip != "":
				b.Skipped = append(b.Skipped, evidence.Unchecked{File: f.name, Reason: f.skip})
			default:
				seen[f.path] = true
				b.sources[f.name] = f.source
				files = append(files, f)
			}
		}
	}
	if len(files) == 0 && len(b.Skipped) == 0 {
		return nil, errors.New("there is no object file in " + strings.Join(paths, ", "))
	}
	for n, result := range iter.Map(files, parse) {
		if result.err != nil {
			return nil, result.err
		}
		if n > 0 && result.object.Machine != b.Machine {
			return nil, fmt.Errorf("%s and %s are for different architectures; check them apart", files[0].name, files[n].name)
		}
		b.Machine = result.object.Machine
		module := files[n].module
		if result.object.FinishedModule() {
			module = result.object.Name
		}
		b.Program.Add(result.object, module)
	}
	return b, nil
}

type parsed struct {
	object *objcheck.Object
	err    error
}

func parse(f *file) parsed {
	data, err := mapFile(f.path)
	if err != nil {
		return parsed{err: err}
	}
	object, err := objcheck.Parse(f.name, data)
	_ = syscall.Madvise(data, syscall.MADV_DONTNEED) // most of the file is not looked at again
	if err == nil && !object.Decoded() {
		err = fmt.Errorf("%s: not an x86-64 or arm64 object (%v)", f.name, object.Machine)
	}
	return parsed{object, err}
}

func mapFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() == 0:
		return nil, fmt.Errorf("%s: not an ELF object: it is empty, or no plain file", name)
	}
	return syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
}

func findRoot(path string) string {
	dir, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		info, err := os.Stat(filepath.Join(dir, ".config"))
		if err == nil && info.Mode().IsRegular() {
			return dir
		}
	}
	return ""
}

func (b *Build) collect(path string) ([]file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []file{b.describe(path, true)}, nil
	}
	var compiled, others []file
	err = filepath.WalkDir(path+"/", func(name string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isObject := strings.HasSuffix(name, ".o") || strings.HasSuffix(name, ".ko")
		if !isObject || !e.Type().IsRegular() {
			return nil
		}
		f := b.describe(name, false)
		if f.source != "" || f.renamed {
			compiled = append(compiled, f)
		} else {
			others = append(others, f)
		}
		return nil
	})
	// Where Kbuild's records exist, all else is linked from these objects or is for the host.
	if len(compiled) > 0 {
		return compiled, err
	}
	return others, err
}
