package rules_test

import (
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

func TestCFI(t *testing.T) {
	var untyped []string
	for _, f := range load(t, "cfi.asm").program.Check() {
		if f.Rule == "cfi" {
			untyped = append(untyped, f.Target)
			lab.Equal(t, "severity", f.Severity, rules.Warning)
			lab.Equal(t, "objects", f.Objects(), []string{"compiled", "assembly", "assembly"})
		}
	}
	lab.Equal(t, "functions", untyped, []string{"passed_on", "in_table", "untyped_label", "after_foreign_preamble", "inlined"})
}
