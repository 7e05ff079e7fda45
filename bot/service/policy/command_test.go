package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestCommands(t *testing.T) {
	for text, want := range map[string][]Command{
		"#kvet mute": {{Verb: "mute"}},
		"Hi,\r\n#KVET: Invalid 0123 too eager\r\n":     {{Verb: "invalid", Argument: "0123 too eager"}},
		`#kvet opt-in "ARM64 PORT" Public`:             {{"opt-in", "ARM64 PORT", Public}},
		"#kvet opt-in ARM64 PORT":                      {{"opt-in", "ARM64 PORT", Private}},
		"#kvet opt-in shadow":                          {{"opt-in", "shadow", Private}},
		"#kvet\n#kvetch mute\n# kvet mute\n":           nil,
		"-----Original Message-----\n#kvet mute\n":     nil,
		"#kvet mute\n________________\n#kvet unmute\n": {{Verb: "mute"}},
	} {
		lab.Equal(t, text, Commands(text), want)
	}
	lab.Equal(t, "a flood", len(Commands(strings.Repeat("#kvet recheck\n", 100))), maxCommands)
}

func TestOnlyUnquotedLinesCount(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		prefixes := rapid.SliceOfN(rapid.SampledFrom([]string{"", "> ", ">", " ", "\t", "| ", "+", "see "}), 0, maxCommands).Draw(r, "prefixes")
		var text strings.Builder
		var want []Command
		for n, prefix := range prefixes {
			fmt.Fprintf(&text, "%s#kvet invalid %d\n", prefix, n)
			if prefix == "" {
				want = append(want, Command{Verb: "invalid", Argument: fmt.Sprint(n)})
			}
		}
		if got := Commands(text.String()); !slices.Equal(got, want) {
			r.Fatalf("got %v, want %v", got, want)
		}
	})
}

func FuzzCommands(f *testing.F) {
	f.Add("#kvet opt-in ARM64 PORT public\n> #kvet mute\n#\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range Commands(text) {
			if c.Verb == "" || strings.ContainsAny(c.Verb+c.Argument, "\r\n") {
				t.Errorf("%q is no command of one line", c)
			}
		}
	})
}
