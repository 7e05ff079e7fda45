package reach

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// noMacros leaves every name undefined.
type noMacros struct{}

func (noMacros) defined(string) test { return testOf(kconfig.No) }
func (noMacros) expand(string) value { return numberValue(0) }

func randomExpression(random *rand.Rand, depth int) string {
	if depth == 0 {
		return []string{"0", "1", "2", "7", "0x10", "3L", "NAME", "defined(NAME)", "!defined NAME"}[random.IntN(9)]
	}
	operators := strings.Fields("|| && | ^ & == != < <= > >= + - *")
	text := randomExpression(random, random.IntN(depth)) + " " + operators[random.IntN(len(operators))] + " " + randomExpression(random, depth-1)
	return fmt.Sprintf([]string{"%s", "%s", "(%s)", "!(%s)"}[random.IntN(4)], text)
}

func TestConditionsAgreeWithThePreprocessor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var directives []string
	var source strings.Builder
	for range 500 {
		directive := "#if " + randomExpression(random, 4)
		directives = append(directives, directive)
		source.WriteString(directive + "\nyes\n#else\nno\n#endif\n")
	}
	answers := strings.Fields(lab.Run(t, "", "gcc", "-E", "-P", lab.Write(t, t.TempDir()+"/a.c", source.String())))
	for n, directive := range directives {
		got := evaluate(csource.Directive([]byte(directive))[1:], noMacros{}).test()
		lab.Equal(t, directive, []bool{got.yes.Always(), got.no.Always()}, []bool{answers[n] == "yes", answers[n] == "no"})
	}
}

func FuzzDirectives(f *testing.F) {
	f.Add("#if defined(A) && (1 << 70) / 0 ? 'a' : -B(2)\n#define A \\\n1\n#elif\n#else\n#include <a.h>\n#endif\n#endif")
	f.Fuzz(func(t *testing.T, text string) {
		file := readCFile([]byte(text))
		lab.Equal(t, "lines", len(file.starts), len(file.lines))
		if words := csource.Directive([]byte(text)); len(words) > 0 {
			if got := evaluate(words[1:], noMacros{}).test(); got.yes.Never() && got.no.Never() {
				t.Fatal("it is neither true nor false")
			}
		}
	})
}

func FuzzMakefile(f *testing.F) {
	f.Add("ifeq ($(filter y,$(CONFIG_A) $(CONFIG_B)),y)\na-y := a.o \\\n b.o\nelse ifndef CONFIG_C\na-$(subst m,y,$(CONFIG_D)) := c.o\nendif\nendif\n")
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, a := range readMakefile(text) {
			if a.first <= end || a.last < a.first || a.last > strings.Count(text, "\n")+1 {
				t.Fatalf("an assignment has the lines %d to %d, after one up to %d", a.first, a.last, end)
			}
			end = a.last
		}
	})
}
