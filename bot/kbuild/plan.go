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
	Subdirs   []*Dir // not planned until Makefiles.Plan is called on them
	Makefiles []string
	// script is the linker script of vmlinux, in the directory that has it.
	script *Unit
	// modpostFlags and validatesEntry are set at the top. The flags are nil if the tree's build has no modpost.
	modpostFlags   []string
	validatesEntry bool

	arguments []string // obj= and what goes with it, for Makefile.build
	env       []string // as the directory above exports it
	planned   bool
}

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
		"PATH", "SHELL", "V", "Q", "quiet", "KBUILD_VERBOSE", "obj", "need-builtin", "need-modorder", "kvet-is-apart", "MAKE",
	}
	env := slices.DeleteFunc(strings.Split(string(data), "\x00"), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(transient, name)
	})
	slices.Sort(env)
	return env, err
}

// Root returns the top directory, planned.
func (m *Makefiles) Root(ctx context.Context) (*Dir, error) {
	if m.root == nil {
		env, err := readEnv(m.kernel.prepared.dir)
		if err != nil {
			return nil, err
		}
		m.root = &Dir{Path: ".", arguments: []string{"obj=.", "need-builtin=1", "need-modorder=1"}, env: env}
	}
	if err := m.Plan(ctx, m.root); err != nil {
		return nil, err
	}
	if len(m.root.Subdirs) == 0 {
		return nil, errors.New("the top-level Kbuild file lists no directories; kvet needs Linux 6.1 or later")
	}
	return m.root, nil
}

// A missing source makes the dry run fail too. That shows later, when its object is wanted.
const planScript = `
printf %s "$1" >../plan.mk; shift
make -rR -n -k -I "$src" -f ../plan.mk Q=@ quiet=quiet_ "$@" kvet-env kvet-objects >../log || [ -s ../result/env ]
grep -a '^kvet ' ../log >../result/plan`

// Plan asks Kbuild what it would do in the directory.
func (m *Makefiles) Plan(ctx context.Context, d *Dir) error {
	k := m.kernel
	if d.planned {
		return nil
	}
	b := k.builder
	key := b.keyDir("plans", slices.Concat([]string{planMakefile, planScript}, d.arguments, d.env, b.variables())...)
	if b.plans.recall(k, key, d) {
		return nil
	}
	if e, cached := k.cache.lookup(key); cached {
		if err := readPlan(k, d, e.dir); err != nil {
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
	if err := readPlan(k, d, scratch); err != nil {
		return err
	}
	// Which rule builds an object depends on which files exist.
	inputs := append([]string{"/include/config/auto.conf", d.Path + "/"}, d.Makefiles...)
	for _, u := range d.Units {
		inputs = append(inputs, path.Dir(u.Object)+"/", path.Dir(u.Source)+"/")
	}
	_, err = k.cache.keep(key, scratch, inputs)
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
