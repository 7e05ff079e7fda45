package csource

import (
	"strings"
	"testing"

	"kvet/bot/lab"
)

func TestIncompatible(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"int f(int a);", "int f(int a, int b);", "f"},
		{"int f(int a);", "int g(int a);", "f, new g"},
		{"int f(int a);", "int f(int a);\nint g(void);", "new g"},
		{"static inline int f(int a) { return 1; }", "static inline int f(int a) { return 2; }", ""},
		{"static inline int f(int a) { return 1; }", "extern int f(int a);", ""},
		{"#define A (1)", "#define A 2", ""},
		{"#define F(a) a", "#define F(b) (b + 1)", ""},
		{"#define F(a) a", "#define F(a, b) a", "F"},
		{"#define A 1", "#define B 1", "A, new B"},
		{"struct s { int a; int b; };", "struct s { int b; int c; };", "s.a"},
		{"struct s { int (*a)(void); };", "struct s { int (*a)(int); };", "s.a"},
		{"struct s { int a; };", "struct s { int first; int a; };", ""},
		{"enum e { A = 1, B };", "enum e { A = 2, C };", "B, new C"},
		{"enum { A, B };", "enum { A, B, C };", "new C"},
	} {
		var got []string
		for _, each := range Incompatible([]byte(c.before+"\n"), []byte(c.after+"\n")) {
			word := strings.TrimPrefix(each.Of+"."+each.Name, ".")
			if each.New {
				word = "new " + word
			}
			got = append(got, word)
		}
		lab.Equal(t, c.before+" to "+c.after, strings.Join(got, ", "), c.want)
	}
}
