package web

import (
	"net/http"
	"slices"

	"kvet/bot/review/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/rules"
)

type day struct {
	service.Summary
	Scanned  bool   `json:"scanned"`
	New      int    `json:"new"`
	Fixed    int    `json:"fixed"`
	Coverage string `json:"coverage,omitempty"`
}

type nextPage struct {
	Days []day `json:"days"`
}

func (s *site) days(tx *store.Tx, _ *http.Request) nextPage {
	const shown = 45
	p := nextPage{Days: []day{}}
	for _, r := range tx.Reviews(store.Filter{Kind: store.Scan}, shown) {
		d := day{Summary: s.summary(r)}
		if result := tx.Report(r.ID); result != nil && s.shows(r) {
			findings := slices.DeleteFunc(result.Findings, func(f rules.Finding) bool { return f.Severity == rules.Note })
			d.Scanned, d.New, d.Fixed, d.Coverage = true, len(report.Faults(findings)), len(report.Faults(result.Fixed)), report.Coverage(result)
		}
		p.Days = append(p.Days, d)
	}
	return p
}

// A bar is one day of the chart. Its heights are percentages of the tallest.
type bar struct {
	day
	Up, Down int
}

// Bars returns the chart, oldest day first.
func (p nextPage) Bars() []bar {
	tallest := 1
	for _, d := range p.Days {
		tallest = max(tallest, d.New, d.Fixed)
	}
	var bars []bar
	for _, d := range slices.Backward(p.Days) {
		bars = append(bars, bar{d, 100 * d.New / tallest, 100 * d.Fixed / tallest})
	}
	return bars
}

// A record is what the bot has done for one subsystem, over its newest reviews.
type record struct {
	Name      string `json:"name"`
	Mode      string `json:"mode"`
	Reviews   int    `json:"reviews"`
	Failed    int    `json:"failed"`
	Withheld  int    `json:"withheld"`
	Faults    int    `json:"faults"`
	Invalid   int    `json:"invalid"`
	Said      int    `json:"mails_sent"`
	WouldHave int    `json:"mails_recorded"`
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
				rec.Said++
			case store.Shadow:
				rec.WouldHave++
			}
		}
		if shown := 10; len(rec.Recent) < shown {
			rec.Recent = append(rec.Recent, s.summary(r))
		}
	}
}
