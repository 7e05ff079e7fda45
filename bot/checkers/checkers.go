// Package checkers has the tools that the build robots run beside the compiler. Each is one file: what a change calls
// for, the tool's command, and the reading of its log. Package kbuild runs them in the sandbox, and caches them.
package checkers

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// All returns every checker, for one review. Some remember what they have read of its trees.
func All() []*kbuild.Checker {
	return []*kbuild.Checker{kernelDoc(), sparse(), dtschema(), docs(), tools()}
}

// warning is a line of a log in the form that the rules read.
func warning(file string, line int, message string) string {
	return fmt.Sprintf("%s:%d: warning: %s\n", file, line, strings.Join(strings.Fields(message), " "))
}

// stopped is the verdict on a run that did not get to its end.
func stopped(tool, log string) kbuild.Verdict {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	why := cmp.Or(pythonError.FindString(log), lines[len(lines)-1])
	return kbuild.Verdict{Trouble: fmt.Sprintf("%s did not get to the end: %.200s", tool, strings.TrimSpace(why))}
}

var pythonError = regexp.MustCompile(`(?m)^.*\b(?:\w+Error|exception): .*$`)

// firstFile returns the first of some names that the tree has, or "".
func firstFile(t git.Tree, names ...string) string {
	n := slices.IndexFunc(names, func(name string) bool { return t.Lookup(name).IsFile() })
	if n < 0 {
		return ""
	}
	return names[n]
}

func isBelow(file, dir string) bool { return strings.HasPrefix(file, dir+"/") }

// joinTree makes ../tree, which has the run's files, and links to the rest of the source beside them.
const joinTree = `
cp -a ../files/. ../tree; tree=$(cd ../tree; pwd)
for name in "$src"/*; do [ -e "$tree/${name##*/}" ] || ln -s "$name" "$tree"; done
`

// pythonTuning has Python look for garbage less often. Sphinx and dtschema keep nearly all that they allocate.
const pythonTuning = `
mkdir ../python; export PYTHONPATH="$PWD/../python"
echo 'import atexit, gc; gc.set_threshold(1000000); atexit.register(gc.freeze)' >../python/sitecustomize.py`

// inTree matches the start of a path in that.
var inTree = regexp.MustCompile(`(?:/out|/[\w./-]*?/kvet-\d+)/(?:tree|obj)/`)

// withoutTree makes the paths in a log relative to the tree.
func withoutTree(log string) string { return inTree.ReplaceAllString(log, "") }

// above returns the directories on the way to a file, from its own up to one of them.
func above(file, top string) []string {
	var dirs []string
	for dir := path.Dir(file); dir == top || isBelow(dir, top); dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// Examine says what is wrong with a checker's programs, as far as that can be told without a tree.
func Examine(ctx context.Context, c *kbuild.Checker) error {
	if err := c.Missing(); err != nil {
		return err
	}
	switch c.Name {
	case sparse().Name:
		return sparseIsOld(ctx)
	case dtschema().Name:
		return dtschemaIsOld(ctx)
	}
	return nil
}
