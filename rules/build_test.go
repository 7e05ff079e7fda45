package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

// compile returns gcc's errors for a source, with their IDs.
func compile(t *testing.T, source string) []rules.Finding {
	dir := t.TempDir()
	lab.Write(t, dir+"/a.c", source)
	log := lab.Run(t, dir, "sh", "-c", "! LC_ALL=C gcc -Wall -c a.c 2>&1")
	findings := rules.CheckFailure(rules.Failure{Object: "a.o", Source: "a.c", Log: log})
	rules.Identify(findings)
	return findings
}

func TestEachCompileErrorHasItsOwnID(t *testing.T) {
	const inF, inG = "int f(void)\n{\n\treturn absent;\n}\n", "int g(void)\n{\n\treturn absent;\n}\n"
	id := compile(t, inF)[0].ID
	for name, c := range map[string]struct {
		source string
		same   bool
	}{
		"moved down":          {"\n\nint other;\n" + inF, true},
		"with a suggestion":   {"int absend;\n" + inF, true},
		"another name":        {strings.Replace(inF, "absent", "missing", 1), false},
		"in another function": {inG, false},
		"another statement":   {strings.Replace(inF, "return", "return 1 +", 1), false},
	} {
		lab.Equal(t, name, compile(t, c.source)[0].ID == id, c.same)
	}
	both := compile(t, inG+inF)
	lab.Equal(t, "errors", len(both), 2)
	lab.Equal(t, "after another error", both[1].ID, id)
}

func TestFirstError(t *testing.T) {
	for log, want := range map[string]string{
		"In file included from a.c:1:\nb.h:3:1: warning: odd\nb.h:7:9: error: no\nb.h:8:1: error: later\n": "b.h:7: error: no",
		"note\ncc: error: unknown flag\nmore\n": ":0: cc: error: unknown flag",
		"first\nlast\n":                         ":0: last",
	} {
		file, line, message := rules.FirstError(log)
		lab.Equal(t, log, fmt.Sprintf("%s:%d: %s", file, line, message), want)
	}
}

func FuzzCompilerLog(f *testing.F) {
	f.Add("a.c: In function 'f':\na.c:3:9: error: no\n    3 | x\n")
	f.Fuzz(func(t *testing.T, log string) {
		found := rules.CheckFailure(rules.Failure{Log: log})
		if len(found) == 0 || !strings.Contains(log, found[0].Message) {
			t.Errorf("a failure gave %v", found)
		}
	})
}
