package objects_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kvet/bot/cli/objects"
	"kvet/bot/lab"
)

const (
	bareReturn = "ret\nnop\n"
	kernelC    = "gcc -D__KERNEL__ -mcmodel=kernel -c"
	kernelAsm  = "gcc -D__KERNEL__ -D__ASSEMBLY__ -c"
)

// A buildDir stands for a kernel's build directory.
type buildDir struct {
	t         *testing.T
	root      string
	assembler string
}

func newBuildDir(t *testing.T, config string) buildDir {
	d := buildDir{t, t.TempDir(), "as"}
	lab.Write(t, d.root+"/.config", config)
	return d
}

// add assembles an object. With a command, it also writes the record that Kbuild would.
func (d buildDir) add(stem, command, assembly string) string {
	object := filepath.Join(d.root, stem+".o")
	lab.Run(d.t, "", d.assembler, "-o", object, lab.Write(d.t, object+".s", assembly))
	if command != "" {
		record := filepath.Join(filepath.Dir(object), "."+filepath.Base(object)+".cmd")
		lab.Write(d.t, record, "savedcmd_"+stem+".o := "+command+"\n\nsource_"+stem+".o := "+d.root+"/"+stem+".c\n")
	}
	return object
}

func load(t *testing.T, paths ...string) *objects.Build {
	t.Helper()
	build, err := objects.Load(paths)
	lab.Must(t, err)
	return build
}

func modules(b *objects.Build) map[string]string {
	all := map[string]string{}
	for _, o := range b.Program.Objects {
		all[o.Name] = b.Program.Module(o)
	}
	return all
}

func TestLoadTakesOnlyKernelCode(t *testing.T) {
	d := newBuildDir(t, "")
	d.add("vdso/vma", kernelC, bareReturn)
	d.add("vdso/clock", kernelC+" -mcmodel=small", bareReturn)
	d.add("vdso/getrandom", kernelAsm, bareReturn)
	d.add("vdso/entry", kernelAsm, bareReturn)
	lab.Run(t, d.root+"/vdso", "ar", "cDPrST", "built-in.a", "vma.o", "entry.o")
	for _, dir := range []string{"arch/lib", "startup"} {
		d.add(dir+"/copy", kernelAsm, bareReturn)
		lab.Run(t, d.root+"/"+dir, "ar", "cDPrST", "built-in.a")
		lab.Run(t, d.root+"/"+dir, "ar", "cDPrST", "lib.a", "copy.o")
	}
	d.add("driver/main", kernelC+` -DMODULE -DKBUILD_MODNAME='"driver"'`, bareReturn)
	d.add("unfinished/head", kernelAsm, bareReturn)
	d.add("tools/host", "gcc -c", bareReturn)
	d.add("vmlinux", "", bareReturn)

	build := load(t, d.root)
	lab.Equal(t, "modules", modules(build), map[string]string{"vdso/vma.o": "", "arch/lib/copy.o": "", "vdso/entry.o": "", "driver/main.o": "driver"})
	reasons := map[string]string{}
	for _, skipped := range build.Skipped {
		reasons[skipped.File] = skipped.Reason
	}
	lab.Equal(t, "skipped", len(reasons), 4)
	lab.Contains(t, reasons["startup/copy.o"], "not linked")
	lab.Contains(t, reasons["vdso/clock.o"], "not linked")
	lab.Contains(t, reasons["vdso/getrandom.o"], "not linked")
	lab.Contains(t, reasons["unfinished/head.o"], "name it")

	named := d.root + "/unfinished/head.o"
	lab.Equal(t, "objects, when one is named twice", len(load(t, named, named).Program.Objects), 1)
}

func TestLoadRefusals(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		t.TempDir():                              "there is no object file",
		dir + "/absent.o":                        "no such file",
		lab.Write(t, dir+"/empty.o", ""):         "it is empty",
		lab.Write(t, dir+"/text.o", "some text"): "not an ELF object",
	} {
		_, err := objects.Load([]string{path})
		lab.Fails(t, err, want)
	}
}

