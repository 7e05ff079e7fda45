package rules

import (
	"slices"
	"testing"

	"github.com/sourcegraph/conc/panics"

	"kvet/bot/lab"
)

func withRule(t *testing.T, r *Rule) {
	old := slices.Clone(All)
	t.Cleanup(func() { All = old })
	register(r)
}

func TestNewRuleNeedsOnlyToRegister(t *testing.T) {
	withRule(t, &Rule{Name: "added", check: perProgram(func(*Program) []Finding { return []Finding{{Message: "found"}} })})
	found := (&Program{}).Check()
	lab.Equal(t, "findings", found, []Finding{{Rule: "added", Message: "found"}})
	lab.Equal(t, "scope", Of(found[0]).Scope(), ProgramScope)
	lab.Equal(t, "place in reports", All[len(All)-1].Name, "added")
}

// The rules run in goroutines of their own, from which a panic would end the process.
func TestPanicInARuleReachesTheCaller(t *testing.T) {
	withRule(t, &Rule{Name: "faulty", check: perProgram(func(*Program) []Finding { panic("odd") })})
	recovered := panics.Try(func() { (&Program{}).Check() })
	lab.Fails(t, recovered.AsError(), "odd")
}
