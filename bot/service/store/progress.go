package store

import (
	"time"

	"kvet/bot/review"
)

// Progress is how far a scan or a chore had got at its worker's last heartbeat.
type Progress struct {
	Stage string `json:"stage"`
	Done  int    `json:"done"`
	Total int    `json:"total"`
	// SecondsLeft is 0 if there is no estimate.
	SecondsLeft int `json:"seconds_left,omitempty"`
}

// ProgressOf converts a reviewer's progress.
func ProgressOf(p review.Progress) Progress {
	return Progress{Stage: p.Stage, Done: p.Done, Total: p.Total, SecondsLeft: int(p.Left.Seconds())}
}

func (p Progress) String() string {
	if p.Stage == "" {
		return "starting"
	}
	left := time.Duration(p.SecondsLeft) * time.Second
	return review.Progress{Stage: p.Stage, Done: p.Done, Total: p.Total, Left: left}.String()
}
