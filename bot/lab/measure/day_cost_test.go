//go:build measure

package measure

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sourcegraph/conc/iter"
	"golang.org/x/sys/unix"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
)

// A usage is what one run has cost. Times are in seconds.
type usage struct {
	// cpu is that of all its processes, and own that of the first alone.
	cpu, own, clock float64
	// megabytes is the peak memory of the first process.
	megabytes int
	lab.Outcome
}

// A rival is other work of this process. Calling it waits for its end, and gives its CPU time.
type rival func() float64

func noRival() float64 { return 0 }

// measureCPU counts the compilers in the sandbox too, which time(1) misses: bubblewrap ends without
// waiting for them. This process adopts them instead, so it must have no other children meanwhile but the rival's.
func measureCPU(t *testing.T, cmd *exec.Cmd, beside rival) usage {
	t.Helper()
	lab.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { lab.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	before := childrenCPU(t)
	start := time.Now()
	lab.Must(t, cmd.Start())
	u := watchToTheEnd(t, cmd.Process.Pid)
	u.clock = time.Since(start).Seconds()
	_ = cmd.Wait() // the status is looked at below
	rivalCPU := beside()
	for {
		if _, err := unix.Wait4(-1, nil, 0, nil); errors.Is(err, unix.ECHILD) {
			break
		}
	}
	u.cpu = childrenCPU(t) - before - rivalCPU
	u.Outcome = lab.Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
	if u.Status != 0 && u.Status != 1 {
		t.Fatalf("%s: exit status %d\n%s", cmd, u.Status, u.Stderr)
	}
	return u
}

func childrenCPU(t *testing.T) float64 {
	var r unix.Rusage
	lab.Must(t, unix.Getrusage(unix.RUSAGE_CHILDREN, &r))
	return time.Duration(r.Utime.Nano() + r.Stime.Nano()).Seconds()
}

// watchToTheEnd returns a process's own time and memory. What wait(2) says has its children's mixed in.
func watchToTheEnd(t *testing.T, pid int) usage {
	var u usage
	for {
		status := lab.Read(t, fmt.Sprintf("/proc/%d/status", pid))
		if strings.Contains(status, "State:\tZ") {
			break
		}
		if _, peak, found := strings.Cut(status, "VmHWM:"); found {
			var kilobytes int
			_, err := fmt.Sscan(peak, &kilobytes)
			lab.Must(t, err)
			u.megabytes = kilobytes >> 10
		}
		time.Sleep(20 * time.Millisecond)
	}
	// See proc_pid_stat(5). The fields after the name begin with the third.
	const utime, stime, ticksPerSecond = 14 - 3, 15 - 3, 100
	_, stat, _ := strings.Cut(lab.Read(t, fmt.Sprintf("/proc/%d/stat", pid)), ") ")
	fields := strings.Fields(stat)
	var user, system float64
	_, err := fmt.Sscan(fields[utime]+" "+fields[stime], &user, &system)
	lab.Must(t, err)
	u.own = (user + system) / ticksPerSecond
	return u
}

// A bareCompiler runs Kbuild's commands and nothing else: no make, no objtool and no sandbox.
type bareCompiler struct {
	source, out string
	paths       *strings.Replacer
}

func newBareCompiler(t *testing.T, k *kbuild.Kernel, sandboxSource string) bareCompiler {
	c := bareCompiler{source: t.TempDir(), out: t.TempDir()}
	// Line tables are kvet's wish, so they count against it.
	c.paths = strings.NewReplacer(sandboxSource+"/", c.source+"/", " -g1 ", " ", " -g ", " ")
	headers, err := k.GeneratedHeaders()
	lab.Must(t, err)
	for _, name := range headers {
		lab.Write(t, filepath.Join(c.out, name), string(k.Generated(name)))
	}
	return c
}

// start compiles the sources as they are at a tag, one for each core at a time.
func (c bareCompiler) start(t *testing.T, r *lab.Repo, tag string, units []*kbuild.Unit) rival {
	r.Git("--work-tree="+c.source, "checkout", tag, "--", ".")
	var times []float64
	var err error
	var compiling sync.WaitGroup
	compiling.Go(func() {
		times, err = iter.MapErr(units, func(u **kbuild.Unit) (float64, error) { return c.compile(*u) })
	})
	return func() float64 {
		compiling.Wait()
		lab.Must(t, err)
		total := 0.0
		for _, seconds := range times {
			total += seconds
		}
		return total
	}
}

// compile returns the CPU time.
func (c bareCompiler) compile(u *kbuild.Unit) (float64, error) {
	if err := os.MkdirAll(filepath.Join(c.out, filepath.Dir(u.Object)), 0o755); err != nil {
		return 0, err
	}
	cmd := lab.Command(c.out, "sh", "-c", c.paths.Replace(u.Command()))
	// The scheduler shares the cores out by session, and each sandbox is one.
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true}
	if log, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", u.Object, err, log)
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), nil
}
