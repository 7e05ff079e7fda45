package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

// withTerseObjtool gives the stub an objtool that leaves unsaid what the real one does.
func withTerseObjtool(t *testing.T, more ...lab.Edit) patch {
	script := lab.Create("tools/objtool/objtool.sh", lab.Read(t, lab.Project("testdata/stub-objtool/terse.sh")))
	return withObjtool(t, append(patch{script}, more...)...)
}

func rename(from, to string) lab.Edit {
	return lab.Replace(entryS, fmt.Sprintf(`(?s)\(%s\)(.*)\(%[1]s\)`, from), fmt.Sprintf("(%s)${1}(%[1]s)", to))
}

func TestAScanCallsNothingFixedThatIsHidden(t *testing.T) {
	unreached, exposed := function("unreached", "RET"), function("exposed", "RET")
	for _, c := range []struct {
		name      string
		base, day patch
		want      string
	}{
		{"repaired", patch{unreached}, patch{rename("unreached", "sound")}, "fixed unreached"},
		{"behind a warning in another function", patch{unreached}, patch{exposed}, "new exposed"},
		{"behind an error in decoding", patch{exposed}, patch{function("garbled", "RET")}, "new garbled"},
		{"behind a crash", patch{exposed}, patch{function("crashing", "RET")}, ""},
		{"objtool does not build", patch{exposed}, patch{lab.Append("tools/objtool/Makefile", "\tfalse\n"), lab.Append(entryS, "nop\n")}, ""},
		{"repaired beside a new one", patch{exposed}, patch{rename("exposed", "sound"), function("falling", "cli")}, "new falling; fixed exposed"},
		{"revealed", patch{unreached, exposed}, patch{rename("exposed", "sound")}, "unblamed unreached; fixed exposed"},
		{"new beside an old one", patch{unreached}, patch{function("unreached_too", "RET")}, "new unreached_too"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			change := b.series(t, withTerseObjtool(t, c.base...), c.day)
			r := b.scan(t, change.Base, change.Steps[0].Commit)
			var got []string
			for _, f := range r.Findings {
				if f.Commit == "" {
					got = append(got, "unblamed "+f.Symbol)
				} else {
					got = append(got, "new "+f.Symbol)
				}
			}
			for _, f := range r.Fixed {
				got = append(got, "fixed "+f.Symbol)
			}
			lab.Equal(t, "the day", strings.Join(got, "; "), c.want)
		})
	}
}

func TestARevealedWarningMayBeOlder(t *testing.T) {
	t.Parallel()
	base := withTerseObjtool(t, function("unreached", "RET"), function("exposed", "RET"))
	r := newBench(t).review(t, base, patch{rename("exposed", "sound")})
	n := slices.IndexFunc(r.Findings, func(f rules.Finding) bool { return f.Symbol == "unreached" })
	lab.Contains(t, r.Findings[n].Advice, "may be older")
}

func TestASeriesCallsNothingFixedThatIsHidden(t *testing.T) {
	base := withTerseObjtool(t)
	unreached, exposed := patch{function("unreached", "RET")}, patch{function("exposed", "RET")}
	const first, second = "1 warning objtool entry.S:18", "; 2 warning objtool entry.S:21"
	checkVerdicts(t, []verdictCase{
		{"hidden", base, []patch{unreached, exposed}, first + second},
		{"and revealed", base, []patch{unreached, exposed, {rename("exposed", "sound")}}, first + second + " fixed by 3"},
		{
			"and both repaired", base, []patch{unreached, exposed, {rename("exposed", "sound"), rename("unreached", "reached")}},
			first + " fixed by 3" + second + " fixed by 3",
		},
		{"behind a crash", base, []patch{unreached, {function("crashing", "RET")}}, first + "; unchecked entry.S"},
	})
}
