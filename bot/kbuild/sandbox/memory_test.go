package sandbox

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"kvet/bot/lab"
)

var tight = Limits{Time: time.Minute, Memory: 32 << 20, Processes: 20, Output: 256 << 20}

// memoryJobs compiles testdata/memory.c in the sandbox, and returns a maker of jobs that run it.
func memoryJobs(t *testing.T) func(way string) Job {
	box, err := New(t.Context(), DefaultLimits)
	lab.Must(t, err)
	source, err := filepath.Abs("testdata/memory.c")
	lab.Must(t, err)
	dir := t.TempDir()
	result, err := box.Run(t.Context(), Job{
		Script: "mkdir r; make memory LDLIBS='-pthread -lrt'; mv memory r", Env: env,
		Inputs: []Input{{"memory.c", source}}, Output: "r", Into: dir,
	})
	lab.Must(t, err)
	lab.Equal(t, result.Log, result.Status, 0)
	return func(way string) Job {
		return Job{Script: `./memory "$1"`, Args: []string{way}, Env: env, Inputs: []Input{{"memory", dir + "/memory"}}}
	}
}

func TestHiddenMemory(t *testing.T) {
	job := memoryJobs(t)
	box, err := New(t.Context(), tight)
	lab.Must(t, err)
	box.cgroup = "" // which would count it all

	for way, want := range map[string]syscall.Errno{
		"memfd":            syscall.ENOSYS,
		"secret memfd":     syscall.ENOSYS,
		"SysV memory":      syscall.ENOSYS,
		"SysV messages":    syscall.ENOSYS,
		"SysV semaphores":  syscall.ENOSYS,
		"POSIX memory":     syscall.EROFS,
		"POSIX messages":   syscall.ENOSYS,
		"shared mapping":   syscall.EPERM,
		"mapped /dev/zero": syscall.ENODEV,
		"unshare":          syscall.EPERM,
		"clone":            syscall.EPERM,
		"clone3":           syscall.ENOSYS,
		"io_uring":         syscall.ENOSYS,
		"ptrace":           syscall.ENOSYS,
		"network":          syscall.ENOSYS,
		"pinned pages":     syscall.ENOSYS,
		"socket buffer":    syscall.ENOSYS,
	} {
		t.Run("refuses "+way, func(t *testing.T) {
			result, err := box.Run(t.Context(), job(way))
			lab.Must(t, err)
			lab.Contains(t, strings.ToLower(result.Log), want.Error())
		})
	}
	for _, way := range []string{"thread", "page tables", "empty files", "sockets", "pipes"} {
		t.Run("counts "+way, func(t *testing.T) {
			_, err := box.Run(t.Context(), job(way))
			lab.Fails(t, err, "more than 32 MiB of memory")
			lab.Equal(t, "ErrLimit", errors.Is(err, ErrLimit), true)
		})
	}
	t.Run("counts files", func(t *testing.T) {
		_, err := box.Run(t.Context(), Job{Script: "head -c 20M /dev/zero | tee a >/tmp/b; sleep 600", Env: env})
		lab.Fails(t, err, "more than 32 MiB of memory")
	})
	t.Run("lets linkers map their output", func(t *testing.T) {
		result, err := box.Run(t.Context(), job("mapped file"))
		lab.Must(t, err)
		lab.Equal(t, "result", result, Result{})
	})
	for _, abi := range []string{"i386", "x32"} {
		t.Run("kills "+abi, func(t *testing.T) {
			if runtime.GOARCH != "amd64" {
				t.Skip("needs x86-64")
			}
			result, err := box.Run(t.Context(), job(abi))
			lab.Must(t, err)
			// A kernel that lacks the ABI sends another signal than the filter does.
			lab.Equal(t, "killed by a signal", result.Status > 128, true)
		})
	}
}

// Run it with: systemd-run --scope -p Delegate=yes ./sandbox.test
func TestCgroup(t *testing.T) {
	box, err := New(t.Context(), tight)
	lab.Must(t, err)
	if delegated() == "" {
		t.Skip("needs a delegated cgroup v2 of its own, with the memory and pids controllers")
	}
	result, err := box.Run(t.Context(), Job{Script: "exit 1"})
	lab.Must(t, err)
	lab.Equal(t, "status", result.Status, 1)

	// Each script hides its failure, as gcc does that of cc1.
	_, err = box.Run(t.Context(), Job{Script: "head -c 200M /dev/zero >big || true; rm big; exit 1", Env: env})
	lab.Fails(t, err, "more than 32 MiB")
	lab.Equal(t, "ErrLimit", errors.Is(err, ErrLimit), true)
	box.Limits.Memory = 1 << 30
	_, err = box.Run(t.Context(), Job{Script: "(for i in $(seq 40); do sleep 600 & done) || exit 1", Env: env})
	lab.Fails(t, err, "more than 20 processes")
	lab.Equal(t, "ErrLimit", errors.Is(err, ErrLimit), true)

	lab.Equal(t, "the kernel enforced it", number(delegated().read("memory.events"), "oom") > 0, true)
	lab.Eventually(t, "the jobs' cgroups to go", func() bool {
		left, err := filepath.Glob(delegated().file("job-*"))
		return err == nil && len(left) == 0
	})
}

func TestCgroupEvents(t *testing.T) {
	for _, c := range []struct {
		memory, pids string
		want         error
	}{
		{"low 0\nhigh 0\nmax 31\noom 0\noom_kill 0\noom_group_kill 0\n", "max 0\n", nil}, // it only lost page cache
		{"low 0\nhigh 0\nmax 0\noom 0\noom_kill 3\noom_group_kill 1\n", "max 0\n", nil},  // the machine ran out
		{"low 0\nhigh 0\nmax 31\noom 1\noom_kill 3\noom_group_kill 1\n", "max 0\n", tight.tooMuchMemory()},
		{"low 0\nhigh 0\nmax 0\noom 0\noom_kill 0\noom_group_kill 0\n", "max 2\n", tight.tooManyProcesses()},
	} {
		group := cgroup(t.TempDir())
		lab.Write(t, group.file("memory.events"), c.memory)
		lab.Write(t, group.file("pids.events"), c.pids)
		lab.Equal(t, c.memory+c.pids, group.exceeded(tight), c.want)
	}
}
