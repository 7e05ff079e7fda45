package evidence

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

// checkKinds takes lines that each start with what they are: "code" or "prose", the Kconfig symbols that
// they need, and a bar.
func checkKinds(t *testing.T, file, marked string) {
	var text strings.Builder
	var want []string
	for line := range strings.Lines(marked) {
		kind, rest, _ := strings.Cut(line, "|")
		want = append(want, strings.Join(strings.Fields(kind), " "))
		text.WriteString(rest)
	}
	for _, newline := range []string{"\n", "\r\n"} {
		var got []string
		for _, line := range describe(file, []byte(strings.ReplaceAll(text.String(), "\n", newline))) {
			kind := "prose"
			if line.code {
				kind = strings.Join(append([]string{"code"}, line.symbols...), " ")
			}
			got = append(got, kind)
		}
		lab.Equal(t, fmt.Sprintf("%s with %q", file, newline), got, want)
	}
}

func TestLinesOfAMakefile(t *testing.T) {
	checkKinds(t, "Makefile", `prose    |# obj-y += a.o
prose    |
code A   |obj-$(CONFIG_A) += a.o \
code A   |	b.o
code     |# This swallows the next line. \
code     |obj-y += c.o
code B   |ifeq ($(CONFIG_B),y)
code B C |ifdef CONFIG_C
code B   |else
code B   |endif
code     |endif
code     |define rule
code     |# $(error expanded)
code     |endef
prose    |	# A remark.
code     |	# $(error expanded)
`)
}

func TestLinesOfKconfig(t *testing.T) {
	checkKinds(t, "Kconfig", `code A |config A
code A |	help
prose  |	  config B
prose  |
prose  |	    Indented more.
code A |	select C
prose  |# A remark.
code   |menu "Next"
code D |menuconfig D
code D |	help
code   |endmenu
`)
}

func TestProse(t *testing.T) {
	for file, want := range map[string]bool{
		"Documentation/a.rst": true, "Documentation/a.txt": true, "drivers/TODO": true, ".mailmap": true,
		"Documentation/Kconfig": false, "Documentation/a.h": false, "kernel/.hidden.c": false, "kernel/a.txt": false,
	} {
		lab.Equal(t, file, Prose(file), want)
	}
}

func checkNothingIsLost(t lab.T, text string) {
	for _, file := range []string{"a.c", "Makefile", "Kconfig", "a.pl"} {
		var joined strings.Builder
		for _, line := range describe(file, []byte(text)) {
			joined.WriteString(line.text)
		}
		if joined.String() != text && !isBinary([]byte(text)) {
			t.Fatalf("as %s, %q became %q", file, text, joined.String())
		}
	}
}

func TestEveryLineIsDescribed(t *testing.T) {
	text := rapid.StringMatching(`(help|config A|#if A|#|endif|else|define x|/\*|\*/|"|\\|\t| |\n){0,30}`)
	rapid.Check(t, func(r *rapid.T) { checkNothingIsLost(r, text.Draw(r, "text")) })
}

func FuzzDescribe(f *testing.F) {
	f.Add("config A\n\thelp\n\t  x \\\n/* y")
	f.Fuzz(func(t *testing.T, text string) { checkNothingIsLost(t, text) })
}
