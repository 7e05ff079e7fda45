package service

import (
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A selection divides a report's findings into those that the bot may speak of, in mail and in
// Patchwork, and those that only its pages show.
type selection struct {
	whole    *report.Report
	decision *policy.Decision
	wanted   []rules.Finding
	heldBack []heldFinding
	// mayBeTheBase means that an object does not compile, perhaps only because the base is a guess.
	mayBeTheBase bool
}

type heldFinding struct {
	rules.Finding
	why string
}

const guessedBase = "the base is kvet's guess, and may be the cause"

// selectFindings holds back what the subsystems have not asked for, what is marked invalid, and what is not proven.
func selectFindings(tx *store.Tx, r *store.Review, d *policy.Decision, result *report.Report) *selection {
	s := &selection{whole: result, decision: d}
	for _, fault := range report.Faults(result.Findings) {
		s.add(tx, r, d, fault)
	}
	return s
}

func (s *selection) add(tx *store.Tx, r *store.Review, d *policy.Decision, fault report.Fault) {
	// Marking one of a fault's findings marks the whole fault.
	invalid := slices.ContainsFunc(fault.Findings(), func(f rules.Finding) bool { return tx.MarkedInvalid(r, f.ID) })
	for _, f := range fault.Findings() {
		rule := rules.Of(f)
		unproven := slices.Contains(r.Subject.Unproven, f.ID)
		if unproven && rule.Scope() == rules.FailureScope {
			s.mayBeTheBase = true
		}
		switch {
		case invalid:
			s.heldBack = append(s.heldBack, heldFinding{f, "it is marked invalid"})
		case !d.Wants(rule):
			s.heldBack = append(s.heldBack, heldFinding{f, d.WhyUnwanted(rule)})
		case unproven:
			s.heldBack = append(s.heldBack, heldFinding{f, guessedBase})
		default:
			s.wanted = append(s.wanted, f)
		}
	}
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
func (s *selection) holdBackMinor(d *policy.Decision) {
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
	said.Unchecked = slices.DeleteFunc(slices.Clone(said.Unchecked), func(u evidence.Unchecked) bool {
		return u.Rule != "" && !s.decision.Wants(rules.Of(rules.Finding{Rule: u.Rule}))
	})
	if s.mayBeTheBase {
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
