package kbuild

import (
	"bytes"
	"cmp"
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

// MaxObjectSize bounds what one source may compile to. The kernel's largest are a tenth of it.
const MaxObjectSize = 256 << 20

// An Output is the result of compiling a unit.
type Output struct {
	Unit *Unit
	// Failure is the compiler's log, if it failed.
	Failure string
	// Warnings is the log of the compiler and of kernel-doc, if it compiled.
	Warnings string
	// Extra is the compiler's log with the flags of W=1. Trouble says what a checker could not look at.
	Extra, Trouble string
	// Validation is what objtool said of it, and Modpost what that did.
	Validation, Modpost Validation

	// Inputs names all that went into it, as Fingerprint takes them. Only Stream gives them.
	Inputs []string

	dir string
}

// Path is the object's file in the cache. Equal paths mean equal objects.
func (o *Output) Path() string { return filepath.Join(o.dir, "object") }

// identity is its place in the cache, which stands for all that went into it.
func (o *Output) identity() string { return filepath.Base(filepath.Dir(o.dir)) + filepath.Base(o.dir) }

// Failed reports whether the unit did not compile.
func (o *Output) Failed() bool { return o.Failure != "" }

// Read lists the files of the tree that went into the object. Of one that failed, only the sources are known.
func (o *Output) Read() []string {
	if o.dir == "" {
		return o.Unit.Sources
	}
	list, _ := os.ReadFile(filepath.Join(o.dir, "read")) // if it is lost, files are reported as unchecked
	if o.Unit.Check != "" {
		return strings.Fields(string(list))
	}
	return append(strings.Fields(string(list)), o.Unit.Sources...)
}

// A compilation is that of one unit of one kernel.
type compilation struct {
	kernel *Kernel
	unit   *Unit
	// headStart, if set, is what a fork has done of it.
	headStart *headStart
}

// firstCommand is the one with W=1, if there is one.
func (c compilation) firstCommand() string { return cmp.Or(c.extraCommand(), c.unit.Command()) }

// objectKey has the source in its key, so that a lookup does not grow with the versions of it that were seen.
func (c compilation) objectKey() string {
	k := c.kernel
	u := c.unit
	if u.run != nil {
		id, _ := BuildID() // without which no comparison starts
		return k.builder.keyDir("objects", append(runner{k}.key(u.run), string(id))...)
	}
	return k.builder.keyDir("objects", u.target, u.Command(), c.extraCommand(), k.cache.state(u.Source), strconv.FormatBool(u.generated),
		u.checkDoc, c.validationKey(), strings.Join(c.modpostEnv(), " "))
}

// mallocTuning saves the compiler a little of its time. glibc's malloc keeps one large heap, in huge pages,
// and holds on to more of what is freed. Any other C library ignores it.
const mallocTuning = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000" +
	":glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.tcache_count=100"

// fixdep adds to the compiler's list of headers the Kconfig symbols that they mention. objtool and
// modpost run meanwhile, and never on the file that is kept. Most sources are clean with W=1, and need no other
// compilation. For the others, that tells which warnings the real build has.
const (
	replayScript = `
dir=./$1; dir=${dir%/*}; mkdir -p "$dir"
compile() { ` + mallocTuning + ` sh -ec "$1 $KCPPFLAGS"; }
[ -n "$4" ] && compile "$4" 2>../result/` + extraName + ` && [ ! -s ../result/` + extraName + ` ] || compile "$2"
cp "$1" ../result/object
validate "$1" &
inspect "$1" &
scripts/basic/fixdep "$dir/.${1##*/}.d" "$1" '' >../result/deps
[ -z "$3" ] || sh -ec "$3"
wait`
	makeScript = `
target=$1; shift
make -rR -s -O -I "$src" -f "$src/scripts/Makefile.build" Q=@ quiet=silent_ cmd_objtool= "$@" "$target"
cp "$(dirname "$target")/.${target##*/}.cmd" ../result/deps || : >../result/deps
cp "$target" ../result/object
validate "$target"
inspect "$target"`
	// ld reads the script before it misses its input files.
	parseScript = `
${LD:-ld} -T "$1" >../ld.log 2>&1 || { status=$?; [ $status = 1 ] || exit $status; }
if grep -F "$1:" ../ld.log; then exit 1; fi`
)

// compileInto leaves the object and its logs in a directory, and returns what went into them.
func (c compilation) compileInto(ctx context.Context, scratch string, o *Output, held git.Tree) ([]string, error) {
	k := c.kernel
	u := c.unit
	b := k.builder
	if u.run != nil {
		return runner{k}.checkInto(ctx, scratch, o, held)
	}
	job := c.replayJob()
	switch {
	case u.exportedHeader != "":
		job = UAPIOf(k).job(u)
	case u.deviceTreeFiles != nil:
		files, err := b.scratch()
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(files)
		job, err = DeviceTreesOf(k).job(u, files)
		if err != nil {
			return nil, err
		}
	case u.generated:
		job = c.makeJob()
	case u.IsScript():
		job.Script += parseScript
		job.Env = []string{"LD=" + valueOf(u.Dir.env, "LD")}
	}
	job.Output = "result"
	job.Into = scratch
	overlaid, err := b.overlay(ctx, &job, held, k.Tree)
	defer os.RemoveAll(overlaid)
	if err != nil {
		return nil, err
	}
	c.addObjtool(&job)
	c.addModpost(&job)
	result, err := b.run(ctx, held, job, u.Source)
	if err != nil {
		return nil, err
	}
	if !result.OK() {
		o.Failure = UAPIOf(k).inTermsOfSources(withoutPrefixes(result.Log)) + "\n"
		return nil, nil
	}
	info, err := os.Stat(filepath.Join(scratch, "object"))
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxObjectSize {
		return nil, fmt.Errorf("%w: the object is larger than %d MiB", sandbox.ErrLimit, MaxObjectSize>>20)
	}
	inputs, err := c.compiledFrom(scratch)
	if err != nil {
		return nil, err
	}
	return inputs, writeLog(scratch, warningsName, result.Log)
}

// replayJob runs the command that Kbuild has for a unit.
func (c compilation) replayJob() sandbox.Job {
	job := sandbox.Job{Script: replayScript, Inputs: c.kernel.mounts()}
	plain, extra := c.unit.Command(), c.extraCommand()
	if c.headStart != nil {
		job.Inputs = append(job.Inputs, sandbox.Input{Name: "forked", Host: c.headStart.dir})
		if extra != "" {
			extra = c.headStart.command
		} else {
			plain = c.headStart.command
		}
	}
	job.Args = []string{c.unit.target, plain, c.unit.checkDoc, extra}
	return job
}

// makeJob has make build a unit. A header's test is all about its warnings, so it gets the real flags.
func (c compilation) makeJob() sandbox.Job {
	k := c.kernel
	u := c.unit
	job := sandbox.Job{Script: u.borrowScript() + makeScript, Env: u.Dir.env, Inputs: k.mounts()}
	job.Args = slices.Concat([]string{u.target, "-j" + strconv.Itoa(k.builder.Jobs)}, u.Dir.arguments, k.builder.variables(), u.withoutImages(k.Tree))
	if !u.IsHeaderTest() {
		job.Env = u.Dir.lenientEnv()
		job.Args = append(job.Args, k.lenientVariables()...)
	}
	return job
}

// kernelDocFiles are the places in which releases keep kernel-doc.
var kernelDocFiles = []string{"scripts/kernel-doc", "scripts/kernel-doc.py", "scripts/lib", "tools/docs", "tools/lib/python"}

// compiledFrom turns fixdep's list into inputs, and records the files of the tree among them.
func (c compilation) compiledFrom(result string) ([]string, error) {
	k := c.kernel
	u := c.unit
	if u.deviceTreeFiles != nil {
		return DeviceTreesOf(k).inputs(u, result)
	}
	if u.exportedHeader != "" {
		return UAPIOf(k).inputs(u), nil
	}
	name := filepath.Join(result, "deps")
	deps, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var inputs, read []string
	_, list, _ := strings.Cut(string(deps), "\nsource_")
	for word := range strings.FieldsSeq(list) {
		if symbol, isSymbol := strings.CutPrefix(word, "include/config/"); isSymbol {
			inputs = append(inputs, "="+strings.TrimSuffix(symbol, ")"))
			continue
		}
		if !strings.Contains(word, "/") { // most words are make's own
			continue
		}
		file, inTree := k.builder.treePath(word)
		switch {
		case inTree:
			read = append(read, file)
		case strings.Contains(file, "include/generated/"):
			inputs = append(inputs, "/"+file)
		}
	}
	// Nothing lists what a generator reads, what a link leads to, or what the assembler includes.
	source := k.Tree.Read(u.Source)
	assemblerIncludes := bytes.Contains(source, []byte(".incbin")) || bytes.Contains(source, []byte(".include"))
	readsLink := slices.ContainsFunc(read, func(file string) bool { return !k.Tree.Lookup(file).IsFile() })
	if u.generated || len(read) == 0 || assemblerIncludes || readsLink {
		inputs = append(inputs, ".", "/.config")
	}
	if c.runsModpost() {
		inputs = append(inputs, modpostInputs...)
	}
	if u.checkDoc != "" {
		inputs = append(inputs, kernelDocFiles...)
	}
	inputs = slices.Concat(inputs, read, c.shadows(read))
	if err := os.Remove(name); err != nil {
		return nil, err
	}
	return inputs, os.WriteFile(filepath.Join(result, "read"), []byte(strings.Join(read, "\n")), 0o644)
}

// shadows lists the absent files that, if they appeared, would be included in place of those read.
func (c compilation) shadows(read []string) []string {
	search := append([]string{path.Dir(c.unit.Source)}, c.kernel.IncludeDirs(c.unit)...)
	var absent []string
	// Where a directory has no "linux", that one name stands for hundreds of headers.
	type member struct{ dir, name string }
	lacking := map[member]bool{}
	for n, found := range search {
		prefix := found + "/"
		for _, file := range read {
			spelled, ok := strings.CutPrefix(file, prefix)
			if !ok {
				continue
			}
			first, _, _ := strings.Cut(spelled, "/")
			for _, earlier := range search[:n] {
				if lacking[member{earlier, first}] {
					continue
				}
				name := path.Join(earlier, spelled)
				if !c.kernel.Tree.Lookup(name).Exists() {
					name = firstAbsent(c.kernel.Tree, name)
					absent = append(absent, name)
					lacking[member{earlier, first}] = name == path.Join(earlier, first)
				}
			}
		}
	}
	return absent
}

func firstAbsent(t git.Tree, name string) string {
	for !t.Lookup(path.Dir(name)).Exists() {
		name = path.Dir(name)
	}
	return name
}

// readLogs fills in what the tools said of an object that compiled.
func (c compilation) readLogs(o *Output) error {
	if o.Failed() {
		return nil
	}
	var err error
	o.Warnings, err = readOptional(o.dir, warningsName)
	o.Warnings += c.unit.kbuildWarning
	extra, extraErr := readOptional(o.dir, extraName)
	trouble, troubleErr := readOptional(o.dir, troubleName)
	o.Extra = c.kernel.builder.tidy(extra)
	if c.unit.run != nil {
		o.Trouble = trouble
	}
	err = errors.Join(err, extraErr, troubleErr)
	if err == nil && c.runsModpost() {
		o.Modpost, err = readValidation(o.dir, "modpost")
	}
	if err != nil || !c.unit.validated() {
		return err
	}
	if c.kernel.objtool.trouble != "" {
		o.Validation.Trouble = c.kernel.objtool.trouble
		return nil
	}
	o.Validation, err = readValidation(o.dir, "objtool")
	return err
}
