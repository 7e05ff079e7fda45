package csource

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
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

func searchIn(t *testing.T, files ...lab.Edit) *Search {
	toy := lab.Toy(t)
	tip := toy.Commit("master", "files", files...)
	r, err := git.Open(toy.Dir)
	lab.Must(t, err)
	base, err := r.Resolve(tip)
	lab.Must(t, err)
	s, err := NewIndex(t.TempDir(), kbuild.DefaultArch, base.Tree, nil).Search(t.Context(), base.Tree)
	lab.Must(t, err)
	return s
}

func TestSearch(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/a.h", "#define INNER 1\nstatic inline int outer(void)\n{\n\treturn INNER;\n}\n#define STUB(n) stub_##n\n"),
		lab.Create("include/linux/emit.h", "asm(\"mov $INNER, %eax\");\n"),
		lab.Create("kernel/via_inline.c", "int f(void) { return outer(); }\n"),
		lab.Create("kernel/via_asm.c", "#include <linux/emit.h>\n"),
		lab.Create("kernel/comment.c", "/* INNER */ int entry;\nvoid plain(void) {}\n"),
		lab.Create("kernel/pasted.c", "void *p = STUB(entry);\n"),
		lab.Create("kernel/calls.c", "void f(void) { stub_entry(); /* stub_entry */ }\n"),
		lab.Create("kernel/defines.c", "asm(\"odd: ret\");\n"),
		lab.Create("arch/x86/e.S", "mov $INNER, %eax\nstub_entry:\n"),
		lab.Create("arch/arm64/e.S", "INNER\n"))
	lab.Equal(t, "users", s.Users(t.Context(), Question{Names: []string{"INNER"}}), Answer{
		Sources: []string{"arch/x86/e.S", "kernel/via_asm.c", "kernel/via_inline.c"},
		Headers: []string{"include/linux/a.h", "include/linux/emit.h"},
		Names:   []string{"INNER", "outer"},
	})
	onlyMacros := s.Users(t.Context(), Question{Names: []string{"INNER"}, OnlyMacros: true})
	lab.Equal(t, "users through macros", onlyMacros.Sources, []string{"arch/x86/e.S", "kernel/via_asm.c"})
	referrers := Question{Symbols: []string{"stub_entry"}}
	lab.Equal(t, "referrers", s.Users(t.Context(), referrers).Sources, []string{"arch/x86/e.S", "kernel/pasted.c"})
	lab.Equal(t, "definers", s.Offers("odd"), []Offer{{Source: "kernel/defines.c", Defines: true}})

	late, cancel := context.WithCancel(t.Context())
	cancel()
	lab.Equal(t, "out of time", s.Users(late, referrers).Partial, true)

	patched, err := s.index.Search(t.Context(), s.tree.WithFile("kernel/comment.c", []byte("int fresh;")))
	lab.Must(t, err)
	lab.Equal(t, "patched", fmt.Sprint(patched.SourcesWith("fresh"), patched.SourcesWith("plain")), "[kernel/comment.c] []")
}

func TestOnlyIncludersUseAHeader(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/a.h", "#define LIMIT 1\n"),
		lab.Create("include/linux/b.h", "#include <linux/a.h>\n"),
		lab.Create("include/linux/everywhere.h", "#define LIMIT 1\n"),
		lab.Create("Makefile", "FLAGS += -include $(srctree)/include/linux/everywhere.h\n"),
		lab.Create("kernel/direct.c", "#include <linux/a.h>\nint x = LIMIT;\n"),
		lab.Create("kernel/whole.c", "#include <linux/b.h>\n#include \"part.c\"\n"),
		lab.Create("kernel/part.c", "int y = LIMIT;\n"),
		lab.Create("drivers/own/namesake.c", "#include \"a.h\"\n"),
		lab.Create("drivers/own/Makefile", "other.o: $(srctree)/include/linux/other.h\n"),
		lab.Create("drivers/flag/Makefile", "ccflags-y += -I$(srctree)/include/linux\n"),
		lab.Create("drivers/flag/bare.c", "#include <a.h>\n"),
		lab.Create("kernel/own.c", "#define LIMIT 2\n"))
	users := func(header string) []string {
		return s.Users(t.Context(), Question{Names: []string{"LIMIT"}, Header: header}).Sources
	}
	lab.Equal(t, "users", users("include/linux/a.h"), []string{"kernel/direct.c", "kernel/part.c"})
	lab.Equal(t, "of a forced header", users("include/linux/everywhere.h"), []string{"kernel/direct.c", "kernel/own.c", "kernel/part.c"})
	lab.Equal(t, "includers, with those that need a flag last", s.Includes.Includers("include/linux/a.h"),
		Answer{Sources: []string{"kernel/direct.c", "kernel/whole.c", "drivers/flag/bare.c", "drivers/own/namesake.c"}})
	reach := s.Includes.ReachOf("include/linux/a.h")
	lab.Equal(t, "with the flag", reach.Admits("drivers/flag/bare.c", []string{"include/linux"}), true)
	lab.Equal(t, "without it", reach.Admits("drivers/own/namesake.c", nil), false)
}

