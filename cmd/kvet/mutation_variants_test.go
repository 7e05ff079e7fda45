//go:build measure

package main

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"kvet/bot/lab"
	"kvet/rules"
)

// kvet also builds for i386, and for configurations that compile a line which the campaign's own leaves out.
// An error that it finds there is put to a real build of that variant.

// variantConfirms knows the errors of the compiler and of objtool --ibt. Any other counts as false.
func (t *trial) variantConfirms(f rules.Finding) bool {
	arch, _, _ := strings.Cut(f.Variant, "+")
	if arch != "i386" && arch != "x86-64" || f.Rule != "build" && f.Rule != "endbr" {
		return false
	}
	m := t.mutation
	var before, after string
	t.alone(func() {
		k := t.variantBuild(f.Variant)
		before = t.variantLog(k, f)
		lab.Write(t.t, filepath.Join(t.source, m.file), m.apply(t.lines(m.file)))
		after = t.variantLog(k, f)
		t.restoreSource(m.file)
	})
	return strings.Contains(after, f.Message) && !strings.Contains(before, f.Message)
}

// variantBuild takes a name such as i386 or x86-64+CONFIG_EFI_STUB=y.
func (t *trial) variantBuild(variant string) kernelBuild {
	parts := strings.Split(variant, "+")
	k := kernelBuild{source: t.source, out: filepath.Join(t.dir, "variants", hash(variant)), variables: []string{"LANG=C"}}
	if parts[0] == "i386" {
		k.variables = append(k.variables, "ARCH=i386")
		k.allmodconfig(t.t)
	} else {
		lab.Write(t.t, k.out+"/.config", lab.Read(t.t, t.clean+"/.config"))
	}
	settings := strings.Join(parts[1:], "\n")
	lab.Write(t.t, k.out+"/.config", lab.Read(t.t, k.out+"/.config")+settings+"\n")
	k.make(t.t, "olddefconfig")
	return k
}

// variantLog returns what the real tools say of the objects that a finding is about.
func (t *trial) variantLog(k kernelBuild, f rules.Finding) string {
	objects := []string{f.Object}
	target := strings.TrimSuffix(f.TargetFile, path.Ext(f.TargetFile)) + ".o"
	if f.Rule == "endbr" && target != f.Object {
		objects = append(objects, target)
	}
	for _, object := range objects {
		lab.Must(t.t, os.RemoveAll(filepath.Join(k.out, object)))
	}
	made := finish(t.t, lab.Command(t.source, k.command(objects...)...))
	if f.Rule == "build" || made.status != 0 {
		return made.stderr
	}
	lab.Run(t.t, k.out, append([]string{"ld", "-r", "-o", "pair.o"}, objects...)...)
	return t.objtoolWithoutHints(filepath.Join(k.out, "pair.o"), "vmlinux.o")
}
