package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/rules"
)

type day struct {
	service.Summary
	Date    string `json:"date"`
	Scanned bool   `json:"scanned"`
	New     int    `json:"new"`
	Fixed   int    `json:"fixed"`
	// Late counts those of the new faults that came with an earlier day, and were in the backlog.
	Late     int    `json:"late"`
	Coverage string `json:"coverage,omitempty"`
	// Backlog marks a row that is no day's own scan, but what idle time has found as of that day.
	Backlog bool `json:"backlog,omitempty"`
}

type nextPage struct {
	Trees []service.Watched `json:"trees"`
	Days  []day             `json:"days"`
	paging
}

const daysShown = 45

func (s *site) days(tx *store.Tx, req *http.Request) nextPage {
	scans, links := s.onePage(tx, req, query{kind: store.Scan}, daysShown)
	p := nextPage{Trees: s.watchedTrees(tx), Days: []day{}, paging: links}
	for _, shown := range scans {
		r := tx.Peek(shown.ID)
		d := day{Summary: shown, Date: dateOf(r), Backlog: r.Subject.Late}
		if result := tx.Report(r.ID); result != nil && s.shows(r) {
			findings := slices.DeleteFunc(result.Findings, func(f rules.Finding) bool { return f.Severity == rules.Note })
			d.Scanned = true
			d.New = len(report.Faults(findings))
			d.Late = len(report.Faults(slices.DeleteFunc(findings, func(f rules.Finding) bool { return !f.Late })))
			d.Fixed = len(report.Faults(result.Fixed))
			d.Coverage = report.Coverage(result)
		}
		p.Days = append(p.Days, d)
	}
	return p
}

// dateOf returns the day that a scan's tag is named for, or else the day on which it was fetched.
func dateOf(scan *store.Review) string {
	date, err := time.Parse("next-20060102", cmp.Or(scan.Subject.New.Name, scan.Title))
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
// What idle time has found counts for the day at which it looked.
func (p nextPage) Bars() []bar {
	var bars []bar
	for _, d := range slices.Backward(p.Days) {
		n := slices.IndexFunc(bars, func(b bar) bool { return b.Sender == d.Sender && b.Date == d.Date && b.Scanned })
		if d.Backlog && n >= 0 {
			bars[n].New += d.New
		} else if !d.Backlog || d.Scanned {
			bars = slices.Insert(bars, 0, bar{day: d})
		}
	}
	tallest := 1
	for _, b := range bars {
		tallest = max(tallest, b.New, b.Fixed)
	}
	for n, b := range bars {
		bars[n].Up = 100 * b.New / tallest
		bars[n].Down = 100 * b.Fixed / tallest
	}
	return bars
}
