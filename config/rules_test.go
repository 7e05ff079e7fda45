package config

import (
	"testing"

	"kvet/bot/lab"
)

func TestRulesAsAListOrAString(t *testing.T) {
	for value, want := range map[string]RuleNames{
		`"All"`:               {"all"},
		`["all"]`:             {"all"},
		`"default, link"`:     {"default", "link"},
		`["Default", "link"]`: {"default", "link"},
	} {
		c, err := load(t, t.TempDir(), "[[subsystem]]\npaths = ['kernel/']\nrules = "+value)
		lab.Must(t, err)
		lab.Equal(t, value, c.Subsystems[0].Rules, want)
	}
}
