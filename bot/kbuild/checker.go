package kbuild

import (
	"context"
	"errors"
	"path"

	"kvet/bot/git"
)

// A Checker is a tool beside the compiler, such as sparse or Sphinx. Its run on one subject is a unit like any
// other, so it is cached, compared and blamed as objects are.
type Checker struct {
	Name string
	// Title is the tool's own name.
	Title string
	// Programs are those that it needs beside the kernel's toolchain.
	Programs []Tool
	// Quick means that it costs no build.
	Quick bool

	// Reads reports whether a file is one that only this tool checks.
	Reads func(t git.Tree, file string) bool
	// Subjects returns what to run it on for a changed file.
	Subjects func(Change) []string
	// Probe, if set, returns a run that fails if the tool is too old for the tree, and what to do then.
	Probe func(*Kernel) (run *Run, advice string)
	// Run returns that for a subject, or nil if the kernel has nothing of the kind.
	Run func(ctx context.Context, k *Kernel, subject string) (*Run, error)
}

// A Change is a changed file, as a Checker sees it.
type Change struct {
	Before, After git.Tree
	File          string
	// Compiled are the sources that a target has compiled because of it.
	Compiled []string
}

// A Verdict is what a Checker makes of a run.
type Verdict struct {
	// Log has the form of a compiler's.
	Log string
	// Failed means that the real build would stop. Trouble says what the tool could not look at.
	Failed  bool
	Trouble string
	// Read are the files that it has checked.
	Read []string
}

// checksDir stands where the directory of a unit does, before the name of a checker.
const checksDir = "(checks)"

// CheckUnit returns the directory and the name of the unit that runs the checker on a subject.
func (c *Checker) CheckUnit(subject string) (dir, object string) {
	return path.Join(checksDir, c.Name), subject + " (" + c.Name + ")"
}

// IsCheckDir reports whether a unit in that directory is a checker's.
func IsCheckDir(dir string) bool { return path.Dir(dir) == checksDir }

// Missing says what to install, if the checker's programs are not all there.
func (c *Checker) Missing() error {
	_, err := findPrograms(c.Programs)
	return err
}

// Unusable adds to Missing what the tree says of the tool. The error is for a failure of the machine.
func (c *Checker) Unusable(ctx context.Context, k *Kernel) (why string, err error) {
	tools, missing := findPrograms(c.Programs)
	if missing != nil {
		return missing.Error(), nil //nolint:nilerr // it is the answer
	}
	if c.Probe == nil {
		return "", nil
	}
	run, advice := c.Probe(k)
	if run == nil {
		return "", nil
	}
	run.tools = tools
	_, err = runner{k}.product(ctx, run, k.Tree)
	if errors.As(err, new(*productError)) {
		return advice, nil
	}
	return "", err
}
