package service

import (
	"fmt"

	"kvet/bot/report"
	"kvet/bot/service/store"
)

// A Watched is where the work on a watched tree stands, whichever process does it.
type Watched struct {
	Name string `json:"name"`
	// Work is nil while no worker is at it.
	Work *Work `json:"work,omitempty"`
	// Backlog counts the files that the limits of its scans have left unchecked.
	Backlog int `json:"backlog"`
	// Unbuildable means that the build of the last day that was scanned breaks before any object.
	Unbuildable bool `json:"unbuildable,omitempty"`
	// Warmed is the last day of which every object was summarised.
	Warmed string `json:"warmed,omitempty"`
	// Problem is why its last chore failed. It is for the operator alone.
	Problem string `json:"problem,omitempty"`
}

// Work is a scan or a chore that is running.
type Work struct {
	// Kind is "scan", "backlog" or "warm".
	Kind string `json:"kind"`
	Day  string `json:"day"`
	store.Progress
}

func (w Work) String() string {
	what := "scanning"
	switch store.Chore(w.Kind) {
	case store.WorkOffBacklog:
		what = "working off the backlog at"
	case store.Warm:
		what = "summarising all of"
	}
	return fmt.Sprintf("%s %s: %s", what, w.Day, w.Progress)
}

// Waiting describes the backlog.
func (w Watched) Waiting() string {
	text := "no backlog"
	if w.Backlog > 0 {
		text = report.Count(w.Backlog, "file") + " in the backlog"
	}
	if w.Unbuildable {
		text += "; the changes since the last day that could be built wait for the next one that can"
	}
	return text
}

// WatchedTrees describes each of the configuration's.
func (s *Service) WatchedTrees(tx *store.Tx) []Watched {
	all := []Watched{}
	scans := tx.Scans().Queued()
	for _, watch := range s.config.Watches {
		idle := tx.Chores().Peek(watch.Name)
		backlog := tx.Backlogs().Outline(watch.Name)
		w := Watched{
			Name:        watch.Name,
			Backlog:     backlog.Files,
			Unbuildable: backlog.Unbuildable,
			Warmed:      idle.Warmed.Name,
			Problem:     idle.Problem,
		}
		// The progress of a worker whose lease has lapsed would never change.
		if idle.Holder != "" && idle.Due.After(s.Now()) {
			w.Work = &Work{Kind: string(idle.Chore), Day: idle.Day.Name, Progress: idle.Progress}
		}
		for _, r := range scans {
			if r.Sender == watch.Name && r.Started && r.Due.After(s.Now()) {
				w.Work = &Work{Kind: string(store.Scan), Day: r.Title, Progress: r.Subject.Progress}
			}
		}
		all = append(all, w)
	}
	return all
}

// lines is for the terminal.
func (w Watched) lines() []string {
	head := w.Name + ": " + w.Waiting()
	if w.Warmed != "" {
		head += "; all of " + w.Warmed + " is summarised"
	}
	lines := []string{head}
	if w.Work != nil {
		lines = append(lines, "  "+w.Work.String())
	}
	if w.Problem != "" {
		lines = append(lines, "  idle work has failed: "+w.Problem)
	}
	return lines
}
