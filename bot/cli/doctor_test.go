package cli_test

import (
	"strings"
	"testing"

	"kvet/bot/cli"
	"kvet/bot/lab"
)

func TestExamineNamesWhatIsMissing(t *testing.T) {
	c := offline(t)
	c.Build.Make = []string{"CC=absent-gcc"}
	c.Build.Cache = lab.Write(t, t.TempDir()+"/file", "") + "/cache"
	problems := map[string]error{}
	for _, e := range cli.Examine(t.Context(), c) {
		problems[e.What] = e.Problem
	}
	lab.Fails(t, problems["absent-gcc"], "not on PATH")
	lab.Fails(t, problems["the cache, "+c.Build.Cache], "not a directory")
	problem, examined := problems["git"]
	lab.Equal(t, "git is examined", examined, true)
	lab.Must(t, problem)
}

func TestCrossCompilerIsNeededOnlyIfNamed(t *testing.T) {
	c := offline(t)
	c.Build.Targets = []string{"auto", "riscv", "-s390"}
	t.Setenv("PATH", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	optional := map[string]bool{}
	for _, e := range cli.Examine(t.Context(), c) {
		if e.Problem != nil && strings.HasPrefix(e.Package, "gcc-") {
			optional[e.Package] = e.Optional
			lab.Fails(t, e.Problem, "apt-get install "+e.Package)
		}
		if e.What == "a toolchain for Rust" {
			optional["Rust"] = e.Optional
			lab.Fails(t, e.Problem, "apt-get install rustc", "apt-get install bindgen")
		}
	}
	lab.Equal(t, "Rust's", optional["Rust"], true)
	lab.Equal(t, "arm64's", optional["gcc-aarch64-linux-gnu"], true)
	for name, wantListed := range map[string]bool{"gcc-riscv64-linux-gnu": true, "gcc-s390x-linux-gnu": false} {
		isOptional, listed := optional[name]
		lab.Equal(t, name+" is listed, and optional", []bool{listed, isOptional}, []bool{wantListed, false})
	}
}
