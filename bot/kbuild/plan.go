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

	"kvet/bot/kbuild/sandbox"
)

//go:embed plan.mk
var planMakefile string

// A Dir is one that Kbuild descends into, with what it would build there.
type Dir struct {
	Path      string
	Units     []*Unit
	Subdirs   []*Dir // not planned until Kernel.Plan is called on them
	Makefiles []string
	// script is the linker script of vmlinux, in the directory that has it.
	script *Unit

	arguments []string // obj= and what goes with it, for Makefile.build
	env       []string // as the directory above exports it
	planned   bool
}

// A Unit is one object, and the way to compile it.
type Unit struct {
	Object string
	Dir    *Dir
	// Linked means that it becomes part of vmlinux, or of the module Module. Boot code, purgatory, the
	// vDSO's objects and the EFI stub's do not.
	Linked bool
	Module string
	// Prelinked means that "ld -r" joins it with others, and that only the result is Linked. The objects of
	// arm64's hypervisor are built that way.
	Prelinked bool
	// PartOf is what it is linked into first, even if that is built in. Kbuild calls that its modname.
	PartOf string
	// Source is the file that it is compiled from. For generated code that is the generator.
	Source string
	// Sources are all files of the tree that its rules name, through any number of generators.
	Sources []string
	// Original is the one compiled object that it is a copy of, if any, as when objcopy renames the symbols.
	Original string

	target    string // as make spells it
	command   command
	generated bool
	// images are the linked kernels whose addresses it needs, as boot code does.
	images []string
	// borrowed are the generated files of other directories that it includes.
	borrowed []goal
	// deviceTreeFiles are set for a device tree: its source, and those of others that it may include.
	deviceTreeFiles []string
	// kbuildWarning is what W=1 has Kbuild itself say of it, in the form of a compiler's warning.
	kbuildWarning string
	// checkDoc is the command that checks the source's kernel-doc comments, as with W=1.
	checkDoc     string
	objtoolFlags string
	// validatedLinked means that Kbuild delays objtool until it has linked vmlinux or the module.
	validatedLinked bool
}

const scriptName = "vmlinux.lds"

// IsScript reports whether it is the linker script of vmlinux, which the preprocessor makes as if it were an object.
func (u *Unit) IsScript() bool { return path.Base(u.Object) == scriptName }

// Generated reports whether the unit needs something that only make can build.
func (u *Unit) Generated() bool { return u.generated }

// SameSetting reports whether two directories are entered with the same flags.
func (d *Dir) SameSetting(other *Dir) bool {
	flags := func(env []string) []string {
		return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
			name, _, _ := strings.Cut(v, "=")
			return !strings.Contains(name, "FLAGS") && name != "LINUXINCLUDE"
		})
	}
	return slices.Equal(d.arguments, other.arguments) && slices.Equal(flags(d.env), flags(other.env))
}

func readEnv(dir string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(dir, "env"))
	// These belong to one run of make or of the shell, or are set afresh for each job.
	transient := []string{
		"", "_", "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "GNUMAKEFLAGS", "PWD", "OLDPWD", "SHLVL",
		"PATH", "V", "Q", "quiet", "KBUILD_VERBOSE", "obj", "need-builtin", "need-modorder", "kvet-is-apart", "MAKE",
	}
	env := slices.DeleteFunc(strings.Split(string(data), "\x00"), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(transient, name)
	})
	slices.Sort(env)
	return env, err
}

// Root returns the top directory, planned.
func (k *Kernel) Root(ctx context.Context) (*Dir, error) {
	if k.root == nil {
		env, err := readEnv(k.prepared.dir)
		if err != nil {
			return nil, err
		}
		k.root = &Dir{Path: ".", arguments: []string{"obj=.", "need-builtin=1", "need-modorder=1"}, env: env}
	}
	if err := k.Plan(ctx, k.root); err != nil {
		return nil, err
	}
	if len(k.root.Subdirs) == 0 {
		return nil, errors.New("the top-level Kbuild file lists no directories; kvet needs Linux 6.1 or later")
	}
	return k.root, nil
}

// A missing source makes the dry run fail too. That shows later, when its object is wanted.
const planScript = `
printf %s "$1" >../plan.mk; shift
make -rR -n -k -I "$src" -f ../plan.mk Q=@ quiet=quiet_ "$@" kvet-env kvet-objects >../log || [ -s ../result/env ]
grep -a '^kvet ' ../log >../result/plan`

