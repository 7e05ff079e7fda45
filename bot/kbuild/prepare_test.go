package kbuild

import (
	"bytes"
	"strings"
	"testing"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/lab"
)

// allmodconfig has WERROR, and the small configurations lack it.
func TestModpostIsBuiltAgainOnlyForAnotherKindOfObject(t *testing.T) {
	repo, err := git.Open(lab.Kernel(t))
	lab.Must(t, err)
	base, err := repo.Resolve("master")
	lab.Must(t, err)
	box, err := sandbox.New(t.Context(), sandbox.DefaultLimits)
	lab.Must(t, err)
	first, err := Open(t.Context(), Options{Cache: lab.Cache(t), Box: box}, Target{Arch: DefaultArch}, base.Tree)
	lab.Must(t, err)
	defer first.Close()
	usual, err := first.Kernel(t.Context(), base.Tree)
	lab.Must(t, err)

	for arch, isAlike := range map[*Arch]bool{DefaultArch: true, I386: false} {
		sibling, err := first.Sibling(t.Context(), first.Target.Configured(Variant{Arch: arch, Minimal: true}))
		lab.Must(t, err)
		small, err := sibling.Kernel(t.Context(), base.Tree)
		lab.Must(t, err)
		log := lab.Read(t, small.prepared.dir+"/log")
		lab.Equal(t, arch.Name+": modpost is compiled", strings.Contains(log, "scripts/mod/modpost.c"), !isAlike)
		lab.Equal(t, arch.Name+": it is the same program", bytes.Equal(small.Generated(modpostProgram), usual.Generated(modpostProgram)), isAlike)
	}
}
