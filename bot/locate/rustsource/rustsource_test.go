package rustsource

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"kvet/bot/lab"
)

var options = ReadOptions([]byte("--cfg=CONFIG_ON\n--cfg=CONFIG_ON=\"y\"\n--cfg=CONFIG_KUNIT\n--cfg=CONFIG_KUNIT=\"m\"\n"))

// marks has for each line a + if it is compiled, a - if it may be left out, an e for an example and else a dot.
func marks(text string) string {
	var all strings.Builder
	for _, line := range Lines([]byte(text)) {
		mark := "+"
		for _, a := range line.Under {
			if !a.Holds(options) {
				mark = "-"
			}
		}
		if line.Example {
			mark = "e"
		}
		if !line.Code {
			mark = "."
		}
		all.WriteString(mark)
	}
	return all.String()
}

func TestLines(t *testing.T) {
	const off = "#[cfg(CONFIG_OFF)]\n"
	for text, want := range map[string]string{
		"// a\n\nfn f() {} // b\n":                                        "..+",
		"/* a /* b */\nc */\nuse d;\n":                                    "..+",
		"let s = \"\n// a\n\";\n":                                         "+++",
		"let s = r#\"\"\n" + off + "\"#;\nuse a;\n":                       "++++",
		"let c = '\"';\n// a\n":                                           "+.",
		"/// ```\n/// f();\n/// ```\n/// ```text\n/// a\n/// ```\n":       ".e....",
		off + "fn f<'a>(a: &'a u8) {\n\tg('}');\n}\nuse a;\n":             "----+",
		off + "use a::{b,\n\tc};\nuse d;\n":                               "---+",
		"struct S {\n" + off + "a: Map<u8,\n\tu8>,\nb: u8,\n}\n":          "+---++",
		off + "fn f<T>() where T: A,\n\tT: B {\n}\nuse a;\n":              "----+",
		off + "let a = if b {\n1\n}\nelse { 2 };\nf();\n":                 "-----+",
		off + "let a = b < c;\nf();\n":                                    "--+",
		"use a;\n#![cfg(CONFIG_OFF)]\nuse b;\n":                           "---",
		"mod m {\n#![cfg(CONFIG_OFF)]\nuse a;\n}\nuse b;\n":               "----+",
		"#[cfg(CONFIG_ON)]\nmod m {\n" + off + "use a;\nuse b;\n}\n":      "++--++",
		"#[cfg(all(CONFIG_ON = \"y\", not(CONFIG_OFF)))]\nuse a;\n":       "++",
		"#[cfg(any(CONFIG_ON = \"m\", test))]\nuse a;\n":                  "--",
		"#[cfg(MODULE)]\nuse a;\n#[cfg(not(MODULE))]\nuse b;\n":           "----",
		"#[cfg(any(MODULE, CONFIG_ON))]\nuse a;\n":                        "++",
		"#[macros::kunit_tests(name)]\nmod tests {\n}\n#[inline]\nf();\n": "---++",
	} {
		lab.Equal(t, text, marks(text), want)
	}
}

// TestRandomItems nests items whose fate is known, with decoys in comments and strings.
func TestRandomItems(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	plain := []string{"use a::{b, c};", `const S: &str = "}\";";`, "fn f<'a>() { g('{') } // }", "type T = Map<u8, u8>; /* { */"}
	for range 500 {
		var text, want string
		var items func(depth int, mark string)
		items = func(depth int, outer string) {
			for range random.IntN(4) {
				mark := outer
				add := func(line string) {
					text += line + "\n"
					want += mark
				}
				switch random.IntN(4) {
				case 0:
					mark = "-"
					add("#[cfg(not(CONFIG_ON))]")
				case 1:
					add("#[cfg(CONFIG_ON)]")
				}
				if depth == 0 || random.IntN(2) == 0 {
					add(plain[random.IntN(len(plain))])
					continue
				}
				add("mod m {")
				items(depth-1, mark)
				add("}")
			}
		}
		items(3, "+")
		lab.Equal(t, text, marks(text), want)
	}
}

func FuzzLines(f *testing.F) {
	f.Add("/// ```\n/// a\n#[cfg(all(a, not(b = \"c\")))]\nmod m { #![cfg(d)] r#\"e\"# }\n")
	f.Add("#![cfg(\n/* /* \xff '\\\n\"")
	f.Fuzz(func(t *testing.T, text string) {
		count := 0
		for range bytes.Lines([]byte(text)) {
			count++
		}
		lab.Equal(t, "lines", len(marks(text)), count)
	})
}
