//go:build measure

package measure

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"kvet/bot/lab"
)

// A campaign is a kernel that is built again for each mutation.
type campaign struct {
	t *testing.T
	kernelBuild
	dir     string
	kernel  string // the source, never changed
	clean   string // a copy of the unmodified build
	answers string // for this kernel, .config and toolchain

	units     []unit
	modules   map[string]string   // by object
	referrers map[string][]string // the objects in which a symbol is undefined
	users     headerUsers
}

// toolEdits get the whole answer out of the real tools, and spare what adds nothing to it.
// Answers that are kept do not notice a change here.
var toolEdits = []lab.Edit{
	// modpost lists every undefined symbol, and after an error it still writes what the linker needs.
	lab.Replace("scripts/mod/modpost.c", `(?s)(define MAX_UNRESOLVED_REPORTS\s+)\d+(.*?error_occurred = )true`, "${1}1000000${2}false"),
	// The first link is the last. The others differ only in the table of kallsyms.
	lab.Replace("scripts/link-vmlinux.sh", `vmlinux_link \.tmp_vmlinux1$`, `out=$${VMLINUX:-vmlinux}; vmlinux_link $$out; echo $$out: $$0 >.$$out.d; exit`),
	// Most of a build's time goes on finding that there is nothing to do. ENTER names the directories that have work.
	lab.Replace("scripts/Makefile.build", `^\$\(subdir-ym\):$`, `$$(filter $$(or $$(ENTER),%),$$(subdir-ym)):`),
	lab.Replace("Makefile", `^prepare: tools/objtool$`, `prepare: $$(if $$(ENTER),,tools/objtool)`),
}

func hash(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func newCampaign(t *testing.T) *campaign {
	kernel := lab.Kernel(t)
	dir := lab.Dir(t, "mutation-"+strings.TrimPrefix(filepath.Base(kernel), "linux-"))
	c := &campaign{t: t, dir: dir, kernel: kernel, clean: dir + "/clean"}
	c.source, c.out = dir+"/source", dir+"/out"
	c.variables = []string{"LANG=C", "KBUILD_BUILD_VERSION=1", "KBUILD_BUILD_TIMESTAMP=2026-01-01"}

	commit := lab.Run(t, kernel, "git", "rev-parse", "HEAD")
	fragment := lab.Project("testdata/mutation.config")
	inputs := []string{commit, lab.Read(t, fragment), lab.Run(t, "", "gcc", "--version"), lab.Run(t, "", "ld", "--version")}
	for _, edit := range toolEdits {
		inputs = append(inputs, c.edited(edit))
	}
	stamp := "made-from-" + hash(inputs...)
	if !exists(filepath.Join(c.clean, stamp)) {
		c.alone(func() { c.buildUnmodified(fragment, stamp) })
	}
	// A .config has the versions of the compiler, the assembler and the linker.
	c.answers = filepath.Join(dir, "answers", hash(commit, lab.Read(t, c.clean+"/.config")))
	c.readUnits()
	return c
}

func (c *campaign) edited(edit lab.Edit) string {
	original := lab.Read(c.t, filepath.Join(c.kernel, edit.File))
	if edit.Apply(original) == original {
		c.t.Fatalf("the edit no longer fits %s", edit.File)
	}
	return edit.Apply(original)
}

func (c *campaign) buildUnmodified(fragment, stamp string) {
	t := c.t
	if !exists(c.source) {
		lab.Run(t, "", "git", "clone", "-q", "--shared", c.kernel, c.source)
	}
	for _, edit := range toolEdits {
		lab.Write(t, filepath.Join(c.source, edit.File), c.edited(edit))
	}
	lab.Must(t, os.RemoveAll(c.clean))
	c.make(t, "KCONFIG_ALLCONFIG="+fragment, "allnoconfig")
	c.untieFromHost(t)
	if first := c.build("-k"); first.Status != 0 || first.Stderr != "" {
		t.Fatalf("the kernel is not clean to begin with:\n%s", first.Stderr)
	}
	lab.Must(t, os.RemoveAll(c.clean+".new"))
	lab.Run(t, "", "cp", "-a", c.out, c.clean+".new")
	lab.Write(t, filepath.Join(c.clean+".new", stamp), "")
	lab.Must(t, os.Rename(c.clean+".new", c.clean))
}

func (c *campaign) build(args ...string) lab.Outcome {
	return lab.Finish(c.t, lab.Command(c.source, c.command(append(args, "vmlinux", "modules")...)...))
}

// alone gives the work the source and the build directory to itself, both unmodified, even after a run that was killed.
func (c *campaign) alone(work func()) {
	t := c.t
	lab.Must(t, os.MkdirAll(c.dir, 0o755))
	lock, err := os.Open(c.dir)
	lab.Must(t, err)
	defer lock.Close()
	lab.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	inUse := c.dir + "/in-use"
	if exists(inUse) && exists(c.clean) {
		for _, file := range strings.Fields(lab.Run(t, c.source, "git", "diff", "--name-only")) {
			if !slices.ContainsFunc(toolEdits, func(e lab.Edit) bool { return e.File == file }) {
				c.restoreSource(file)
			}
		}
		c.restoreBuild()
	}
	lab.Write(t, inUse, "")
	work()
	lab.Must(t, os.Remove(inUse))
}

// writeUnnoticed makes the file look older than the build.
func (c *campaign) writeUnnoticed(file, text string) {
	name := lab.Write(c.t, filepath.Join(c.source, file), text)
	lab.Must(c.t, os.Chtimes(name, time.Time{}, time.Unix(1e9, 0)))
}

func (c *campaign) restoreSource(file string) {
	c.writeUnnoticed(file, lab.Read(c.t, filepath.Join(c.kernel, file)))
}

func (c *campaign) fileTimes(dir string) map[string]time.Time {
	times := map[string]time.Time{}
	lab.Must(c.t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			times[name] = info.ModTime()
		}
		return err
	}))
	return times
}

// writtenFiles returns the files of the build directory that are not those of the unmodified build.
func (c *campaign) writtenFiles() []string {
	var written []string
	before := c.fileTimes(c.clean)
	for name, now := range c.fileTimes(c.out) {
		if !now.Equal(before[name]) {
			written = append(written, name)
		}
	}
	return written
}

// restoreBuild copies back what the last build changed, which is quicker than compiling it again.
func (c *campaign) restoreBuild() {
	for _, name := range c.writtenFiles() {
		lab.Must(c.t, os.Remove(filepath.Join(c.out, name)))
	}
	lab.Run(c.t, "", "cp", "-a", "-u", c.clean+"/.", c.out)
}
