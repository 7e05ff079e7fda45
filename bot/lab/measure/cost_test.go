//go:build measure

package measure

import (
	"cmp"
	"os/exec"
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
	lab.Outcome
}

func measure(t *testing.T, cmd *exec.Cmd) cost {
	t.Helper()
	// A child's own figure for memory would start at this process's peak.
	peak := t.TempDir() + "/peak"
	cmd.Path = "/usr/bin/time"
	cmd.Args = append([]string{"time", "-q", "-f", "%M", "-o", peak}, cmd.Args...)
	start := time.Now()
	o := lab.Finish(t, cmd)
	seconds := time.Since(start).Seconds()
	if o.Status > 1 {
		t.Fatalf("%s: exit status %d\n%s", cmd, o.Status, o.Stderr)
	}
	kilobytes, err := strconv.ParseInt(strings.TrimSpace(lab.Read(t, peak)), 10, 64)
	lab.Must(t, err)
	return cost{seconds, kilobytes >> 10, o}
}

// medians measures the sides in turn, five times over, so that a slow spell of the machine hits all alike.
func medians(sides ...func() cost) []cost { return mediansOf(5, sides...) }

func mediansOf(rounds int, sides ...func() cost) []cost {
	runs := make([][]cost, len(sides))
	for range rounds {
		for n, run := range sides {
			runs[n] = append(runs[n], run())
		}
	}
	middles := make([]cost, len(sides))
	for n, all := range runs {
		middles[n] = median(all)
	}
	return middles
}

func median(runs []cost) cost {
	slices.SortFunc(runs, func(a, b cost) int { return cmp.Compare(a.seconds, b.seconds) })
	return runs[len(runs)/2]
}
