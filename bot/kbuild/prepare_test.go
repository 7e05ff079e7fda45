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
		lab.Equal(t, arch.Name+": modpost is compiled in vain", isAlike && strings.Contains(log, "scripts/mod/modpost.c"), false)
		lab.Equal(t, arch.Name+": it is the same program", bytes.Equal(small.Generated(modpostProgram), usual.Generated(modpostProgram)), isAlike)
	}
}

func TestToolsAreAskedAgainOnlyIfTheyMayAnswerOtherwise(t *testing.T) {
	r := lab.CloneKernel(t)
	const asks = "config ASKED\n\tstring\n\tdefault \"$(shell,od -An -N8 -tx8 /dev/urandom)\"\n"
	const tries = "export TRIED := $(call try-run,true,$$(od -An -N8 -tx8 /dev/urandom))\n"
	first := r.Commit("master", "ask", lab.Append("Kconfig", asks), lab.Append("Makefile", tries))
	entry := r.Commit(first, "entry", lab.Append("Kconfig", "config ONE_MORE\n\tdef_bool y\n"))
	makefile := r.Commit(first, "makefile", lab.Append("scripts/Makefile.compiler", "# more\n"))
	repo, err := git.Open(r.Dir)
	lab.Must(t, err)
	treeOf := func(commit string) git.Tree {
		c, err := repo.Resolve(commit)
		lab.Must(t, err)
		return c.Tree
	}
	box, err := sandbox.New(t.Context(), sandbox.DefaultLimits)
	lab.Must(t, err)
	small := Target{Arch: DefaultArch, Kconfig: []string{"allnoconfig"}}
	b, err := Open(t.Context(), Options{Cache: t.TempDir(), Box: box}, small, treeOf(first))
	lab.Must(t, err)
	defer b.Close()
	answer := func(b *Builder, commit string) [2]string {
		k, err := b.Kernel(t.Context(), treeOf(commit))
		lab.Must(t, err)
		env, err := readEnv(k.prepared.dir)
		lab.Must(t, err)
		return [2]string{k.symbols["ASKED"], valueOf(env, "TRIED")}
	}
	sibling := func(v Variant) *Builder {
		s, err := b.Sibling(t.Context(), small.Configured(v))
		lab.Must(t, err)
		return s
	}

	usual := answer(b, first)
	lab.Equal(t, "the lengths of the answers", min(len(usual[0]), len(usual[1])) >= 16, true)
	anew := func(answers [2]string) bool { return answers[0] != usual[0] && answers[1] != usual[1] }
	withSMP := sibling(Variant{Arch: DefaultArch, Minimal: true, Settings: []string{"CONFIG_SMP=y"}})
	lab.Equal(t, "in another configuration", answer(withSMP, first), usual)
	// relocs is linked from objects, and vdso2c is made of one source.
	log := lab.Read(t, withSMP.baseKernel.prepared.dir+"/log")
	for _, source := range []string{"relocs_32.c", "vdso2c.c"} {
		lab.Equal(t, source+" is compiled again", strings.Contains(log, source), false)
	}
	lab.Equal(t, "with another entry", answer(b, entry), usual)
	lab.Equal(t, "asked anew with another Makefile", anew(answer(b, makefile)), true)
	lab.Equal(t, "asked anew for i386", anew(answer(sibling(Variant{Arch: I386, Minimal: true}), first)), true)

	later, err := Open(t.Context(), b.Options, small.Configured(Variant{Arch: DefaultArch, Minimal: true, Settings: []string{"CONFIG_PCI=y"}}), treeOf(first))
	lab.Must(t, err)
	defer later.Close()
	lab.Equal(t, "in a later run", answer(later, first), usual)
}
