package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/review"
	"kvet/rules"
)

// workOff goes on to the backlog once the day is done, the oldest part first. Each part is compared with
// the commit since which it is unchecked, so that a fault is blamed on its own commit however late it is found.
func (s *run) workOff(ctx context.Context, report *review.Report) error {
	next := review.Backlog{Reported: slices.Clone(s.Backlog.Reported)}
	next.Reported = append(next.Reported, faultNames(report.Findings)...)
	today := review.Leftover{Since: s.start.Hash.String(), Files: report.Left}
	switch {
	case report.Unbuildable:
		next.Buildable = today.Since
	case s.Old.Hash == s.New.Hash:
		next.Buildable = s.Backlog.Buildable
	}
	tried := false
	for _, left := range s.Backlog.Left {
		since, err := s.New.Tree.Repo.Resolve(left.Since)
		if err != nil {
			drop(report, left, "is no longer in the repository")
			continue
		}
		if next.Buildable == "" && s.hasRoomForMore(tried) {
			tried = true
			late, err := s.compare(ctx, since, left.Files, next.Reported)
			if wouldRecur(err) {
				cause, _, _ := strings.Cut(err.Error(), "\n")
				drop(report, left, "cannot be compared with: "+strings.TrimSuffix(cause, ":"))
				continue
			}
			if err != nil {
				return err
			}
			report.AddLate(late, left.Since)
			next.Reported = append(next.Reported, faultNames(late.Findings)...)
			left.Files = late.Left
		}
		next.Left = addLeftover(next.Left, left)
	}
	next.Left = addLeftover(next.Left, today)
	slices.Sort(next.Reported)
	next.Reported = slices.Compact(next.Reported)
	if next.Empty() {
		next.Reported = nil
	}
	report.Scan.Backlog = next
	report.Scan.Waiting = next.Files()
	return nil
}

// hasRoomForMore reports whether the limits allow one more part of the backlog. A count allows one part.
func (s *run) hasRoomForMore(triedOne bool) bool {
	onlyBacklog := s.Old.Hash == s.New.Hash
	if s.Time == 0 || onlyBacklog && !triedOne {
		return !triedOne
	}
	return time.Since(s.begun) < s.Time*8/10
}

func faultNames(findings []rules.Finding) []string {
	var names []string
	for _, f := range findings {
		names = append(names, review.FaultNames(f)...)
	}
	return names
}

// addLeftover leaves out the sources that are waiting since an earlier commit. Checking those covers both.
func addLeftover(all []review.Leftover, more review.Leftover) []review.Leftover {
	waiting := map[string]bool{}
	for _, left := range all {
		for _, file := range left.Files {
			waiting[file] = true
		}
	}
	more.Files = slices.DeleteFunc(slices.Clone(more.Files), func(file string) bool {
		known := waiting[file]
		waiting[file] = true
		return known
	})
	if len(more.Files) == 0 {
		return all
	}
	return append(all, more)
}

// wouldRecur reports whether a failure lies in what was built. Such a part of the backlog would fail every later scan.
func wouldRecur(err error) bool {
	var broken *kbuild.BrokenError
	return errors.As(err, &broken) || errors.Is(err, sandbox.ErrLimit) || errors.Is(err, review.ErrBadObject) || errors.Is(err, review.ErrBug)
}

// drop lists a part of the backlog as unchecked. why is what is wrong with its start.
func drop(report *review.Report, left review.Leftover, why string) {
	reason := fmt.Sprintf("left by an earlier scan, whose start %.12s %s", left.Since, why)
	for _, file := range left.Files {
		report.Unchecked = append(report.Unchecked, review.Unchecked{File: file, Reason: reason})
	}
	report.Scan.Dropped += len(left.Files)
}
