// Package scan finds what is new in one state of a tree such as linux-next, and names the commit, the
// tree and the merge that brought it. It compares trees and not history, so a rebase brings nothing new.
package scan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review"
	"kvet/rules"
)

// mostCommits is several merge windows' worth.
const mostCommits = 200_000

// A Scan compares two commits.
type Scan struct {
	Reviewer review.Reviewer
	Title    string
	Old, New *git.Commit
	// Trusted is a commit that is known to be harmless, where Old may not be.
	Trusted *git.Commit
	// Full builds every object of the configuration.
	Full bool
	// Time, if set, is about how long to go on compiling.
	Time time.Duration
	// Backlog is what earlier scans have left. If Old is New, that is all there is to do.
	Backlog review.Backlog
	// Contacts are told of the faults that come through a tree, by its name.
	Contacts map[string][]string
}

// A run is a scan under way.
type run struct {
	Scan
	// start is Old, or the last commit before it that could be built.
	start  *git.Commit
	begun  time.Time
	stats  *review.Scan
	blamed int
}

// Run does the scan.
func (s Scan) Run(ctx context.Context) (*review.Report, error) {
	if err := cmp.Or(kbuild.CheckTree(s.Old.Tree), kbuild.CheckTree(s.New.Tree)); err != nil {
		return nil, err
	}
	r := &run{Scan: s, start: s.Old, begun: time.Now(), stats: &review.Scan{Head: s.New.Hash.String(), Full: s.Full}}
	if !s.Full {
		r.stats.Budget = s.Reviewer.Budget
	}
	why := "start of the range"
	var reported []string
	if s.Backlog.Buildable != "" && s.Old.Hash != s.New.Hash {
		// If the repository has lost it, the scan fails as it would with no backlog, and says why.
		if buildable, err := s.New.Tree.Repo.Resolve(s.Backlog.Buildable); err == nil {
			r.start = buildable
			reported = s.Backlog.Reported
			why = "the last commit that could be built"
		}
	}
	report, err := r.compare(ctx, r.start, nil, reported)
	if err != nil {
		return nil, err
	}
	report.Title = s.Title
	report.Scan = r.stats
	report.Base = review.Base{Commit: r.start.Hash.String(), Subject: r.start.Title(), Why: why}
	report.Fixed = append([]rules.Finding{}, report.Fixed...) // in JSON an empty list, and not absent
	measureCoverage(report)
	if err := r.workOff(ctx, report); err != nil {
		return nil, err
	}
	return report, s.New.Tree.Repo.Err()
}

// compare finds and blames what is new since a commit: in the whole tree, or in some files of the backlog.
func (s *run) compare(ctx context.Context, since *git.Commit, only, reported []string) (*review.Report, error) {
	start := time.Now()
	r := s.New.Tree.Repo
	commits, err := r.Between(since, s.New, mostCommits)
	if err != nil {
		return nil, err
	}
	span := s.Scan
	span.Old = since
	h := newHistory(span, commits)
	ends := review.Ends{Old: since, New: s.New, Trusted: cmp.Or(s.Trusted, s.start), Only: only, Reported: reported}
	var acks []rules.Finding
	if only == nil {
		ends.Full = s.Full
		s.stats.Commits = len(commits)
		acks, err = h.missingAcks()
		if err != nil {
			return nil, err
		}
		acks = slices.DeleteFunc(acks, func(f rules.Finding) bool { return review.IsAmong(f, reported) })
	}
	s.stats.GitSeconds += time.Since(start).Seconds()
	if s.Time > 0 && !ends.Full {
		ends.Time = max(s.Time-time.Since(s.begun), time.Nanosecond)
	}
	report, err := s.Reviewer.Across(ctx, ends, func(span *review.Span, lead *review.Lead) error {
		return s.blame(&bisection{h, ctx, span, lead})
	})
	if err != nil {
		return nil, cmp.Or(r.Err(), err)
	}
	report.Findings = append(report.Findings, acks...)
	return report, nil
}

func (s *run) blame(b *bisection) error {
	defer func(start time.Time) { s.stats.BlameSeconds += time.Since(start).Seconds() }(time.Now())
	const mostBlamed = 200
	s.blamed++
	if s.blamed > mostBlamed {
		b.lead.Unblamed = "there are too many findings to bisect them all"
		return nil
	}
	return b.blame()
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
