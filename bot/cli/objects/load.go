package objects

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"kvet/bot/review"
	"kvet/objcheck"
)

// A Build is the kernel code among some files. Its objects are mapped, and stay so until the process ends.
type Build struct {
	Program objcheck.Program
	// Root is the nearest folder above the first file that has a .config, or "".
	Root    string
	Skipped []review.Unchecked

	sources map[string]string // of each object, where Kbuild has recorded it
}

// Load reads objects, modules and the objects in build folders.
func Load(paths []string) (*Build, error) {
	b := &Build{Root: findRoot(paths[0]), Skipped: []review.Unchecked{}, sources: map[string]string{}}
	var files []file
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := b.collect(path)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			if f.skip != "" {
				b.Skipped = append(b.Skipped, review.Unchecked{File: f.name, Reason: f.skip})
			} else if !seen[f.path] {
				seen[f.path], b.sources[f.name], files = true, f.source, append(files, f)
			}
		}
	}
	if len(files) == 0 && len(b.Skipped) == 0 {
		return nil, errors.New("there is no object file in " + strings.Join(paths, ", "))
	}
	objects := make([]*objcheck.Object, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for n, f := range files {
		group.Go(func() error {
			data, err := mapFile(f.path)
			if err == nil {
				objects[n], err = objcheck.Parse(f.name, data)
				_ = syscall.Madvise(data, syscall.MADV_DONTNEED) // most of the file is not looked at again
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for n, o := range objects {
		if o.FinishedModule() {
			files[n].module = o.Name
		}
		b.Program.Add(o, files[n].module)
	}
	return b, nil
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
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, ".config")); err == nil && info.Mode().IsRegular() {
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
		if ext := filepath.Ext(name); err != nil || !e.Type().IsRegular() || ext != ".o" && ext != ".ko" {
			return err
		}
		if f := b.describe(name, false); f.source != "" {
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
