package targets

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"kvet/bot/compare"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/locate"
	"kvet/rules"
)

// A build without kCFI can only suspect that C calls a function which has no type. Where it does, a job of its own
// builds the same target with clang and kCFI, for those few objects. What that cannot clear is listed as unchecked.

// typesHeader is in every tree whose assembly can have kCFI types.
const typesHeader = "include/linux/cfi_types.h"

type suspect struct {
	rules.Suspect
	patch int
	file  string
	units []plan.Unit
}

func suspectCFI(patch int, r *compare.Result) []suspect {
	if r.After.Kernel.HasKCFI() || !r.After.Kernel.Tree.Lookup(typesHeader).IsFile() {
		return nil
	}
	var all []suspect
	for _, found := range rules.SuspectCFI(&r.Before.Program, &r.After.Program, removals(r)) {
		// What does not compile is listed as unchecked already.
		if slices.ContainsFunc(found.Objects, r.After.Failed) {
			continue
		}
		s := suspect{Suspect: found, patch: patch, file: r.After.Output(found.Objects[0]).Unit.Source}
		for _, object := range found.Objects {
			s.units = append(s.units, locate.UnitOf(r.After.Output(object).Unit))
		}
		all = append(all, s)
	}
	return all
}

// removals returns what the comparison takes out of each file that an object has read.
func removals(r *compare.Result) []rules.Removal {
	before, after := r.Before.Kernel.Tree, r.After.Kernel.Tree
	var all []rules.Removal
	for _, change := range before.Diff(after) {
		var removal rules.Removal
		for _, out := range r.Before.Readers(change.Path) {
			removal.Objects = append(removal.Objects, out.Unit.Object)
		}
		if len(removal.Objects) > 0 {
			removal.Lines = removedLines(before, after, change.Path)
			all = append(all, removal)
		}
	}
	return all
}

// removedLines returns those that the file has less often than before.
func removedLines(before, after git.Tree, file string) []string {
	count := map[string]int{}
	for line := range bytes.Lines(after.Read(file)) {
		count[string(line)]++
	}
	var removed []string
	for line := range bytes.Lines(before.Read(file)) {
		count[string(line)]--
		if count[string(line)] < 0 {
			removed = append(removed, string(line))
		}
	}
	return removed
}

// followWithKCFI makes the next job one for the suspects of a job, if that has any.
func (s *Schedule) followWithKCFI(ctx context.Context, leader *Job) {
	if len(leader.suspects) == 0 {
		return
	}
	withKCFI, err := leader.Target.WithKCFI(ctx)
	if err != nil {
		leader.leaveSuspects(leader.suspects, err.Error())
		return
	}
	s.queue = slices.Insert(s.queue, 0, &Job{target: s.newTarget(withKCFI, leader.variant), wanted: leader.wanted, leader: leader})
}

func (j *Job) suspectsOf(patch int) []suspect {
	return slices.DeleteFunc(slices.Clone(j.suspects), func(s suspect) bool { return s.patch != patch })
}

// narrowToSuspects gives a say only to the rule that they are for. The others have had theirs.
func (j *Job) narrowToSuspects(patch int, r compare.Request) compare.Request {
	r.Only = &locate.Scope{}
	r.Rules = []*rules.Rule{j.leader.suspects[0].Rule}
	r.Everything, r.Share = false, false
	r.Limits.Deadline = time.Time{}
	for _, s := range j.leader.suspectsOf(patch) {
		r.Watch = r.Watch.And(compare.Watch{Units: s.units})
	}
	return r
}

func (j *Job) noteUnanswered(patch int, r *compare.Result) {
	for _, s := range j.leader.suspectsOf(patch) {
		if why := j.whyUnanswered(s, r); why != "" {
			j.leader.leaveSuspects([]suspect{s}, why)
		}
	}
	for _, gap := range r.Evidence.Gaps {
		if rule := j.leader.suspects[0].Rule.Name; gap.Rule == rule {
			gap.Reason = "with kCFI, " + gap.Reason
			j.Leave(patch, gap)
		}
	}
}

func (j *Job) whyUnanswered(s suspect, r *compare.Result) string {
	switch {
	case r.Broken != nil:
		return whyBroken(r.Broken, j.schedule.span.Start)
	case !r.After.Kernel.HasKCFI():
		return "Kconfig does not allow that with " + j.Kbuild.Compiler()
	}
	for _, object := range s.Objects {
		out := r.After.Output(object)
		if out == nil {
			return "that configuration does not build " + object
		}
		if out.Failed() {
			_, _, message := rules.FirstError(out.Failure)
			return object + " does not compile that way: " + message
		}
	}
	return ""
}

func (j *Job) leaveSuspects(suspects []suspect, why string) {
	for _, s := range suspects {
		reason := fmt.Sprintf("it takes a build with kCFI to tell whether C can call %s through a pointer, and %.300s", s.Function, why)
		j.schedule.lines.Note(s.patch, plan.Gap{File: s.file, Reason: reason, Rule: s.Rule.Name})
	}
}

// Reports tells the findings that count from those that a follower has only because its objects do not compile.
func (j *Job) Reports(f rules.Finding) bool {
	return j.leader == nil || rules.Of(f) == j.leader.suspects[0].Rule
}
