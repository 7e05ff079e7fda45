package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"kvet/bot/lab"
)

func TestScripts(t *testing.T) {
	toy, smtp := lab.Toy(t), lab.NewSMTP(t, false)
	toy.Git("config", "uploadpack.allowFilter", "true")
	toy.Git("config", "uploadpack.allowAnySHA1InWant", "true")
	smtp.Open()
	testscript.Run(t, testscript.Params{
		Dir: lab.Project("testdata/script"),
		Setup: func(env *testscript.Env) error {
			_, port, _ := strings.Cut(smtp.Address, ":")
			env.Vars = append(append(env.Vars, lab.Env...), "TOY="+toy.Dir, "SMTP_PORT="+port, "XDG_CACHE_HOME="+env.WorkDir+"/cache")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				var exit *exec.ExitError
				if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("%v; want exit status %s", err, args[0])
				}
			},
			"received": func(ts *testscript.TestScript, _ bool, args []string) {
				if n := len(smtp.Received()); strconv.Itoa(n) != args[0] {
					ts.Fatalf("the server has %d mails", n)
				}
			},
		},
	})
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for todo := []*cobra.Command{rootCommand()}; len(todo) > 0; todo = append(todo[1:], todo[0].Commands()...) {
		lab.Contains(t, todo[0].Example, todo[0].CommandPath())
	}
}

// faultyClone returns a sparse checkout of the real kernel, whose one commit beyond its upstream has a bare ret.
func faultyClone(t *testing.T) string {
	r, dir := probeKernel(t), filepath.Join(lab.OpenDir(t), "my linux")
	lab.Run(t, "", "git", "clone", "-q", "--shared", "--sparse", r.Dir, dir)
	lab.Run(t, dir, "git", "sparse-checkout", "set", "arch/x86/kernel")
	lab.Run(t, dir, "git", "merge", "-q", "--ff-only", r.Commit("master", "Slip", bareReturn))
	return dir
}

func TestFix(t *testing.T) {
	dir := faultyClone(t)
	run := func(args ...string) lab.Outcome {
		return lab.Kvet(t, dir+"/arch/x86", append([]string{"check", "--quick", "--cache", lab.Cache(t)}, args...)...)
	}
	lab.Contains(t, run().Stdout, "arch/x86/kernel/probe_64.S:6: error: missing int3 after ret [sls]", "    6 | ret\n          | ^~~\n", "+\tRET\n")
	lab.Equal(t, "without --fix", lab.Run(t, dir, "git", "status", "--porcelain"), "")
	lab.Contains(t, run("--fix").Stderr, "fixed "+asmFile)
	lab.Contains(t, run("--worktree").Stdout, "Patch 2 repairs this")
	lab.Contains(t, run("--fix").Stderr, "does not fit the work tree")
	lab.Run(t, dir, "git", "checkout", "-q", ".")
	run("--fix=fixup")
	lab.Run(t, dir, "git", "am", "-q", "arch/x86/kvet-fixup-0001.patch")
	lab.Equal(t, "subject", lab.Run(t, dir, "git", "log", "-1", "--format=%s"), "fixup! Slip")
	lab.Equal(t, "after the fixup", run().Status, 0)
}

func TestTerminal(t *testing.T) {
	dir := faultyClone(t)
	lab.Write(t, filepath.Join(dir, cFile), "/* "+dir+" */\n")
	onTerminal := func(env string) string {
		return lab.Finish(t, lab.Command(dir, "script", "-qec", "TERM=xterm "+env+" kvet check --worktree --targets none --cache "+lab.Cache(t), "/dev/null")).Stdout
	}
	// How much there is to compile depends on what other tests have left in the cache.
	lab.Contains(t, onTerminal("NO_COLOR="), "[####################] ", " x86-64: compiling arch/x86/kernel/probe.o", "\x1b[1;31merror")
	if text := onTerminal("NO_COLOR=1"); strings.Contains(text, "\x1b[1") {
		t.Errorf("colour despite NO_COLOR: %q", text)
	}
}

func TestInterrupt(t *testing.T) {
	r := probeKernel(t)
	marker := fmt.Sprint("600.", os.Getpid())
	sleeping := func() bool { return lab.Command("", "pgrep", "-f", "^sleep "+marker).Run() == nil }
	cmd := lab.Command(r.Dir, "kvet", "check", "--quick", "--cache", lab.Cache(t), "master.."+r.Commit("master", "a", bareReturn, lab.Append(makefile, "$(shell sleep "+marker+")\n")))
	lab.Must(t, cmd.Start())
	lab.Eventually(t, "the build", sleeping)
	lab.Must(t, cmd.Process.Signal(syscall.SIGINT))
	lab.Fails(t, cmd.Wait(), "exit status 2")
	lab.Eventually(t, "the build to stop", func() bool { return !sleeping() })
	lab.Equal(t, "afterwards", digest(reportOf(t, runCheck(t, r.Dir, "master.."+r.Commit("master", "b", lab.Append(asmFile, "nop # "+marker+"\n"))))), "")
}

// Both installs run outside the checkout. The one from the package runs as a user who is not root,
// with an empty cache.
func TestInstall(t *testing.T) {
	t.Parallel()
	clone, dir := faultyClone(t), lab.OpenDir(t)
	dist := lab.Command(lab.Project("."), "make", "-s", "dist", "VERSION=9.9", "DIST="+dir)
	dist.Env = append(dist.Env, "TRIMPATH=") // which would compile every dependency anew
	lab.Output(t, dist)
	deb := dir + "/kvet_9.9_amd64.deb"
	lab.Contains(t, lab.Run(t, dir, "dpkg-deb", "--field", deb, "Depends"), "bubblewrap", "gcc", "flex")
	lab.Run(t, dir, "dpkg-deb", "--extract", deb, "root")
	lab.Run(t, dir, "tar", "xf", "kvet-9.9-linux-amd64.tar.gz")
	lab.Equal(t, "version", lab.Run(t, dir, "kvet-9.9-linux-amd64/kvet", "version"), "kvet version 9.9")
	lab.Contains(t, lab.Finish(t, lab.Command(dir, "ldd", "root/usr/bin/kvet")).Stderr, "not a dynamic executable")
	lab.Contains(t, lab.Run(t, dir, "man", "-l", "root/usr/share/man/man1/kvet.1.gz"), "--worktree")

	// The user gets a repository of their own, as the tests' directories may be closed to them.
	lab.Run(t, clone, "sh", "-c", `for objects in $(git count-objects -v | sed -n 's/^alternate: //p'); do cp -rn "$objects"/. .git/objects; done; rm .git/objects/info/alternates`)
	o := lab.Finish(t, lab.Unprivileged(lab.Command(clone, dir+"/root/usr/bin/kvet", "check", "--quick", "--kconfig", "allnoconfig", "--cache", dir+"/cache")))
	lab.Contains(t, o.Stdout+o.Stderr, "missing int3 after ret")

	lab.Run(t, dir, "git", "clone", "-q", "file://"+lab.Project("."), "source")
	lab.Run(t, dir+"/source", "env", "GOBIN="+dir+"/bin", "go", "install", "./cmd/kvet")
	lab.Must(t, os.RemoveAll(dir+"/source"))
	lab.Contains(t, lab.Finish(t, lab.Command(clone, dir+"/bin/kvet", "check", "--quick", "--cache", lab.Cache(t))).Stdout, "missing int3 after ret")
}
