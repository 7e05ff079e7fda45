// Package scan finds what is new in one state of a tree such as linux-next, and names the commit, the
// tree and the merge that brought it. It compares trees and not history, so a rebase brings nothing new.
package scan

import (
	"cmp"
	"context"
	"time"

	"kvet/bot/review"
	"kvet/bot/review/evidence"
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
	// Contacts are told of the faults that come through a tree, by its name.
	Contacts map[string][]string
}

// Run does the scan.
func (s Scan) Run(ctx context.Context) (*review.Report, error) {
	if err := cmp.Or(kbuild.CheckTree(s.Old.Tree), kbuild.CheckTree(s.New.Tree)); err != nil {
		return nil, err
	}
	start := time.Now()
	r := s.New.Tree.Repo
	commits, err := r.Between(s.Old, s.New, mostCommits)
	if err != nil {
		return nil, err
	}
	h := newHistory(s, commits)
	acks, err := h.missingAcks()
	if err != nil {
		return nil, err
	}
	stats := &review.Scan{Head: s.New.Hash.String(), Commits: len(commits), GitSeconds: time.Since(start).Seconds()}
	blamed := 0
	ends := review.Ends{Old: s.Old.Tree, New: s.New.Tree, Trusted: cmp.Or(s.Trusted, s.Old).Tree, Full: s.Full}
	report, err := s.Reviewer.Across(ctx, ends, func(span *review.Span, lead *review.Lead) error {
		defer func(start time.Time) { stats.BlameSeconds += time.Since(start).Seconds() }(time.Now())
		const mostBlamed = 200
		blamed++
		if blamed > mostBlamed {
			lead.Unblamed = "there are too many findings to bisect them all"
			return nil
		}
		return (&bisection{h, ctx, span, lead}).blame()
	})
	if err != nil {
		return nil, cmp.Or(r.Err(), err)
	}
	report.Title = s.Title
	report.Scan = stats
	report.Base = review.Base{Commit: s.Old.Hash.String(), Subject: s.Old.Title(), Why: "start of the range"}
	report.Findings = append(report.Findings, acks...)
	report.Fixed = append([]rules.Finding{}, report.Fixed...) // in JSON an empty list, and not absent
	if !s.Full {
		stats.Budget = cmp.Or(s.Reviewer.Budget, review.DefaultSpanBudget)
	}
	measureCoverage(report)
	return report, r.Err()
}

// measureCoverage counts the changed files that are not documentation, and those with nothing unchecked.
func measureCoverage(r *review.Report) {
	covered := map[string]bool{}
	for _, record := range r.Evidence {
		if !evidence.Prose(record.File) {
			covered[record.File] = true
		}
	}
	r.Scan.Files = len(covered)
	for _, u := range r.Unchecked {
		delete(covered, u.File)
	}
	r.Scan.Covered = len(covered)
}
