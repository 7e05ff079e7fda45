package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"
)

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
		switch processes, memory := usage(sandbox.Init); {
		case processes > l.Processes:
			stop(fmt.Errorf("%w: it ran more than %d processes", ErrLimit, l.Processes))
		case memory > l.Memory:
			stop(fmt.Errorf("%w: it used more than %d MiB of memory", ErrLimit, l.Memory>>20))
		}
	}
}

// usage reads the sandbox's own /proc, which lists just its processes.
func usage(init int) (processes int, memory int64) {
	proc := fmt.Sprintf("/proc/%d/root/proc/", init)
	// Until bubblewrap has changed its root, that path is the host's /proc.
	inner, innerErr := os.Stat(proc)
	outer, outerErr := os.Stat("/proc")
	if innerErr != nil || outerErr != nil || os.SameFile(inner, outer) {
		return 0, 0
	}
	entries, _ := os.ReadDir(proc) // processes come and go; what cannot be read is gone
	for _, e := range entries {
		if _, err := strconv.Atoi(e.Name()); err != nil {
			continue
		}
		threads, _ := os.ReadDir(proc + e.Name() + "/task")
		statm, _ := os.ReadFile(proc + e.Name() + "/statm")
		var size, resident int64
		_, _ = fmt.Sscan(string(statm), &size, &resident)
		processes += len(threads)
		memory += resident * int64(os.Getpagesize())
	}
	return processes, memory
}
