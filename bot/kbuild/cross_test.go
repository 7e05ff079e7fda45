package kbuild_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
)

func TestCrossCompilersAreFound(t *testing.T) {
	const debian, crosstool = "bin/aarch64-linux-gnu-", "-nolibc/aarch64-linux/bin/aarch64-linux-"
	binutils := debian + "ld " + debian + "as "
	llvm := "bin/clang-19 bin/ld.lld-19 bin/llvm-nm-19 "
	for _, c := range []struct{ name, programs, users, want string }{
		{"Debian's", binutils + debian + "gcc " + llvm, "", "CROSS_COMPILE=aarch64-linux-gnu-"},
		{"with releases", binutils + debian + "gcc-9 " + debian + "gcc-14", "", "CROSS_COMPILE=aarch64-linux-gnu- CC=aarch64-linux-gnu-gcc-14"},
		{"kernel.org's", "x/gcc-9.5.0" + crosstool + "gcc x/gcc-114.2.0" + crosstool + "gcc", "", "CROSS_COMPILE=HOME/x/gcc-114.2.0" + crosstool},
		{"the latest whole LLVM", llvm + "bin/clang-20", "", "LLVM=-19"},
		{"the user's LLVM", binutils + debian + "gcc", "LLVM=1 W=1", "W=1 LLVM=1"},
		{"not the user's gcc", binutils + debian + "gcc", "CC=gcc-14 W=1", "W=1 CROSS_COMPILE=aarch64-linux-gnu-"},
		{"a compiler with no linker", debian + "gcc bin/clang-19", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := t.TempDir()
			for name := range strings.FieldsSeq(c.programs) {
				release := name[strings.LastIndex(name, "-")+1:]
				lab.Must(t, os.Chmod(lab.Write(t, filepath.Join(home, name), "#!/bin/sh\necho "+release+"\n"), 0o755))
			}
			t.Setenv("HOME", home)
			t.Setenv("PATH", home+"/bin")
			main := kbuild.Target{Arch: kbuild.DefaultArch, Make: strings.Fields(c.users)}
			target, err := main.For(t.Context(), kbuild.Variant{Arch: kbuild.ARM64})
			if c.want == "" {
				lab.Fails(t, err, "apt-get install gcc-aarch64-linux-gnu")
				return
			}
			lab.Must(t, err)
			lab.Equal(t, "variables", strings.ReplaceAll(strings.Join(target.Make, " "), home, "HOME"), c.want)
		})
	}
}
