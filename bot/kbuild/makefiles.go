package kbuild

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/pool"
)

// Makefiles are those of one kernel. Each is read when its directory is first asked for.
type Makefiles struct {
	kernel *Kernel
	root   *Dir
	// checks has the checkers' units, by object.
	checks map[string]*Unit
}

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// Along returns the directories that Kbuild passes through on the way to name, planned, from the top down.
func (m *Makefiles) Along(ctx context.Context, name string) ([]*Dir, error) {
	root, err := m.Root(ctx)
	if err != nil {
		return nil, err
	}
	directories := []*Dir{root}
	for n := 0; n < len(directories); n++ {
		for _, sub := range directories[n].Subdirs {
			if within(name, sub.Path) {
				if err := m.Plan(ctx, sub); err != nil {
					return nil, err
				}
				directories = append(directories, sub)
			}
		}
	}
	return directories, nil
}

// Around adds to Along the directories beside the way. A large driver is often built from one directory of
// several below a parent that has no Makefile, as drivers/gpu/drm/amd is.
func (m *Makefiles) Around(ctx context.Context, name string) ([]*Dir, error) {
	directories, err := m.Along(ctx, name)
	if err != nil {
		return nil, err
	}
	const mostNeighbours = 8
	last := directories[len(directories)-1]
	step, _, deeper := strings.Cut(strings.TrimPrefix(name, last.Path+"/"), "/")
	beside := slices.DeleteFunc(slices.Clone(last.Subdirs), func(sub *Dir) bool {
		return !deeper || !within(sub.Path, path.Join(last.Path, step))
	})
	if len(beside) > mostNeighbours {
		return directories, nil
	}
	for _, sub := range beside {
		if err := m.Plan(ctx, sub); err != nil {
			return nil, err
		}
	}
	return append(directories, beside...), nil
}

// Unit returns the object as the directory builds it, or nil if it does not.
func (m *Makefiles) Unit(ctx context.Context, dir, object string) (*Unit, error) {
	if IsCheckDir(dir) {
		return m.checkUnit(ctx, dir, object)
	}
	if inDeviceTrees.MatchString(object) {
		return DeviceTreesOf(m.kernel).boardOf(object), nil
	}
	if dir == exportedHeaders {
		return UAPIOf(m.kernel).test(ctx, strings.TrimSuffix(strings.TrimPrefix(object, dir+"/"), headerTestSuffix)+".h")
	}
	directories, err := m.Along(ctx, dir)
	for _, d := range directories {
		n := slices.IndexFunc(d.Units, func(u *Unit) bool { return u.Object == object })
		if n >= 0 && d.Path == dir {
			return d.Units[n], nil
		}
		if d.script != nil && d.script.Object == object {
			return d.script, nil
		}
	}
	return nil, err
}

// Script returns the linker script of vmlinux, or nil if the tree has none.
func (m *Makefiles) Script(ctx context.Context) (*Unit, error) {
	dir := m.kernel.builder.Target.Arch.Dir + "/kernel"
	return m.Unit(ctx, dir, dir+"/"+scriptName)
}

// IncludeDirs returns the directories of the tree that the unit's command names with -I.
func (k *Kernel) IncludeDirs(u *Unit) []string {
	var dirs []string
	for word := range strings.FieldsSeq(u.Command()) {
		dir, inTree := k.builder.treePath(strings.TrimPrefix(word, "-I"))
		if inTree && k.Tree.Lookup(dir).IsDir() {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// AllUnits plans every directory, and returns all that the kernel builds.
func (m *Makefiles) AllUnits(ctx context.Context) ([]*Unit, error) {
	dirs, err := m.planLevels(ctx, func(*Dir) bool { return true })
	var units []*Unit
	for _, d := range dirs {
		units = append(units, d.Units...)
	}
	return units, err
}

// BuiltFrom returns the units of these directories that are compiled from the file, and their copies or, failing
// that, those that the file helps to generate.
func BuiltFrom(directories []*Dir, source string) []*Unit {
	var direct, generated []*Unit
	for _, d := range directories {
		for _, u := range d.Units {
			if u.Source == source && (!u.generated || u.Original != "" || strings.TrimSuffix(source, path.Ext(source))+".o" == u.Object) {
				direct = append(direct, u)
			} else if slices.Contains(u.Sources, source) {
				generated = append(generated, u)
			}
		}
	}
	if direct != nil {
		return direct
	}
	if IsRust(source) {
		return cratesAbove(directories, source)
	}
	return generated
}

// PlanAlong reads, side by side, the Makefiles on the way to all these files. The name of a directory
// ends in a slash.
func (m *Makefiles) PlanAlong(ctx context.Context, files []string) error {
	if len(files) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, file := range files {
		for dir := filepath.Dir(file); !wanted[dir]; dir = filepath.Dir(dir) {
			wanted[dir] = true
		}
	}
	_, err := m.planLevels(ctx, func(d *Dir) bool { return wanted[d.Path] })
	return err
}

// planLevels plans the wanted directories from the top down, and returns them.
func (m *Makefiles) planLevels(ctx context.Context, wanted func(*Dir) bool) ([]*Dir, error) {
	root, err := m.Root(ctx)
	if err != nil {
		return nil, err
	}
	all := []*Dir{root}
	for done := 0; done < len(all); {
		above := all[done:]
		done = len(all)
		group := pool.New().WithMaxGoroutines(m.kernel.builder.Jobs).WithContext(ctx).WithCancelOnError().WithFirstError()
		for _, d := range above {
			for _, sub := range d.Subdirs {
				if wanted(sub) {
					all = append(all, sub)
					group.Go(func(ctx context.Context) error { return m.Plan(ctx, sub) })
				}
			}
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// HeaderTests returns the units with which this configuration tests a header by itself.
func (m *Makefiles) HeaderTests(ctx context.Context, header string) ([]*Unit, error) {
	if name := UAPIOf(m.kernel).ExportedAs(header); name != "" {
		u, err := UAPIOf(m.kernel).test(ctx, name)
		if u == nil {
			return nil, err
		}
		return []*Unit{u}, nil
	}
	// Few directories test their headers, and this spares the others a look at their Makefiles.
	for dir := path.Dir(header); dir != "."; dir = path.Dir(dir) {
		if bytes.Contains(m.kernel.Tree.Read(dir+"/Makefile"), []byte(headerTestSuffix)) {
			dirs, err := m.Along(ctx, header)
			return slices.DeleteFunc(BuiltFrom(dirs, header), func(u *Unit) bool { return !u.IsHeaderTest() }), err
		}
	}
	return nil, nil
}

// checkUnit returns nil if the kernel has no such subject.
func (m *Makefiles) checkUnit(ctx context.Context, dir, object string) (*Unit, error) {
	if u, known := m.checks[object]; known {
		return u, nil
	}
	n := slices.IndexFunc(m.kernel.builder.Checkers, func(c *Checker) bool { return c.Name == path.Base(dir) })
	if n < 0 {
		return nil, fmt.Errorf("there is no checker for %s", object)
	}
	c := m.kernel.builder.Checkers[n]
	subject := strings.TrimSuffix(object, " ("+c.Name+")")
	run, err := c.Run(ctx, m.kernel, subject)
	if run == nil || err != nil {
		return nil, err
	}
	if run.tools, err = findPrograms(c.Programs); err != nil {
		return nil, err
	}
	u := &Unit{Object: object, Dir: &Dir{Path: dir}, Source: subject, Sources: []string{subject}, Check: c.Name, target: object, run: run}
	m.checks[object] = u
	return u, nil
}
