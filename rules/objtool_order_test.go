package rules_test

import (
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

func TestWhatObjtoolLeavesUnsaid(t *testing.T) {
	const (
		unreachable = "unreachable instruction"
		uaccess     = "call to sleep() with UACCESS enabled"
	)
	for _, c := range []struct {
		printed, unsaid    string
		inSame, inAnyOther bool
	}{
		{"'naked' return found in MITIGATION_RETHUNK build", unreachable, true, true},
		{"indirect jump found in RETPOLINE build", uaccess, true, false},
		{"stack state mismatch: cfa1=4+8 cfa2=4+16", uaccess, true, false},
		{uaccess, "halt() is missing a __noreturn annotation", true, true},
		{"can't find jump dest instruction at .text+0x3", uaccess, true, true},
		{unreachable, unreachable, true, true},
		{unreachable, uaccess, false, false},
		{"missing int3 after ret", unreachable, false, false},
	} {
		unsaid := rules.Finding{Symbol: "first", Message: c.unsaid}
		got := []bool{
			rules.Hides(rules.Finding{Symbol: "first.cold", Message: c.printed}, unsaid),
			rules.Hides(rules.Finding{Symbol: "second", Message: c.printed}, unsaid),
		}
		lab.Equal(t, c.printed+" before "+c.unsaid, got, []bool{c.inSame, c.inAnyOther})
	}
}
