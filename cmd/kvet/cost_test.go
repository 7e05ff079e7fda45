//go:build measure

package main

import (
	"cmp"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
)

type cost struct {
	seconds   float64
	megabytes int64
	outcome
}

func measure(t *testing.T, cmd *exec.Cmd) cost {
	t.Helper()
	// A child's own figure for memory would start at this process's peak.
	peak := t.TempDir() + "/peak"
	cmd.Path, cmd.Args = "/usr/bin/time", append([]string{"time", "-q", "-f", "%M", "-o", peak}, cmd.Args...)
	start := time.Now()
	o := finish(t, cmd)
	seconds := time.Since(start).Seconds()
	if o.status > 1 {
		t.Fatalf("%s: exit status %d\n%s", cmd, o.status, o.stderr)
	}
	kilobytes, err := strconv.ParseInt(strings.TrimSpace(lab.Read(t, peak)), 10, 64)
	lab.Must(t, err)
	return cost{seconds, kilobytes >> 10, o}
}

// medians measures the sides in turn, five times over, so that a slow spell of the machine hits all alike.
func medians(sides ...func() cost) []cost {
	const rounds = 5
	runs, middles := make([][]cost, len(sides)), make([]cost, len(sides))
	for range rounds {
		for n, run := range sides {
			runs[n] = append(runs[n], run())
		}
	}
	for n, all := range runs {
		slices.SortFunc(all, func(a, b cost) int { return cmp.Compare(a.seconds, b.seconds) })
		middles[n] = all[rounds/2]
	}
	return middles
}

var jobs = "-j" + strconv.Itoa(runtime.NumCPU())

// defconfig configures a build with IBT, SLS and ftrace.
func defconfig(t *testing.T, source, out string) {
	lab.Run(t, source, "make", "-s", "O="+out, "defconfig")
	lab.Run(t, source, strings.Fields("scripts/config --file "+out+"/.config -e X86_KERNEL_IBT -e SLS -e MITIGATION_SLS"+
		" -e FUNCTION_TRACER -e FUNCTION_GRAPH_TRACER -e DYNAMIC_FTRACE -e FPROBE -d WERROR")...)
	lab.Run(t, source, "make", "-s", "O="+out, "olddefconfig")
}
