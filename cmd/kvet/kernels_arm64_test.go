//go:build measure

package main

import (
	"testing"

	"kvet/bot/lab"
)

// arm64Build returns the build of arch/arm64 and of its library code, which is made once.
func arm64Build(t *testing.T, source, version, compiler string) kernelBuild {
	k := kernelBuild{source: source, out: lab.Dir(t, "arm64-"+compiler+"-"+version)}
	k.variables = []string{"ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"}
	if compiler == "clang" {
		k.variables = []string{"ARCH=arm64", "LLVM=-19"}
	}
	stamp := k.out + "/built"
	if exists(stamp) {
		return k
	}
	k.allmodconfig(t)
	k.make(t, "arch/arm64/", "arch/arm64/lib/", "lib/crypto/")
	lab.Write(t, stamp, "")
	return k
}
