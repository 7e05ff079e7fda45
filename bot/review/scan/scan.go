// Package scan finds what is new in one state of a tree such as linux-next, and names the commit, the
// tree and the merge that brought it. It compares trees and not history, so a rebase brings nothing new.
package scan

import (
	"cmp"
	"context"
	"time"

	"kvet/bot/review"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/rules"
)

// mostCommits is several merge windows' worth.
const mostCommits = 200_000

// A Scan compares two commits.
type Scan struct {
	Reviewer review.Reviewer
	Title    string
	Old, New *repo.Commit
	// Trusted is a commit that is known to be harmless, where Old may not be.
	Trusted *repo.Commit
	// Full builds every object of the configuration.
	Full bool
}

// Run does the scan.
func (s Scan) Run(ctx context.Context) (*review.Report, error) {
	if err := cmp.Or(kbuild.CheckTree(s.Old.Tree), kbuild.CheckTree(s.New.Tree)); err != nil {
		return nil, err
	}
	start, r := time.Now(), s.New.Tree.Repo
	commits, err := r.Between(s.Old, s.New, mostCommits)
	if err != nil {
		return nil, err
	}
	h := newHistory(s.Old, s.New, commits)
	acks, err := h.missingAcks()
	if err != nil {
		return nil, err
	}
	changes := s.Old.Tree.Diff(s.New.Tree)
	stats := &review.Scan{Head: s.New.Hash.String(), Commits: len(commits), GitSeconds: time.Since(start).Seconds()}
	blamed := 0
	report, err := s.Reviewer.Across(ctx, cmp.Or(s.Trusted, s.Old).Tree, s.Old.Tree, s.New.Tree, s.Full, func(span *review.Span, lead *review.Lead) error {
		defer func(start time.Time) { stats.BlameSeconds += time.Since(start).Seconds() }(time.Now())
		const mostBlamed = 200
		if blamed++; blamed > mostBlamed {
			lead.Unblamed = "there are too many findings to bisect them all"
			return nil
		}
		return (&bisection{h, ctx, span, lead}).blame()
	})
	if err != nil {
		return nil, cmp.Or(r.Err(), err)
	}
	report.Title, report.Scan = s.Title, stats
	report.Base = review.Base{Commit: s.Old.Hash.String(), Subject: s.Old.Title(), Why: "start of the range"}
	report.Findings, report.Fixed = append(report.Findings, acks...), append([]rules.Finding{}, report.Fixed...)
	if !s.Full {
		stats.Budget = cmp.Or(s.Reviewer.Budget, review.DefaultSpanBudget)
	}
	measureCoverage(report, changes)
	return report, r.Err()
}

func measureCoverage(r *review.Report, changes []repo.Change) {
	unchecked := map[string]bool{}
	for _, u := range r.Unchecked {
		unchecked[u.File] = true
	}
	for _, c := range changes {
		if review.Prose(c.Path) {
			continue
		}
		if r.Scan.Files++; !unchecked[c.Path] && !unchecked["."] {
			r.Scan.Covered++
		}
	}
}
