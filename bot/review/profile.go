package review

import (
	"context"
	"fmt"
	"slices"

	"kvet/bot/review/kbuild"
	"kvet/rules"
)

// A Profile is a named configuration and toolchain. What it leaves out is as in the reviewer.
type Profile struct {
	Name    string
	Kconfig []string
	Make    []string
}

func (rv Reviewer) with(p Profile) Reviewer {
	if p.Kconfig != nil {
		rv.Build.Kconfig = p.Kconfig
	}
	rv.Build.Make = slices.Concat(rv.Build.Make, p.Make)
	return rv
}

// CheckTools says what is wrong with the toolchains and configurations, if anything is.
func (rv Reviewer) CheckTools(ctx context.Context) error {
	_, err := rv.eachProfile(func(one Reviewer) (*Report, error) { return &Report{}, kbuild.CheckTools(ctx, one.Build) })
	return err
}

// eachProfile merges the reports of all profiles. A finding counts once, and a file is unchecked only
// if it is so in each.
func (rv Reviewer) eachProfile(run func(Reviewer) (*Report, error)) (*Report, error) {
	if len(rv.Profiles) == 0 {
		return run(rv)
	}
	var merged *Report
	for _, p := range rv.Profiles {
		r, err := run(rv.with(p))
		if err != nil {
			return nil, fmt.Errorf("profile %s: %w", p.Name, err)
		}
		if merged == nil {
			merged = r
			continue
		}
		merged.merge(r, p.Name)
	}
	return merged, nil
}

func (r *Report) merge(other *Report, profile string) {
	if len(r.Findings) == 0 && len(other.Findings) > 0 {
		r.Arguments = other.Arguments
	}
	for _, f := range other.Findings {
		if !slices.ContainsFunc(r.Findings, func(old rules.Finding) bool { return old.ID == f.ID }) {
			f.Profile = profile
			r.Findings = append(r.Findings, f)
		}
	}
	for _, f := range other.Fixed {
		if !slices.ContainsFunc(r.Fixed, func(old rules.Finding) bool { return old.ID == f.ID }) {
			r.Fixed = append(r.Fixed, f)
		}
	}
	unchecked := map[string]bool{}
	for _, u := range other.Unchecked {
		unchecked[u.File] = true
	}
	r.Unchecked = slices.DeleteFunc(r.Unchecked, func(u Unchecked) bool { return !unchecked[u.File] })
	if other.Config != "" {
		r.Config += fmt.Sprintf("; profile %s: %s", profile, other.Config)
	}
	if other.Compiler != r.Compiler {
		r.Compiler += "; " + other.Compiler
	}
	r.Log += other.Log
	r.Objects, r.Compiled = r.Objects+other.Objects, r.Compiled+other.Compiled
}
