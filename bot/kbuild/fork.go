package kbuild

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
)

// Most of a compiler's time goes to the headers, which are the same before a patch and after it. So it reads them once,
// and forks just before the first line that the patch changes. The child goes on with the earlier text, and the parent
// with the later. What each leaves is a head start for that side's own job, which does the rest in the real tree.
// Without a head start, that job runs the compiler itself.

//go:embed fork.c.in
var forkLibrary string

// The child is done before the parent reads a byte of the patch. Its checksums are then the first lines of the job's
// log, which nothing can take back. So no patch can change what is remembered of the earlier tree.
const forkScript = `
mkdir -p "./$2" ../result/earlier ../result/later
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

// pays reports whether the sides have a plain command in common, and work to share.
func (f fork) pays() bool {
	old, now := f.earlier.unit, f.later.unit
	if len(f.twins) == 0 || now.generated || old.generated || f.earlier.firstCommand() != f.later.firstCommand() {
		return false
	}
	own, isChanged := f.twins[now.Source]
	return f.flags() != "" && (own.afterInclude || !isChanged)
}

func (f fork) source() string { return f.later.kernel.builder.source() + "/" + f.later.unit.Source }

// flags returns the command up to its "-c -o OBJECT SOURCE", or "" if it is not of that form or not for C.
func (f fork) flags() string {
	flags, isPlain := strings.CutSuffix(strings.TrimSpace(f.later.firstCommand()), " -c -o "+f.later.unit.target+" "+f.source())
	if !isPlain || !strings.HasSuffix(f.source(), ".c") || !dependencyFile.MatchString(flags) {
		return ""
	}
	return flags
}

var dependencyFile = regexp.MustCompile(` -Wp,-MM?D,(\S+)`)

// command has the compiler print its output. gcc's is for the assembler, which is another program.
func (f fork) command() string {
	stage := " -S"
	if f.later.kernel.builder.isClang() {
		stage = " -c"
	}
	return dependencyFile.ReplaceAllString(f.flags(), " -Wp,-MMD,../result/later/deps") + stage + " -o - " + f.source()
}

// run gives a head start to the sides for which it has one. Those need dir until they have been compiled.
func (f *fork) run(ctx context.Context, held git.Tree, dir string) error {
	b := f.later.kernel.builder
	library, err := f.library(ctx, held)
	if library == "" {
		return err
	}
	results := filepath.Join(dir, "result")
	job := sandbox.Job{Script: forkScript, Args: []string{f.command(), path.Dir(f.later.unit.target)}, Output: "result", Into: results}
	job.Inputs = append(f.later.kernel.mounts(), sandbox.Input{Name: "fork.so", Host: library})
	overlaid, err := b.overlay(ctx, &job, held, f.earlier.kernel.Tree)
	defer os.RemoveAll(overlaid)
	if err := cmp.Or(err, os.Mkdir(results, 0o755), f.mountTwins(ctx, &job, held, filepath.Join(dir, twinsName))); err != nil {
		return err
	}
	result, err := b.runOnce(ctx, held, job, f.later.unit.Source)
	if errors.Is(err, sandbox.ErrLimit) || err == nil && !result.OK() { // each side alone may still get through
		return nil
	}
	if err != nil {
		return err
	}
	return f.handOver(results, result.Log)
}

// library returns its file, or "" if it cannot be built or does not work with the compiler.
func (f fork) library(ctx context.Context, held git.Tree) (string, error) {
	k := f.earlier.kernel
	compiler, _, _ := strings.Cut(f.flags(), " -")
	hostCompiler := cmp.Or(valueOf(f.earlier.unit.Dir.env, "HOSTCC"), "gcc")
	run := &Run{Script: forkLibraryScript, Args: []string{forkLibrary, hostCompiler, compiler, forkHere}, tools: k.builder.toolchain}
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

func (f fork) mountTwins(ctx context.Context, job *sandbox.Job, held git.Tree, dir string) error {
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

// handOver takes only what the compiler is sure to have said of the real files too.
func (f *fork) handOver(results, jobLog string) error {
	earlier, earlierErr := readProducts(filepath.Join(results, "earlier"))
	later, laterErr := readProducts(filepath.Join(results, "later"))
	status, err := readOptional(results, "status")
	if err := errors.Join(earlierErr, laterErr, err); err != nil {
		return err
	}
	later.failed = status == "1\n"
	if strings.HasPrefix(jobLog, earlier.checksum()) && !strings.Contains(earlier.log, twinsPath) && f.undidPatch(earlier.deps) {
		f.earlier.headStart, earlierErr = f.headStart(earlier)
	}
	if (status == "0\n" || later.failed) && !strings.Contains(later.log, twinsPath) {
		f.later.headStart, laterErr = f.headStart(later)
	}
	return errors.Join(earlierErr, laterErr)
}

// undidPatch reports whether the child has read the earlier text of each changed file that it has read at all.
func (f fork) undidPatch(deps string) bool {
	read := strings.Fields(deps)
	for _, name := range read {
		file, _ := f.earlier.kernel.builder.treePath(name)
		for changed, t := range f.twins {
			if (file == changed || name == t.forkFile()) && !slices.Contains(read, t.endFile()) {
				return false
			}
		}
	}
	return true
}

// products are what one side of a fork has left in a directory.
type products struct {
	dir               string
	deps, log, output string
	failed            bool
}

func readProducts(dir string) (products, error) {
	deps, depsErr := readOptional(dir, "deps")
	log, logErr := readOptional(dir, "log")
	output, outputErr := readOptional(dir, "output")
	return products{dir: dir, deps: deps, log: log, output: output}, errors.Join(depsErr, logErr, outputErr)
}

func (p products) checksum() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.deps+p.log+p.output)))
}

// A headStart stands in for a unit's first command. Its directory appears in the job as ../forked.
type headStart struct{ dir, command string }

var twinFile = regexp.MustCompile(twinsPath + `\S*`)

func (f fork) headStart(p products) (*headStart, error) {
	target := f.later.unit.target
	steps := []string{"cat ../forked/log >&2", "cp ../forked/deps " + dependencyFile.FindStringSubmatch(f.flags())[1]}
	switch {
	case p.failed:
		steps[1] = "exit 1"
	case f.later.kernel.builder.isClang():
		steps = append(steps, "cp ../forked/output "+target)
	default:
		steps = append(steps, f.flags()+" -c -o "+target+" -x assembler ../forked/output")
	}
	return &headStart{p.dir, strings.Join(steps, "; ")}, writeLog(p.dir, "deps", twinFile.ReplaceAllString(p.deps, ""))
}
