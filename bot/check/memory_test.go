package check

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/report"
)

// nextDay commits the edits a day after their parent.
func nextDay(t *testing.T, parent *git.Commit, edits ...lab.Edit) *git.Commit {
	t.Helper()
	author := parent.Committer
	author.When = author.When.Add(24 * time.Hour)
	c, err := parent.Tree.Repo.NewCommit(parent, stub.Commit(t, parent, "day", edits...).Tree, author, "day\n")
	lab.Must(t, err)
	return c
}

func (b *bench) warmAll(t *testing.T, base *git.Commit) *report.Report {
	t.Helper()
	r, err := b.WarmAll(t.Context(), base.Tree)
	lab.Must(t, err)
	return r
}

// evict takes one kind of item out of the cache.
func (b *bench) evict(t *testing.T, kind string) {
	lab.Must(t, os.RemoveAll(filepath.Join(b.Build.Cache, kind)))
}

func addsCode(file string, n int) lab.Edit {
	return lab.Append(file, fmt.Sprintf("__attribute__((used)) static int added%d(void) { return %[1]d; }\n", n))
}

func TestYesterdayCostsNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.warmAll(t, b.base)
	objects, _ := filepath.Glob(b.Build.Cache + "/objects/*/*")
	lab.Equal(t, "objects that warming kept", len(objects), 0)

	first := nextDay(t, b.base, addsCode(mathC, 1), addsCode(driverC, 1))
	r := b.scan(t, b.base, first)
	lab.Equal(t, "compilations for two changed sources", r.Compiled, 2)
	lab.Equal(t, "objects checked", r.Objects, 2)
	lab.Equal(t, "verdict", summary(r), "")

	b.evict(t, "objects")
	lab.Equal(t, "compilations for the same day again", b.scan(t, b.base, first).Compiled, 0)
	second := nextDay(t, first, addsCode(mathC, 2))
	lab.Equal(t, "compilations for the next day", b.scan(t, first, second).Compiled, 1)
}

func TestASummaryCountsOnlyForTheSameInputs(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.warmAll(t, b.base)
	first := nextDay(t, b.base, addsCode("kernel/part.c", 1))
	lab.Equal(t, "compilations for warming once whole.c includes another part.c", b.warmAll(t, first).Compiled, 1)

	faulty := nextDay(t, first, lab.Replace(commonH, `HOOK entry`, "HOOK bare"))
	b.warmAll(t, faulty)
	mended := nextDay(t, faulty, lab.Replace(commonH, `HOOK bare`, "HOOK entry /* again */"))
	back := nextDay(t, mended, lab.Replace(commonH, `HOOK entry`, "HOOK bare"))
	lab.Equal(t, "verdict on a fault that comes back", ofCode(b.scan(t, mended, back)), "error endbr kernel/table.c:0")
}

func TestAnOldSummaryMakesNoFinding(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.warmAll(t, b.base)
	// The summary of table.c knows nothing of this fault, which is yesterday's.
	first := nextDay(t, b.base, lab.Replace(commonH, `HOOK entry`, "HOOK bare"))
	second := nextDay(t, first, addsCode(tableC, 1))
	lab.Equal(t, "verdict", summary(b.scan(t, first, second)), "")
	lab.Equal(t, "verdict on both days", ofCode(b.scan(t, b.base, second)), "error endbr kernel/table.c:0")
}

func TestASummaryFromAnUntrustedTreeHidesNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	fault := lab.Replace(commonH, `HOOK entry`, "HOOK bare")
	// A pull request leaves a summary of table.c that has the fault, for the source as the base has it.
	pulled := stub.Commit(t, b.base, "pull", fault)
	lab.Equal(t, "verdict on the pull request", ofCode(b.scan(t, b.base, pulled)), "error endbr kernel/table.c:0")
	first := nextDay(t, b.base, lab.Append(commonH, "#define UNUSED 1\n"))
	lab.Equal(t, "verdict on the day", ofCode(b.scan(t, first, nextDay(t, first, fault))), "error endbr kernel/table.c:0")
}

func TestWarmingGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Build.Jobs = 1
	const done = 3
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	b.Progress = func(p compare.Progress) {
		if p.Stage == "compiling every object" && p.Done == done {
			interrupt()
		}
	}
	_, err := b.WarmAll(ctx, b.base.Tree)
	lab.Fails(t, err, context.Canceled.Error())
	b.Progress = nil
	r := b.warmAll(t, b.base)
	lab.Equal(t, "compilations", r.Compiled, r.Objects-done)
}

func TestAReviewLooksUpReferrers(t *testing.T) {
	t.Parallel()
	// The assembler puts the name together.
	hidden := source(userC, `asm(".irp end, ner\n.pushsection .data\n.quad in\\end\n.popsection\n.endr");`+"\n")
	mentions := lab.Append(mathC, "#ifdef NEVER\nint inner(void); int never(void) { return inner(); }\n#endif\n")
	b := newBench(t)
	change := b.series(t, with(linked, hidden, mentions), patch{dropInner})
	verdict := func() (text, log string) {
		r, err := b.Review(t.Context(), change)
		lab.Must(t, err)
		return ofCode(r), r.Log
	}
	text, log := verdict()
	lab.Contains(t, text, "error link kernel/user.c")
	lab.Contains(t, log, "# kernel/math.o")

	b.warmAll(t, change.Base)
	text, log = verdict()
	lab.Contains(t, text, "error link kernel/user.c")
	lab.Equal(t, "math.c, which only names it, is compiled", strings.Contains(log, "# kernel/math.o"), false)
}

func TestAnIndexOfAnotherTreeHidesNoReferrer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	indexed := stub.Commit(t, b.base, "indexed", with(linked, lab.Append(mathC, "#ifdef CALL\n"), calls(mathC, "inner"), lab.Append(mathC, "#endif\n"))...)
	b.warmAll(t, indexed)
	b.base = indexed
	for name, c := range map[string]struct {
		since patch
		want  string
	}{
		"source":   {patch{calls(extraC, "inner")}, "extra.c"},
		"header":   {patch{lab.Append(commonH, "#define CALL\n")}, "math.c"},
		"Makefile": {patch{lab.Append(makefile, "obj-y += more.o\n"), calls("kernel/more.c", "inner")}, "more.c"},
	} {
		t.Run(name, func(t *testing.T) {
			lab.Contains(t, ofCode(b.review(t, c.since, patch{dropInner})), "error link kernel/user.c", "error link kernel/"+c.want)
		})
	}
	t.Run("damaged", func(t *testing.T) {
		files, _ := filepath.Glob(b.Build.Cache + "/summaries/kvet-index-*")
		lab.Equal(t, "indexes", len(files), 1)
		lab.Write(t, files[0], "torn")
		lab.Contains(t, ofCode(b.review(t, nil, patch{dropInner})), "error link kernel/user.c")
	})
}
