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

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
)

// A Run is a shell script for the sandbox. It starts in a prepared output directory, with the source in $src and
// the number of cores in $jobs. What it prints is its log.
type Run struct {
	Script    string
	Args, Env []string
	// Files, which may be directories, appear in ../files. That is for those which the checkout lacks.
	Files []string
	// Tree, if set, is the one that they are from.
	Tree git.Tree
	// Inputs are what else of the tree it reads, in the form that cache.go describes.
	Inputs []string
	// Like is the unit whose inputs it has too, and whose object is in ../object.
	Like *Unit
	// Needs is a run whose ../result appears in ../needed. That is kept for all that need it.
	Needs *Run
	// Judge reads the log, with paths as in the tree. It may add inputs.
	Judge func(log string, ok bool) (v Verdict, inputs []string)

	tools toolchain
}

// Env returns the environment in which Kbuild enters the directory.
func (d *Dir) Env() []string { return d.lenientEnv() }

// findPrograms returns what the sandbox must be shown of some programs.
func findPrograms(programs []Tool) (toolchain, error) {
	var t toolchain
	for _, program := range programs {
		file, err := t.find(program.Name, DefaultArch)
		if err != nil {
			return t, fmt.Errorf("there is no %s (apt-get install %s)", program.Name, program.Package)
		}
		// Sphinx and dtschema are often in a virtual environment of Python's.
		home := filepath.Dir(filepath.Dir(file))
		if _, err := os.Stat(filepath.Join(home, "pyvenv.cfg")); err == nil {
			t.show([]string{home})
		}
	}
	return t, nil
}

// A runner does the runs of checkers on one kernel.
type runner struct{ kernel *Kernel }

func (x runner) treeOf(r *Run) git.Tree {
	if r.Tree.Repo != nil {
		return r.Tree
	}
	return x.kernel.Tree
}

// key has all that is known of a run before it starts.
func (x runner) key(r *Run) []string {
	if r == nil {
		return nil
	}
	key := slices.Concat([]string{r.Script, r.tools.identity}, r.Args, r.Env)
	for _, file := range r.Files {
		c := x.treeOf(r).Lookup(file)
		key = append(key, file, c.Mode.String(), c.Hash.String())
	}
	if r.Like != nil {
		key = append(key, compilation{kernel: x.kernel, unit: r.Like}.objectKey())
	}
	return append(key, x.key(r.Needs)...)
}

// execute leaves the run's results in a directory. A tool that passes a limit gives an error with sandbox.ErrLimit.
func (x runner) execute(ctx context.Context, r *Run, held git.Tree, into string, more ...sandbox.Input) (sandbox.Result, error) {
	b := x.kernel.builder
	files, err := b.scratch()
	if err != nil {
		return sandbox.Result{}, err
	}
	defer os.RemoveAll(files)
	if err := writeFiles(x.treeOf(r), r.Files, files); err != nil {
		return sandbox.Result{}, fmt.Errorf("the cache: %w", err)
	}
	job := sandbox.Job{
		Script: "PATH=$1$PATH jobs=$2; shift 2\n" + r.Script,
		Args:   append([]string{r.tools.searchPath(), strconv.Itoa(b.Jobs)}, r.Args...),
		Env:    append(slices.Clone(r.Env), "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1", "HOME=/tmp"),
		Inputs: slices.Concat(x.kernel.mounts(), more, []sandbox.Input{{Name: "files", Host: files}}),
		Tools:  r.tools.directories,
		Output: "result",
		Into:   into,
	}
	if r.Needs != nil {
		r.Needs.tools = r.tools
		needed, err := x.product(ctx, r.Needs, held)
		if err != nil {
			return sandbox.Result{}, err
		}
		job.Inputs = append(job.Inputs, sandbox.Input{Name: "needed", Host: needed})
	}
	near := ""
	if r.Like != nil {
		near = r.Like.Source
	}
	overlaid, err := b.overlay(ctx, &job, held, x.kernel.Tree)
	defer os.RemoveAll(overlaid)
	if err != nil {
		return sandbox.Result{}, err
	}
	result, err := b.runOnce(ctx, held, job, near)
	if trouble := machineTrouble(result.Status); err == nil && result.Status == statusDiskFull {
		err = fmt.Errorf("%w: %s", ErrMachine, trouble)
	}
	return result, err
}

