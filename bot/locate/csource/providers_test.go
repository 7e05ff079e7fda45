package csource

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestOffers(t *testing.T) {
	s := searchIn(t,
		lab.Create("kernel/a.c", `int plain(void)
{
	return called();
}
EXPORT_SYMBOL_GPL(plain);
int __init early(void) { return 0; }
__weak int weak(void) { return 0; }
static int local(void) { return 0; }
int declared(void);
extern int elsewhere;
struct tagged *tagged __read_mostly;
void (*pointer)(int parameter);
DEFINE_MUTEX(lock);
static DEFINE_MUTEX(own_lock);
__visible DEFINE_PER_CPU(int, counter);
int by_header(void) { return 0; }
#ifdef CONFIG_A
int conditional;
#else
int otherwise;
#endif
int spaced;
EXPORT_SYMBOL_NS(spaced, "SPACE");
MAKE_ONE(made, 1);
EXPORT_SYMBOL(made);
EXPORT_SYMBOL(generated);
EXPORT_SIMPLE_DEV_PM_OPS(simple_pm, NULL, NULL);
EXPORT_NS_GPL_DEV_PM_OPS(listed_pm, SPACE) = { .resume = NULL };
`),
		lab.Create("include/linux/a.h", "int __init by_header(void);\n"),
		lab.Create("drivers/b/Makefile", "ccflags-y += -DDEFAULT_SYMBOL_NAMESPACE=B\n"),
		lab.Create("drivers/b/b.c", "int by_flag;\nEXPORT_SYMBOL(by_flag);\n"),
		lab.Create("arch/x86/c.S", "\tnop # an open ( in a comment\nSYM_FUNC_START(coded)\n\tcall called\nEXPORT_SYMBOL(coded)\n"),
	)
	for symbol, want := range map[string]string{
		"plain": "defines, exports", "early": "defines", "weak": "defines", "by_header": "defines",
		"tagged": "defines", "pointer": "defines", "lock": "defines", "counter": "candidate",
		"conditional": "defines", "otherwise": "defines",
		"spaced": "defines, exports", "by_flag": "defines, exports", "coded": "defines, exports",
		"made": "defines, exports", "generated": "candidate, exports", "simple_pm": "defines, exports", "listed_pm": "defines, exports",
		"called": "", "local": "", "declared": "", "elsewhere": "", "parameter": "", "own_lock": "",
	} {
		lab.Equal(t, symbol, describeOffers(s, symbol), want)
	}
}

func describeOffers(s *Search, symbol string) string {
	text := ""
	for _, o := range s.Offers(symbol) {
		text = "candidate"
		if o.Defines {
			text = "defines"
		}
		if o.Exports {
			text += ", exports"
		}
	}
	return text
}

