package kbuild

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"kvet/bot/review/sandbox"
)

//go:embed plan.mk
var planMakefile string

// A Folder is one that Kbuild descends into, with what it would build there.
type Folder struct {
	Path      string
	Units     []*Unit
	Subdirs   []*Folder // not planned until Kernel.Plan is called on them
	Makefiles []string

	arguments []string // obj= and what goes with it, for Makefile.build
	env       []string // as the folder above exports it
	planned   bool
}

// A Unit is one object, and the way to compile it.
type Unit struct {
	Object string
	Folder *Folder
	// Linked means that it becomes part of vmlinux, or of the module Module. The vDSO's objects and
	// the EFI stub's do not.
	Linked bool
	Module string
	// Source is the file that it is compiled from. For generated code that is the generator.
	Source string
	// Sources are all files of the tree that its rules name, through any number of generators.
	Sources []string
	Command string

	target    string // as make spells it
	generated bool   // it needs something that only make can build
}

// SameSetting reports whether two folders are entered with the same flags.
func (f *Folder) SameSetting(other *Folder) bool {
	flags := func(env []string) []string {
		return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
			name, _, _ := strings.Cut(v, "=")
			return !strings.Contains(name, "FLAGS") && name != "LINUXINCLUDE"
		})
	}
	return slices.Equal(f.arguments, other.arguments) && slices.Equal(flags(f.env), flags(other.env))
}

func readEnv(dir string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(dir, "env"))
	// These belong to one run of make or of the shell, or are set afresh for each job.
	transient := []string{
		"", "_", "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "GNUMAKEFLAGS", "PWD", "OLDPWD", "SHLVL",
		"PATH", "V", "Q", "quiet", "KBUILD_VERBOSE", "obj", "need-builtin", "need-modorder",
	}
	env := slices.DeleteFunc(strings.Split(string(data), "\x00"), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(transient, name)
	})
	slices.Sort(env)
	return env, err
}

// Root returns the top folder, planned.
func (k *Kernel) Root(ctx context.Context) (*Folder, error) {
	if k.root == nil {
		env, err := readEnv(k.prepared.dir)
		if err != nil {
			return nil, err
		}
		k.root = &Folder{Path: ".", arguments: []string{"obj=.", "need-builtin=1", "need-modorder=1"}, env: env}
	}
	if err := k.Plan(ctx, k.root); err != nil {
		return nil, err
	}
	if len(k.root.Subdirs) == 0 {
		return nil, errors.New("the top-level Kbuild file lists no folders; kvet needs Linux 6.1 or later")
	}
	return k.root, nil
}

// A missing source makes the dry run fail too. That shows later, when its object is wanted.
const planScript = `
printf %s "$1" >../plan.mk; shift
make -rR -n -k -I "$src" -f ../plan.mk Q=@ quiet=quiet_ "$@" kvet-env kvet-objects >../log || [ -s ../result/env ]
grep -a '^kvet ' ../log >../result/plan`

// Plan asks Kbuild what it would do in the folder.
func (k *Kernel) Plan(ctx context.Context, f *Folder) error {
	if f.planned {
		return nil
	}
	b := k.builder
	shelf := b.shelf("plans", slices.Concat([]string{planMakefile, planScript}, f.arguments, f.env)...)
	e, cached := k.lookup(shelf)
	if cached {
		return k.readPlan(f, e.dir)
	}
	b.Progress("reading the Makefile of "+f.Path, 0, 0)
	scratch, err := b.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	result, err := b.run(ctx, k.Tree, sandbox.Job{
		Script: planScript, Args: slices.Concat([]string{planMakefile}, f.arguments, b.variables()), Env: f.env,
		Inputs: k.mounts(), Output: "result", Into: scratch,
	}, f.Path+"/")
	if err != nil {
		return fmt.Errorf("reading the Makefile of %s: %w", f.Path, err)
	}
	if !result.OK {
		return &BrokenError{"make " + f.Path + "/", b.tidy(result.Log)}
	}
	if err := k.readPlan(f, scratch); err != nil {
		return err
	}
	// Which rule builds an object depends on which files exist.
	inputs := append([]string{"/include/config/auto.conf", f.Path + "/"}, f.Makefiles...)
	for _, u := range f.Units {
		inputs = append(inputs, path.Dir(u.Object)+"/", path.Dir(u.Source)+"/")
	}
	_, err = k.keep(shelf, scratch, inputs)
	return err
}

