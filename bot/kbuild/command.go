package kbuild

import (
	"strings"
	"unique"
)

// A command compiles one object. Those of allmodconfig come to 80 MB, nearly all of it the same flags
// over and over. So the flags are kept apart, and once.
type command struct {
	head  string
	flags unique.Handle[string]
	tail  string
}

// newCommand cuts the line in three. Objects share the middle, from -nostdinc up to the first -DKBUILD_, as it
// does not name the object. A line of another form just takes more room.
//
// The parts are copies, so that the plan which the line was cut from can be freed.
func newCommand(line string) command {
	start := max(0, strings.Index(line, " -nostdinc "))
	flags, _, _ := strings.Cut(line[start:], " -DKBUILD_")
	return command{
		head:  strings.Clone(line[:start]),
		flags: unique.Make(flags),
		tail:  strings.Clone(line[start+len(flags):]),
	}
}

// hasCommand reports whether the compiler makes the unit, and not some other tool.
func (u *Unit) hasCommand() bool { return u.command != command{} }

// Command returns the line that compiles the unit, or "" if it is made in another way.
func (u *Unit) Command() string {
	if !u.hasCommand() {
		return ""
	}
	return u.command.head + u.command.flags.Value() + u.command.tail
}
