package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A cgroup is a directory of the cgroup v2 file system.
type cgroup string

// delegated returns the cgroup below which each job gets its own, or "" if kvet was given none.
var delegated = sync.OnceValue(func() cgroup {
	path, unified := strings.CutPrefix(readText("/proc/self/cgroup"), "0::")
	own := cgroup(filepath.Join("/sys/fs/cgroup", path))
	if !unified || !own.isKvets() || own.divide() != nil {
		return ""
	}
	return own
})

// isKvets reports whether systemd has delegated the cgroup, and to no process but this one.
// The right to write proves nothing: root has it everywhere.
func (c cgroup) isKvets() bool {
	_, err := unix.Getxattr(string(c), "user.delegate", nil)
	return err == nil && c.read("cgroup.procs") == strconv.Itoa(os.Getpid())
}

// divide moves kvet into a child, as a cgroup cannot both hold processes and limit its children.
func (c cgroup) divide() error {
	leaf := cgroup(c.file("kvet"))
	if err := os.MkdirAll(string(leaf), 0o755); err != nil {
		return err
	}
	if err := leaf.write("cgroup.procs", strconv.Itoa(os.Getpid())); err != nil {
		return err
	}
	return c.write("cgroup.subtree_control", "+memory +pids")
}

// newJob makes a child in which the kernel enforces the limits.
func (c cgroup) newJob(l Limits) (cgroup, error) {
	dir, err := os.MkdirTemp(string(c), "job-")
	if err != nil {
		return "", err
	}
	job := cgroup(dir)
	noSwap := job.write("memory.swap.max", "0")
	if errors.Is(noSwap, fs.ErrNotExist) {
		noSwap = nil // the kernel does not count swap
	}
	err = errors.Join(
		noSwap,
		job.write("memory.max", strconv.FormatInt(l.Memory, 10)),
		job.write("memory.oom.group", "1"),
		job.write("pids.max", strconv.Itoa(l.Processes+1)), // one is bubblewrap, outside the sandbox
	)
	if err != nil {
		job.remove()
		return "", err
	}
	return job, nil
}

// exceeded returns an error if the job ran into a limit. Its exit status would not tell: make and gcc
// report a program that was killed, or could not start, as they do faulty code.
func (c cgroup) exceeded(l Limits) error {
	switch {
	case number(c.read("memory.events"), "oom") > 0:
		return l.tooMuchMemory()
	case number(c.read("pids.events"), "max") > 0:
		return l.tooManyProcesses()
	}
	return nil
}

// remove waits for the job's last processes to die. If they do not, systemd cleans up when kvet stops.
func (c cgroup) remove() {
	for pause := time.Millisecond; pause < time.Minute; pause *= 2 {
		if !errors.Is(unix.Rmdir(string(c)), unix.EBUSY) {
			return
		}
		time.Sleep(pause)
	}
}

func (c cgroup) file(name string) string { return filepath.Join(string(c), name) }

func (c cgroup) read(name string) string { return readText(c.file(name)) }

func (c cgroup) write(name, value string) error {
	f, err := os.OpenFile(c.file(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}
