package view

import (
	"slices"
	"time"

	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A Summary is a review without its findings.
type Summary struct {
	ID      int64       `json:"id"`
	Kind    store.Kind  `json:"kind"`
	Title   string      `json:"title"`
	Version int         `json:"version,omitempty"`
	Sender  string      `json:"sender,omitempty"`
	Arrived time.Time   `json:"arrived"`
	State   store.State `json:"state"`
	// Result is the state as people are shown it. It tells a review with only warnings from a faulty one.
	Result     string   `json:"result"`
	Reason     string   `json:"reason"`
	Subsystems []string `json:"subsystems"`
	Rules      []string `json:"rules"`
	Attempts   int      `json:"attempts"`
	Seconds    float64  `json:"seconds"`
}

// These results and states are shown, and never stored.
const (
	// OnlyWarnings is the result of a review that found warnings and no error.
	OnlyWarnings = "warnings"
	// Withheld takes the place of a private or held review's state.
	Withheld store.State = "withheld"
)

// Summarise describes a review as the operator sees it.
func Summarise(tx *store.Tx, r *store.Review) Summary {
	severity := r.Subject.Worst
	if severity == "" && r.State == store.Faulty {
		if result := tx.Reviews().Report(r.ID); result != nil {
			severity = result.Worst()
		}
	}
	return Summary{
		ID:         r.ID,
		Kind:       r.Kind,
		Title:      r.Title,
		Version:    r.Subject.Version,
		Sender:     r.Sender,
		Arrived:    r.Arrived,
		State:      r.State,
		Result:     resultOf(r.State, severity),
		Reason:     r.Reason,
		Subsystems: r.Subsystems,
		Rules:      r.Rules,
		Attempts:   r.Attempt,
		Seconds:    r.Seconds,
	}
}

func resultOf(state store.State, worst rules.Severity) string {
	if state == store.Faulty && worst == rules.Warning {
		return OnlyWarnings
	}
	return string(state)
}

// StateOf returns that of a finished review.
func StateOf(result *report.Report) store.State {
	if result.Worst() == "" {
		return store.Clean
	}
	return store.Faulty
}

// RuleNames returns the rules that found something.
func RuleNames(result *report.Report) []string {
	var names []string
	for _, f := range result.Findings {
		if !slices.Contains(names, f.Rule) {
			names = append(names, f.Rule)
		}
	}
	return names
}
