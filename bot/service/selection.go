package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/report"
	"kvet/bot/scan"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/bot/service/view"
	"kvet/mail"
	"kvet/rules"
)

// A selection divides a report's findings into those that the bot may speak of, in mail and in
// Patchwork, and those that only its pages show. It holds for the moment at which it is made.
type selection struct {
	review *store.Review
	whole  *report.Report
	series *mail.Series
	policy *policy.Policy
	facts  policy.Case

	wanted   []rules.Finding
	heldBack []heldFinding
}

type heldFinding struct {
	rules.Finding
	why string
}

var errNoReport = errors.New("it has no report")

// selectFindings puts each finding of a review to the policy.
func selectFindings(tx *store.Tx, p *policy.Policy, r *store.Review) (*selection, error) {
	s := &selection{review: r, whole: tx.Reviews().Report(r.ID), policy: p, facts: tx.Reviews().Case(r)}
	series, err := tx.Messages().Series(r)
	if err != nil || s.whole == nil {
		return nil, cmp.Or(err, errNoReport)
	}
	s.series = series
	s.addFacts(tx)
	s.judge()
	return s, nil
}

func (s *selection) judge() {
	s.wanted, s.heldBack = nil, nil
	for _, f := range s.whole.Findings {
		if why := s.policy.Judge(s.facts, f).Unmailed; why != "" {
			s.heldBack = append(s.heldBack, heldFinding{f, why})
		} else {
			s.wanted = append(s.wanted, f)
		}
	}
}

// addFacts adds those that bear only on mail.
func (s *selection) addFacts(tx *store.Tx) {
	r := s.review
	s.facts.Muted = r.Kind != store.Scan && tx.Decisions().Muted(r)
	for _, patch := range s.series.Patches {
		if policy.NotForMerging(patch) {
			s.facts.Hacks = append(s.facts.Hacks, patch.Number())
		}
	}
	for _, fault := range report.Faults(s.whole.Findings) {
		// Marking one of a fault's findings marks the whole fault.
		if slices.ContainsFunc(fault.Findings(), func(f rules.Finding) bool { return tx.Decisions().MarkedInvalid(r, f.ID) }) {
			s.facts.Invalid = append(s.facts.Invalid, idsOf(fault.Findings())...)
		}
	}
	if r.Kind != store.Scan {
		return
	}
	for _, later := range tx.Scans().After(r) {
		if result := tx.Reviews().Report(later.ID); result != nil {
			s.facts.Gone = append(s.facts.Gone, idsOf(scan.Outdated(s.whole.Findings, result))...)
		}
	}
}

func idsOf(findings []rules.Finding) []string {
	var ids []string
	for _, f := range findings {
		ids = append(ids, f.ID)
	}
	return ids
}

// audience decides who gets a mail about the findings.
func (s *selection) audience(findings ...rules.Finding) *policy.Decision {
	return s.policy.Audience(s.facts, findings...)
}

// holdBack takes the findings that match out of those that are wanted.
func (s *selection) holdBack(why string, matches func(rules.Finding) bool) {
	for _, f := range s.wanted {
		if matches(f) {
			s.heldBack = append(s.heldBack, heldFinding{f, why})
		}
	}
	s.wanted = slices.DeleteFunc(s.wanted, matches)
}

// holdBackMinor leaves only the patches that have something worth a mail. Their lesser findings go along with it.
func (s *selection) holdBackMinor() {
	d := s.audience()
	answered := map[int]bool{}
	for _, f := range s.wanted {
		if f.Severity.AtLeast(d.Least) {
			answered[f.Patch] = true
		}
	}
	s.holdBack(d.WhyMinor(), func(f rules.Finding) bool { return !answered[f.Patch] || f.Severity == rules.Note })
}

// report returns all that the bot may say.
func (s *selection) report() *report.Report {
	said := *s.whole
	said.Findings = slices.Clone(s.wanted)
	for n, f := range said.Findings {
		// One diff repairs all that it can of a patch. Only the whole of it was rebuilt, so it cannot be cut.
		if s.repairsMore(f.Fix) {
			said.Findings[n].Fix = ""
			said.Findings[n].FixNote = ""
		}
	}
	d := s.audience()
	said.Unchecked = slices.DeleteFunc(slices.Clone(said.Unchecked), func(u evidence.Unchecked) bool {
		return u.Rule != "" && !d.Wants(rules.Of(rules.Finding{Rule: u.Rule}))
	})
	if !d.Withheld() {
		view.MakeDiscreet(s.policy, &said)
	}
	if slices.ContainsFunc(s.heldBack, func(f heldFinding) bool { return f.IsCompileError() && slices.Contains(s.facts.Unproven, f.ID) }) {
		// To say that a file does not compile would blame the patch all the same.
		for n := range said.Unchecked {
			said.Unchecked[n].Reason = "kvet could not check it on the base that it had to guess"
		}
	}
	return &said
}

// repairsMore reports whether the diff has an edit that is there only for a finding that is held back.
func (s *selection) repairsMore(diff string) bool {
	for _, held := range s.heldBack {
		if diff == "" || held.Fix != diff {
			continue
		}
		needsSameEdit := func(f rules.Finding) bool {
			sameTarget := f.Target != "" && f.Target == held.Target
			return f.Fix == diff && (f.Fault() == held.Fault() || sameTarget)
		}
		if !slices.ContainsFunc(s.wanted, needsSameEdit) {
			return true
		}
	}
	return false
}

// heldFaults returns the findings that are held back and are more than notes.
func (s *selection) heldFaults() []heldFinding {
	return slices.DeleteFunc(slices.Clone(s.heldBack), func(f heldFinding) bool { return f.Severity == rules.Note })
}

// unmailed is what the pages are told of the selection.
func (s *selection) unmailed() []store.Unmailed {
	var all []store.Unmailed
	for _, f := range s.heldFaults() {
		all = append(all, store.Unmailed{ID: f.ID, Why: f.why})
	}
	return all
}

// explain gives each reason for holding findings back, and how many it concerns.
func (s *selection) explain() string {
	var reasons []string
	findings := map[string][]rules.Finding{}
	for _, f := range s.heldFaults() {
		if findings[f.why] == nil {
			reasons = append(reasons, f.why)
		}
		findings[f.why] = append(findings[f.why], f.Finding)
	}
	for n, why := range reasons {
		reasons[n] = fmt.Sprintf("%s, but %s", report.Tally(findings[why]), why)
	}
	return strings.Join(reasons, "; ")
}

// keepOnly takes all other findings out of those that are wanted.
func (s *selection) keepOnly(ids []string) {
	s.holdBack("it was not to be mailed when the mail was written", func(f rules.Finding) bool { return !slices.Contains(ids, f.ID) })
}
