package csource

import (
	"slices"
	"strings"
)

// surelyActive reports whether the #if lines around the item are true in a configuration. It knows Kconfig's
// symbols, defined, IS_ENABLED, !, && and ||. With anything else in a line, it is not sure.
func (it *Item) surelyActive(defined func(macro string) bool) bool {
	directives := splitDirectives(it.Tokens[:it.body])
	for n, directive := range directives {
		// An #else or #elif follows the branches of its own #if, none of which may be taken.
		wanted := n+1 == len(directives) || !strings.HasPrefix(directives[n+1][0], "el")
		value, known := evaluate(directive, defined)
		if !known || value != wanted || n == 0 && strings.HasPrefix(directive[0], "el") {
			return false
		}
	}
	return true
}

func splitDirectives(tokens []string) [][]string {
	var directives [][]string
	for _, t := range tokens {
		if len(directives) == 0 || slices.Contains([]string{"if", "ifdef", "ifndef", "elif", "else"}, t) {
			directives = append(directives, nil)
		}
		directives[len(directives)-1] = append(directives[len(directives)-1], t)
	}
	return directives
}

func evaluate(directive []string, defined func(string) bool) (value, known bool) {
	c := condition{rest: directive[1:], defined: defined}
	switch directive[0] {
	case "else":
		value = true
	case "ifdef":
		value = c.symbol("")
	case "ifndef":
		value = !c.symbol("")
	case "if", "elif":
		value = c.or()
	default:
		return false, false
	}
	return value, !c.unknown && len(c.rest) == 0
}

// A condition reads the expression of an #if. The lexer gives && and || as two tokens each.
type condition struct {
	rest    []string
	defined func(macro string) bool
	unknown bool
}

func (c *condition) take(tokens ...string) bool {
	if len(c.rest) < len(tokens) || !slices.Equal(c.rest[:len(tokens)], tokens) {
		return false
	}
	c.rest = c.rest[len(tokens):]
	return true
}

func (c *condition) or() bool {
	value := c.and()
	for c.take("|", "|") {
		value = c.and() || value
	}
	return value
}

func (c *condition) and() bool {
	value := c.operand()
	for c.take("&", "&") {
		value = c.operand() && value
	}
	return value
}

func (c *condition) operand() bool {
	var value bool
	switch {
	case c.take("!"):
		return !c.operand()
	case c.take("("):
		value = c.or()
	case c.take("defined", "("):
		value = c.symbol("")
	case c.take("IS_ENABLED", "("):
		value = c.symbol("_MODULE")
	case c.take("defined"):
		return c.symbol("")
	default:
		c.unknown = true
		return false
	}
	if !c.take(")") {
		c.unknown = true
	}
	return value
}

// symbol takes a Kconfig symbol, and reports whether it is defined as it is or with the suffix.
func (c *condition) symbol(suffix string) bool {
	if len(c.rest) == 0 || !strings.HasPrefix(c.rest[0], "CONFIG_") {
		c.unknown = true
		return false
	}
	macro := c.rest[0]
	c.rest = c.rest[1:]
	return c.defined(macro) || c.defined(macro+suffix)
}
