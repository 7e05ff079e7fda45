//go:build measure

package measure

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// A contender is a kvet binary with a cache of its own.
type contender struct {
	kvet, cache string
	// hasTargets and hasChecks mean that it builds further targets, and runs other tools, unless it is told not to.
	hasTargets, hasChecks bool
}

func newContender(t *testing.T, binary string) contender {
	help := lab.Run(t, "", binary, "check", "--help")
	return contender{kvet: binary, cache: t.TempDir() + "/cache", hasTargets: strings.Contains(help, "--targets"), hasChecks: strings.Contains(help, "--checks")}
}

// olderKvet returns the binary that BEFORE names, if any.
func olderKvet(t *testing.T) contender {
	binary := pathSetting("BEFORE")
	if binary == "" {
		return contender{}
	}
	return newContender(t, binary)
}

func (b *bench) contenders() []contender {
	if b.before.kvet == "" {
		return []contender{b.now}
	}
	return []contender{b.now, b.before}
}

// A pair has the runs of both binaries on the same work.
type pair struct {
	work string
	runs map[contender][]cost
}

// both returns the cost of today's kvet. It times the older one right beside it, and they take turns to go first.
func (b *bench) both(work string, run func(contender) cost) cost {
	n := slices.IndexFunc(b.pairs, func(p pair) bool { return p.work == work })
	if n < 0 {
		n = len(b.pairs)
		b.pairs = append(b.pairs, pair{work, map[contender][]cost{}})
	}
	runs := b.pairs[n].runs
	round := len(runs[b.now])
	order := b.contenders()
	if round%2 == 1 {
		slices.Reverse(order)
	}
	for _, k := range order {
		c := run(k)
		runs[k] = append(runs[k], c)
		b.t.Logf("%s, with %s: %.3g s", work, filepath.Base(k.kvet), c.seconds)
	}
	return runs[b.now][round]
}

// side is both, as an argument for medians.
func (b *bench) side(work string, run func(contender) cost) func() cost {
	return func() cost { return b.both(work, run) }
}

// judgePairs prints the second table, and fails for each row that has lost more than a tenth.
func (b *bench) judgePairs(t *testing.T) {
	const mostLost = 1.1
	if b.before.kvet == "" {
		return
	}
	fmt.Println("\n| Work | Runs | Before | Now | Now over before | Target | Memory before | Memory now |\n|---|--:|--:|--:|--:|---|--:|--:|")
	for _, p := range b.pairs {
		if len(p.runs[b.before]) == 0 || len(p.runs[b.now]) == 0 {
			continue // the row has failed
		}
		before, now := median(p.runs[b.before]), median(p.runs[b.now])
		ratio := now.seconds / before.seconds
		fmt.Printf("| %s | %d | %.3g s | %.3g s | %.2f | %g, %s | %d MB | %d MB |\n",
			p.work, len(p.runs[b.now]), before.seconds, now.seconds, ratio, mostLost, verdict(ratio <= mostLost), before.megabytes, now.megabytes)
		if ratio > mostLost {
			t.Errorf("%s takes %.2f times as long as before", p.work, ratio)
		}
	}
}
