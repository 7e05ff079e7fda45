package kbuild

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"kvet/bot/kbuild/sandbox"
)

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
func (c compilation) addObjtool(job *sandbox.Job) {
	job.Script = validateFunction + job.Script
	if c.unit.validated() && c.kernel.objtool.trouble == "" {
		job.Inputs = append(job.Inputs, c.kernel.objtool.mount())
		job.Env = append(slices.Clone(job.Env), "kvet_objtool_flags="+c.unit.objtoolFlags, "kvet_entry="+c.entryCheck())
	}
}

// entryCheck is "" unless the real build follows the entry code, and the unit may be some.
func (c compilation) entryCheck() string {
	if c.kernel.Makefiles.root.validatesEntry && c.unit.Module == "" && path.Ext(c.unit.Source) == ".S" {
		return "--unret"
	}
	return ""
}

// validationKey is equal for the units on which the same objtool runs with the same flags.
func (c compilation) validationKey() string {
	if !c.unit.validated() {
		return ""
	}
	return c.kernel.objtool.sum + " " + c.unit.objtoolFlags + c.entryCheck()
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
