package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A record is what the bot has done for one subsystem, over its newest reviews.
type record struct {
	Name string `json:"name"`
	Mode string `json:"mode"`
	// Rules are those that it takes in its mail, and OtherRules those that only the pages show.
	Rules      []string `json:"rules"`
	OtherRules []string `json:"other_rules"`
	Reviews    int      `json:"reviews"`
	Failed     int      `json:"failed"`
	Withheld   int      `json:"withheld"`
	Faults     int      `json:"faults"`
	Invalid    int      `json:"invalid"`
	Sent       int      `json:"mails_sent"`
	Recorded   int      `json:"mails_recorded"`
	// Recent are the newest reviews that found something, and Older is the query for the list of the rest.
	Recent []service.Summary `json:"recent"`
	Older  string            `json:"older,omitempty"`

	Invitation invitation `json:"-"`
}

type subsystemsPage struct {
	Subsystems []record `json:"subsystems"`
}

func (s *site) subsystems(tx *store.Tx, _ *http.Request) subsystemsPage {
	p := subsystemsPage{[]record{}}
	for _, each := range s.service.Policy(tx).Subsystems {
		p.Subsystems = append(p.Subsystems, s.recordOf(tx, each))
	}
	return p
}

func (s *site) recordOf(tx *store.Tx, subsystem *policy.Subsystem) record {
	const counted, listed = 1000, 10
	rec := record{Name: subsystem.Name, Mode: string(subsystem.Mode), Invitation: s.invite(subsystem)}
	rec.Rules, rec.OtherRules = subsystem.RuleNames()
	for _, shown := range s.newest(tx, query{subsystem: subsystem.Name}, 0, counted) {
		rec.Reviews++
		switch shown.State {
		case withheld:
			rec.Withheld++
		case store.Failed:
			rec.Failed++
		case store.Faulty:
			s.countFaults(tx, &rec, subsystem, tx.Peek(shown.ID))
		}
	}
	rec.Recent = s.newest(tx, query{subsystem: subsystem.Name, result: withFindings}, 0, listed+1)
	if len(rec.Recent) > listed {
		rec.Recent = rec.Recent[:listed]
		before := strconv.FormatInt(rec.Recent[listed-1].ID, 10)
		rec.Older = "?" + url.Values{"subsystem": {subsystem.Name}, "state": {withFindings}, "before": {before}}.Encode()
	}
	return rec
}

func (s *site) countFaults(tx *store.Tx, rec *record, subsystem *policy.Subsystem, r *store.Review) {
	result := tx.Report(r.ID)
	if result == nil {
		return
	}
	marked := invalid(tx, r, result)
	var own []report.Fault
	for _, f := range report.Faults(result.Findings) {
		// A day of a tree has the faults of all subsystems.
		if r.Kind == store.Scan && !subsystem.Covers(f.File) && !subsystem.Covers(f.TargetFile) {
			continue
		}
		own = append(own, f)
		if f.Severity != rules.Note {
			rec.Faults++
		}
		if hasAnyID(f, marked) {
			rec.Invalid++
		}
	}
	for _, m := range s.mails(tx, r) {
		if r.Kind == store.Scan && !slices.ContainsFunc(own, func(f report.Fault) bool { return hasAnyID(f, m.Findings) }) {
			continue
		}
		switch m.State {
		case store.Sent:
			rec.Sent++
		case store.Shadow:
			rec.Recorded++
		}
	}
}