// Plan asks Kbuild what it would do in the directory.
func (k *Kernel) Plan(ctx context.Context, d *Dir) error {
	if d.planned {
		return nil
	}
	b := k.builder
	key := b.keyDir("plans", slices.Concat([]string{planMakefile, planScript}, d.arguments, d.env, b.variables())...)
	if b.plans.recall(k, key, d) {
		return nil
	}
	if e, cached := k.lookup(key); cached {
		if err := k.readPlan(d, e.dir); err != nil {
			return err
		}
		b.plans.remember(key, e, d)
		return nil
	}
	b.Progress("reading the Makefile of "+d.Path, 0, 0)
	scratch, err := b.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	result, err := b.run(ctx, k.Tree, sandbox.Job{
		Script: planScript, Args: slices.Concat([]string{planMakefile}, d.arguments, b.variables()), Env: d.env,
		Inputs: k.mounts(), Output: "result", Into: scratch,
	}, d.Path+"/")
	if err != nil {
		return fmt.Errorf("reading the Makefile of %s: %w", d.Path, err)
	}
	if !result.OK() && slices.Contains(d.arguments, apart) { // a whole build may give it variables that are missing here
		d.planned = true
		return nil
	}
	if !result.OK() {
		return &BrokenError{Tree: k.Tree, Stage: "make " + d.Path + "/", Dir: d.Path, Log: result.Log}
	}
	if err := k.readPlan(d, scratch); err != nil {
		return err
	}
	// Which rule builds an object depends on which files exist.
	inputs := append([]string{"/include/config/auto.conf", d.Path + "/"}, d.Makefiles...)
	for _, u := range d.Units {
		inputs = append(inputs, path.Dir(u.Object)+"/", path.Dir(u.Source)+"/")
	}
	_, err = k.keep(key, scratch, inputs)
	return err
}

// mounts shows a job the prepared output, read-only, inside a directory that it can write.
func (k *Kernel) mounts() []sandbox.Input {
	var inputs []sandbox.Input
	arch := k.builder.Target.Arch.Dir
	for _, name := range []string{".config", "include", "scripts", arch + "/include", arch + "/tools", RustDir} {
		host := filepath.Join(k.output(), name)
		if _, err := os.Stat(host); err == nil {
			inputs = append(inputs, sandbox.Input{Name: "obj/" + name, Host: host})
		}
	}
	return inputs
}

func (k *Kernel) readPlan(d *Dir, dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "plan"))
	if err != nil {
		return err
	}
	env, err := readEnv(dir)
	if err != nil {
		return err
	}
	p := planReader{kernel: k, dir: d, env: env, units: map[string]*Unit{}, needs: map[string][]string{}}
	for line := range strings.Lines(string(text)) {
		kind, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "kvet "), " ")
		p.read(kind, rest)
	}
	for _, u := range d.Units {
		p.trace(u)
	}
	d.script = p.units[path.Join(d.Path, scriptName)]
	d.Units = slices.DeleteFunc(d.Units, func(u *Unit) bool { return u.IsScript() || !u.Linked && !p.compilesTreeFile(u) })
	if slices.Contains(d.arguments, apart) {
		k.planApart(d)
	}
	if k.HasRust() {
		planWithRust(d)
	}
	d.planned = true
	return nil
}

type planReader struct {
	kernel *Kernel
	dir    *Dir
	env    []string
	units  map[string]*Unit
	needs  map[string][]string
}

func (p *planReader) unit(target string) *Unit {
	object := path.Clean(target)
	if p.units[object] == nil {
		p.units[object] = &Unit{Object: object, Dir: p.dir, target: target}
		p.dir.Units = append(p.dir.Units, p.units[object])
	}
	return p.units[object]
}

