package kbuild

import (
	"cmp"
	"slices"
	"strings"

	"kvet/bot/kbuild/sandbox"
)

// make prepare builds the tree's modpost. It sees each object alone, in the job that compiles it. A Trial shows it
// the objects between which something may be wrong.

const (
	modpostProgram = "scripts/mod/modpost"
	// functionNames is the script that Kbuild runs on vmlinux.o.
	functionNames = "scripts/check-function-names.sh"
)

// modpostFlags keeps those of Kbuild's arguments that choose the checks. The others name files, or tell of
// files that only a whole build has.
func modpostFlags(arguments []string) []string {
	flags := []string{}
	for _, word := range arguments {
		if len(word) == 2 && word[0] == '-' && !strings.Contains("oTidtuawne", word[1:]) {
			flags = append(flags, word)
		}
	}
	return flags
}

// HasModpost reports whether the tree's build runs one.
func (k *Kernel) HasModpost() bool {
	return k.Makefiles.root != nil && k.Makefiles.root.modpostFlags != nil
}

// TrimsExports reports whether an export that no module needs leaves no trace in its object, as in Linux 6.1.
func (k *Kernel) TrimsExports() bool {
	return k.Enabled("TRIM_UNUSED_KSYMS") && k.Tree.Lookup("scripts/adjust_autoksyms.sh").Exists()
}

func (c compilation) runsModpost() bool { return c.unit.Linked && c.kernel.HasModpost() }

// modpostFunction defines the shell function "modpost NAME FLAG...". It takes NAME.o and the file symvers in
// ../link. Status 1 is modpost's verdict, and any other means that it did not get to the end.
// "verdict STATUS" holds the same for the tools that run beside it.
const modpostFunction = `
verdict() { [ $1 = 1 ] || echo $1 >../result/modpost-status; }
modpost() (
	cd ../link; name=$1; shift
	: >>"./$name.mod" >>.vmlinux.objs >>symvers
	status=0; ../obj/` + modpostProgram + ` "$@" -i symvers -o /dev/null -- "$name.o" >log 2>&1 || status=$?
	[ ! -s log ] || cat log >>../result/modpost
	[ $status = 0 ] || { [ $status = 1 ] && grep -q '^\(ERROR\|FATAL\): ' log; } || echo $status >../result/modpost-status
)
`

// inspectFunction defines "inspect FILE". With -m every module needs module_layout. That is offered as GPL-only,
// so that modpost tells what it makes of the licence. Unless GNU nm is told the format, it loads every linker plugin
// to ask, and LLVM's take longer than a small source does to compile.
const inspectFunction = modpostFunction + `
names() (
	cd ../link; set -- $(od -An -j4 -N2 -tu1 vmlinux.o)
	case ${NM:=nm}$2 in
	*llvm-nm*) ;;
	*1) NM="$NM --target=elf$(($1 * 32))-little" ;;
	*) NM="$NM --target=elf$(($1 * 32))-big" ;;
	esac
	exec sh "$src/` + functionNames + `" vmlinux.o
)
inspect() {
	[ -n "$kvet_link" ] || return 0
	file=../link/$kvet_link.o; mkdir -p "${file%/*}"; ln -s "$PWD/$1" "$file"
	if [ "$kvet_link" = vmlinux ]; then
		modpost vmlinux $kvet_modpost_flags
		[ ! -f "$src/` + functionNames + `" ] || names >>../result/modpost 2>&1 || verdict $?
	else
		printf '0x0\tmodule_layout\tvmlinux\tEXPORT_SYMBOL_GPL\t\n' >../link/symvers
		modpost "$kvet_link" $kvet_modpost_flags -m
	fi
}
`

// addModpost lets a job call inspect for the unit.
func (c compilation) addModpost(job *sandbox.Job) {
	job.Script = inspectFunction + job.Script
	job.Env = slices.Concat(job.Env, c.modpostEnv())
}

// modpostEnv is all that inspect goes by.
func (c compilation) modpostEnv() []string {
	if !c.runsModpost() {
		return nil
	}
	return []string{
		"kvet_link=" + cmp.Or(c.unit.ModuleFile, "vmlinux"),
		"kvet_modpost_flags=" + strings.Join(c.kernel.Makefiles.root.modpostFlags, " "),
		"NM=" + valueOf(c.kernel.Makefiles.root.env, "NM"),
	}
}

// modpostInputs are the programs that inspect runs.
var modpostInputs = []string{"/" + modpostProgram, functionNames}
