package policy

import (
	"slices"
	"strings"
)

// A Command is one line of a mail that starts with "#kvet".
type Command struct {
	Verb string // in lower case
	// Argument is an entry's name or a finding's ID.
	Argument string
	Mode     Mode // of opt-in
}

// Commands finds the commands in a mail's text. A quoted or indented line is none, and neither is
// anything below the mark after which some mail programs put the earlier mail unquoted.
func Commands(text string) []Command {
	const most = 20
	var commands []Command
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if lower := strings.ToLower(line); strings.HasPrefix(line, "--") && (strings.Contains(lower, "original message") || strings.Contains(lower, "forwarded message")) ||
			strings.HasPrefix(line, "________") || len(commands) == most {
			break
		}
		if len(words) < 2 || line[0] != '#' || !strings.EqualFold(strings.TrimSuffix(words[0], ":"), "#kvet") {
			continue
		}
		c := Command{Verb: strings.ToLower(words[1])}
		if words = words[2:]; c.Verb == "opt-in" {
			c.Mode = Private
			if n := len(words) - 1; n > 0 && slices.Contains([]Mode{Shadow, Private, Moderated, Public}, Mode(strings.ToLower(words[n]))) {
				c.Mode, words = Mode(strings.ToLower(words[n])), words[:n]
			}
		}
		c.Argument = strings.Trim(strings.Join(words, " "), `"`)
		commands = append(commands, c)
	}
	return commands
}
