//go:build measure

package measure

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// A peer is the real build, which kvet replaces.
type peer struct {
	kernelBuild
	cleanTime string // the file with the seconds of its build from clean
}

// newPeer configures a tree, unless an earlier run has left its build in KEEP.
func newPeer(t *testing.T) peer {
	dir := pathSetting("KEEP")
	if dir == "" {
		dir = t.TempDir()
	}
	p := peer{kernelBuild{source: dir + "/source", out: dir + "/out"}, dir + "/seconds-from-clean"}
	if exists(p.cleanTime) {
		return p
	}
	if exists(p.out + "/init") {
		t.Fatalf("KEEP: %s has a build that was not timed, and the peer must start from clean", p.out)
	}
	if !exists(p.source) {
		lab.Run(t, "", "git", "clone", "-q", "--shared", lab.FullSizeKernel(t), p.source)
	}
	defconfig(t, p.source, p.out)
	return p
}

// ifPeers leaves out a side that only times the peer, if PEERS is no.
func ifPeers(side func() cost) func() cost {
	if withPeers() {
		return side
	}
	return func() cost { return cost{} }
}

func withPeers() bool { return setting("PEERS", "yes") != "no" }

func (b *bench) checkOutBase() {
	lab.Run(b.t, b.source, "git", "checkout", "-q", "--detach", "origin/master")
}

// cleanBuild builds the peer's vmlinux.o if that is not there yet. Its cost is the processor time over the
// cores, which is the least that it can take. So it needs no idle machine.
func (b *bench) cleanBuild() cost {
	if !exists(b.cleanTime) {
		b.checkOutBase()
		cmd := lab.Command(b.source, b.applyAndLink(b.rethookSeries(1, 1))...)
		b.expectRethook(lab.Finish(b.t, cmd))
		used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		lab.Write(b.t, b.cleanTime, fmt.Sprintln(used.Seconds()/float64(runtime.NumCPU())))
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(lab.Read(b.t, b.cleanTime)), 64)
	lab.Must(b.t, err)
	return cost{seconds: seconds}
}

func (b *bench) applyAndLink(mbox string) []string {
	return []string{"sh", "-ec", `git am -q "$1"; make -s "$2" O="$3" vmlinux_o`, "sh", mbox, jobs, b.out}
}

func (b *bench) expectRethook(o lab.Outcome) {
	lab.Equal(b.t, "the peer's exit status", o.Status, 0)
	lab.Contains(b.t, o.Stderr, "relocation to !ENDBR: arch_rethook_trampoline")
}

// rebuild is what kvet replaces: it applies the series to the base, and links.
func (b *bench) rebuild(mbox string) cost {
	b.cleanBuild()
	b.checkOutBase()
	c := b.run(b.source, b.applyAndLink(mbox)...)
	b.expectRethook(c.Outcome)
	return c
}

// buildBase leaves the peer with a finished build of the unmodified kernel.
func (b *bench) buildBase() {
	b.cleanBuild()
	b.checkOutBase()
	b.make(b.t, "vmlinux", "modules")
}

// bare runs, one after the other, the commands that Kbuild recorded for the objects.
func (b *bench) bare(objects ...string) (total cost) {
	for _, object := range objects {
		dir, name := path.Split(object)
		_, command, _ := strings.Cut(lab.Read(b.t, b.out+"/"+dir+"."+name+".o.cmd"), " := ")
		c := b.run(b.out, "sh", "-c", command[:strings.IndexByte(command, '\n')])
		lab.Equal(b.t, "the compiler's exit status", c.Status, 0)
		total.seconds += c.seconds
	}
	return total
}

// linked makes vmlinux.o with the series' faults, as the linker leaves it, and returns its name and size.
func (b *bench) linked() (name string, megabytes int64) {
	const link = "ld -m elf_x86_64 -z noexecstack -r -o linked.o --whole-archive vmlinux.a --no-whole-archive " +
		"--start-group lib/lib.a arch/x86/lib/lib.a --end-group"
	if !exists(b.out + "/linked.o") {
		b.rebuild(b.rethookSeries(0, 0))
		lab.Run(b.t, b.out, strings.Fields(link)...)
	}
	info, err := os.Stat(b.out + "/linked.o")
	lab.Must(b.t, err)
	return "linked.o", info.Size() / 1e6
}
