package kbuild

import (
	"context"
	"path"
	"slices"
	"strings"
)

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// Along returns the folders that Kbuild passes through on the way to name, planned, from the top down.
func (k *Kernel) Along(ctx context.Context, name string) ([]*Folder, error) {
	root, err := k.Root(ctx)
	if err != nil {
		return nil, err
	}
	folders := []*Folder{root}
	for n := 0; n < len(folders); n++ {
		for _, sub := range folders[n].Subdirs {
			if within(name, sub.Path) {
				if err := k.Plan(ctx, sub); err != nil {
					return nil, err
				}
				folders = append(folders, sub)
			}
		}
	}
	return folders, nil
}

// Around adds to Along the folders beside the way. A large driver is often built from one folder of
// several below a parent that has no Makefile, as drivers/gpu/drm/amd is.
func (k *Kernel) Around(ctx context.Context, name string) ([]*Folder, error) {
	folders, err := k.Along(ctx, name)
	if err != nil {
		return nil, err
	}
	const mostNeighbours = 8
	last := folders[len(folders)-1]
	step, _, deeper := strings.Cut(strings.TrimPrefix(name, last.Path+"/"), "/")
	beside := slices.DeleteFunc(slices.Clone(last.Subdirs), func(sub *Folder) bool {
		return !deeper || !within(sub.Path, path.Join(last.Path, step))
	})
	if len(beside) > mostNeighbours {
		return folders, nil
	}
	for _, sub := range beside {
		if err := k.Plan(ctx, sub); err != nil {
			return nil, err
		}
	}
	return append(folders, beside...), nil
}

// Unit returns the object as the folder builds it, or nil if it does not.
func (k *Kernel) Unit(ctx context.Context, folder, object string) (*Unit, error) {
	folders, err := k.Along(ctx, folder)
	for _, f := range folders {
		if n := slices.IndexFunc(f.Units, func(u *Unit) bool { return u.Object == object }); n >= 0 && f.Path == folder {
			return f.Units[n], nil
		}
	}
	return nil, err
}

// BuiltFrom returns the units of these folders that are compiled from the file or, failing that,
// that the file helps to generate.
func BuiltFrom(folders []*Folder, source string) []*Unit {
	var direct, generated []*Unit
	for _, f := range folders {
		for _, u := range f.Units {
			if u.Source == source && (!u.generated || strings.TrimSuffix(source, path.Ext(source))+".o" == u.Object) {
				direct = append(direct, u)
			} else if slices.Contains(u.Sources, source) {
				generated = append(generated, u)
			}
		}
	}
	if direct != nil {
		return direct
	}
	return generated
}