func writeFiles(t git.Tree, names []string, dir string) error {
	var files []git.File
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if c := t.Lookup(name); c.IsDir() {
			files = slices.AppendSeq(files, t.Files(name, nil))
		} else if c.Mode.IsFile() {
			files = append(files, git.File{Path: name, Content: c})
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return t.Repo.ReadFiles(files, 1, nil, func(f git.File, data []byte) error {
		err := errors.Join(root.MkdirAll(path.Dir(f.Path), 0o755), writeFile(root, f, data))
		if errors.Is(err, os.ErrExist) { // a link that is named twice
			return nil
		}
		return err
	})
}

// A productError says that a run which others need has failed.
type productError struct{ log string }

func (e *productError) Error() string { return "what it needs cannot be made: " + lastLine(e.log) }

func lastLine(log string) string {
	log = strings.TrimSpace(log)
	return fmt.Sprintf("%.200s", log[strings.LastIndexByte(log, '\n')+1:])
}

// product returns the directory with the results of a run, which the cache keeps.
func (x runner) product(ctx context.Context, r *Run, held git.Tree) (string, error) {
	b := x.kernel.builder
	b.producing.Lock()
	defer b.producing.Unlock()
	key := filepath.Join(b.Cache, "objects", digest(append(x.key(r), cacheFormat, b.source())...))
	// One that reads only its own files is the same whatever programs a patch brings.
	owner := x.kernel
	if len(r.Inputs) == 0 {
		owner = b.newKernel(b.base)
	}
	if e, cached := owner.cache.lookup(key); cached {
		return e.dir, nil
	}
	scratch, err := b.scratch()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	result, err := x.execute(ctx, r, held, scratch)
	if err == nil && !result.OK() {
		err = &productError{result.Log}
	}
	if err != nil {
		return "", err
	}
	e, err := owner.cache.keep(key, scratch, r.Inputs)
	return e.dir, err
}

const troubleName = "trouble"

// checkInto is compileInto for a checker's unit.
func (x runner) checkInto(ctx context.Context, scratch string, o *Output, held git.Tree) ([]string, error) {
	r := o.Unit.run
	inputs := slices.Clone(r.Inputs)
	var object []sandbox.Input
	if r.Like != nil {
		err := x.kernel.builder.fill(ctx, held, Batch{x.kernel, []*Unit{r.Like}}.tasks(), KeepObjects, func(_ *Kernel, like *Output) error {
			if like.Failed() {
				inputs = append(inputs, ".", "/.config")
				return nil
			}
			inputs = append(inputs, like.Inputs...)
			object = []sandbox.Input{{Name: "object", Host: like.Path()}}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	result, err := x.execute(ctx, r, held, scratch, object...)
	var v Verdict
	switch {
	case errors.Is(err, sandbox.ErrLimit), errors.As(err, new(*productError)):
		v.Trouble = err.Error()
	case err != nil:
		return nil, err
	case machineTrouble(result.Status) != "":
		v.Trouble = machineTrouble(result.Status) + ": " + lastLine(result.Log)
	default:
		var more []string
		v, more = r.Judge(result.Log, result.OK())
		inputs = append(inputs, more...)
	}
	if v.Failed {
		o.Failure = v.Log + "\n"
		return nil, nil
	}
	if v.Trouble != "" { // which may be the machine's, so it is not kept beyond this process
		inputs = append(inputs, thisProcess)
	}
	// Nothing of the job's own stays, as it may have left anything there.
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return nil, err
	}
	return inputs, errors.Join(writeLog(scratch, warningsName, v.Log), writeLog(scratch, troubleName, v.Trouble), writeLog(scratch, "read", strings.Join(v.Read, "\n")))
}