func TestWordWithTheHashOfAFileIsNoIncluder(t *testing.T) {
	// The two sides have 2^32 hashes, so a pair is found among some 2^16 of each.
	files := map[uint32]string{}
	for n := range 1 << 18 {
		name := fmt.Sprintf("f%x.c", n*7919)
		files[term(included, name)] = name
	}
	word := ""
	for n := 0; files[term(mentioned, word)] == ""; n++ {
		word = fmt.Sprintf("w%x", n*104729)
	}
	file := "kernel/" + files[term(mentioned, word)]
	s := searchIn(t, lab.Create(file, "int x;\n"), lab.Create("kernel/other.c", "int "+word+";\n"))
	lab.Equal(t, "by the index", s.Includes.includers(file), []includer{{file: "kernel/other.c"}})
	lab.Equal(t, "in fact", len(s.Includes.Includers(file).Sources), 0)
}

func TestUsersByPasting(t *testing.T) {
	const start = "#include <linux/values.h>\n#include <linux/paste.h>\n"
	s := searchIn(t,
		lab.Create("include/linux/values.h", "#define EXIT_HALT 1\n#define REG7 7\n#define IS_LOW_BIT 1\n#define TALL_SIZE 9\n"),
		lab.Create("include/linux/paste.h", `#define LEAVE(kind) EXIT_##kind
#define WRAPPED(kind) LEAVE(kind)
#define STOP WRAPPED(HALT)
#define R(n) REG##n
#define BIT(x) IS_##x##_BIT
#define SIZE(x) x##_SIZE
`),
		lab.Create("kernel/prefix.c", start+"int x = LEAVE(HALT);\n"),
		lab.Create("kernel/wrapped.c", start+"int x = WRAPPED(HALT);\n"),
		lab.Create("kernel/hidden.c", start+"int x = STOP;\n"),
		lab.Create("kernel/other.c", start+"int x = LEAVE(RESET);\n"),
		lab.Create("kernel/local.c", start+"#define MINE(k) EXIT_##k\n"),
		lab.Create("kernel/number.c", start+"int x = R(7);\n"),
		lab.Create("kernel/middle.c", start+"int x = BIT(LOW);\n"),
		lab.Create("kernel/suffix.c", start+"int x = SIZE(TALL);\n"))
	for name, want := range map[string][]string{
		"EXIT_HALT":   {"kernel/local.c", "kernel/prefix.c", "kernel/wrapped.c", "kernel/hidden.c"},
		"REG7":        {"kernel/number.c"},
		"IS_LOW_BIT":  {"kernel/middle.c"},
		"IS_LOW_BYTE": nil,
		"TALL_SIZE":   {"kernel/suffix.c"},
	} {
		lab.Equal(t, name, s.Users(t.Context(), Question{Names: []string{name}, Header: "include/linux/values.h"}).Sources, want)
	}
}

func TestChanges(t *testing.T) {
	for _, c := range []struct{ what, from, to, want string }{
		{"a comment", "four", "4", ""},
		{"more space", "LIMIT 4", "LIMIT\t\t4", ""},
		{"a body", "2 * x", "x + x", "twice twice"},
		{"extern in a function", "\treturn", "\textern long far_away;\n\treturn", "twice twice far_away"},
		{"types within a type", "int size;", "struct lid { enum { OPEN } state; } lid;", "box box lid OPEN"},
		{"a condition", "CONFIG_A", "CONFIG_B", "a b a b"},
		{"a space that matters", "LIMIT 4", "LIMIT(4)", "LIMIT LIMIT"},
		{"the order", "#define LIMIT 4 /* four */\nstruct box { int size; };", "struct box { int size; };\n#define LIMIT 4", "LIMIT LIMIT"},
		{"#error", "int b;", "int b;\n#error no", "all"},
		{"#undef", "int b;", "int b;\n#undef LIMIT", "all"},
		{"a definition", "int b;", "int b;\nint c = 1;", "all"},
	} {
		var got []string
		for _, it := range Changed([]byte(sample), []byte(strings.Replace(sample, c.from, c.to, 1))).Items() {
			if it.Kind == Expansion || it.Kind == Definition {
				got = append(got, "all")
			} else {
				got = append(got, it.Names...)
			}
		}
		lab.Equal(t, c.what, strings.Join(got, " "), c.want)
	}
}

