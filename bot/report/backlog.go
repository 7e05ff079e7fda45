package report

import (
	"maps"
	"slices"

	"kvet/bot/compare/plan"
)

// A Backlog is what the limits of earlier scans have left out. Later scans and idle time work it off.
type Backlog struct {
	// Left has the oldest first.
	Left []Leftover `json:"left,omitempty"`
	// Reported names the faults that have been reported since the oldest was left. Comparing with that
	// state shows them again.
	Reported []string `json:"reported,omitempty"`
	// Buildable is set if the build of the latest tree broke before any object, so that nothing of it was
	// checked. It is the last commit that could be built, and the next scan starts from there.
	Buildable string `json:"buildable,omitempty"`
}

// Empty reports whether there is nothing to hand on.
func (b Backlog) Empty() bool { return len(b.Left) == 0 && b.Buildable == "" }

// A Leftover is some files that have not been checked since a commit.
type Leftover struct {
	Since string `json:"since"`
	// Files wait for the user's own targets, and for any configuration that those call for.
	Files []string `json:"files"`
	// Further has those that wait for a further target, by its variant.
	Further map[string][]string `json:"further,omitempty"`
}

// Add takes files for a further target, or with "" for the user's own.
func (l *Leftover) Add(variant string, files ...string) {
	switch {
	case len(files) == 0:
	case variant == "":
		l.Files = append(l.Files, files...)
	case l.Further == nil:
		l.Further = map[string][]string{variant: files}
	default:
		l.Further[variant] = append(l.Further[variant], files...)
	}
}

// All returns the files that wait for any target.
func (l Leftover) All() []string {
	all := slices.Clone(l.Files)
	for _, variant := range slices.Sorted(maps.Keys(l.Further)) {
		all = append(all, l.Further[variant]...)
	}
	return plan.Distinct(all)
}

// Files counts those that are waiting.
func (b Backlog) Files() int {
	var all []string
	for _, left := range b.Left {
		all = append(all, left.All()...)
	}
	return len(plan.Distinct(all))
}
