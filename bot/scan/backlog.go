package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kvet/bot/compare"
	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/rules"
)

// workOff goes on to the backlog once the day is done, the oldest part first. Each part is compared with
// the commit since which it is unchecked, so that a fault is blamed on its own commit however late it is found.
func (s *run) workOff(ctx context.Context, day *part) error {
	next := report.Backlog{Reported: slices.Clone(s.Backlog.Reported)}
	next.Reported = append(next.Reported, faultNames(day.Findings)...)
	today := day.left
	switch {
	case day.unbuildable:
		next.Buildable = today.Since
	case s.Old.Hash == s.New.Hash:
		next.Buildable = s.Backlog.Buildable
	}
	tried := false
	for _, left := range s.Backlog.Left {
		since, err := s.New.Tree.Repo.Resolve(left.Since)
		if err != nil {
			drop(day, left, "is no longer in the repository")
			continue
		}
		if next.Buildable == "" && s.hasRoomForMore(tried) {
			tried = true
			late, err := s.compare(ctx, since, &left, next.Reported)
			if wouldRecur(err) {
				cause, _, _ := strings.Cut(err.Error(), "\n")
				drop(day, left, "cannot be compared with: "+strings.TrimSuffix(cause, ":"))
				continue
			}
			if err != nil {
				return err
			}
			day.addLate(late)
			next.Reported = append(next.Reported, faultNames(late.Findings)...)
			left = late.left
		}
		next.Left = addLeftover(next.Left, left)
	}
	next.Left = addLeftover(next.Left, today)
	slices.Sort(next.Reported)
	next.Reported = slices.Compact(next.Reported)
	if next.Empty() {
		next.Reported = nil
	}
	day.Scan.Backlog = next
	day.Scan.Waiting = next.Files()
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
		names = append(names, FaultNames(f)...)
	}
	return names
}

// addLeftover leaves out the files that are waiting for the same target since an earlier commit. Checking those covers both.
func addLeftover(all []report.Leftover, more report.Leftover) []report.Leftover {
	notWaiting := func(filesOf func(report.Leftover) []string) []string {
		var waiting []string
		for _, left := range all {
			waiting = append(waiting, filesOf(left)...)
		}
		waiting = plan.Distinct(waiting)
		return plan.Distinct(append(waiting, filesOf(more)...))[len(waiting):]
	}
	added := report.Leftover{Since: more.Since, Files: notWaiting(func(l report.Leftover) []string { return l.Files })}
	for variant := range more.Further {
		if files := notWaiting(func(l report.Leftover) []string { return l.Further[variant] }); len(files) > 0 {
			added.Add(variant, files...)
		}
	}
	if len(added.All()) == 0 {
		return all
	}
	return append(all, added)
}

// wouldRecur reports whether a failure lies in what was built. Such a part of the backlog would fail every later scan.
func wouldRecur(err error) bool {
	var broken *kbuild.BrokenError
	return errors.As(err, &broken) || errors.Is(err, sandbox.ErrLimit) || errors.Is(err, compare.ErrBadObject) || errors.Is(err, compare.ErrBug)
}

// drop lists a part of the backlog as unchecked. why is what is wrong with its start.
func drop(day *part, left report.Leftover, why string) {
	reason := fmt.Sprintf("left by an earlier scan, whose start %.12s %s", left.Since, why)
	for _, file := range left.All() {
		day.Unchecked = append(day.Unchecked, evidence.Unchecked{File: file, Reason: reason})
	}
	day.Scan.Dropped += len(left.All())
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

// addLate adds to a scan's report what a part of its backlog has brought.
func (p *part) addLate(late *part) {
	for _, f := range late.Findings {
		f.Late = true
		f.Since = late.left.Since
		p.Findings = append(p.Findings, f)
	}
	if p.Config == "" {
		p.Arch, p.Config, p.Compiler = late.Arch, late.Config, late.Compiler
		p.Arguments, p.DotConfig, p.Log = late.Arguments, late.DotConfig, late.Log
	}
	for _, t := range late.Further {
		if !slices.Contains(p.Targets(), t.Variant) {
			p.Further = append(p.Further, t)
		}
	}
	for _, c := range late.Checks {
		if !slices.ContainsFunc(p.Checks, func(known report.Check) bool { return known.Name == c.Name }) {
			p.Checks = append(p.Checks, c)
		}
	}
	order := targets.AllChecks()
	slices.SortFunc(p.Checks, func(a, b report.Check) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	p.Unchecked = append(p.Unchecked, late.Unchecked...)
	p.Sampled = append(p.Sampled, late.Sampled...)
	p.Objects += late.Objects
	p.Compiled += late.Compiled
}

// Outdated returns those of a day's findings that a later day no longer has, going by its report.
func Outdated(findings []rules.Finding, later *report.Report) []rules.Finding {
	fixed := faultNames(later.Fixed)
	return slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool {
		withdrawn := later.Scan != nil && slices.Contains(later.Scan.Withdrawn, f.ID)
		// An object that fails in a new way may or may not have its old error.
		replaced := f.IsCompileError() && slices.ContainsFunc(later.Findings, func(other rules.Finding) bool {
			return other.IsCompileError() && other.Object == f.Object && other.ID != f.ID
		})
		return !IsAmong(f, fixed) && !withdrawn && !replaced
	})
}

// AddEarlierRounds makes the report on one round of a backlog that of all so far. waiting is what the round began with.
func AddEarlierRounds(round, earlier *report.Report, waiting report.Backlog) {
	tried := map[string]bool{}
	for _, left := range waiting.Left {
		for _, file := range left.All() {
			tried[file] = true
		}
	}
	settled := slices.DeleteFunc(slices.Clone(earlier.Unchecked), func(u evidence.Unchecked) bool { return tried[u.File] })
	round.Unchecked = append(settled, round.Unchecked...)
	round.Findings = slices.Concat(earlier.Findings, round.Findings)
	round.Objects += earlier.Objects
	round.Compiled += earlier.Compiled
	round.Scan.Dropped += earlier.Scan.Dropped
	if round.Config == "" {
		round.Arch, round.Config, round.Compiler, round.Arguments = earlier.Arch, earlier.Config, earlier.Compiler, earlier.Arguments
	}
	for _, t := range earlier.Further {
		if !slices.Contains(round.Targets(), t.Variant) {
			round.Further = append(round.Further, t)
		}
	}
}
