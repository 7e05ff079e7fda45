package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// setMode sets the mode of an entry of MAINTAINERS, if the sender maintains it.
func (m *signedMail) setMode(name string, mode policy.Mode) error {
	owners := m.commander.policy.current(m.tx).Owners
	entry := owners.Named(name)
	switch {
	case name == "":
		return errors.New(`name an entry of MAINTAINERS, or say "me"`)
	case entry == nil:
		return errors.New("MAINTAINERS has no such entry")
	}
	if err := m.checkMaintainer(owners, entry); err != nil {
		return err
	}
	m.decide(store.SubsystemMode, entry.Name, string(mode))
	if mode == policy.Public {
		return nil
	}
	// What is waiting to go out was addressed under the old mode.
	var affected []*store.Mail
	for _, pending := range m.tx.Mails(store.Pending, batchSize) {
		r := m.tx.Peek(pending.Review)
		if slices.ContainsFunc(r.Paths(), entry.Covers) {
			affected = append(affected, pending)
		}
	}
	dropUnsent(m.tx, affected, entry.Name+" has asked for less")
	return nil
}

// setRules sets the rules that an entry takes in its mail, if the sender maintains it. It says which those now are.
func (m *signedMail) setRules(argument string) (remark string, err error) {
	owners := m.commander.policy.current(m.tx).Owners
	entry, names, err := policy.ParseRules(argument, owners)
	if err != nil {
		return "", err
	}
	if err := m.checkMaintainer(owners, entry); err != nil {
		return "", err
	}
	m.decide(store.SubsystemRules, entry.Name, strings.Join(names, " "))
	for _, subsystem := range m.commander.policy.current(m.tx).Subsystems {
		if strings.EqualFold(subsystem.Entry, entry.Name) {
			m.dropUnwanted(subsystem)
			mailed, _ := subsystem.RuleNames()
			return "its rules are " + strings.Join(mailed, ", "), nil
		}
	}
	return "it takes effect once the entry has opted in", nil
}

func (m *signedMail) checkMaintainer(owners *maintainers.File, entry *maintainers.Entry) error {
	if !owners.Audience(entry.Maintainers).Has(m.proof.From) {
		return fmt.Errorf("%s is not among its M: addresses", m.proof.From)
	}
	return nil
}

// dropUnwanted drops the waiting mail that tells of a rule which the subsystem no longer takes.
func (m *signedMail) dropUnwanted(subsystem *policy.Subsystem) {
	var affected []*store.Mail
	for _, waiting := range slices.Concat(m.tx.Mails(store.Pending, batchSize), m.tx.Mails(store.Held, batchSize)) {
		r := m.tx.Peek(waiting.Review)
		result := m.tx.Report(r.ID)
		unwanted := func(f rules.Finding) bool {
			concerned := slices.ContainsFunc(slices.Concat(r.Paths(), filesOf(f)), subsystem.Covers)
			return concerned && slices.Contains(waiting.Findings, f.ID) && !subsystem.Wants(rules.Of(f))
		}
		if result != nil && slices.ContainsFunc(result.Findings, unwanted) {
			affected = append(affected, waiting)
		}
	}
	dropUnsent(m.tx, affected, subsystem.Name+" has asked for less")
}
