package kbuild

import (
	"bytes"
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

// ObjtoolDir is where a tree has the source of objtool.
const ObjtoolDir = "tools/objtool"

// objtoolDirs are the inputs of objtool that its build does not list file by file.
var objtoolDirs = []string{ObjtoolDir, "tools/build", "tools/scripts", "tools/lib/subcmd"}

// IsObjtool reports whether the file is part of objtool's own source.
func IsObjtool(name string) bool {
	return within(name, ObjtoolDir) && !within(name, ObjtoolDir+"/Documentation")
}

// An objtool is the tree's own program, or the reason why there is none.
type objtool struct {
	entry
	// sum is that of the program. Sources that differ often build the same one.
	sum     string
	trouble string
}

func (t objtool) mount() sandbox.Input {
	return sandbox.Input{Name: "objtool", Host: filepath.Join(t.dir, "objtool")}
}

// Without optimisation it builds in a third of the time, and still takes only milliseconds for an object.
// Only objtool.c needs it, to clear a large table. Each release reads these flags from another variable.
const objtoolScript = `
flags="$HOSTCFLAGS -O0 -g0 -w"
make -s -j$1 -C "$src/tools/objtool" O="$PWD" srctree="$src" ARCH=$2 DEBUG=1 CFLAGS_objtool.o=-O2 \
	HOSTCFLAGS="$flags" KBUILD_HOSTCFLAGS="$flags" EXTRA_CFLAGS="$flags"
find . -name '.*.cmd' -exec cat {} + >../result/deps
mv objtool ../result/`

// findObjtool takes objtool from the base or the cache. It reports false if it must be built.
func (k *Kernel) findObjtool() bool {
	if !k.builder.Target.Arch.objtool {
		return true
	}
	if k.base != nil && !k.differs["tools"] {
		k.objtool = k.base.objtool
		return true
	}
	if !k.Tree.Lookup(ObjtoolDir + "/Makefile").IsFile() {
		k.objtool.trouble = "the tree has no " + ObjtoolDir
		return true
	}
	e, cached := k.lookup(k.builder.keyDir("objtool", objtoolScript))
	if !cached {
		return false
	}
	sum, err := os.ReadFile(filepath.Join(e.dir, "sum"))
	k.objtool = objtool{entry: e, sum: string(sum)}
	return err == nil
}

// buildObjtool does not fail where objtool does not build. The other rules can do without it.
func (k *Kernel) buildObjtool(ctx context.Context) error {
	b := k.builder
	scratch, err := b.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := b.sync(ctx, k.Tree); err != nil {
		return err
	}
	jobs := max(1, b.Jobs/2) // make prepare runs beside it, and takes longer
	result, err := b.start(ctx, sandbox.Job{
		Script: objtoolScript,
		Args:   []string{strconv.Itoa(jobs), b.Target.Arch.makeName},
		Env:    b.hostVariables(),
		Output: "result",
		Into:   scratch,
	}, prologue)
	if err != nil {
		return fmt.Errorf("building objtool: %w", err)
	}
	if trouble := machineTrouble(result.Status); trouble != "" {
		return fmt.Errorf("building objtool: %w: %s", ErrMachine, trouble)
	}
	if !result.OK() {
		k.objtool = objtool{trouble: whyObjtoolFailed(result.Log)}
		return nil
	}
	program, err := os.ReadFile(filepath.Join(scratch, "objtool"))
	if err != nil {
		return fmt.Errorf("building objtool: %w", err)
	}
	inputs, err := k.objtoolInputs(scratch)
	if err != nil {
		return err
	}
	sum := digest(string(program))
	if err := os.WriteFile(filepath.Join(scratch, "sum"), []byte(sum), 0o644); err != nil {
		return err
	}
	e, err := k.keep(b.keyDir("objtool", objtoolScript), scratch, inputs)
	k.objtool = objtool{entry: e, sum: sum}
	return err
}

// hostVariables returns those of the user's make variables that choose how host programs are built.
func (b *Builder) hostVariables() []string {
	return slices.DeleteFunc(slices.Clone(b.Target.Make), func(variable string) bool {
		return !strings.HasPrefix(variable, "HOST") && !strings.HasPrefix(variable, "LLVM=")
	})
}

func whyObjtoolFailed(log string) string {
	if strings.Contains(log, "gelf.h") || strings.Contains(log, "libelf.h") || strings.Contains(log, "-lelf") {
		return "objtool does not build without libelf (apt-get install libelf-dev)"
	}
	_, _, message := rules.FirstError(log)
	return fmt.Sprintf("objtool does not build: %.200s", message)
}

// objtoolInputs lists the files of the tree that objtool was built from.
func (k *Kernel) objtoolInputs(result string) ([]string, error) {
	name := filepath.Join(result, "deps")
	deps, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	inputs := append(slices.Clone(objtoolDirs), "tools/"+k.builder.Target.Arch.Dir+"/lib", "tools/"+k.builder.Target.Arch.Dir+"/tools")
	for word := range strings.FieldsSeq(string(deps)) {
		if !filepath.IsAbs(word) {
			word = filepath.Join(k.builder.source(), ObjtoolDir, word)
		}
		file, inTree := k.builder.treePath(word)
		if inTree && k.Tree.Lookup(file).IsFile() {
			inputs = append(inputs, file)
		}
	}
	return inputs, os.Remove(name)
}

// These flags need all of vmlinux, or change only what objtool does about a warning.
var notForOneObject = []string{"--noinstr", "--unret", "--klp-symids", "--werror", "--Werror", "--backup"}

// noAbsolutes is the flag for code that runs before the kernel is relocated.
const noAbsolutes = "--noabs"

// readObjtoolFlags takes the flags that Kbuild has for objtool, be it now or when it links the object.
func (u *Unit) readObjtoolFlags(flags []string) {
	u.validatedLinked = slices.Contains(flags, "--link")
	// objtool has one warning for a function, and would spend it on what the rule thunk finds anyway. That
	// would hide the others, until a fix made them look new. With kCFI, --retpoline checks more than thunks.
	dropped := append(slices.Clone(notForOneObject), "--rethunk")
	if !slices.Contains(flags, "--cfi") {
		dropped = append(dropped, "--retpoline")
	}
	// Any part of a module can stand for its link. What these flags find in vmlinux is left to the rule endbr.
	if !slices.Contains(flags, "--module") {
		dropped = append(dropped, "--link", "--ibt")
	}
	flags = slices.DeleteFunc(flags, func(flag string) bool { return slices.Contains(dropped, flag) })
	u.objtoolFlags = strings.Join(flags, " ")
}

// validated reports whether the kernel's build has objtool look at the object.
func (u *Unit) validated() bool { return u.Linked && u.objtoolFlags != "" }

// validateFunction defines the shell function "validate FILE". A build goes on whatever objtool says.
// The run for the entry code needs --rethunk, whose own warnings the rule thunk has. Its verdicts are 1 and 255.
const validateFunction = `
validate() {
	[ -n "$kvet_objtool_flags" ] || return 0
	../objtool $kvet_objtool_flags --dry-run "$1" >../result/objtool 2>&1 || echo $? >../result/objtool-status
	[ -n "$kvet_entry" ] || return 0
	../objtool $kvet_objtool_flags --link --rethunk --unret --dry-run "$1" >../unret 2>&1 ||
		case $? in 1|255) ;; *) echo $? >../result/objtool-status ;; esac
	grep -e UNTRAIN -e 'after linking' ../unret >>../result/objtool || :
}
`

// addObjtool lets a job call validate for the unit.
func (k *Kernel) addObjtool(job *sandbox.Job, u *Unit) {
	job.Script = validateFunction + job.Script
	if u.validated() && k.objtool.trouble == "" {
		job.Inputs = append(job.Inputs, k.objtool.mount())
		job.Env = append(slices.Clone(job.Env), "kvet_objtool_flags="+u.objtoolFlags, "kvet_entry="+k.entryCheck(u))
	}
}

// entryCheck is "" unless the real build follows the entry code, and the unit may be some.
func (k *Kernel) entryCheck(u *Unit) string {
	if k.root.validatesEntry && u.Module == "" && path.Ext(u.Source) == ".S" {
		return "--unret"
	}
	return ""
}

// validationKey is equal for the units on which the same objtool runs with the same flags.
func (k *Kernel) validationKey(u *Unit) string {
	if !u.validated() {
		return ""
	}
	return k.objtool.sum + " " + u.objtoolFlags + k.entryCheck(u)
}

// A Validation is what objtool or modpost made of an object.
type Validation struct {
	Ran bool
	Log string
	// Trouble says why the tool did not run, or did not get to the end.
	Trouble string
}

// readValidation reads what a tool left in a result.
func readValidation(dir, tool string) (Validation, error) {
	log, logErr := readOptional(dir, tool)
	status, statusErr := readOptional(dir, tool+"-status")
	v := Validation{Ran: true, Log: log}
	if status != "" {
		first, _, _ := strings.Cut(log, "\n")
		v.Trouble = strings.TrimSpace(fmt.Sprintf("%s stopped with status %.3s. %.200s", tool, strings.TrimSpace(status), first))
	}
	return v, errors.Join(logErr, statusErr)
}

// ListsNoReturn reports whether objtool knows by its name alone that a function never returns.
func (k *Kernel) ListsNoReturn(function string) bool {
	return bytes.Contains(k.Tree.Read(ObjtoolDir+"/noreturns.h"), []byte("("+function+")")) ||
		bytes.Contains(k.Tree.Read(ObjtoolDir+"/check.c"), []byte("\t\""+function+"\",\n"))
}
