package kbuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/kbuild/sandbox"
	"kvet/rules"
)

const modulesCheck = "scripts/modules-check.sh"

// trialScript takes the name of the link, and then the objects. Two definitions of a symbol are for another
// rule to find. modpost reads the CRCs from the .cmd file of each object that the link's list has.
const trialScript = modpostFunction + `
name=$1; shift
file=../link/$name.o; mkdir -p "${file%/*}"; cp ../given/symvers ../link
${LD:-ld} $KBUILD_LDFLAGS -r -S -z muldefs -o "$file" "$@"
echo all.o | tee ../link/.vmlinux.objs >"../link/$name.mod"
{ cat ../given/versions; sh -e ../given/symversions; } >../link/.all.o.cmd
modpost "$name" $kvet_modpost_flags
exec >>../result/modpost 2>&1
[ ! -s ../given/modules.order ] || sh "$src/` + modulesCheck + `" ../given/modules.order || verdict $?
[ -z "$kvet_orphans" ] || ${LD:-ld} $KBUILD_LDFLAGS --orphan-handling=$kvet_orphans -T ../vmlinux.lds -o ../link/out "$@" >../ld.log 2>&1 || verdict $?
grep -s -e 'orphan section' -e 'is being placed in' ../ld.log || :
! grep -qs -e 'syntax error' -e 'cannot open' -e 'recognized' -e 'incompatible' ../ld.log || echo 1 >../result/modpost-status`

// A Linker joins a few objects of one kernel, and shows the result to the tree's tools.
type Linker struct{ kernel *Kernel }

// LinkerOf returns that of the kernel.
func LinkerOf(k *Kernel) Linker { return Linker{k} }

// RunTrial links the objects of a trial, which have compiled, and returns what the tree's tools say of that.
func (l Linker) RunTrial(ctx context.Context, t rules.Trial, outputs []*Output) (Validation, error) {
	if !l.kernel.HasModpost() {
		return Validation{}, nil
	}
	job := sandbox.Job{Script: trialScript, Args: []string{t.Name}, Inputs: l.kernel.mounts(), Output: "result"}
	job.Env = append(l.kernel.Makefiles.root.lenientEnv(), "kvet_modpost_flags="+strings.Join(l.kernel.Makefiles.root.modpostFlags, " "))
	inputs := slices.Concat(modpostInputs, []string{modulesCheck})
	given := []givenFile{{"symvers", t.Symvers}, {"modules.order", t.ModulesOrder}}
	request := []string{trialScript, t.Name}
	var versions, symversions strings.Builder
	for n, o := range outputs {
		name := strconv.Itoa(n) + ".o"
		job.Args = append(job.Args, "../"+name)
		job.Inputs = append(job.Inputs, sandbox.Input{Name: name, Host: o.Path()})
		request = append(request, o.identity())
		if u := o.Unit; u.symversions != "" && slices.Contains(t.Unversioned, u.Object) {
			symversions.WriteString(u.symversionsScript("../" + name))
			inputs = append(inputs, ".", "/.config") // nothing lists what genksyms reads
			continue
		}
		for _, symbol := range t.Exports[o.Unit.Object] {
			fmt.Fprintf(&versions, "\n#SYMVER %s 0x1\n", symbol)
		}
	}
	given = append(given, givenFile{"versions", "\n" + versions.String()}, givenFile{"symversions", symversions.String()})
	if t.Orphans {
		script, err := l.compiledScript(ctx)
		if err != nil {
			return Validation{}, err
		}
		if level := l.orphanHandling(); script != nil && level != "" {
			job.Env = append(job.Env, "kvet_orphans="+level)
			job.Inputs = append(job.Inputs, sandbox.Input{Name: scriptName, Host: script.Path()})
			request = append(request, script.identity())
		}
	}
	key := l.kernel.builder.keyDir("objtool", slices.Concat(request, job.Env, []string{fmt.Sprintf("%q", given)})...)
	v, err := l.runTool(ctx, key, job, given, inputs)
	for n, o := range outputs {
		v.Log = strings.ReplaceAll(v.Log, "../"+strconv.Itoa(n)+".o", o.Unit.Object)
	}
	return v, err
}

// symversionsScript prints the CRCs as Kbuild would record them for the unit, whose object is in that file.
func (u *Unit) symversionsScript(object string) string {
	quote := func(name string) string { return "'./" + strings.ReplaceAll(name, "'", `'\''`) + "'" }
	record := path.Join(path.Dir(u.Object), "."+path.Base(u.Object)+".cmd")
	return fmt.Sprintf("mkdir -p %s; cp %s %s; : >%s\n%s\ncat %[4]s\n", quote(path.Dir(u.Object)), object, quote(u.Object), quote(record), u.symversions)
}

// orphanHandling is what the link of vmlinux does about a section that the script does not place, or "" for nothing.
func (l Linker) orphanHandling() string {
	switch {
	case !l.kernel.Enabled("LD_ORPHAN_WARN"):
		return ""
	case strings.Contains(l.kernel.symbols["LD_ORPHAN_WARN_LEVEL"], "error"):
		return "error"
	}
	return "warn"
}

// compiledScript returns nil if the tree has no linker script, or a faulty one.
func (l Linker) compiledScript(ctx context.Context) (*Output, error) {
	script, err := l.kernel.Makefiles.Script(ctx)
	if script == nil {
		return nil, err
	}
	outputs, err := Compile(ctx, l.kernel, script)
	if err != nil || outputs[0].Failed() {
		return nil, err
	}
	return outputs[0], nil
}

// A givenFile appears to a job in ../given.
type givenFile struct{ name, text string }

// runTool runs a job that ends with modpost, unless the cache has its result.
func (l Linker) runTool(ctx context.Context, key string, job sandbox.Job, given []givenFile, inputs []string) (Validation, error) {
	if e, cached := l.kernel.cache.lookup(key); cached {
		return readValidation(e.dir, "modpost")
	}
	dir, err := l.kernel.builder.scratch()
	if err != nil {
		return Validation{}, err
	}
	defer os.RemoveAll(dir)
	job.Into = filepath.Join(dir, "result")
	job.Inputs = append(job.Inputs, sandbox.Input{Name: "given", Host: dir})
	errs := []error{os.Mkdir(job.Into, 0o755)}
	for _, file := range given {
		errs = append(errs, os.WriteFile(filepath.Join(dir, file.name), []byte(file.text), 0o644))
	}
	if err := errors.Join(errs...); err != nil {
		return Validation{}, fmt.Errorf("the cache: %w", err)
	}
	result, err := l.kernel.builder.run(ctx, l.kernel.Tree, job, "")
	if err != nil {
		return Validation{}, fmt.Errorf("linking for modpost: %w", err)
	}
	if !result.OK() {
		_, _, message := rules.FirstError(result.Log)
		return Validation{Trouble: fmt.Sprintf("could not be linked for modpost: %.200s", message)}, nil
	}
	e, err := l.kernel.cache.keep(key, job.Into, inputs)
	if err != nil {
		return Validation{}, err
	}
	return readValidation(e.dir, "modpost")
}
