package kbuild

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

func readPlan(k *Kernel, d *Dir, dir string) error {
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
	for _, u := range d.Units {
		p.complete(u)
	}
	d.script = p.units[path.Join(d.Path, scriptName)]
	d.Units = slices.DeleteFunc(d.Units, func(u *Unit) bool { return u.IsScript() || !u.Linked && !p.compilesTreeFile(u) })
	if slices.Contains(d.arguments, apart) {
		p.planApart()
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
	// modules are the paths of those that the Makefile lists.
	modules []string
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
	case kind == "symversions":
		_, command, _ := strings.Cut(rest, " ")
		p.unit(words[0]).symversions = withoutWerror(command)
	case kind == "modules":
		p.modules = words
	case kind == "modpost":
		p.dir.modpostFlags = modpostFlags(words[1:])
	case kind == "vmlinux-objtool":
		p.dir.validatesEntry = slices.Contains(words, "--unret")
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

// complete adds what depends on the directory's other units.
func (p *planReader) complete(u *Unit) {
	u.generated = u.generated || u.IsHeaderTest()
	u.LinkedApart = !u.Linked && u.Image == "" && path.Ext(u.Object) == ".o"
	if original := p.units[u.Original]; original != nil && strings.Contains(original.objtoolFlags, noAbsolutes) {
		u.objtoolFlags = noAbsolutes // its other checks see the copy, and only in vmlinux.o
	}
	if u.Module == "" {
		return
	}
	name, _, _ := strings.Cut(u.Module, ":")
	u.ModuleFile = path.Join(p.dir.Path, strings.TrimSuffix(name, ".o"))
	for _, module := range p.modules {
		if strings.HasSuffix("/"+module, "/"+name+".o") || module == name {
			u.ModuleFile = path.Clean(strings.TrimSuffix(module, ".o"))
		}
	}
	if !within(u.ModuleFile, p.dir.Path) { // as with "../", which a job must not follow
		u.ModuleFile = path.Join(p.dir.Path, path.Base(u.ModuleFile))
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
	u.werror = werrorFlagsOf(words[3])
	u.command = newCommand(withoutWerror(words[3]))
	if u.Module != "" {
		u.Module = u.PartOf
	}
	p.needs[u.Object] = append([]string{strings.Clone(words[1])}, p.needs[u.Object]...)
}
