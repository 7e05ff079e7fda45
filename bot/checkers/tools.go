package checkers

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/rules"
)

// A program under tools/ is built by its own Makefile, in a copy that it can write to.

const selftests = "tools/testing/selftests"

func tools() *kbuild.Checker {
	return &kbuild.Checker{Name: rules.Tools, Title: "its own Makefile", Reads: isOfTool, Subjects: toolsFor, Run: runTool}
}

// notTools have Makefiles that are no program's own. objtool is built and run for every review.
var notTools = []string{"tools", "tools/testing", selftests, "tools/build", "tools/build/feature", "tools/scripts", kbuild.ObjtoolDir}

// toolOf returns the Makefile that builds a file, or "".
func toolOf(t git.Tree, file string) string {
	if !kbuild.IsCode(file) && !kbuild.IsMakefile(file) && path.Base(file) != "Build" {
		return ""
	}
	for _, dir := range above(file, "tools") {
		text := t.Read(dir + "/Makefile")
		switch {
		case slices.Contains(notTools, dir):
			return ""
		case text == nil, bytes.Contains(text, []byte("obj-m")): // which is for Kbuild
		case !isBelow(dir, selftests) || bytes.Contains(text, []byte("lib.mk")) || path.Dir(dir) == selftests:
			return dir + "/Makefile"
		}
	}
	return ""
}

func isOfTool(t git.Tree, file string) bool { return t.Lookup(file).IsFile() && toolOf(t, file) != "" }

func toolsFor(c kbuild.Change) []string {
	if makefile := cmp.Or(toolOf(c.After, c.File), toolOf(c.Before, c.File)); makefile != "" {
		return []string{makefile}
	}
	return nil
}

// installedHeaders are the tree's own for user space. With the machine's, a test of a new feature would not compile.
func installedHeaders(k *kbuild.Kernel) *kbuild.Run {
	const script = `
mkdir ../headers; cd ../headers
make -s -j$jobs -f "$src/Makefile" ARCH=$1 headers
find usr/include -name '.*' -type f -delete; mv usr ../result`
	arch := k.Target().Arch
	inputs := []string{"Makefile", "scripts", "include/uapi", arch.Dir + "/include/uapi", arch.Dir + "/entry/syscalls"}
	return &kbuild.Run{Script: script, Args: []string{arch.MakeName()}, Inputs: inputs}
}

// gcc lists what it reads in SUNPRO_DEPENDENCIES, unless the Makefile has it do that elsewhere. It names the source
// there as an object. DEPENDENCIES_OUTPUT would name it, but makes a missing system header a mere warning.
const toolScript = `
mkdir -p ../tree/tools; cp -a "$src/tools/." ../tree/tools
[ ! -d ../needed ] || cp -a ../needed/usr ../tree` + joinTree + `
cd "$tree/$1"
status=0
SUNPRO_DEPENDENCIES=$tree/read.d make -k -j$jobs -O >/dev/null 2>"$tree/log" || status=1
cat "$tree/log"; echo '` + startOfList + `'
sed -i 's|^\(.*\)\.o:|\1.c \1.S|' "$tree/read.d" 2>/dev/null || :
find "$tree/read.d" . '(' -name '*.d' -o -name '.*.cmd' ')' -exec cat {} + 2>/dev/null | tr ' ' '\n' | sed 's|.*/||' | sort -u
exit $status`

const startOfList = "kvet: it has read"

func runTool(_ context.Context, k *kbuild.Kernel, makefile string) (*kbuild.Run, error) {
	if !k.Tree.Lookup(makefile).IsFile() {
		return nil, nil //nolint:nilnil // as a checker may
	}
	dir := path.Dir(makefile)
	run := &kbuild.Run{Script: toolScript, Args: []string{dir}, Inputs: []string{"."}}
	for _, large := range []string{"tools/testing", "tools/perf"} { // which the checkout lacks
		if dir == large || isBelow(dir, large) {
			run.Files = []string{large}
		}
	}
	if isBelow(dir, selftests) && k.Tree.Lookup("include/uapi").IsDir() {
		run.Needs = installedHeaders(k)
	}
	run.Judge = func(log string, ok bool) (kbuild.Verdict, []string) {
		return readToolLog(k.Tree, dir, withoutTree(log), ok), nil
	}
	return run, nil
}

var (
	placeInTool = regexp.MustCompile(`(?m)^(In file included from | +from )?([\w./+-]+)(:\d+[:,]|: In |: At )`)
	// What the machine lacks: a header, a library, or a program.
	lacking = regexp.MustCompile(`(?m)^.*(?:fatal error: ([\w./+-]+): No such file|cannot find (-l[\w.+-]+)|: ([\w.+-]+): (?:command )?not found|make\S*: ([\w.+-]+): No such file).*$`)
	ofLd    = regexp.MustCompile(`(?m)^(?:\S*ld: )?([\w./+-]+\.c):(?:\(\S+\)|(\d+)): (undefined reference to .*)$`)
)

func readToolLog(t git.Tree, dir, log string, ok bool) kbuild.Verdict {
	log, list, _ := strings.Cut(log, startOfList)
	log = ofLd.ReplaceAllString(log, "$1:0$2: error: $3")
	log = placeInTool.ReplaceAllStringFunc(log, func(start string) string {
		m := placeInTool.FindStringSubmatch(start)
		if file := path.Join(dir, m[2]); t.Lookup(file).IsFile() {
			return m[1] + file + m[3]
		}
		return m[1] + path.Clean(m[2]) + m[3]
	})
	var missing []string
	log = lacking.ReplaceAllStringFunc(log, func(line string) string {
		name := strings.Join(lacking.FindStringSubmatch(line)[1:], "")
		if isOwnHeader(t, line, name) {
			return line
		}
		missing = append(missing, name)
		return ""
	})
	v := kbuild.Verdict{Log: log}
	_, line, message := rules.FirstError(log)
	switch {
	case ok:
	case len(missing) > 0:
		slices.Sort(missing)
		names := strings.Join(slices.Compact(missing), ", ")
		return kbuild.Verdict{Trouble: fmt.Sprintf("%s does not build here, as the machine lacks %.200s", dir, names)}
	case line > 0 || strings.Contains(message, "undefined reference") || strings.Contains(log, "No rule to make target"):
		v.Failed = true
	default:
		return stopped(dir+"/Makefile", log)
	}
	read := strings.Fields(list)
	for f := range t.Files(dir, nil) {
		if _, isRead := slices.BinarySearch(read, path.Base(f.Path)); isRead || f.Path == dir+"/Makefile" {
			v.Read = append(v.Read, f.Path)
		}
	}
	return v
}

// isOwnHeader reports whether the line is about an #include in quotes. That is for the patch to bring.
func isOwnHeader(t git.Tree, line, name string) bool {
	file, _, _ := strings.Cut(line, ":")
	return bytes.Contains(t.Read(file), []byte(`"`+name+`"`))
}
