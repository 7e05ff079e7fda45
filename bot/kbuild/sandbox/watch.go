package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The most that the kernel holds for things whose real size it does not tell.
const (
	bytesPerInode    = 1 << 10   // tmpfs counts extended attributes in this unit too
	bytesPerOpenFile = 16 << 10  // a pipe, once its user has used up fs.pipe-user-pages-soft
	bytesPerSocket   = 512 << 10 // twice the default buffer, which the last message may overrun
)

func (l Limits) tooMuchMemory() error {
	return fmt.Errorf("%w: it used more than %d MiB of memory", ErrLimit, l.Memory>>20)
}

func (l Limits) tooManyProcesses() error {
	return fmt.Errorf("%w: it ran more than %d processes", ErrLimit, l.Processes)
}

// watch stops a job that has too many processes or uses too much memory. Resource limits would not
// do: they count memory by process, and do not count root's processes at all.
func (l Limits) watch(ctx context.Context, info *os.File, stop func(error)) {
	defer info.Close()
	var sandbox struct {
		Init int `json:"child-pid"`
	}
	if json.NewDecoder(info).Decode(&sandbox) != nil {
		return // it never started
	}
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		processes, memory := usage(sandbox.Init)
		switch {
		case processes > l.Processes:
			stop(l.tooManyProcesses())
		case memory > l.Memory:
			stop(l.tooMuchMemory())
		}
	}
}

// usage reads the sandbox's own /proc, which lists just its processes.
func usage(init int) (processes int, memory int64) {
	root := fmt.Sprintf("/proc/%d/root", init)
	proc := root + "/proc/"
	// Until bubblewrap has changed its root, that path is the host's /proc.
	inner, innerErr := os.Stat(proc)
	outer, outerErr := os.Stat("/proc")
	if innerErr != nil || outerErr != nil || os.SameFile(inner, outer) {
		return 0, 0
	}
	for _, name := range names(proc) {
		if name[0] < '0' || name[0] > '9' {
			continue
		}
		threads, bytes := processUsage(proc + name)
		processes += threads
		memory += bytes
	}
	memory += tmpfsUsage(root+"/tmp") + tmpfsUsage(root+"/out")
	memory += number(readText(proc+"1/net/sockstat"), "sockets: used") * bytesPerSocket
	return processes, memory
}

// processUsage asks every thread. The first shows no memory once it has exited, and each may have
// its own table of open files.
func processUsage(dir string) (threads int, memory int64) {
	statuses := []string{readText(dir + "/status")}
	if number(statuses[0], "Threads:") != 1 {
		statuses = nil
		for _, task := range names(dir + "/task") {
			statuses = append(statuses, readText(dir+"/task/"+task+"/status"))
		}
	}
	var kilobytes, files int64
	for _, status := range statuses {
		var mapped int64
		for _, kind := range []string{"VmRSS:", "VmSwap:", "VmPTE:", "HugetlbPages:"} {
			mapped += number(status, kind)
		}
		kilobytes = max(kilobytes, mapped)
		files += number(status, "FDSize:")
	}
	return len(statuses), kilobytes<<10 + files*bytesPerOpenFile
}

// tmpfsUsage counts inodes too, which the size of a tmpfs does not limit.
func tmpfsUsage(dir string) int64 {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return 0
	}
	content := int64(fs.Blocks-fs.Bfree) * int64(os.Getpagesize())
	inodes := int64(fs.Files-fs.Ffree) * bytesPerInode
	return content + inodes
}

// names lists a directory of /proc. Processes come and go, so what cannot be read is gone.
func names(dir string) (all []string) {
	readEach(dir, unix.ReadDirent, func(data []byte) { _, _, all = unix.ParseDirent(data, -1, all) })
	return all
}

// readText returns a small file's content, or "" if it cannot be read.
func readText(name string) string {
	var text string
	readEach(name, unix.Read, func(data []byte) { text += string(data) })
	return strings.TrimSpace(text)
}

// readEach does without package os, which would make twice as many system calls for each sample.
func readEach(name string, read func(fd int, into []byte) (int, error), use func([]byte)) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var buffer [4096]byte
	for {
		n, _ := read(fd, buffer[:])
		if n <= 0 {
			return
		}
		use(buffer[:n])
	}
}

// number returns the one that follows key at the start of a line, or 0.
func number(text, key string) int64 {
	rest, found := strings.CutPrefix(text, key)
	if !found {
		_, rest, _ = strings.Cut(text, "\n"+key)
	}
	rest = strings.TrimLeft(rest, " \t")
	digits, _, _ := strings.Cut(rest, "\n")
	digits, _, _ = strings.Cut(digits, " ")
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
