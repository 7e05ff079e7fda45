package config

import "strings"

// RuleNames is a list of rules. One string will do for it, as in rules = "all".
type RuleNames []Word

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *RuleNames) UnmarshalText(text []byte) error {
	for name := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		*r = append(*r, Word(name))
	}
	return nil
}
