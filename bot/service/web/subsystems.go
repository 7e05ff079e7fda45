package web

import (
	"net/http"
	"slices"

	"kvet/bot/review/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A record is what the bot has done for one subsystem, over its newest reviews.
type record struct {
	Name     string `json:"name"`
	Mode     string `json:"mode"`
	Reviews  int    `json:"reviews"`
	Failed   int    `json:"failed"`
	Withheld int    `json:"withheld"`
	Faults   int    `json:"faults"`
	Invalid  int    `json:"invalid"`
	Sent     int    `json:"mails_sent"`
	Recorded int    `json:"mails_recorded"`
	// Recent are the newest reviews that found something.
	Recent []service.Summary `json:"recent"`
}

type subsystemsPage struct {
	Subsystems []record `json:"subsystems"`
}

func (s *site) subsystems(tx *store.Tx, _ *http.Request) subsystemsPage {
	p := subsystemsPage{[]record{}}
	for _, each := range s.service.Policy(tx).Subsystems {
		const newest = 1000
		rec := record{Name: each.Name, Mode: string(each.Mode)}
		for _, r := range tx.Reviews(store.Filter{Subsystem: each.Name}, newest) {
			s.count(tx, &rec, r)
		}
		p.Subsystems = append(p.Subsystems, rec)
	}
	return p
}

func (s *site) count(tx *store.Tx, rec *record, r *store.Review) {
	rec.Reviews++
	switch {
	case s.hides(r):
		rec.Withheld++
	case r.State == store.Failed:
		rec.Failed++
	case r.State == store.Faulty:
		result := tx.Report(r.ID)
		marked := invalid(tx, r, result)
		for _, f := range report.Faults(result.Findings) {
			if f.Severity != rules.Note {
				rec.Faults++
			}
			if slices.ContainsFunc(f.Findings(), func(f rules.Finding) bool { return slices.Contains(marked, f.ID) }) {
				rec.Invalid++
			}
		}
		for _, m := range tx.MailsOf(r.ID) {
			switch m.State {
			case store.Sent:
				rec.Sent++
			case store.Shadow:
				rec.Recorded++
			}
		}
		const shown = 10
		if len(rec.Recent) < shown {
			rec.Recent = append(rec.Recent, s.summary(r))
		}
	}
}
