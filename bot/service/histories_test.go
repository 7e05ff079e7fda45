package service_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

// A step of a history gives one file a new last line. In a private file that is a slip only when the
// history is played for the second time.
type step struct {
	file, sound, slip string
	// asSeries means that it is mailed as a patch, and otherwise it is a commit. endsDay has it tagged.
	asSeries, endsDay bool
}

const secretDir = "arch/x86/"

var (
	publicFiles = []string{"kernel/open1.c", "kernel/open2.c"}
	secretFiles = []string{secretDir + "secret1.c", secretDir + "secret2.c", secretDir + "secret.h"}
)

const (
	sharedHeader = "#ifdef WRONG_USE\nint shared = SECRET_SLIP;\n#endif\n"
	slipName     = "SECRET_SLIP"
)

func randomHistory(random *rand.Rand) []step {
	var steps []step
	for n := range 9 {
		s := step{asSeries: n%4 == 1, endsDay: n%3 == 2}
		harmless := fmt.Sprintf("static const int step%d __attribute__((used)) = 1;\n", n)
		slips := []string{"int spare = " + slipName + ";\n", `asm("ret; nop");` + "\n", "#warning " + slipName + "\n", harmless}
		if random.IntN(5) < 2 {
			s.file = publicFiles[random.IntN(len(publicFiles))]
			s.sound = strings.ReplaceAll(slips[random.IntN(len(slips))], slipName, "OPEN_SLIP") + harmless
			s.sound = strings.Replace(s.sound, harmless+harmless, harmless, 1)
			s.slip = s.sound
		} else {
			// The last of these has a private object fail in a public header.
			slips = append(slips, "#define WRONG_USE\n#include <linux/shared.h>\n")
			s.file = secretFiles[random.IntN(len(secretFiles))]
			s.sound, s.slip = harmless, slips[random.IntN(len(slips))]
		}
		steps = append(steps, s)
	}
	return steps
}

var (
	clocks = regexp.MustCompile(`(?m)"seconds": [\d.]+|^kvet_review_seconds_(sum|bucket).*|Content-Length:\[\d+\]|kvet\.[0-9a-f]{24}`)
)

// play returns every public route. Commits are named by their step, as their hashes follow from their text.
func (b *bench) play(steps []step, mode string, withSlips bool) map[string]string {
	t := b.t
	lab.Must(t, errors.Join(os.RemoveAll(b.dir+"/state"), os.RemoveAll(b.dir+"/cache")))
	remote := lab.Clone(t, b.tree.Dir)
	b.inbox = lab.NewMailbox(t)
	b.configure("", fmt.Sprintf("[[watch]]\nurl = %q\nwarm = false\ncc = ['next@example.org']", remote.Dir),
		"[[subsystem]]\nname = 'open'\npaths = ['kernel/', 'include/']\nmode = 'public'\nrules = 'all'\nseverity = 'warning'",
		fmt.Sprintf("[[subsystem]]\nname = 'secret'\npaths = [%q]\nmode = %q\nrules = 'all'\nseverity = 'warning'", secretDir, mode))
	tip, day := remote.Git("rev-parse", "master"), 1
	var names []string
	remote.Git("tag", tagOf(day), tip)
	b.run()
	for n, s := range steps {
		line := s.sound
		if withSlips {
			line = s.slip
		}
		base := tip
		if s.asSeries {
			base = "master"
		}
		start := b.tree.Git("show", "master:"+s.file) + "\n"
		commit := remote.Commit(base, fmt.Sprintf("step %d\n\nAcked-by: <arch-owner@example.org>", n), lab.Create(s.file, start+line))
		names = append(names, commit, fmt.Sprint("step ", n), commit[:12], fmt.Sprint("step ", n))
		if s.asSeries {
			patch := remote.Mails("master", commit, "--to=list@example.org", "--cc=arch-owner@example.org")[0]
			b.run(strings.ReplaceAll(patch, lab.ID(t, patch), fmt.Sprintf("<%d@example.org>", n)))
		} else {
			tip = commit
		}
		if s.endsDay {
			day++
			remote.Git("tag", tagOf(day), tip)
			b.run()
		}
		b.now = b.now.Add(time.Hour)
	}
	pages := b.readEverything()
	for path, page := range pages {
		pages[path] = clocks.ReplaceAllString(strings.NewReplacer(names...).Replace(page), "")
	}
	return pages
}

// SEED chooses another run of histories.
func TestNoRouteTellsOfAPrivateSubsystemsFaults(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	for n, mode := range []string{"private", "moderated", "private"} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			b, _ := newStubBench(t)
			edits := []lab.Edit{
				lab.Create("include/linux/shared.h", sharedHeader),
				lab.Create(secretDir+"secret.h", "/* Empty. */\n"),
				lab.Append("kernel/Makefile", "obj-y += open1.o open2.o\n"),
				lab.Append(secretDir+"Makefile", "obj-y += secret1.o secret2.o\n"),
				lab.Create(publicFiles[0], "int open1;\n"), lab.Create(publicFiles[1], "int open2;\n"),
				lab.Create(secretFiles[0], "#include \"secret.h\"\nint secret1;\n"), lab.Create(secretFiles[1], "int secret2;\n"),
			}
			b.tree.Git("update-ref", "refs/heads/master", b.tree.Commit("master", "Add units", edits...))
			steps := randomHistory(rand.New(rand.NewPCG(seed, uint64(n))))
			start := b.now
			without := b.play(steps, mode, false)
			b.now = start
			with := b.play(steps, mode, true)

			secrets := 0
			b.query(func(tx *store.Tx) {
				for _, r := range tx.Reviews().Newest(store.NoBound, 99) {
					secrets += len(r.Subject.Secret)
				}
			})
			if secrets == 0 && seed == 0 {
				t.Error("no day of this history has a private fault")
			}
			lacks(t, with["/next"], "withheld", ">?<")
			for _, path := range slices.Sorted(maps.Keys(with)) {
				lacks(t, with[path], slipName)
				if with[path] != without[path] {
					t.Fatalf("%s differs:\n%s", path, firstDifference(with[path], without[path]))
				}
			}
		})
	}
}

func firstDifference(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	around := func(text string) string { return text[max(0, n-200):min(len(text), n+200)] }
	return around(a) + "\n--- against ---\n" + around(b)
}
