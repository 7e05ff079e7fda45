package check

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/rules"
)

var (
	editCount = flag.Int("edits", 150, "how many random edits to review; a sixth of them with -short")
	editSeed  = flag.Uint64("seed", 1, "the seed of the random edits")
)

// What a random edit may put into a file, by its kind.
var (
	directives = []string{
		"#error no", "#undef LIMIT", "#undef HOOK", "#undef EXIT_plain", "#undef CONFIG_X86_64", "#if 0", "#ifdef CONFIG_OFF", "#else", "#endif",
		"#define ODD", "#define CONFIG_OFF 1", "#define slots 1", "#define size length", "#define EXIT_plain EXIT_spare", "#define entry bare",
		"#define LEAVE_H", "#include <linux/private.h>", "#include <linux/leave.h>", "#include <linux/linkage.h>", "/*", "*/", "/* Why. */", "", `\`,
	}
	statementsInC = []string{
		`asm(".text\nret; nop");`, `asm(".text\n" ASM_RET);`, `asm(".data\n.quad bare");`, "void *pointer = bare;", "void *pointer = HOOK;",
		"handle_t open_handle(void);", "typedef long handle_t;", "extern long handle;", "static inline int most(void) { return LIMIT; }",
		"static inline int doubled(void) { return 2; }", "struct box;", "int more;", "}",
	}
	statementsInAssembly = []string{"\tret", "\tRET", "\tENDBR", "\tjmp *%rax", "\tpush %rax", "\tjmp bare", "\tlea bare(%rip), %rax", "\tnonsense"}
	linesInMakefile      = []string{
		"obj-y += off.o", "obj-y += absent.o", "obj-$(CONFIG_OFF) += absent.o", "ccflags-y += -DCONFIG_OFF", "ccflags-y += -mharden-sls=none",
		"ccflags-y += -fcf-protection=none", "CFLAGS_table.o += -Dentry=bare", "AFLAGS_entry.o += -DODD", "obj-y :=", "# Why.", "ifdef CONFIG_OFF", "endif",
	}
	linesInKconfig = []string{"\tdepends on BROKEN", "config BROKEN", "config ODD", "# Why."}
	words          = []string{
		"entry", "bare", "ret", "nop", "RET", "ENDBR", "endbr64", "int3", "ASM_RET", "LIMIT", "HOOK", "plain", "spare", "size", "twice", "box", "int",
		"CONFIG_OFF", "CONFIG_X86_64", "other", "5",
	}
	word = regexp.MustCompile(`\w+`)
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func linesFor(file string) []string {
	switch {
	case kbuild.IsMakefile(file):
		return linesInMakefile
	case kbuild.IsKconfig(file):
		return linesInKconfig
	case path.Ext(file) == ".S":
		return slices.Concat(statementsInAssembly, statementsInAssembly, directives)
	}
	return slices.Concat(statementsInC, directives)
}

// mutate makes one random edit to the lines of a file.
func mutate(random *rand.Rand, file string, lines []string) []string {
	at := random.IntN(len(lines))
	switch random.IntN(8) {
	case 0:
		return slices.Delete(lines, at, at+1)
	case 1: // a line moves
		moved := lines[at]
		lines = slices.Delete(lines, at, at+1)
		return slices.Insert(lines, random.IntN(len(lines)+1), moved)
	case 2: // some lines are switched off, or not
		pair := pick(random, [][2]string{{"#if 0", "#endif"}, {"#if LIMIT", "#endif"}, {"#ifdef CONFIG_X86_64", "#endif"}, {"/*", "*/"}})
		if !kbuild.IsCode(file) {
			pair = [2]string{"ifdef CONFIG_OFF", "endif"}
		}
		lines = slices.Insert(lines, min(len(lines), at+1+random.IntN(3)), pair[1]+"\n")
		return slices.Insert(lines, at, pair[0]+"\n")
	case 3, 4: // a word is replaced
		if found := word.FindAllStringIndex(lines[at], -1); found != nil {
			span := pick(random, found)
			lines[at] = lines[at][:span[0]] + pick(random, words) + lines[at][span[1]:]
		}
		return lines
	}
	return slices.Insert(lines, random.IntN(len(lines)+1), pick(random, linesFor(file))+"\n")
}

// randomPatch edits one or two files. Headers are the hard part, so they are drawn as often as all else.
func randomPatch(random *rand.Rand, tree git.Tree) patch {
	var headers, others []string
	for f := range tree.Files(".", nil) {
		switch {
		case kbuild.IsHeader(f.Path):
			headers = append(headers, f.Path)
		case f.Path == "Kconfig", strings.Contains(f.Path, "/") && !strings.HasPrefix(f.Path, "scripts/"):
			others = append(others, f.Path)
		}
	}
	var edits patch
	for len(edits) == 0 || len(edits) == 1 && random.IntN(4) == 0 {
		file := pick(random, pick(random, [][]string{headers, others}))
		old := tree.Read(file)
		text := strings.Join(mutate(random, file, linediff.Split(old)), "")
		if text != string(old) && !slices.ContainsFunc(edits, func(e lab.Edit) bool { return e.File == file }) {
			edits = append(edits, lab.Create(file, text))
		}
	}
	return edits
}

// buildWhole compiles every object of a tree. It returns nil if Kbuild itself fails.
func buildWhole(t *testing.T, w *workspace, tree git.Tree) *build {
	b, err := w.newBuild(t.Context(), tree)
	var units []*kbuild.Unit
	if err == nil {
		units, err = b.Kernel.AllUnits(t.Context())
	}
	var broken *kbuild.BrokenError
	if errors.As(err, &broken) {
		return nil
	}
	lab.Must(t, err)
	var every []plan.Unit
	for _, u := range units {
		every = append(every, plan.UnitOf(u))
	}
	lab.Must(t, w.compile(t.Context(), b, every, nil))
	// With every object at hand, no question about a symbol is open.
	b.program.Answers = map[rules.Question][]string{}
	for _, inquiry := range (rules.Comparison{Before: &rules.Program{}, After: &b.program}).Ask() {
		if inquiry.Symbol != "" {
			b.program.Answers[inquiry.Question] = nil
		}
	}
	return b
}

// identities returns those of some findings. An object fails to compile, or does not.
func identities(findings []rules.Finding) []string {
	var all []string
	for _, f := range findings {
		switch rules.Of(f).Scope() {
		case rules.FailureScope:
			all = append(all, "compile "+f.Object)
		case rules.KconfigScope:
			all = append(all, "compile ") // the edits bring no complaint but a cycle, which stops make
		case rules.CompilerScope:
			all = append(all, "warning "+rules.Wording(f))
		case rules.ObjectScope, rules.ProgramScope, rules.ObjtoolScope:
			all = append(all, fmt.Sprint(f.Identity()))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// wholeVerdict returns what building every object finds. The stub kernel itself has no finding.
func (b *bench) wholeVerdict(t *testing.T, tree git.Tree) []string {
	w := b.newWorkspace(b.Targets[0], b.base.Tree, b.patchLimits())
	defer w.close()
	whole := buildWhole(t, w, tree)
	if whole == nil {
		return []string{"compile "}
	}
	return identities(whole.findings())
}

// checkEveryLineHasOneState compares the evidence with the lines that differ, found without it.
func checkEveryLineHasOneState(t *testing.T, r *Report, before, after git.Tree) {
	for _, c := range before.Diff(after) {
		old := linediff.Split(before.Read(c.Path))
		now := linediff.Split(after.Read(c.Path))
		unchecked := false
		for _, record := range r.Evidence {
			if record.File == c.Path {
				strike(t, old, record.Removed)
				strike(t, now, record.Added)
				unchecked = unchecked || record.State == evidence.IsUnchecked
				lab.Equal(t, "has grounds", record.State == evidence.IsProse || len(record.Objects) > 0 || record.Reason != "", true)
			}
		}
		lab.Equal(t, "the lines of "+c.Path+" that have no record", strings.Join(now, ""), strings.Join(old, ""))
		listed := slices.ContainsFunc(r.Unchecked, func(u Unchecked) bool { return u.File == c.Path })
		if unchecked && !listed {
			t.Errorf("%s has an unchecked line, and is not listed", c.Path)
		}
	}
}

func strike(t *testing.T, lines []string, ranges []evidence.Range) {
	for _, r := range ranges {
		for n := r[0] - 1; n < r[1]; n++ {
			if lines[n] == "" {
				t.Errorf("line %d has two records", n+1)
			}
			lines[n] = ""
		}
	}
}

// compareWithWholeBuild says in a few words how an edit fared.
func (b *bench) compareWithWholeBuild(t *testing.T, edits patch) string {
	change := b.series(t, nil, edits)
	r, err := b.Review(t.Context(), change)
	lab.Must(t, err)
	checkEveryLineHasOneState(t, r, b.base.Tree, change.tip())
	got := identities(r.Findings)
	want := b.wholeVerdict(t, change.tip())
	switch {
	case slices.ContainsFunc(got, func(id string) bool { return !slices.Contains(want, id) }):
		t.Errorf("kvet finds %q, and the whole build only %q", got, want)
	case len(r.Unchecked) == 0 && !slices.Equal(got, want):
		t.Errorf("nothing is unchecked in %q, yet kvet finds %q and the whole build %q", records(r), got, want)
	case len(want) == 0 && len(r.Unchecked) == 0:
		return "clean"
	case len(want) == 0:
		return "clean, and listed as unchecked"
	case slices.Equal(got, want):
		return "all found"
	case len(got) > 0:
		return "found in part, and listed as unchecked"
	default:
		return "missed, and listed as unchecked"
	}
	return "wrong"
}

// For any edit, kvet finds what building every object finds, or says that something is unchecked.
// It never finds more.
func TestRandomEdits(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.NoFixes = true
	lab.Equal(t, "the stub kernel's own findings", b.wholeVerdict(t, b.base.Tree), nil)
	count := *editCount
	if testing.Short() {
		count /= 6
	}
	outcomes := map[string]int{}
	for n := range count {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			edits := randomPatch(rand.New(rand.NewPCG(*editSeed, uint64(n))), b.base.Tree)
			outcomes[b.compareWithWholeBuild(t, edits)]++
			if t.Failed() {
				for _, e := range edits {
					t.Logf("%s:\n%s", e.File, e.Apply(""))
				}
			}
		})
	}
	t.Log(outcomes)
	// Calling everything unchecked would satisfy the property.
	if outcomes["clean"] < count/10 || outcomes["all found"] < count/10 {
		t.Errorf("too few edits got a full verdict: %v", outcomes)
	}
}
