package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"kvet/config"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// These words stand for several rules.
const (
	allRules     config.Word = "all"
	defaultRules config.Word = "default"
)

// extraWarnings is the word with which a subsystem asks for what only W=1 and kernel-doc say. Not even "all" has it.
const extraWarnings config.Word = "w=1"

// WantsCheck reports whether the subsystem takes a check's findings in its mail.
func (s *Subsystem) WantsCheck(check string) bool {
	if check == rules.ExtraWarnings || check == rules.KernelDoc {
		return slices.Contains(s.Rules, extraWarnings)
	}
	return s.Wants(rules.RuleOfCheck(check))
}

// Wants reports whether the subsystem takes the rule in its mail. One that names no rules takes the default ones.
func (s *Subsystem) Wants(rule *rules.Rule) bool {
	if slices.Contains(s.Rules, allRules) || slices.Contains(s.Rules, config.Word(rule.Name)) {
		return true
	}
	takesDefault := len(s.Rules) == 0 || slices.Contains(s.Rules, defaultRules)
	return takesDefault && rule.MailedByDefault
}

// RuleNames returns the rules that the subsystem takes in its mail, and the others.
func (s *Subsystem) RuleNames() (mailed, others []string) {
	for _, rule := range rules.All {
		if s.Wants(rule) {
			mailed = append(mailed, rule.Name)
		} else {
			others = append(others, rule.Name)
		}
	}
	if s.WantsCheck(rules.ExtraWarnings) {
		mailed = append(mailed, rules.ExtraWarnings)
	}
	return mailed, others
}

func checkRule(name config.Word) error {
	if name == allRules || name == defaultRules || name == extraWarnings {
		return nil
	}
	_, err := rules.Named(string(name))
	if err != nil {
		return fmt.Errorf(`%w, or "all", "default" or "W=1"`, err)
	}
	return nil
}

// ParseRules reads the argument of "#kvet rules": the title of an entry of MAINTAINERS, and then rules.
// A title may end in a word that is also a rule's name, so the longest title wins.
func ParseRules(argument string, owners *maintainers.File) (*maintainers.Entry, []string, error) {
	words := strings.Fields(argument)
	const longestTitle = 30 // words
	for length := min(len(words), longestTitle); length > 0; length-- {
		title := strings.Join(words[:length], " ")
		entry := owners.Named(strings.Trim(title, `":`))
		if entry == nil {
			continue
		}
		names, err := ruleList(strings.Join(words[length:], " "))
		return entry, names, err
	}
	return nil, nil, errors.New(`MAINTAINERS has no such entry; give its title, and then the rules or "all"`)
}

// ruleList takes names with spaces or commas between them, or a list as in kvet.toml.
func ruleList(text string) ([]string, error) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,.[]"'`, r) }
	names := strings.FieldsFunc(strings.ToLower(text), separates)
	if len(names) == 0 {
		return nil, errors.New(`name the rules after the entry, or say "all" or "default"`)
	}
	for _, name := range names {
		if err := checkRule(config.Word(name)); err != nil {
			return nil, err
		}
	}
	return names, nil
}