func (p *planReader) read(kind, rest string) {
	if kind == "compile" {
		p.readCompile(rest)
		return
	}
	rest = strings.Clone(rest) // it is cut from the whole plan, which must not stay
	words := strings.Fields(rest)
	switch {
	case len(words) == 0:
	case kind == "checkdoc":
		_, p.unit(words[0]).checkDoc, _ = strings.Cut(rest, " ")
	case kind == "shared" && len(words) > 2:
		makefile, _ := p.kernel.builder.treePath(words[1])
		p.unit(words[0]).kbuildWarning = fmt.Sprintf("%s:0: warning: %s is added to multiple modules: %s\n",
			makefile, path.Base(words[0]), strings.Join(words[2:], " "))
	case kind == "objtool" && p.kernel.builder.Target.Arch.objtool:
		p.unit(words[0]).readObjtoolFlags(words[1:])
	case kind == "builtin" || kind == "module":
		for _, target := range words {
			u := p.unit(target)
			u.Linked = true
			if kind == "module" {
				u.Module = u.Object // until its compile line names it
			}
		}
	case kind == "makefiles":
		for _, name := range words {
			name, _ = p.kernel.builder.treePath(name)
			if p.kernel.Tree.Lookup(name).Exists() {
				p.dir.Makefiles = append(p.dir.Makefiles, name)
			}
		}
	case kind == "subdir":
		p.addSubdir(words[0], words[1:]...)
	case kind == "apart" && checkedOut(path.Join(words[0], "Makefile")):
		p.addSubdir(words[0], apart)
	case kind == "needs":
		target := path.Clean(words[0])
		p.needs[target] = append(p.needs[target], words[1:]...)
	}
}

func (p *planReader) addSubdir(name string, arguments ...string) {
	sub := &Dir{Path: path.Clean(name), arguments: append([]string{"obj=" + name}, arguments...), env: p.env}
	if within(sub.Path, p.dir.Path) && sub.Path != p.dir.Path { // any other could lead in a circle
		p.dir.Subdirs = append(p.dir.Subdirs, sub)
	}
}

// compilesTreeFile reports whether the compiler makes the unit from a file of the tree, and not from a generated one.
func (p *planReader) compilesTreeFile(u *Unit) bool {
	if !u.hasCommand() {
		return false
	}
	_, inTree := p.kernel.builder.treePath(p.needs[u.Object][0])
	return inTree
}

// readCompile reads "TARGET SOURCE MODULE COMMAND".
func (p *planReader) readCompile(line string) {
	words := strings.SplitN(line, " ", 4)
	if len(words) < 4 {
		return
	}
	u := p.unit(strings.Clone(words[0]))
	u.PartOf = strings.Clone(words[2])
	u.command = newCommand(words[3])
	if u.Module != "" {
		u.Module = u.PartOf
	}
	p.needs[u.Object] = append([]string{strings.Clone(words[1])}, p.needs[u.Object]...)
}

func (p *planReader) originalOf(u *Unit) string {
	var objects []string
	for _, name := range p.needs[u.Object] {
		if path.Ext(name) == ".o" {
			objects = append(objects, path.Clean(name))
		}
	}
	objects = slices.Compact(objects) // each line of a recipe reports them again
	if len(objects) != 1 || p.units[objects[0]] == nil || !p.units[objects[0]].hasCommand() {
		return ""
	}
	return objects[0]
}

// markPrelinked follows prerequisites only as long as they are objects. The vDSO, say, comes in as data.
func (p *planReader) markPrelinked(object string, seen map[string]bool) {
	for _, name := range p.needs[object] {
		name = path.Clean(name)
		if path.Ext(name) != ".o" || seen[name] {
			continue
		}
		seen[name] = true
		if part := p.units[name]; part != nil && !part.Linked {
			part.Prelinked = true
		}
		p.markPrelinked(name, seen)
	}
}

// trace follows a unit's prerequisites down to the files of the tree.
func (p *planReader) trace(u *Unit) {
	u.generated = !u.hasCommand()
	if u.Linked && u.generated {
		u.Original = p.originalOf(u)
		if u.Original == "" {
			p.markPrelinked(u.Object, map[string]bool{})
		}
	}
	seen := map[string]bool{"FORCE": true}
	for todo := slices.Clone(p.needs[u.Object]); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		if name, inTree := p.kernel.builder.treePath(todo[0]); inTree {
			u.Sources = append(u.Sources, name)
			continue
		}
		u.generated = true
		if !u.Linked && path.Base(todo[0]) == "vmlinux" {
			u.images = append(u.images, todo[0])
			continue
		}
		todo = append(todo, p.needs[path.Clean(todo[0])]...)
	}
	u.Source = path.Join(p.dir.Path, "Makefile")
	if len(u.Sources) > 0 {
		u.Source = u.Sources[0]
	}
}
