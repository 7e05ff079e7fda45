package kbuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Tool is a program that a kernel build needs, and the Debian package that has it.
type Tool struct{ Name, Package string }

// Tools lists what a build with those make variables needs. The compiler comes first.
func Tools(variables []string) []Tool {
	value := func(name string) (v string) {
		for _, each := range variables {
			if rest, ok := strings.CutPrefix(each, name+"="); ok {
				v = rest
			}
		}
		return v
	}
	cross := value("CROSS_COMPILE")
	tools := []Tool{{cross + "gcc", "gcc"}, {cross + "ld", "binutils"}, {cross + "as", "binutils"}, {"gcc", "gcc"}}
	if llvm := value("LLVM"); llvm != "" {
		prefix, suffix := "", ""
		if strings.HasSuffix(llvm, "/") {
			prefix = llvm
		} else if strings.HasPrefix(llvm, "-") {
			suffix = llvm
		}
		tools = []Tool{{prefix + "clang" + suffix, "clang" + suffix}, {prefix + "ld.lld" + suffix, "lld" + suffix}, {prefix + "llvm-nm" + suffix, "llvm" + suffix}}
	}
	if cc := strings.Fields(value("CC")); len(cc) > 0 {
		tools[0] = Tool{cc[len(cc)-1], filepath.Base(cc[len(cc)-1])}
	}
	return append(tools, Tool{"make", "make"}, Tool{"flex", "flex"}, Tool{"bison", "bison"}, Tool{"bc", "bc"}, Tool{"perl", "perl"})
}

type toolchain struct {
	compiler string
	identity string   // changes when any tool does
	path     []string // the folders that hold the tools, in the order of the user's PATH
	folders  []string // those outside /usr, which the sandbox must be shown
}

func findToolchain(ctx context.Context, variables []string) (toolchain, error) {
	var t toolchain
	tools := Tools(variables)
	for n, tool := range tools {
		name, err := exec.LookPath(tool.Name)
		if err != nil {
			what := "the kernel's build needs " + tool.Name
			if n == 0 {
				what = "no compiler: " + what
			}
			return t, fmt.Errorf("%s, which is not on PATH (apt-get install %s)", what, tool.Package)
		}
		target, err := filepath.EvalSymlinks(name)
		if err != nil {
			return t, err
		}
		info, err := os.Stat(target)
		if err != nil {
			return t, err
		}
		t.identity += fmt.Sprintln(target, info.Size(), info.ModTime().UnixNano())
		t.add(filepath.Dir(name), filepath.Dir(target))
	}
	order := filepath.SplitList(os.Getenv("PATH"))
	slices.SortStableFunc(t.path, func(a, b string) int { return cmp.Compare(slices.Index(order, a), slices.Index(order, b)) })
	version, err := exec.CommandContext(ctx, tools[0].Name, "--version").Output()
	if t.compiler, _, _ = strings.Cut(string(version), "\n"); err != nil || t.compiler == "" {
		return t, fmt.Errorf("the compiler %s does not run: %w", tools[0].Name, cmp.Or(err, errors.New("it prints no version")))
	}
	t.identity += string(version) + strings.Join(variables, "\n")
	return t, nil
}

func (t *toolchain) add(dir, targetDir string) {
	if !slices.Contains(t.path, dir) {
		t.path = append(t.path, dir)
	}
	folders := []string{dir, targetDir}
	// A toolchain unpacked by hand keeps the compiler proper beside its bin folder.
	for _, sibling := range []string{"libexec/gcc", "lib/gcc", "lib/clang", "x86_64-linux"} {
		folders = append(folders, filepath.Join(filepath.Dir(targetDir), sibling))
	}
	for _, f := range folders {
		if !strings.HasPrefix(f, "/usr/") && f != "/bin" && !slices.Contains(t.folders, f) {
			t.folders = append(t.folders, f)
		}
	}
}

func (t *toolchain) env() []string {
	return []string{
		"PATH=" + strings.Join(t.path, ":") + ":/usr/bin:/bin", "LC_ALL=C", "CCACHE_DISABLE=1", "GCC_COLORS=",
		"KBUILD_BUILD_TIMESTAMP=Thu Jan  1 00:00:00 UTC 1970", "KBUILD_BUILD_USER=kvet", "KBUILD_BUILD_HOST=kvet",
	}
}

// machineTrouble matches failures that must never be blamed on a patch.
var machineTrouble = regexp.MustCompile(`(?m)^[^|\n]*(?:No space left on device|Cannot allocate memory|[mM]emory exhausted|out of memory allocating|` +
	`Killed signal|internal compiler error|Resource temporarily unavailable|Read-only file system|Input/output error|cannot execute '|: (?:command )?not found$).*`)