// mounts shows a job the prepared output, read-only, inside a folder that it can write.
func (k *Kernel) mounts() []sandbox.Input {
	var inputs []sandbox.Input
	for _, name := range []string{".config", "include", "scripts", "arch/x86/include", "arch/x86/tools"} {
		host := filepath.Join(k.output(), name)
		if _, err := os.Stat(host); err == nil {
			inputs = append(inputs, sandbox.Input{Name: "obj/" + name, Host: host})
		}
	}
	return inputs
}

func (k *Kernel) readPlan(f *Folder, dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "plan"))
	if err != nil {
		return err
	}
	env, err := readEnv(dir)
	if err != nil {
		return err
	}
	p := planReader{kernel: k, folder: f, env: env, units: map[string]*Unit{}, needs: map[string][]string{}}
	for line := range strings.Lines(string(text)) {
		kind, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "kvet "), " ")
		p.read(kind, rest)
	}
	for _, u := range f.Units {
		p.trace(u)
	}
	f.Units = slices.DeleteFunc(f.Units, func(u *Unit) bool { return !u.Linked && u.generated })
	f.planned = true
	return nil
}

type planReader struct {
	kernel *Kernel
	folder *Folder
	env    []string
	units  map[string]*Unit
	needs  map[string][]string
}

func (p *planReader) unit(target string) *Unit {
	object := path.Clean(target)
	if p.units[object] == nil {
		p.units[object] = &Unit{Object: object, Folder: p.folder, target: target}
		p.folder.Units = append(p.folder.Units, p.units[object])
	}
	return p.units[object]
}

func (p *planReader) read(kind, rest string) {
	if words := strings.SplitN(rest, " ", 4); kind == "compile" && len(words) == 4 {
		u := p.unit(words[0])
		if u.Command = words[3]; u.Module != "" {
			u.Module = words[2]
		}
		p.needs[u.target] = append([]string{words[1]}, p.needs[u.target]...)
		return
	}
	switch words := strings.Fields(rest); {
	case len(words) == 0:
	case kind == "builtin" || kind == "module":
		for _, target := range words {
			u := p.unit(target)
			if u.Linked = true; kind == "module" {
				u.Module = u.Object // until its compile line names it
			}
		}
	case kind == "makefiles":
		for _, name := range words {
			if name, _ = p.kernel.builder.TreePath(name); p.kernel.Tree.Lookup(name).Exists() {
				p.folder.Makefiles = append(p.folder.Makefiles, name)
			}
		}
	case kind == "subdir":
		sub := &Folder{Path: path.Clean(words[0]), arguments: append([]string{"obj=" + words[0]}, words[1:]...), env: p.env}
		if within(sub.Path, p.folder.Path) && sub.Path != p.folder.Path { // any other could lead in a circle
			p.folder.Subdirs = append(p.folder.Subdirs, sub)
		}
	case kind == "needs":
		p.needs[words[0]] = append(p.needs[words[0]], words[1:]...)
	}
}

// trace follows a unit's prerequisites down to the files of the tree.
func (p *planReader) trace(u *Unit) {
	u.generated = u.Command == ""
	seen := map[string]bool{"FORCE": true}
	for todo := slices.Clone(p.needs[u.target]); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		if name, inTree := p.kernel.builder.TreePath(todo[0]); inTree {
			u.Sources = append(u.Sources, name)
		} else {
			u.generated, todo = true, append(todo, p.needs[todo[0]]...)
		}
	}
	if u.Source = path.Join(p.folder.Path, "Makefile"); len(u.Sources) > 0 {
		u.Source = u.Sources[0]
	}
}
