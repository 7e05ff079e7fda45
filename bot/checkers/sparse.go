package checkers

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

func sparse() *kbuild.Checker {
	return &kbuild.Checker{
		Name:     "sparse",
		Title:    "sparse",
		Programs: []kbuild.Tool{{Name: "sparse", Package: "sparse"}},
		Subjects: forSparse,
		Probe:    probeSparse,
		Run:      runSparse,
	}
}

const newerSparse = "it is too old for the kernel (install one from its git tree, or that of Debian unstable)"

// probeSparse asks as Kbuild does, which otherwise checks nothing. sparse's --version does not tell.
func probeSparse(k *kbuild.Kernel) (*kbuild.Run, string) {
	const valid = "scripts/checker-valid.sh"
	if !k.Tree.Lookup(valid).IsFile() {
		return nil, ""
	}
	return &kbuild.Run{Script: `[ "$(sh ../files/` + valid + ` sparse)" = 1 ]`, Files: []string{valid}, Tree: k.Base()}, newerSparse
}

// sparseIsOld is for a caller with no tree at hand. Current kernels need typeof_unqual.
func sparseIsOld(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "sparse", "-")
	cmd.Stdin = strings.NewReader("static __typeof_unqual__(1) probe;\n")
	if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "error") {
		return errors.New(newerSparse)
	}
	return nil
}

var annotation = regexp.MustCompile(`^__(?:iomem|user|rcu|percpu|force|bitwise|private|nocast|[bl]e(?:16|32|64)|w?sum(?:16)?|must_hold|acquires|releases)$|^gfp_t$`)

// forSparse takes a changed source, and the users of a header whose annotations may have changed. Of any other
// header it takes one, for the header's own code, and those that may define what it no longer declares.
func forSparse(c kbuild.Change) []string {
	sources := slices.DeleteFunc(slices.Clone(c.Compiled), func(source string) bool { return path.Ext(source) != ".c" })
	if !kbuild.IsHeader(c.File) {
		return slices.DeleteFunc(sources, func(string) bool { return path.Ext(c.File) != ".c" })
	}
	changed := csource.Changed(c.Before.Read(c.File), c.After.Read(c.File))
	items := changed.Items()
	isAnnotated := func(it csource.Item) bool { return slices.ContainsFunc(it.Tokens, annotation.MatchString) }
	if slices.ContainsFunc(items, isAnnotated) {
		return sources
	}
	lost := changed.Lost()
	var subjects []string
	for n, source := range sources {
		text := c.After.Read(source)
		hasLostName := slices.ContainsFunc(lost, func(name string) bool { return bytes.Contains(text, []byte(name)) })
		if hasLostName || n == 0 && len(items) > 0 {
			subjects = append(subjects, source)
		}
	}
	return subjects
}

// Kbuild gives sparse the compiler's own flags. By default it stops at 100 warnings, and old ones would hide the new.
const sparseScript = `
dir=./$1
mkdir -p "${dir%/*}"
sh -ec "sparse $CHECKFLAGS -fmax-warnings=unlimited -fmax-errors=unlimited $2"`

func runSparse(ctx context.Context, k *kbuild.Kernel, source string) (*kbuild.Run, error) {
	dirs, err := k.Makefiles.Around(ctx, source)
	units := slices.DeleteFunc(kbuild.BuiltFrom(dirs, source), (*kbuild.Unit).Generated)
	if len(units) == 0 {
		return nil, err
	}
	u := units[0]
	flags := u.Command()[max(0, strings.Index(u.Command(), " -")):]
	flags = strings.Replace(flags, " -c -o ", " -o ", 1)
	return &kbuild.Run{Script: sparseScript, Args: []string{u.Object, flags}, Env: u.Dir.Env(), Like: u, Judge: readSparse}, nil
}

// sparseDetail matches a line that goes on with the message before it.
var sparseDetail = regexp.MustCompile(`\n[^\s:]+:\d+:\d+: {2,}`)

func readSparse(log string, ok bool) (kbuild.Verdict, []string) {
	if !ok {
		return stopped("sparse", log), nil
	}
	return kbuild.Verdict{Log: sparseDetail.ReplaceAllString(log, "; ")}, nil
}
