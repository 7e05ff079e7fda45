// Package sandbox runs untrusted build commands under bubblewrap.
//
// A job sees the system's programs and its inputs, all read-only, and an empty environment. It has no
// network, and can write only to memory of its own. Its results leave as a tar stream on standard
// output, so it never holds a writable path on the host.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Limits bound one job.
type Limits struct {
	Time      time.Duration
	Memory    int64 // bytes, for all its processes and files together
	Processes int
	Output    int64 // bytes, of the files that it writes
}

// DefaultLimits leave room for preparing a kernel, or for its largest object, on a slow machine.
var DefaultLimits = Limits{Time: 10 * time.Minute, Memory: 4 << 30, Processes: 512, Output: 1 << 30}

// ErrLimit is wrapped by the error for a job that was stopped.
var ErrLimit = errors.New("the build was stopped")

// A Box runs jobs.
type Box struct {
	Limits   Limits
	bwrap    string // empty for a box with no walls
	filter   []byte // a seccomp program
	cgroup   cgroup // empty if kvet was given none
	hostname string // empty if jobs see the machine's
}

// New returns a sandbox, having made sure that it works here.
func New(ctx context.Context, limits Limits) (*Box, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not installed (apt-get install bubblewrap), so there is no sandbox")
	}
	filter, err := seccompFilter()
	if err != nil {
		return nil, fmt.Errorf("the sandbox does not work here: %w", err)
	}
	b := &Box{Limits: limits, bwrap: bwrap, filter: filter, cgroup: delegated(), hostname: "kvet"}
	err = b.probe(ctx)
	if err != nil && b.cgroup != "" {
		// Starting a process in a cgroup takes clone3, which some containers forbid.
		b.cgroup = ""
		err = b.probe(ctx)
	}
	if err != nil {
		// Podman forbids setting a host name, even in a new namespace. A container's own is no secret.
		b.hostname = ""
		err = b.probe(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("the sandbox does not work here: %w", err)
	}
	return b, nil
}

// probe runs a job that does nothing.
func (b *Box) probe(ctx context.Context) error {
	result, err := b.Run(ctx, Job{Script: ":", Env: []string{"PATH=/usr/bin:/bin"}})
	if err == nil && !result.OK() {
		return errors.New(result.Log)
	}
	return err
}

// Unconfined returns a box that keeps only the limits on time and output. It is for trusted code.
func Unconfined(limits Limits) *Box { return &Box{Limits: limits} }

// Confined reports whether the box is a real sandbox.
func (b *Box) Confined() bool { return b.bwrap != "" }

// watched reports whether kvet must sample what jobs use, as no cgroup limits it.
func (b *Box) watched() bool { return b.Confined() && b.cgroup == "" }

// A Job is a shell script and what it may see. It starts in an empty directory.
type Job struct {
	Script string
	Args   []string
	Env    []string
	Source string   // a host directory, to be seen at SourcePath
	Tools  []string // host directories outside /usr, to be seen where they are
	Inputs []Input
	// Overlay names files of the source, each to be hidden behind another. Only a confined box can.
	Overlay []Input
	// If the script succeeds, the directory Output, relative to where it started, is copied to the host directory Into.
	Output, Into string
}

// An Input is a host file or directory that appears under a name in the job's directory.
type Input struct{ Name, Host string }

// A Result is how a job ended.
type Result struct {
	// Status is the script's exit status.
	Status int
	Log    string
}

// OK reports whether the script succeeded.
func (r Result) OK() bool { return r.Status == 0 }

// SourcePath returns the path at which jobs see their source directory.
func (b *Box) SourcePath(host string) string {
	if b.Confined() {
		return "/src"
	}
	return host
}

// The wrapper sends what the script prints to the log, and keeps standard output for the results.
// Its first word tells a script that failed from a sandbox that never started it.
const (
	started = "kvet: started\n"
	wrapper = `printf '` + started + `' >&2; output=$1; shift; sh -ec "$@" >&2 </dev/null || exit
[ -z "$output" ] || tar -C "$output" --format=posix --hard-dereference -cf - . || exit 124`
	// resultsLost is the wrapper's status for a script that succeeded, but whose results could not be sent.
	resultsLost = 124
)

func (j *Job) argv() []string {
	return append([]string{"/bin/sh", "-c", wrapper, "sh", j.Output, j.Script, "sh"}, j.Args...)
}

func (b *Box) confine(j *Job) []string {
	size := strconv.FormatInt(b.Limits.Output, 10)
	argv := []string{
		b.bwrap, "--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534",
		"--cap-drop", "ALL", "--die-with-parent", "--new-session", "--seccomp", "3",
		"--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev",
		"--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/out", "--chdir", "/out",
		// A mapping of /dev/zero is shared anonymous memory. /dev/full reads the same, and cannot be mapped.
		"--dev-bind", "/dev/full", "/dev/zero",
	}
	if b.watched() {
		argv = append(argv, "--info-fd", "4")
	}
	if b.hostname != "" {
		argv = append(argv, "--hostname", b.hostname)
	}
	system := []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"}
	for _, name := range append(system, j.Tools...) {
		if target, err := os.Readlink(name); err == nil && strings.HasPrefix(target, "usr/") {
			argv = append(argv, "--symlink", target, name)
		} else {
			argv = append(argv, "--ro-bind-try", name, name)
		}
	}
	if j.Source != "" {
		argv = append(argv, "--ro-bind", j.Source, b.SourcePath(j.Source))
	}
	for _, in := range j.Overlay {
		argv = append(argv, "--ro-bind", in.Host, b.SourcePath(j.Source)+"/"+in.Name)
	}
	for _, in := range j.Inputs {
		argv = append(argv, "--ro-bind", in.Host, "/out/"+in.Name)
	}
	// Run by root, the job is still root to the kernel's check on /proc/sys.
	argv = append(argv, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--")
	return append(argv, j.argv()...)
}

// stage stands in for the mounts of a real sandbox, with a temporary directory of links.
func stage(j *Job) (dir string, err error) {
	if len(j.Overlay) > 0 {
		return "", errors.New("without a sandbox, nothing can be mounted over the source")
	}
	dir, err = os.MkdirTemp("", "kvet-")
	if err != nil {
		return "", err
	}
	for _, in := range j.Inputs {
		link := filepath.Join(dir, in.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(in.Host, link)); err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
	}
	return dir, nil
}
