package check

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/scan"
	"kvet/bot/targets"
	"kvet/rules"
)

var (
	editCount = flag.Int("edits", 150, "how many random edits to review; a sixth of them with -short")
	editSeed  = flag.Uint64("seed", 1, "the seed of the random edits")
)

// What a random edit may put into a file, by its kind.
var (
	directives = []string{
		"#error no", "#undef LIMIT", "#undef HOOK", "#undef EXIT_plain", "#undef CONFIG_X86_64", "#if 0", "#ifdef CONFIG_OFF", "#ifdef CONFIG_X86_32", "#else", "#endif",
		"#define ODD", "#define CONFIG_OFF 1", "#define slots 1", "#define size length", "#define EXIT_plain EXIT_spare", "#define entry bare",
		"#define LEAVE_H", "#include <linux/private.h>", "#include <linux/leave.h>", "#include <linux/linkage.h>", "/*", "*/", "/* Why. */", "", `\`,
	}
	statementsInC = []string{
		`asm(".text\nret; nop");`, `asm(".text\n" ASM_RET);`, `asm(".data\n.quad bare");`, "void *pointer = bare;", "void *pointer = HOOK;",
		"handle_t open_handle(void);", "typedef long handle_t;", "extern long handle;", "static inline int most(void) { return LIMIT; }",
		"static inline int doubled(void) { return 2; }", "struct box;", "int more;", "}",
		"int absent(void); int (*call)(void) = absent;", "int slots = 1;", "_Static_assert(sizeof(long) == 8, \"wide\");",
		"__attribute__((used)) static long long part(long long a, long long b) { return a / b; }",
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

// A complaint is what gcc or ld says in a whole build: that a source does not compile, or that a symbol does not link.
// The place is that of the first error. One slip in a header is the same complaint in each includer.
type complaint struct{ object, source, place, symbol string }

var firstError = regexp.MustCompile(`(?m)^(?:\./)?([\w/.]+:\d+):(?:\d+:)? (?:fatal )?[eE]rror`)

var ldComplaint = regexp.MustCompile("(?:undefined reference to|multiple definition of) `(\\w+)'")

// buildWhole compiles every object of a tree and links them. If Kbuild itself fails, the complaint is empty.
func (b *bench) buildWhole(t *testing.T, target kbuild.Target, emulation string, tree git.Tree) []complaint {
	builder, err := kbuild.Open(t.Context(), b.Build, target, b.base.Tree)
	lab.Must(t, err)
	defer builder.Close()
	k, err := builder.Kernel(t.Context(), tree)
	var units []*kbuild.Unit
	if err == nil {
		units, err = k.Makefiles.AllUnits(t.Context())
	}
	var broken *kbuild.BrokenError
	if errors.As(err, &broken) {
		return []complaint{{}}
	}
	lab.Must(t, err)
	outputs, err := kbuild.Compile(t.Context(), k, units...)
	lab.Must(t, err)
	var all []complaint
	links := map[string][]string{}
	for _, out := range outputs {
		if out.Failed() {
			c := complaint{object: out.Unit.Object, source: out.Unit.Source}
			if m := firstError.FindStringSubmatch(out.Failure); m != nil {
				c.place = m[1]
			}
			all = append(all, c)
		}
		links[out.Unit.Module] = append(links[out.Unit.Module], out.Path())
	}
	if len(all) > 0 {
		return all // and make does not get to the link
	}
	// The stub kernel exports nothing, so each module has to link alone.
	for _, objects := range links {
		arguments := append([]string{"-m", emulation, "-e", "0", "-o", filepath.Join(t.TempDir(), "linked")}, objects...)
		log, _ := exec.CommandContext(t.Context(), "ld", arguments...).CombinedOutput()
		for _, m := range ldComplaint.FindAllSubmatch(log, -1) {
			all = append(all, complaint{symbol: string(m[1])})
		}
	}
	return all
}

func (b *bench) complaints(t *testing.T, tree git.Tree) []complaint {
	i386 := b.Targets[0].Configured(kbuild.Variant{Arch: kbuild.I386})
	return append(b.buildWhole(t, b.Targets[0], "elf_x86_64", tree), b.buildWhole(t, i386, "elf_i386", tree)...)
}

// isAbout reports whether a finding says what the complaint does.
func isAbout(f rules.Finding, c complaint) bool {
	switch {
	case c.symbol != "":
		return f.Rule == "link" && f.Target == c.symbol
	case c.place == fmt.Sprintf("%s:%d", f.File, f.Line):
		return f.IsCompileError()
	case c.source != "":
		return f.IsCompileError() && f.Object == c.object
	}
	return f.Object == "" && f.Severity == rules.Error
}

// names reports whether an unchecked entry names the complaint's file or symbol.
func names(u evidence.Unchecked, c complaint) bool {
	if c.symbol != "" {
		return slices.Contains(word.FindAllString(u.Reason, -1), c.symbol)
	}
	return u.File == c.source || strings.HasPrefix(c.place, u.File+":") || slices.Contains(u.LeftOut, c.source)
}

// checkEveryLineHasOneState compares the evidence with the lines that differ, found without it.
func checkEveryLineHasOneState(t *testing.T, r *report.Report, before, after git.Tree) {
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
		listed := slices.ContainsFunc(r.Unchecked, func(u evidence.Unchecked) bool { return u.File == c.Path })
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
	want := b.complaints(t, change.tip())
	compiles := !slices.ContainsFunc(want, func(c complaint) bool { return c.symbol == "" })
	for _, f := range r.Findings {
		stopsMake := f.Severity == rules.Error && (f.IsCompileError() || f.Rule == "link" && compiles)
		onEitherTarget := f.Variant == "" || f.Variant == kbuild.I386.Name
		if stopsMake && onEitherTarget && !slices.ContainsFunc(want, func(c complaint) bool { return isAbout(f, c) }) {
			t.Errorf("kvet says %q, and the whole builds only %q", f.Message, want)
		}
	}
	outcome := "all found"
	for _, c := range want {
		switch {
		case slices.ContainsFunc(r.Findings, func(f rules.Finding) bool { return isAbout(f, c) }):
		case slices.ContainsFunc(r.Unchecked, func(u evidence.Unchecked) bool { return names(u, c) }):
			outcome = "missed, and listed as unchecked"
		default:
			t.Errorf("kvet misses %q, with %q and %v", c, summary(r), r.Unchecked)
		}
	}
	// The rules on machine code have no tool to judge them here. A few objects must show them all that every object does.
	few, all := b.scan(t, b.base, change.Steps[0].Commit), b.scanAll(t, change.Steps[0].Commit)
	if len(few.Unchecked) == 0 {
		lab.Equal(t, "the findings", ofCode(few), ofCode(all))
	}
	if len(want) == 0 {
		return "clean"
	}
	return outcome
}

func (b *bench) scanAll(t *testing.T, now *git.Commit) *report.Report {
	r, err := scan.Scan{Settings: b.Settings, Old: b.base, New: now, Full: true}.Run(t.Context())
	lab.Must(t, err)
	return r
}

// For any edit, kvet finds what gcc and ld say of whole builds for x86-64 and i386, or lists that file or symbol.
// It never finds more.
func TestRandomEdits(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.NoFixes = true
	b.Further = targets.Choice{Auto: true}
	lab.Equal(t, "the stub kernel's own complaints", len(b.complaints(t, b.base.Tree)), 0)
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
