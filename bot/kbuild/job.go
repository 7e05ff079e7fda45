package kbuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
	"kvet/rules"
)

// ErrMachine is wrapped by the error for a build that failed without the tools passing a verdict on the code.
var ErrMachine = errors.New("the build failed, and not with a verdict on the code")

// ErrCompilerBug is wrapped too if the compiler has crashed. Trying again will not help then.
var ErrCompilerBug = errors.New("the compiler crashed")

// Whether a failure is the machine's is decided from exit statuses alone. A patch controls the text of a log.
const (
	statusCompilerBug = 4  // gcc's internal compiler error
	statusSoftware    = 70 // clang's
	statusDiskFull    = 125
	statusCannotRun   = 126
	statusNotFound    = 127
	statusSignal      = 128 // plus the signal's number
	lastSignal        = 64
)

// machineTrouble says what an exit status means, or "" for one that a tool gives for faulty code.
func machineTrouble(status int) string {
	switch {
	case status == statusCompilerBug, status == statusSoftware:
		return ErrCompilerBug.Error()
	case status == statusDiskFull:
		return "there is no space left to write to"
	case status == statusCannotRun, status == statusNotFound:
		return "a program is missing or cannot be run"
	case status > statusSignal && status <= statusSignal+lastSignal:
		return fmt.Sprintf("a program was killed by signal %d", status-statusSignal)
	}
	return ""
}

// prologue starts every job in the output directory, "obj", with the source in $src. A full disk has no
// exit status of its own, so a job that fails finds out whether it can still write.
const prologue = `src=$1; shift; top=$PWD; mkdir -p obj result; cd obj
finish() {
	[ $1 != 0 ] || exit 0
	[ ! -s "$top/trouble" ] || exit $(head -n 1 "$top/trouble")
	for probe in "$top/probe" "/tmp/kvet-probe.$$"; do
		head -c 1048576 /dev/zero >"$probe" || { rm -f "$probe"; exit 125; }
		rm "$probe"
	done
	exit $1
}
trap 'finish $?' EXIT
`

// make and gcc hide how the programs that they start have ended. With this, each is started by a script
// that notes the statuses of machineTrouble. A $(shell) in a Makefile may fail, so only recipes are watched.
// One that a recipe expands is told by its hiding that a program is missing.
const (
	watchMake = `cat >"$top/watch" <<END
#!/bin/sh
[ "\$1" != -c ] || set -- /bin/sh "\$@"
"\$@"; status=\$?
case "\$status \$*" in "127 "*"2>/dev/null") exit 127 ;; esac
case \$status in 4|70|12[679]|1[3-8]?|19[0-2]) echo \$status >>"$top/trouble" ;; esac
exit \$status
END
chmod +x "$top/watch"
make() { command make "$@" 'SHELL=$(if $@,'"$top"'/watch,/bin/sh)'; }
`
	watchGCC = `export KCPPFLAGS="-wrapper $top/watch"
`
)

var missingFile = regexp.MustCompile(`No such file|No rule to make target|file not found|[cC]an't open`)

// run runs a job on the tree. It gets the area of the file near, and if it then misses any file, a second
// try with all of them. A Result that is not OK is the code's fault; the machine's gives an error.
func (b *Builder) run(ctx context.Context, t git.Tree, job sandbox.Job, near string) (sandbox.Result, error) {
	result, err := b.runOnce(ctx, t, job, near)
	if err != nil || result.OK() {
		return result, err
	}
	return result, b.ruleOutMachine(ctx, job, result)
}

// runOnce is run for a caller that judges a failure itself.
func (b *Builder) runOnce(ctx context.Context, t git.Tree, job sandbox.Job, near string) (sandbox.Result, error) {
	if err := b.sync(ctx, t, area(near)); err != nil {
		return sandbox.Result{}, err
	}
	b.mu.Lock()
	hadEveryArea := b.checkout.has(everyArea)
	b.mu.Unlock()
	result, err := b.start(ctx, job, prologue)
	if err == nil && !hadEveryArea && missingFile.MatchString(result.Log) {
		return b.retryWithEveryArea(ctx, t, job)
	}
	return result, err
}

func (b *Builder) start(ctx context.Context, job sandbox.Job, before string) (sandbox.Result, error) {
	job.Script = before + job.Script
	job.Args = append([]string{b.source()}, job.Args...)
	job.Env = slices.Concat(job.Env, b.toolchain.env())
	job.Source = b.checkout.dir
	job.Tools = slices.Concat(job.Tools, b.toolchain.directories)
	result, err := b.Box.Run(ctx, job)
	result.Log = b.tidy(result.Log)
	return result, err
}

func (b *Builder) retryWithEveryArea(ctx context.Context, t git.Tree, job sandbox.Job) (sandbox.Result, error) {
	if err := b.sync(ctx, t, everyArea); err != nil {
		return sandbox.Result{}, err
	}
	if err := os.RemoveAll(job.Into); err != nil {
		return sandbox.Result{}, err
	}
	if err := os.Mkdir(job.Into, 0o755); err != nil {
		return sandbox.Result{}, err
	}
	return b.start(ctx, job, prologue)
}

// ruleOutMachine returns nil if a job failed because of the code. Where no tool has named a fault in
// the source, the job is run again with its programs watched.
func (b *Builder) ruleOutMachine(ctx context.Context, job sandbox.Job, failed sandbox.Result) error {
	_, line, message := rules.FirstError(failed.Log)
	// Kconfig gives no line for a recursive dependency.
	verdict := line > 0 || rules.Of(rules.CheckFailure(rules.Failure{Log: failed.Log})[0]).Scope() == rules.KconfigScope
	trouble := machineTrouble(failed.Status)
	if trouble == "" && !verdict {
		watch := watchMake
		if !b.isClang() { // which does its work in one process
			watch += watchGCC
		}
		again, err := b.start(ctx, job, prologue+watch)
		if err != nil {
			return err
		}
		trouble = machineTrouble(again.Status)
		if again.OK() {
			trouble = "it failed once and then passed"
		}
	}
	switch trouble {
	case "":
		return nil
	case ErrCompilerBug.Error():
		return fmt.Errorf("%w: %w: %.300s", ErrMachine, ErrCompilerBug, message)
	}
	return fmt.Errorf("%w: %s: %.300s", ErrMachine, trouble, message)
}
