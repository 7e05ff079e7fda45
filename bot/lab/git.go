package lab

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Repo is a bare repository in which commits are made without a checkout.
type Repo struct {
	Dir string
	t   testing.TB
}

// Open returns the bare repository in dir.
func Open(t testing.TB, dir string) *Repo { return &Repo{dir, t} }

// CloneKernel returns a repository that borrows the kernel's objects.
func CloneKernel(t testing.TB) *Repo { return Clone(t, Kernel(t)) }

// Clone returns a repository that borrows the objects of another.
func Clone(t testing.TB, other string) *Repo {
	dir := filepath.Join(t.TempDir(), "linux.git")
	Run(t, "", "git", "clone", "-q", "--bare", "--shared", other, dir)
	return &Repo{dir, t}
}

// Maintainers is the MAINTAINERS file of the toy kernel.
const Maintainers = `ARM64 PORT
M:	Arm Owner <arm-owner@example.org>
L:	arm-list@example.org
F:	arch/arm64/

RISC-V PORT
M:	Risc Owner <risc-owner@example.org>
F:	arch/riscv/

TRACING
M:	Trace Owner <trace-owner@example.org>
L:	trace-list@example.org
F:	arch/*/*/*ftrace*
F:	Documentation/trace/
`

// Toy returns a repository that looks like a kernel as long as nothing has to be built in it.
func Toy(t testing.TB) *Repo {
	r := &Repo{filepath.Join(t.TempDir(), "toy.git"), t}
	Run(t, "", "git", "init", "-q", "--bare", "-b", "master", r.Dir)
	edits := []Edit{Create("MAINTAINERS", Maintainers)}
	for _, name := range []string{
		"Makefile", "Kconfig", "Kbuild", "scripts/Makefile.build", "arch/x86/Makefile",
		"arch/arm64/kernel/ftrace.c", "arch/riscv/kernel/setup.c", "Documentation/trace/index.rst",
	} {
		edits = append(edits, Create(name, "one\ntwo\nthree\n"))
	}
	r.Git("update-ref", "refs/heads/master", r.Commit("", "Toy", edits...))
	return r
}

// Git runs git in the repository.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return Run(r.t, r.Dir, append([]string{"git"}, args...)...)
}

// Pipe runs git with input.
func (r *Repo) Pipe(input string, args ...string) string {
	r.t.Helper()
	cmd := Command(r.Dir, append([]string{"git"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return strings.TrimSpace(Output(r.t, cmd))
}

// An Edit changes one file.
type Edit struct {
	File   string
	change func(old string) string
	fresh  bool
}

// Apply returns the file's text after the edit.
func (e Edit) Apply(old string) string { return e.change(old) }

// Create writes a whole file. With no text it removes the file.
func Create(file, text string) Edit { return Edit{file, func(string) string { return text }, true} }

// Append adds to the end of a file.
func Append(file, text string) Edit {
	return Edit{File: file, change: func(old string) string { return old + text }}
}

// Replace rewrites the first match of a regular expression, in which ^ and $ match at each line.
func Replace(file, pattern, with string) Edit {
	re := regexp.MustCompile("(?m)" + pattern)
	return Edit{File: file, change: func(old string) string {
		at := re.FindStringSubmatchIndex(old)
		if at == nil {
			return old
		}
		return old[:at[0]] + string(re.ExpandString(nil, with, old, at)) + old[at[1]:]
	}}
}

// Commit makes a commit on a parent, or a first one, and returns its hash. It moves no branch.
func (r *Repo) Commit(parent, message string, edits ...Edit) string {
	r.t.Helper()
	var parents []string
	if parent != "" {
		r.Git("read-tree", parent)
		parents = []string{"-p", parent}
	}
	for _, e := range edits {
		old := ""
		if !e.fresh {
			old = Output(r.t, Command(r.Dir, "git", "cat-file", "blob", ":"+e.File))
		}
		text := e.change(old)
		entry := "0 " + strings.Repeat("0", 40)
		if text == old && !e.fresh {
			r.t.Fatalf("the edit of %s in %q changes nothing", e.File, message)
		} else if text != "" {
			entry = "100644 " + r.Pipe(text, "hash-object", "-w", "--stdin")
		}
		r.Pipe(entry+"\t"+e.File+"\n", "update-index", "--index-info")
	}
	return r.Pipe(message, append([]string{"commit-tree", r.Git("write-tree")}, parents...)...)
}

// Commits makes one commit of each patch, and returns the last.
func (r *Repo) Commits(parent string, patches ...[]Edit) string {
	for n, edits := range patches {
		parent = r.Commit(parent, fmt.Sprint("patch ", n+1), edits...)
	}
	return parent
}

// Merge merges two commits that do not conflict.
func (r *Repo) Merge(first, second, message string) string {
	r.t.Helper()
	return r.Pipe(message, "commit-tree", r.Git("merge-tree", "--write-tree", first, second), "-p", first, "-p", second)
}

// Mails returns the commits after base as git format-patch would thread and send them.
func (r *Repo) Mails(base, tip string, options ...string) []string {
	r.t.Helper()
	args := append([]string{"format-patch", "-o", r.t.TempDir(), "--thread", "--base=" + base}, options...)
	var mails []string
	for name := range strings.Lines(r.Git(append(args, base+".."+tip)...)) {
		_, text, _ := strings.Cut(Read(r.t, strings.TrimSpace(name)), "\n")
		mails = append(mails, text)
	}
	return mails
}

// Mbox joins mails.
func Mbox(mails ...string) string {
	const separator = "From test Mon Sep 17 00:00:00 2001\n"
	return separator + strings.Join(mails, "\n"+separator)
}

// Stub returns a repository with the tiny kernel of testdata/stub on master.
func Stub(t testing.TB) *Repo {
	r := &Repo{filepath.Join(t.TempDir(), "stub.git"), t}
	Run(t, "", "git", "init", "-q", "--bare", "--template=", "-b", "master", r.Dir)
	const date = "2026-01-01T00:00:00Z"
	for _, args := range [][]string{{"add", "-A"}, {"commit", "-q", "-m", "Stub kernel"}} {
		cmd := Command(Project("testdata/stub"), append([]string{"git", "--git-dir", r.Dir, "--work-tree", "."}, args...)...)
		cmd.Env = append(cmd.Env, "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
		Output(t, cmd)
	}
	return r
}