func TestMitigationsComeFromTheNearestSource(t *testing.T) {
	d := newBuildDir(t, "CONFIG_MITIGATION_SLS=y\n")
	object := d.add("lib/a", kernelC, "endbr64\n"+bareReturn)
	expect := func(check objects.Check, mitigation, why string) {
		t.Helper()
		report, err := check.Run(load(t, object))
		lab.Must(t, err)
		lab.Equal(t, why, report.Mitigations, []string{mitigation})
		lab.Contains(t, report.Why, why)
	}
	other := lab.Write(t, t.TempDir()+"/other", "CONFIG_X86_KERNEL_IBT=y\n")
	expect(objects.Check{}, "sls", "from "+d.root+"/.config")
	expect(objects.Check{Kconfig: other}, "ibt", "from "+other)
	expect(objects.Check{Kconfig: other, Mitigations: []string{"retpoline"}}, "retpoline", "as given")

	lab.Write(t, d.root+"/.config", "# only a comment\n")
	_, err := objects.Check{}.Run(load(t, object))
	lab.Fails(t, err, "sets no Kconfig symbol")

	lab.Must(t, os.Remove(d.root+"/.config"))
	expect(objects.Check{}, "ibt", "assumed from the code")
}

func TestReportNamesTheSourceAndWhatWasNotDecoded(t *testing.T) {
	d := newBuildDir(t, "CONFIG_MITIGATION_SLS=y\n")
	d.add("lib/a", kernelC, bareReturn+".byte 6, 0, 0\n")
	report, err := objects.Check{}.Run(load(t, d.root))
	lab.Must(t, err)
	if len(report.Findings) != 1 || len(report.Unchecked) != 1 {
		t.Fatalf("findings %v, unchecked %v", report.Findings, report.Unchecked)
	}
	lab.Equal(t, "file", report.Findings[0].File, "lib/a.c")
	lab.Contains(t, report.Unchecked[0].Reason, "3 bytes of code")
}

func TestARM64Build(t *testing.T) {
	const compile = "aarch64-linux-gnu-gcc -D__KERNEL__ -mlittle-endian -c"
	d := newBuildDir(t, "CONFIG_ARM64=y\n")
	d.assembler = "aarch64-linux-gnu-as"
	entry := d.add("kernel/entry", compile, "exit: eret")
	d.add("kernel/vdso/clock", compile, "eret")
	d.add("kernel/host.nvhe", compile, "host: eret")
	rename := "aarch64-linux-gnu-objcopy --prefix-symbols=__kvm_nvhe_ host.nvhe.o hyp.o"
	lab.Run(t, d.root+"/kernel", strings.Fields(rename)...)
	lab.Write(t, d.root+"/kernel/.hyp.o.cmd", "savedcmd_kernel/hyp.o := "+rename+"\n")
	lab.Run(t, d.root+"/kernel", "ar", "cDPrST", "built-in.a", "entry.o", "hyp.o")

	report, err := objects.Check{}.Run(load(t, d.root))
	lab.Must(t, err)
	var found []string
	for _, f := range report.Findings {
		found = append(found, f.Rule+" "+f.Object+" "+f.Symbol)
	}
	lab.Equal(t, "findings", found, []string{"sls kernel/entry.o exit", "sls kernel/hyp.o __kvm_nvhe_host"})
	lab.Equal(t, "not linked", len(report.Unchecked), 2)

	_, err = objects.Load([]string{entry, newBuildDir(t, "").add("x86", "", bareReturn)})
	lab.Fails(t, err, "different architectures")
}

func TestObjectWithoutDecoderIsRefused(t *testing.T) {
	dir := t.TempDir()
	lab.Run(t, dir, "as", "--32", "-o", "a.o", lab.Write(t, dir+"/a.s", bareReturn))
	_, err := objects.Load([]string{dir + "/a.o"})
	lab.Fails(t, err, "not an x86-64 or arm64 object")
}
