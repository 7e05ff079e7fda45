package csource

import (
	"strings"
	"testing"

	"kvet/bot/lab"
)

func TestSpelled(t *testing.T) {
	for _, c := range []struct{ what, old, now, want string }{
		{"a macro goes", "#define A 1\n#define B 2", "#define B 2", "A"},
		{"a function is renamed", "int f(void);", "int g(void);", "f g"},
		{"a body changes", "static inline int f(void) { return 1; }", "static inline int f(void) { return 2; }", "f"},
		{"a callback is renamed", "struct ops { int (*start)(int); int (*ping)(int); };", "struct ops { int (*start)(int); int (*poke)(int); };", "ping"},
		{"a member gets another type", "struct s { int a; int b; };", "struct s { int a; long b; };", "b"},
		{"a member is added", "struct s { int a; };", "struct s { int a; int b; };", ""},
		{"a bit field goes", "struct s { int a:1; int b:2; };", "struct s { int a:1; };", "b"},
		{"a nested member goes", "struct s { union { int a; int b; }; };", "struct s { union { int a; }; };", "b"},
		{"an enumerator goes", "enum e { A, B = 2, C };", "enum e { A, C };", "B"},
		{"a type is renamed", "struct s { int a; };", "struct t { int a; };", "s t"},
		{"a type gets a condition", "struct s { int a; };", "#ifdef A\nstruct s { int a; };\n#endif", "s"},
	} {
		lab.Equal(t, c.what, strings.Join(Changed([]byte(c.old+"\n"), []byte(c.now+"\n")).Spelled(), " "), c.want)
	}
}

func TestNewWords(t *testing.T) {
	for _, c := range []struct{ what, old, now, want string }{
		{"a local", "int f(int a) { return a; }", "int f(int a) { int tmp = a; return tmp; }", "tmp"},
		{"a member", "struct s { int a; };", "struct s { int a; int current; };", "current"},
		{"a macro's parameter", "#define F(a) (a)", "#define F(b) (b + shift)", "shift"},
		{"a number and a comment", "#define A 1", "#define A 2 /* two */", ""},
		{"a removal", "struct s { int a; int b; };", "struct s { int a; };", ""},
	} {
		lab.Equal(t, c.what, strings.Join(Changed([]byte(c.old+"\n"), []byte(c.now+"\n")).NewWords(), " "), c.want)
	}
}
