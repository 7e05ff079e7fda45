package kbuild

import (
	"cmp"
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
)

// Most of a compiler's time goes to the headers, which are the same before a patch and after it. So it reads them once,
// and forks before the first line that the patch changes. The child goes on with the earlier text, and the parent
// with the later. What each leaves is a head start for that side's own job, which does the rest in the real tree.
// Without a head start, that job runs the compiler itself.

//go:embed fork.c.in
var forkLibrary string

// The child is done before the parent reads a byte of the patch. The checksum of its results is then the first line
// of the job's log, which nothing can take back. So no patch can change what is remembered of the earlier tree.
const forkScript = `
dir=./$2; mkdir -p "${dir%/*}" ../result/earlier ../result/later
export kvet_keep='cp ../result/later/* ../result/earlier; cd ../result/earlier; cat deps log output | sha256sum >&3'
export kvet_drop='echo dropped >&3'
status=0
LD_PRELOAD=$top/fork.so ` + mallocTuning + ` sh -ec "$1" 3>&2 >../result/later/output 2>../result/later/log || status=$?
echo $status >../result/status`

// The library is of no use with a compiler that is linked statically, so it is tried first.
const forkLibraryScript = `
printf %s "$4" >here.c
printf %s "$1" | $2 -x c -shared -fPIC -O -w -o fork.so - -ldl || exit 0
kvet_keep='cp fork.so ../result' LD_PRELOAD=$PWD/fork.so $3 -E here.c >out 2>log || rm -f ../result/fork.so`

// A fork is one run of the compiler for a unit of two kernels.
type fork struct {
	earlier, later compilation
	twins          map[string]twin // by the file's name
	// These are the parts of the command. deps is the file for the list of headers.
	compiler, deps, flags, source string
}

// twinsOf returns one for each file in which the kernels differ, or nil if they differ in anything else.
func twinsOf(before, after *Kernel) map[string]twin {
	if before.prepared.dir != after.prepared.dir || !before.builder.canOverlay(before.Tree, after.Tree) {
		return nil
	}
	changes := checkedOutChanges(before.Tree, after.Tree)
	if len(programs(changes)) > 0 {
		return nil
	}
	twins := map[string]twin{}
	for _, c := range changes {
		if c.Path == "MAINTAINERS" {
			continue
		}
		t, possible := newTwin(len(twins), before.Tree.Read(c.Path), after.Tree.Read(c.Path))
		if !possible {
			return nil
		}
		twins[c.Path] = t
	}
	return twins
}

// newFork returns nil unless the sides have a plain command in common, and work to share.
func newFork(earlier, later compilation, twins map[string]twin) *fork {
	if len(twins) == 0 || earlier.unit.generated || later.unit.generated {
		return nil
	}
	if own, isChanged := twins[later.unit.Source]; isChanged && !own.afterInclude {
		return nil
	}
	command := later.firstCommand()
	m := plainCommand.FindStringSubmatch(command)
	if m == nil || command != earlier.firstCommand() {
		return nil
	}
	return &fork{earlier: earlier, later: later, twins: twins, compiler: m[1], deps: m[2], flags: m[3], source: m[4]}
}

var plainCommand = regexp.MustCompile(`^\s*(.+?) -Wp,-MM?D,(\S+) (.*) -c -o \S+ (\S+\.c)\s*$`)

// command has the compiler print its output. gcc's is for the assembler, which is another program.
func (f *fork) command() string {
	stage := "-S"
	if f.later.kernel.builder.isClang() {
		stage = "-c"
	}
	return strings.Join([]string{f.compiler, "-Wp,-MMD,../result/later/deps", f.flags, stage, "-o -", f.source}, " ")
}

// run gives a head start to the sides for which it has one. Those need dir until they have been compiled.
func (f *fork) run(ctx context.Context, held git.Tree, dir string) error {
	b := f.later.kernel.builder
	library, err := f.library(ctx, held)
	if library == "" {
		return err
	}
	results := filepath.Join(dir, "result")
	job := sandbox.Job{Script: forkScript, Args: []string{f.command(), f.later.unit.target}, Output: "result", Into: results}
	job.Inputs = append(f.later.kernel.mounts(), sandbox.Input{Name: "fork.so", Host: library})
	overlaid, err := b.overlay(ctx, &job, held, f.earlier.kernel.Tree)
	defer os.RemoveAll(overlaid)
	if err := cmp.Or(err, os.Mkdir(results, 0o755), f.mountTwins(ctx, &job, held, filepath.Join(dir, twinsName))); err != nil {
		return err
	}
	result, err := b.runOnce(ctx, held, job, f.later.unit.Source)
	if err != nil || !result.OK() { // each side's own job finds out why
		return err
	}
	return f.handOver(results, result.Log)
}

// library returns its file, or "" if it cannot be built or does not work with the compiler.
func (f *fork) library(ctx context.Context, held git.Tree) (string, error) {
	k := f.earlier.kernel
	hostCompiler := cmp.Or(valueOf(f.earlier.unit.Dir.env, "HOSTCC"), "gcc")
	run := &Run{Script: forkLibraryScript, Args: []string{forkLibrary, hostCompiler, f.compiler, forkHere}, tools: k.builder.toolchain}
	dir, err := runner{k}.product(ctx, run, held)
	if err != nil {
		return "", err
	}
	library := filepath.Join(dir, "fork.so")
	if _, err := os.Stat(library); err != nil {
		return "", nil //nolint:nilerr // as documented
	}
	return library, nil
}

func (f *fork) mountTwins(ctx context.Context, job *sandbox.Job, held git.Tree, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	job.Inputs = append(job.Inputs, sandbox.Input{Name: twinsName, Host: dir})
	for file, t := range f.twins {
		host, err := t.write(dir)
		if err := cmp.Or(err, f.later.kernel.builder.sync(ctx, held, area(file))); err != nil {
			return err
		}
		job.Overlay = slices.DeleteFunc(job.Overlay, func(in sandbox.Input) bool { return in.Name == file })
		job.Overlay = append(job.Overlay, sandbox.Input{Name: file, Host: host})
	}
	return nil
}
