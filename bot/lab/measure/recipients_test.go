//go:build measure

package measure

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"kvet/bot/lab"
)

// realDiffs returns diffs between the two newest kernels at hand, each of one to four files that lie near
// each other.
func realDiffs(t *testing.T, count int) []string {
	script := lab.Project("testdata/kernel.sh")
	versions := strings.Fields(lab.Run(t, "", script, "--list"))
	if len(versions) < 2 {
		t.Fatal("this needs two kernels")
	}
	older := lab.Run(t, "", script, versions[len(versions)-2])
	r := lab.CloneKernel(t)
	alternates := filepath.Join(r.Dir, "objects/info/alternates")
	lab.Write(t, alternates, lab.Read(t, alternates)+older+"/.git/objects\n")
	from := lab.Run(t, older, "git", "rev-parse", "HEAD")
	files := strings.Split(r.Git("diff", "--name-only", "--no-renames", from, "master"), "\n")
	random := rand.New(rand.NewPCG(uint64(numberSetting(t, "SEED", 1)), 0))
	var diffs []string
	for len(diffs) < count {
		first := random.IntN(len(files) - 4)
		diff := r.Git(append([]string{"diff", "--patch-with-stat", from, "master", "--"}, files[first:first+1+random.IntN(4)]...)...)
		const longest = 16 << 10 // the script compiles every keyword anew for each line
		if len(diff) <= longest {
			diffs = append(diffs, "From: "+lab.Author+"\nSubject: [PATCH] Catch up\n\n---\n"+diff+"\n")
		}
	}
	return diffs
}

// keptAnswer runs the script once for each patch and seed, and keeps what it says.
func keptAnswer(t *testing.T, file string, seed int) []string {
	key := sha256.Sum256(fmt.Append(nil, lab.Kernel(t), seed, lab.Read(t, file)))
	kept := filepath.Join(lab.Dir(t, "get-maintainer"), fmt.Sprintf("%x", key))
	if _, err := os.Stat(kept); err != nil {
		lab.Write(t, kept, lab.GetMaintainer(t, lab.Kernel(t), seed, file))
	}
	return lab.Addresses(lab.Read(t, kept))
}

func TestRecipients(t *testing.T) {
	diffs := realDiffs(t, numberSetting(t, "DIFFS", 500))
	var same, sameByChance, named atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d diffs, %d addresses: %d answers are the script's, and %d more are its answer with another hash seed",
			len(diffs), named.Load(), same.Load(), sameByChance.Load())
	})
	for n, diff := range diffs {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			file := lab.Write(t, t.TempDir()+"/mail", diff)
			ours := lab.Addresses(lab.Kvet(t, lab.Kernel(t), "cc", file).Stdout)
			named.Add(int64(len(ours)))
			agrees := func(seed int) bool { return slices.Equal(ours, keptAnswer(t, file, seed)) }
			switch {
			case agrees(1):
				same.Add(1)
			// Of one person's two addresses in equally specific entries, the script takes either.
			case slices.ContainsFunc([]int{2, 3, 4, 5, 6, 7, 8}, agrees):
				sameByChance.Add(1)
			default:
				t.Errorf("kvet:   %s\nscript: %s\n%.600s", ours, keptAnswer(t, file, 1), diff)
			}
		})
	}
}
