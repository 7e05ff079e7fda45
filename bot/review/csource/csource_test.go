package csource

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
	"kvet/bot/review/repo"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

const sample = `#ifndef GUARD
#define GUARD
#define LIMIT 4 /* four */
struct box { int size; };
enum { FIRST, SECOND = 2 };
static inline int twice(int x)
{
	return 2 * x;
}
extern void (*hook)(int);
DEFINE_THING(gadget, 1)

.macro save reg
	push \reg
.endm
#ifdef CONFIG_A
int a;
#else
int b;
#endif
#endif
`

func TestItems(t *testing.T) {
	var names [][]string
	for _, it := range Items([]byte(sample)) {
		names = append(names, it.Names)
	}
	lab.Equal(t, "names", fmt.Sprint(names), "[[GUARD] [LIMIT] [box] [FIRST SECOND] [twice] [hook] [gadget] [save] [a] [b]]")
}

func TestSearch(t *testing.T) {
	toy := lab.Toy(t)
	tip := toy.Commit("master", "files",
		lab.Create("include/linux/a.h", "#define INNER 1\nstatic inline int outer(void)\n{\n\treturn INNER;\n}\n#define STUB(n) stub_##n\n"),
		lab.Create("include/linux/emit.h", "asm(\"mov $INNER, %eax\");\n"),
		lab.Create("kernel/via_inline.c", "int f(void) { return outer(); }\n"),
		lab.Create("kernel/via_asm.c", "#include <linux/emit.h>\n"),
		lab.Create("kernel/comment.c", "/* INNER */ int entry;\nvoid plain(void) {}\n"),
		lab.Create("kernel/pasted.c", "void *p = STUB(entry);\n"),
		lab.Create("kernel/defines.c", "asm(\"odd: ret\");\n"),
		lab.Create("arch/x86/e.S", "mov $INNER, %eax\nstub_entry:\n"),
		lab.Create("arch/arm64/e.S", "INNER\n"))
	r, err := repo.Open(toy.Dir)
	lab.Must(t, err)
	base, err := r.Resolve(tip)
	lab.Must(t, err)
	index := NewIndex(t.TempDir(), base.Tree, nil)
	s, err := index.Search(t.Context(), base.Tree)
	lab.Must(t, err)
	lab.Equal(t, "users", s.Users(Question{Names: []string{"INNER"}}).Sources, []string{"arch/x86/e.S", "kernel/via_asm.c", "kernel/via_inline.c"})
	lab.Equal(t, "referrers", s.Users(Question{Symbols: []string{"stub_entry"}}).Sources, []string{"arch/x86/e.S", "kernel/pasted.c"})
	lab.Equal(t, "definers", fmt.Sprint(s.Definers("odd"), s.Definers("plain")), "[kernel/defines.c] []")
	s, err = index.Search(t.Context(), base.Tree.WithFile("kernel/comment.c", []byte("int fresh;")))
	lab.Must(t, err)
	lab.Equal(t, "patched", fmt.Sprint(s.FilesWith("fresh"), s.FilesWith("plain")), "[kernel/comment.c] []")
}

func TestChanges(t *testing.T) {
	edited := func(from, to string) []byte { return []byte(strings.Replace(sample, from, to, 1)) }
	lab.Equal(t, "a comment", len(Changed([]byte(sample), edited("four", "4"))), 0)
	lab.Equal(t, "a body", Changed([]byte(sample), edited("2 * x", "x + x"))[0].Names, []string{"twice"})
	lab.Equal(t, "a condition", len(Changed([]byte(sample), edited("CONFIG_A", "CONFIG_B"))), 4)
	branches := ChangedBranches([]byte(sample), edited("int b", "long b"))
	lab.Equal(t, "branch", fmt.Sprint(len(branches), branches[0].Directive, branches[0].Line), "1#else18")
	lab.Contains(t, string(Probe(edited("int b", "long b"), branches)), "#else\n#define KVET_ACTIVE_18 1\nlong b")
}

func TestSegmentFindsExactlyItsTerms(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		all := rapid.SliceOfN(rapid.SliceOfDistinct(rapid.Uint32(), rapid.ID), 1, 300).Draw(r, "terms")
		data := encodeSegment(make([]repo.Hash, len(all)), all)
		s, ok := decodeSegment(data)
		if _, cut := decodeSegment(data[:len(data)-1]); !ok || cut {
			r.Fatalf("whole: %v, cut short: %v", ok, cut)
		}
		for _, h := range append(all[0], 12345) {
			var want []int
			for n := range all {
				if slices.Contains(all[n], h) {
					want = append(want, n)
				}
			}
			if got := slices.Collect(s.having(h)); !slices.Equal(got, want) {
				r.Fatalf("%#x: got %v, want %v", h, got, want)
			}
		}
	})
}

func FuzzSource(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("'\\''\"\\"))
	f.Fuzz(func(t *testing.T, src []byte) {
		Probe(src, ChangedBranches(nil, src))
		if !slices.IsSorted(terms(src, false)) || len(Changed(src, src))+len(ChangedBranches(src, src)) > 0 {
			t.Error("a file differs from itself")
		}
	})
}
