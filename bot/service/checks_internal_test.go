package service

import (
	"testing"

	"kvet/bot/lab"
	"kvet/bot/review"
	"kvet/rules"
)

func TestNoSuccessForCodeThatWasNotCompiled(t *testing.T) {
	r := &review.Report{
		Config:    "allmodconfig",
		Findings:  []rules.Finding{{Patch: 3, Severity: rules.Error}},
		Unchecked: []review.Unchecked{{File: "arch/arm64/a.c", Patches: []int{2, 3}}},
	}
	verdicts := func() []string {
		var all []string
		for patch := 1; patch <= 3; patch++ {
			state, _ := patchVerdict(r, patch)
			all = append(all, state)
		}
		return all
	}
	lab.Equal(t, "states", verdicts(), []string{"success", "warning", "fail"})
	_, description := patchVerdict(r, 2)
	lab.Contains(t, description, "no findings", "1 file not fully checked")

	r.Unchecked[0].Patches = nil // as the first release stored it
	lab.Equal(t, "of an older report", verdicts(), []string{"warning", "warning", "fail"})
}