func TestLines(t *testing.T) {
	// Each line starts with what it is: Code or Prose, and the line of its branch.
	var src strings.Builder
	var want []string
	for line := range strings.Lines(`P0 /* #if
P0  */
C3 #ifndef GUARD
C3 #define GUARD \
C3 
P3 // int x;
C7 #if A
C7 char *s = "/*";
C9 #else /* not
P9 A */
C3 #endif
C0 #endif
C0 /* open
C0 end
`) {
		want = append(want, line[:2])
		src.WriteString(line[3:])
	}
	lines := Lines([]byte(src.String()))
	var got []string
	for _, line := range lines {
		kind, branch := "P", 0
		if line.Code {
			kind = "C"
		}
		if line.Branch != nil {
			branch = line.Branch.Line
		}
		got = append(got, fmt.Sprint(kind, branch))
	}
	lab.Equal(t, "lines", got, want)
	lab.Equal(t, "guard", lines[8].Branch.Parent.Guard, "GUARD")
	lab.Contains(t, string(Probe([]byte(src.String()), lines)), "#if A\n#define KVET_ACTIVE_7 1\n", "A */\n#define KVET_ACTIVE_9 1\n#endif")
}

func TestSegmentFindsExactlyItsTerms(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		all := rapid.SliceOfN(rapid.SliceOfDistinct(rapid.Uint32(), rapid.ID), 1, 300).Draw(r, "terms")
		var blobs []blob
		for n, terms := range slices.Backward(all) {
			blobs = append(blobs, blob{git.Hash{byte(n >> 8), byte(n)}, terms})
		}
		data := encodeSegment(blobs)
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

func TestFileListFindsEachPath(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var files []git.File
		paths := map[git.Hash][]string{}
		for n, first := range rapid.SliceOf(rapid.ByteMax(20)).Draw(r, "hashes") {
			f := git.File{Path: fmt.Sprint("dir/", n), Content: git.Content{Hash: git.Hash{first}}}
			files = append(files, f)
			paths[f.Hash] = append(paths[f.Hash], f.Path)
		}
		data := encodeFileList(files)
		list, ok := decodeFileList(data)
		if _, cut := decodeFileList(data[:len(data)-1]); !ok || cut {
			r.Fatalf("whole: %v, cut short: %v", ok, cut)
		}
		var even hashes
		for first := range byte(22) {
			hash := git.Hash{first}
			if got := slices.Collect(list.pathsOf(hash)); !slices.Equal(got, paths[hash]) {
				r.Fatalf("%d: got %v, want %v", first, got, paths[hash])
			}
			if first%2 == 0 {
				even = append(even, hash[:]...)
			}
		}
		var odd hashes
		for _, f := range files {
			if f.Hash[0]%2 == 1 {
				odd = append(odd, f.Hash[:]...)
			}
		}
		if got := list.blobs.without(even); !slices.Equal(got, odd) {
			r.Fatalf("without the even ones: got %x, want %x", got, odd)
		}
	})
}

func FuzzFileList(f *testing.F) {
	f.Add(encodeFileList([]git.File{{Path: "a.c"}, {Path: "b/c.h"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, ok := decodeFileList(data)
		if ok && len(strings.Join(slices.Collect(list.pathsOf(git.Hash{})), "")) > len(data) {
			t.Error("the paths are longer than the list")
		}
	})
}

func FuzzSource(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("'\\''\"\\"))
	f.Fuzz(func(t *testing.T, src []byte) {
		for _, it := range Items(src) {
			it.pastes("a_b")
			definesGlobal(it.Body(), "a")
		}
		assemblyOffers(src, "a")
		if LineOf(src, []string{"a", "b"}) > len(linediff.Split(src)) {
			t.Error("a line lies past the end")
		}
		Incompatible(src, src[:len(src)/2])
		lines := Lines(src)
		if len(lines) != len(linediff.Split(src)) || len(Probe(src, lines)) < len(src) {
			t.Error("lines were lost")
		}
		if !slices.Equal(terms(src, sourceFile), terms(src, sourceFile)) || len(Changed(src, src).Items()) > 0 {
			t.Error("a file differs from itself")
		}
	})
}
