//go:build measure

package measure

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
)

var jobs = "-j" + strconv.Itoa(runtime.NumCPU())

// A kernelBuild is a kernel tree with a build directory.
type kernelBuild struct {
	source, out string
	variables   []string // for make, such as LLVM=1
}

func (k kernelBuild) command(args ...string) []string {
	return slices.Concat([]string{"make", "-s", jobs, "O=" + k.out}, k.variables, args)
}

func (k kernelBuild) make(t *testing.T, args ...string) {
	t.Helper()
	lab.Run(t, k.source, k.command(args...)...)
}

// set gives the flag, such as --enable, to scripts/config for each Kconfig symbol.
func (k kernelBuild) set(t *testing.T, flag string, symbols ...string) {
	for _, symbol := range symbols {
		lab.Run(t, k.source, "scripts/config", "--file", k.out+"/.config", flag, symbol)
	}
	k.make(t, "olddefconfig")
}

var hostDependent = regexp.MustCompile(`(?m)^CONFIG_(\w*WERROR\w*|X86_NATIVE_CPU)=y`)

// untieFromHost turns off what makes a build depend on this compiler's warnings or on this processor.
func (k kernelBuild) untieFromHost(t *testing.T) {
	var symbols []string
	for _, match := range hostDependent.FindAllStringSubmatch(lab.Read(t, k.out+"/.config"), -1) {
		symbols = append(symbols, match[1])
	}
	k.set(t, "--disable", symbols...)
	lab.Equal(t, "Kconfig symbols that stay on", hostDependent.FindAllString(lab.Read(t, k.out+"/.config"), -1), nil)
}

// defconfig configures a build with IBT, SLS and ftrace.
func defconfig(t *testing.T, source, out string) {
	k := kernelBuild{source: source, out: out}
	k.make(t, "defconfig")
	k.set(t, "--enable", "X86_KERNEL_IBT", "SLS", "MITIGATION_SLS", "FUNCTION_TRACER", "FUNCTION_GRAPH_TRACER", "DYNAMIC_FTRACE", "FPROBE")
	k.untieFromHost(t)
}

// allmodconfig leaves out the sanitizers and plugins.
func (k kernelBuild) allmodconfig(t *testing.T) {
	var fragment strings.Builder
	for _, symbol := range []string{"KASAN", "KCSAN", "KMSAN", "UBSAN", "KCOV", "GCOV_KERNEL", "GCC_PLUGINS", "WERROR"} {
		fmt.Fprintf(&fragment, "CONFIG_%s=n\n", symbol)
	}
	name := lab.Write(t, t.TempDir()+"/fragment", fragment.String())
	k.make(t, "KCONFIG_ALLCONFIG="+name, "allmodconfig")
	k.untieFromHost(t)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
