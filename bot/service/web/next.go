package web

import (
	"net/http"
	"slices"
	"time"

	"kvet/bot/review/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/rules"
)

type day struct {
	service.Summary
	Date     string `json:"date"`
	Scanned  bool   `json:"scanned"`
	New      int    `json:"new"`
	Fixed    int    `json:"fixed"`
	Coverage string `json:"coverage,omitempty"`
}

type nextPage struct {
	Days []day `json:"days"`
	paging
}

const daysShown = 45

func (s *site) days(tx *store.Tx, req *http.Request) nextPage {
	scans, links := s.onePage(tx, req, query{kind: store.Scan}, daysShown)
	p := nextPage{Days: []day{}, paging: links}
	for _, shown := range scans {
		d := day{Summary: shown, Date: dateOf(shown)}
		if result := tx.Report(shown.ID); result != nil && s.shows(tx.Peek(shown.ID)) {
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

// dateOf returns the day that a scan's tag is named for, or else the day on which it was fetched.
func dateOf(scan service.Summary) string {
	date, err := time.Parse("next-20060102", scan.Title)
	if err != nil {
		date = scan.Arrived.UTC()
	}
	return date.Format(time.DateOnly)
}

// A bar is one day of the chart. Its heights are percentages of the tallest.
type bar struct {
	day
	Up, Down int
}

// Bars returns the chart, newest day first. The page lays it out from the right, so that a phone starts there.
func (p nextPage) Bars() []bar {
	tallest := 1
	for _, d := range p.Days {
		tallest = max(tallest, d.New, d.Fixed)
	}
	var bars []bar
	for _, d := range p.Days {
		bars = append(bars, bar{day: d, Up: 100 * d.New / tallest, Down: 100 * d.Fixed / tallest})
	}
	return bars
}
