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

// maxCommands is the most that one mail can give.
const maxCommands = 20

// Commands finds the commands in a mail's text. A quoted or indented line is none, and neither is
// anything below the mark after which some mail programs put the earlier mail unquoted.
func Commands(text string) []Command {
	var commands []Command
	for line := range strings.Lines(text) {
		if startsEarlierMail(line) || len(commands) == maxCommands {
			break
		}
		if c, ok := parseCommand(line); ok {
			commands = append(commands, c)
		}
	}
	return commands
}

func startsEarlierMail(line string) bool {
	if strings.HasPrefix(line, "--") {
		lower := strings.ToLower(line)
		return strings.Contains(lower, "original message") || strings.Contains(lower, "forwarded message")
	}
	return strings.HasPrefix(line, "________")
}

func parseCommand(line string) (Command, bool) {
	if !strings.HasPrefix(line, "#") {
		return Command{}, false
	}
	words := strings.Fields(line)
	mark := strings.TrimSuffix(words[0], ":")
	if len(words) < 2 || !strings.EqualFold(mark, "#kvet") {
		return Command{}, false
	}
	c := Command{Verb: strings.ToLower(words[1])}
	arguments := words[2:]
	if c.Verb == "opt-in" {
		arguments, c.Mode = cutMode(arguments)
	}
	c.Argument = strings.Trim(strings.Join(arguments, " "), `"`)
	return c, true
}

// cutMode takes the mode off the end of the words of an entry's name. Without one it is private.
func cutMode(words []string) ([]string, Mode) {
	if len(words) < 2 {
		return words, Private
	}
	last := len(words) - 1
	mode := Mode(strings.ToLower(words[last]))
	if !slices.Contains([]Mode{Shadow, Private, Moderated, Public}, mode) {
		return words, Private
	}
	return words[:last], mode
}
