package review

import (
	"fmt"
	"slices"

	"kvet/rules"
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
	Since string   `json:"since"`
	Files []string `json:"files"`
}

// Files counts those that are waiting.
func (b Backlog) Files() int {
	count := 0
	for _, left := range b.Left {
		count += len(left.Files)
	}
	return count
}

// FaultNames returns what a Backlog remembers of a finding. Another that shares any of them is the same
// fault, seen in another object or on another day.
func FaultNames(f rules.Finding) []string {
	if rules.Of(f).Scope().InSource() {
		return []string{fmt.Sprintf("%s %q %q %q", f.Rule, f.File, f.Source, f.Message)}
	}
	names := []string{fmt.Sprintf("%q", f.Identity())}
	if f.Target != "" {
		f.Blame = rules.Blame{}
		f.ID = names[0]
		names = append(names, f.Fault())
	}
	return names
}

// IsAmong reports whether a finding has one of these fault names.
func IsAmong(f rules.Finding, reported []string) bool {
	return slices.ContainsFunc(FaultNames(f), func(name string) bool { return slices.Contains(reported, name) })
}

// AddLate adds to a scan's report what a part of its backlog has brought.
func (r *Report) AddLate(late *Report, since string) {
	for _, f := range late.Findings {
		f.Late = true
		f.Since = since
		r.Findings = append(r.Findings, f)
	}
	if r.Config == "" {
		r.Arch, r.Config, r.Compiler = late.Arch, late.Config, late.Compiler
		r.Arguments, r.DotConfig, r.Log = late.Arguments, late.DotConfig, late.Log
	}
	r.Unchecked = append(r.Unchecked, late.Unchecked...)
	r.Objects += late.Objects
	r.Compiled += late.Compiled
}
