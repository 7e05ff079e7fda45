package checkers

import (
	"bytes"
	"context"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/rules"
)

// W=1 runs kernel-doc on each source. Kbuild never gives it a header, so that is done here too.
func kernelDoc() *kbuild.Checker {
	return &kbuild.Checker{Name: rules.KernelDoc, Title: "kernel-doc", Quick: true, Subjects: withComments, Run: runKernelDoc}
}

// kernelDocFiles are the places in which releases keep it, and what it imports.
var kernelDocFiles = []string{"scripts/kernel-doc", "scripts/kernel-doc.py", "scripts/lib", "tools/docs", "tools/lib/python"}

func kernelDocIn(t git.Tree) string {
	return firstFile(t, "tools/docs/kernel-doc", "scripts/kernel-doc.py", "scripts/kernel-doc")
}

func hasComments(t git.Tree, file string) bool { return bytes.Contains(t.Read(file), []byte("/**")) }

// withComments also takes a file that has lost them, as they may have moved with their faults.
func withComments(c kbuild.Change) []string {
	isKernelCode := kbuild.IsCode(c.File) && !isBelow(c.File, "tools") && !isBelow(c.File, "scripts") && !kbuild.IsDeviceTree(c.File)
	if !isKernelCode || !hasComments(c.After, c.File) && !hasComments(c.Before, c.File) || kernelDocIn(c.After) == "" {
		return nil
	}
	return []string{c.File}
}

func runKernelDoc(_ context.Context, k *kbuild.Kernel, file string) (*kbuild.Run, error) {
	program := kernelDocIn(k.Tree)
	if program == "" || !hasComments(k.Tree, file) {
		return nil, nil //nolint:nilnil // as a checker may
	}
	judge := func(log string, ok bool) (kbuild.Verdict, []string) {
		if !ok && len(rules.CheckCompilations([]rules.Compilation{{Log: log}})) == 0 {
			return stopped("kernel-doc", log), nil
		}
		return kbuild.Verdict{Log: log}, nil
	}
	const script = `cd ../files; perl "$src/$1" -none "./$2" || exit 1` // which hands a script on to its own interpreter
	return &kbuild.Run{Script: script, Args: []string{program, file}, Files: []string{file}, Inputs: kernelDocFiles, Judge: judge}, nil
}
