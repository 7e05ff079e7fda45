package kbuild

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Tool is a program that a kernel build needs, and the Debian package that has it.
type Tool struct{ Name, Package string }

// valueOf returns what the last of some make variables with that name is set to.
func valueOf(variables []string, name string) string {
	for _, each := range slices.Backward(variables) {
		if value, ok := strings.CutPrefix(each, name+"="); ok {
			return value
		}
	}
	return ""
}

// Tools lists what a build with those make variables needs. The compiler comes first.
func Tools(variables []string) []Tool {
	cross := valueOf(variables, "CROSS_COMPILE")
	tools := []Tool{{cross + "gcc", "gcc"}, {cross + "ld", "binutils"}, {cross + "as", "binutils"}, {"gcc", "gcc"}}
	if llvm := valueOf(variables, "LLVM"); llvm != "" {
		prefix, suffix := "", ""
		if strings.HasSuffix(llvm, "/") {
			prefix = llvm
		} else if strings.HasPrefix(llvm, "-") {
			suffix = llvm
		}
		tools = []Tool{{prefix + "clang" + suffix, "clang" + suffix}, {prefix + "ld.lld" + suffix, "lld" + suffix}, {prefix + "llvm-nm" + suffix, "llvm" + suffix}}
	}
	if cc := strings.Fields(valueOf(variables, "CC")); len(cc) > 0 {
		tools[0] = Tool{cc[len(cc)-1], filepath.Base(cc[len(cc)-1])}
	}
	tools = append(tools, rustTools(variables)...)
	return append(tools, Tool{"make", "make"}, Tool{"flex", "flex"}, Tool{"bison", "bison"}, Tool{"bc", "bc"}, Tool{"perl", "perl"})
}

// No build needs pahole, but without it Kconfig leaves off BTF and all that depends on that, such as sched_ext.
var pahole = Tool{"pahole", "pahole"}

// HasPahole reports whether a configuration can have BTF.
func HasPahole() bool {
	_, err := exec.LookPath(pahole.Name)
	return err == nil
}

type toolchain struct {
	compiler    string
	identity    string   // changes when any tool does
	path        []string // the directories that hold the tools, in the order of the user's PATH
	directories []string // those outside /usr, which the sandbox must be shown
}

func findToolchain(ctx context.Context, target Target) (toolchain, error) {
	var t toolchain
	tools := Tools(target.Make)
	if HasPahole() {
		tools = append(tools, pahole)
	}
	for n, tool := range tools {
		if _, err := t.find(tool.Name, target.Arch); err != nil {
			what := "the kernel's build needs " + tool.Name
			if n == 0 {
				what = "no compiler: " + what
			}
			return t, fmt.Errorf("%s, which is not on PATH (apt-get install %s)", what, tool.Package)
		}
	}
	t.show(rustDirectories(target.Make))
	order := filepath.SplitList(os.Getenv("PATH"))
	slices.SortStableFunc(t.path, func(a, b string) int { return cmp.Compare(slices.Index(order, a), slices.Index(order, b)) })
	version, err := exec.CommandContext(ctx, tools[0].Name, "--version").Output()
	t.compiler, _, _ = strings.Cut(string(version), "\n")
	if err != nil || t.compiler == "" {
		return t, fmt.Errorf("the compiler %s does not run: %w", tools[0].Name, cmp.Or(err, errors.New("it prints no version")))
	}
	t.identity += string(version) + strings.Join(target.Make, "\n")
	return t, nil
}

// find adds a program on PATH, and returns its file.
func (t *toolchain) find(program string, arch *Arch) (string, error) {
	name, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	file, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	t.identity += fmt.Sprintln(file, info.Size(), info.ModTime().UnixNano())
	t.add(filepath.Dir(name), filepath.Dir(file), arch)
	return file, nil
}

// searchPath returns its directories as they go before others in PATH.
func (t *toolchain) searchPath() string {
	var path strings.Builder
	for _, dir := range t.path {
		path.WriteString(dir + ":")
	}
	return path.String()
}

func (t *toolchain) add(dir, targetDir string, arch *Arch) {
	if !slices.Contains(t.path, dir) {
		t.path = append(t.path, dir)
	}
	directories := []string{dir, targetDir}
	// A toolchain unpacked by hand keeps the compiler proper beside its bin directory.
	for _, sibling := range []string{"libexec/gcc", "lib/gcc", "lib/clang", arch.toolchainDir} {
		directories = append(directories, filepath.Join(filepath.Dir(targetDir), sibling))
	}
	t.show(directories)
}

// show has the sandbox show those of the directories that it does not anyway.
func (t *toolchain) show(directories []string) {
	for _, f := range directories {
		if !strings.HasPrefix(f, "/usr/") && f != "/bin" && !slices.Contains(t.directories, f) {
			t.directories = append(t.directories, f)
		}
	}
}

func (t *toolchain) env() []string {
	return []string{
		"PATH=" + t.searchPath() + "/usr/bin:/bin", "LC_ALL=C", "CCACHE_DISABLE=1", "GCC_COLORS=",
		"KBUILD_BUILD_TIMESTAMP=Thu Jan  1 00:00:00 UTC 1970", "KBUILD_BUILD_USER=kvet", "KBUILD_BUILD_HOST=kvet",
	}
}

// BuildID tells one kvet from another, whose rules and checkers may find other things.
var BuildID = sync.OnceValues(func() ([]byte, error) {
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer program.Close()
	note := program.Section(".note.go.buildid")
	if note == nil {
		return nil, errors.New("this kvet was linked without a build ID, which the cache goes by")
	}
	return note.Data()
})