func TestHiddenDefiners(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/key.h", `#define KEY_PREFIX __KEY__
#define KEY(name) __PASTE(KEY_PREFIX, name)
#define DEFINE_KEY(name) int KEY(name)
`),
		lab.Create("include/linux/event.h", "#define EVENT(name) DEFINE_KEY(fire_##name); int __event_##name\n"),
		lab.Create("include/events/door.h", "#define PAIR(name) EVENT(name##_opens); EVENT(name##_shuts)\nPAIR(door);\n"),
		lab.Create("kernel/door.c", "#define CREATE_TRACE_POINTS\n#include <events/door.h>\n"),
		lab.Create("kernel/key.c", "DEFINE_KEY(idle);\n"),
		lab.Create("kernel/user.c", "int user(void)\n{\n\treturn KEY(idle) + KEY(absent);\n}\n"),
		lab.Create("include/linux/global.h", "#ifdef DEFINE_GLOBALS\n#define GLOBAL(name) int name\n#else\n#define GLOBAL(name) extern int name\n#endif\n"),
		lab.Create("include/linux/list.h", "GLOBAL(shared);\n"),
		lab.Create("kernel/globals.c", "#define DEFINE_GLOBALS\n"),
		lab.Create("include/linux/level.h", "#define LEVEL(size) int level_##size\n"),
		lab.Create("kernel/level.c", "LEVEL(tank);\n"),
		lab.Create("kernel/sized.c", "#define READER(bits) int read_port##bits(void) { return 0; }\nREADER(32)\n"),
	)
	for symbol, want := range map[string]string{
		"__KEY__idle": "[kernel/key.c]", "__KEY__absent": "[]", "read_port32": "[kernel/sized.c]", "write_port32": "[]",
		"__event_door_opens": "[kernel/door.c]", "__KEY__fire_door_shuts": "[kernel/door.c]",
		"level_tank": "[kernel/level.c]", "tank_size": "[]",
	} {
		hidden := s.HiddenDefiners(t.Context(), symbol)
		lab.Equal(t, symbol, fmt.Sprint(hidden.Sources), want)
		lab.Equal(t, symbol+" is explained", hidden.Explained, want != "[]")
	}
	lab.Equal(t, "switched on by a source", s.HiddenDefiners(t.Context(), "shared").Sources, []string{"kernel/globals.c"})
}

func TestSourceThatPastesTheWholeNameComesFirst(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/knob.h", "#define KNOB(name, type) void *knob_##name = &knob_ops_##type\n"),
		lab.Create("drivers/a.c", "KNOB(ops, int);\n"),
		lab.Create("kernel/knobs.c", "#define OPS(type) int knob_ops_##type\nOPS(int);\n"),
	)
	lab.Equal(t, "definers", s.HiddenDefiners(t.Context(), "knob_ops_int").Sources, []string{"kernel/knobs.c", "drivers/a.c"})
}

func TestUsersOfASymbolAreNotThoseOfAMember(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/a.h", `struct task { int count; };
void set(int count);
static inline int own(struct task *t) { return t->count; }
static inline int all(void) { return count; }
`),
		lab.Create("kernel/direct.c", "int f(void) { return count; }\n"),
		lab.Create("kernel/inline.c", "int f(void) { return all(); }\n"),
		lab.Create("kernel/member.c", "struct task t = { .count = 1 };\nint f(void) { set(1); return own(&t); }\n"),
	)
	lab.Equal(t, "users", s.Users(t.Context(), Question{Linked: []string{"count"}}).Sources, []string{"kernel/direct.c", "kernel/inline.c"})
}

func TestUsersOfAPastedSymbolSpellItsSibling(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/event.h", "#define EVENT(name) extern int __event_##name; static inline int fire_##name(void) { return __event_##name; }\n"),
		lab.Create("include/events/door.h", "EVENT(door)\n\nstatic inline int open(int door) { return door; }\n"),
		lab.Create("kernel/fires.c", "int f(void) { return fire_door(); }\n"),
		lab.Create("kernel/opens.c", "int f(void) { return open(1); }\n"),
	)
	lab.Equal(t, "users", s.Users(t.Context(), Question{Linked: []string{"__event_door"}}).Sources, []string{"kernel/fires.c"})
}

func TestFileMayBothSpellAndPasteASymbol(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/ops.h", `void store_error(int value);
#define TRY(insn, value) insn##_error(value)
static inline void put(int value) { TRY(store, value); }
static inline void get(int store) { }
`),
		lab.Create("kernel/puts.c", "void f(void) { put(1); }\n"),
		lab.Create("kernel/gets.c", "void f(void) { get(1); }\n"),
		lab.Create("kernel/table.c", "void load_error(void);\n#define ENTRY(insn) insn##_error\nvoid *table[] = { ENTRY(load) };\n"),
		lab.Create("kernel/member.c", "#define FAIL(insn) insn##_error()\nvoid f(struct ops *o) { o->swap_error = 0; FAIL(swap); }\n"),
	)
	users := func(q Question) []string { return s.Users(t.Context(), q).Sources }
	lab.Equal(t, "declared in the header", users(Question{Linked: []string{"store_error"}}), []string{"kernel/puts.c"})
	lab.Equal(t, "spelled only as a call", users(Question{Symbols: []string{"load_error"}}), []string{"kernel/table.c"})
	lab.Equal(t, "spelled only as a member", users(Question{Linked: []string{"swap_error"}}), []string{"kernel/member.c"})
}

func TestLineOf(t *testing.T) {
	src := []byte("int f(void);\n/* table = f */\nvoid *table[] = {\n\tf,\n};\nint f(void) { return 0; }\nEXPORT_SYMBOL(f);\nint g(void) { return count; }\nint count;\n")
	for want, words := range map[int][]string{4: {"table", "f"}, 7: {"EXPORT_*", "f"}, 3: {"table", "hidden"}, 6: {"f"}, 9: {"count"}, 0: {"absent"}} {
		lab.Equal(t, fmt.Sprint(words), LineOf(src, words), want)
	}
	lab.Equal(t, "named like its type", LineOf([]byte("struct model *in_use;\nvoid *first = &model;\n"), []string{"model"}), 2)
}

// The index must have every definition that the reading of a file finds, or that file would never be read.
func TestIndexHasEveryDefinition(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		others := rapid.SliceOf(rapid.SampledFrom([]string{
			"static int a;\n", "#define OPEN (\n", "int b(void)\n{\n#if A\n\tif (a) {\n#else\n\tif (b) {\n#endif\n\t}\n}\n", "/* { */\n",
			"MACRO(c)\n\n", "char *s = \"{(\";\n", "static struct d e = {\n\t.f = 1,\n};\n", "\n",
		})).Draw(r, "others")
		src := ""
		for _, other := range others {
			src += other
		}
		src += rapid.SampledFrom([]string{
			"int name;\n", "int\nname(int x)\n{\n}\n", "struct s name = {\n};\n", "int (*name)(void);\n", "DEFINE_X(int, name);\n", "long name[2] __aligned(8);\n",
		}).Draw(r, "definition")
		for _, h := range terms([]byte(src), sourceFile) {
			if h == term(topLevel, "name") {
				return
			}
		}
		r.Fatalf("no term for name in:\n%s", src)
	})
}
