package review

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/panics"

	"kvet/bot/kbuild"
	"kvet/rules"
)

// ErrBug is wrapped by the error for a review in which kvet's own code panicked.
var ErrBug = errors.New("the review failed through a bug in kvet")

// eachTarget merges the reports of all targets. A finding counts once, and a line is unchecked only if it
// is so in each.
func (rv Reviewer) eachTarget(run func(kbuild.Target) (*Report, error)) (*Report, error) {
	var merged *Report
	for _, target := range rv.Targets {
		var r *Report
		err := catchingBugs(func() (err error) {
			r, err = run(target)
			return err
		})
		if err != nil {
			return nil, inTarget(target, err)
		}
		if len(rv.Targets) > 1 {
			r.limitFixes()
		}
		if merged == nil {
			merged = r
		} else {
			merged.merge(r, target.Name)
		}
	}
	if merged == nil {
		return nil, errNoTarget
	}
	merged.readEvidence()
	return merged, nil
}

var errNoTarget = errors.New("there is no target to build for")

// catchingBugs makes a panic, in a rule or anywhere else, fail this one review.
func catchingBugs(run func() error) error {
	var err error
	if panicked := panics.Try(func() { err = run() }); panicked != nil {
		return fmt.Errorf("%w: %w", ErrBug, panicked.AsError())
	}
	return err
}

func (r *Report) readEvidence() {
	r.Evidence = r.lines.Records()
	r.Unchecked = append(r.lines.Unchecked(), r.unsettled...)
}

// limitFixes says of each fix that the other targets were not rebuilt with it.
func (r *Report) limitFixes() {
	for n := range r.Findings {
		if f := &r.Findings[n]; f.Fix != "" {
			f.FixNote = strings.TrimSpace(f.FixNote + " Of the profiles, only " + r.Target() + " was rebuilt.")
		}
	}
}

func hasID(findings []rules.Finding, id string) bool {
	return slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.ID == id })
}

func (r *Report) merge(other *Report, profile string) {
	if len(r.Findings) == 0 && len(other.Findings) > 0 {
		r.Arguments = other.Arguments
	}
	for _, f := range other.Findings {
		if !hasID(r.Findings, f.ID) {
			f.Profile = profile
			r.Findings = append(r.Findings, f)
		}
	}
	for _, f := range other.Fixed {
		if !hasID(r.Fixed, f.ID) {
			r.Fixed = append(r.Fixed, f)
		}
	}
	r.lines.Merge(other.lines)
	if other.Config != "" {
		r.Config += fmt.Sprintf("; profile %s: %s", profile, other.Config)
	}
	if other.Compiler != r.Compiler {
		r.Compiler += "; " + other.Compiler
	}
	for _, setting := range other.Unapplied {
		if !slices.Contains(r.Unapplied, setting) {
			r.Unapplied = append(r.Unapplied, setting)
		}
	}
	for _, u := range other.unsettled {
		r.leaveUnsettled(u)
	}
	r.Left = append(r.Left, other.Left...)
	r.Unbuildable = r.Unbuildable || other.Unbuildable
	r.Log += other.Log
	r.Objects += other.Objects
	r.Compiled += other.Compiled
}
