package config

import (
	"testing"

	"kvet/bot/lab"
)

func TestTypingMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"[build]\njobs = '4'":            "kvet.toml:2: jobs must be a whole number, without quotes",
		"[smtp]\nsend = 'yes'":           "kvet.toml:2: send must be true or false",
		"[build]\nkconfig = 'defconfig'": "kvet.toml:2: kconfig must be a list in square brackets",
		"state = 1":                      "kvet.toml:1: state must be text in quotes",
		"state =\u00a0'a'":               "kvet.toml:1: column 8 has a no-break space",
		"state = “a”":                    "kvet.toml:1: column 9 has a curly quote",
	} {
		_, err := load(t, t.TempDir(), text)
		lab.Fails(t, err, want)
	}
}

func TestTreeIsNoNameForTheClone(t *testing.T) {
	for _, text := range []string{"tree = 'a'", "TREE='a'", "tree = 'a'\nclone = 'b'", "tree = 'a'\n[[tree]]\nname = 'tip'"} {
		_, err := load(t, t.TempDir(), text)
		lab.Fails(t, err, `kvet.toml:1: write "clone =" in place of "tree ="`)
	}
}
