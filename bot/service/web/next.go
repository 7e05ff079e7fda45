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
			d.Scanned = true
			d.New = len(report.Faults(findings))
			d.Fixed = len(report.Faults(result.Fixed))
			d.Coverage = report.Coverage(result)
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
		bars = append(bars, bar{day: d, Up: 100 * d.New / tallest, Down: 100 * d.Fixed / tallest})
	}
	return bars
}
