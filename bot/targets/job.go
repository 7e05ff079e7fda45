package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kvet/bot/compare"
	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/targets/reach"
	"kvet/rules"
)

// A Job is one target, and the part of the change that it is built for. A driver takes it through Compare for each
// patch, sets its findings, and finishes it.
type Job struct {
	*target
	// Findings are those that the change brings. Fixed and Kept are the old ones, in a scan.
	Findings, Fixed, Kept []rules.Finding

	schedule *Schedule
	// wanted is the variant of a further target.
	wanted kbuild.Variant
	// scope is nil for the whole change.
	scope *locate.Scope
	lines *evidence.Ledger
	// later are the files that its limits have left.
	later []string
	calls []reach.Call
	// why completes "built for", for a further target.
	why []string
	// only, if set, is the one rule that has a say.
	only *rules.Rule

	// These are set for a small configuration. sourceOf has that of each object with a finding.
	small    *reach.Small
	finder   *reach.Finder
	sourceOf map[string]string

	// suspects are the functions that only a build with kCFI can clear. The job that does is the follower of this one.
	suspects []suspect
	leader   *Job
}

// IsOwn reports whether it is for one of the user's own targets, or for that with kCFI.
func (j *Job) IsOwn() bool { return j.wanted.Arch == nil && !j.runsChecker() }

// Title names it in a word or three.
func (j *Job) Title() string {
	switch {
	case j.runsChecker():
		return j.scope.Checker.Title
	case j.small != nil:
		return "a small " + j.Target.Arch.Name + " configuration"
	}
	return j.Target.Arch.Name
}

// isUsual reports whether it is for the user's own configuration, be that on another architecture.
func (j *Job) isUsual() bool { return !j.wanted.Minimal && len(j.wanted.Settings) == 0 }

func (j *Job) runsChecker() bool { return j.scope != nil && j.scope.Checker != nil }

// IsFollower reports whether it only settles what the job before has left open.
func (j *Job) IsFollower() bool { return j.leader != nil }

// HasFollower reports whether the next job builds the same target with kCFI. It comes after Finish.
func (j *Job) HasFollower() bool { return len(j.schedule.queue) > 0 && j.schedule.queue[0].leader == j }

func (j *Job) has(file string) bool {
	if j.scope == nil {
		return true
	}
	_, hasSources := j.scope.Sources[file]
	return hasSources || slices.Contains(j.scope.Files, file)
}

// start reports false for a job that has nothing to do, or that cannot be built. Its files then have the reason.
func (j *Job) start(ctx context.Context) bool {
	s := j.schedule
	switch {
	case j.leader != nil:
		return true
	case j.IsOwn():
	case len(j.scope.Files)+len(j.scope.Sources) == 0:
		return false
	case s.isOutOfTime() && slices.ContainsFunc(s.targets, func(t *target) bool { return t.latest != nil }):
		j.leave("the time budget ran out")
		s.left.Add(j.wanted.String(), j.files()...)
		return false
	case j.runsChecker():
		return true
	default:
		var err error
		if j.target, err = s.open(ctx, j.wanted); err != nil {
			j.leave(err.Error())
			return false
		}
		j.target.why = plan.Distinct(append(j.target.why, j.why...))
	}
	j.lines = s.lines
	if len(s.done) > 0 {
		j.lines = s.lines.Further(j.Target.Arch, j.has)
	}
	return true
}

// files returns those that a later scan would have to build for a further target.
func (j *Job) files() []string {
	if j.runsChecker() {
		return slices.Sorted(maps.Keys(j.scope.Sources))
	}
	files := slices.Clone(j.scope.Files)
	for _, file := range slices.Sorted(maps.Keys(j.scope.Sources)) {
		files = append(files, j.scope.Sources[file]...)
	}
	return files
}

// Narrow returns the request with the job's limits, for its part of the change.
func (j *Job) Narrow(patch int, r compare.Request) compare.Request {
	r.Limits = j.schedule.span.Limits
	r.Everything = r.Everything && j.IsOwn()
	r.Share = r.Share && !j.runsChecker()
	if j.only != nil {
		r.Rules = []*rules.Rule{j.only}
	}
	switch {
	case j.leader != nil:
		return j.narrowToSuspects(patch, r)
	case j.scope == nil || j.schedule.span.Only != nil:
		r.Only = j.scope
		return r
	}
	r.Only = &locate.Scope{Sources: map[string][]string{}, Configured: j.scope.Configured, Checker: j.scope.Checker}
	buildChanged := false
	changes := r.Before.Diff(r.After)
	for _, c := range changes {
		buildChanged = buildChanged || kbuild.IsMakefile(c.Path) || kbuild.IsKconfig(c.Path)
		if slices.Contains(j.scope.Files, c.Path) {
			r.Only.Files = append(r.Only.Files, c.Path)
		} else if j.has(c.Path) {
			r.Only.Sources[c.Path] = j.scope.Sources[c.Path]
		}
	}
	// A new file may be an old one under another name, with that one's faults.
	if !j.runsChecker() && slices.ContainsFunc(changes, func(c git.Change) bool { return !c.Old.Exists() && r.Only.Sources[c.Path] != nil }) {
		for _, c := range changes {
			if !c.New.Exists() && kbuild.IsCode(c.Path) && !kbuild.IsHeader(c.Path) {
				r.Only.Sources[c.Path] = []string{c.Path}
			}
		}
	}
	// A file that an earlier patch added may be built only now.
	for file, sources := range j.scope.Sources {
		if buildChanged && !j.runsChecker() && j.lines.AwaitsBuild(file) {
			r.Only.Sources[file] = sources
		}
	}
	return r
}

// Compare does one patch, which applies to start, and records the evidence. A scan has patch 0 alone.
func (j *Job) Compare(ctx context.Context, patch int, start git.Tree, r compare.Request) (*compare.Result, error) {
	result, err := j.Builder.Compare(ctx, j.Narrow(patch, r))
	if err != nil {
		return nil, err
	}
	if j.runsChecker() {
		j.noteRead(patch, result)
		return result, nil
	}
	if result.After != nil {
		j.record(result.After)
	}
	if !j.IsOwn() {
		if err := j.explain(ctx, result); err != nil {
			return nil, err
		}
	}
	if j.leader != nil {
		j.noteUnanswered(patch, result)
		return result, nil
	}
	j.lines.Open(patch, start, r.After)
	if result.Broken != nil {
		j.lines.Leave(patch, "not compiled, as the build breaks before it")
	}
	if result.After == nil {
		return result, nil
	}
	for _, gap := range result.Evidence.Gaps {
		j.later = append(j.later, gap.Later...)
	}
	j.noteChosen(result)
	if j.small == nil && j.only == nil { // which build what another job has
		j.suspects = append(j.suspects, suspectCFI(patch, result)...)
	}
	return result, j.lines.Settle(ctx, patch, result.Evidence)
}

// noteChosen takes what later jobs go by from the objects that were built for each changed file.
func (j *Job) noteChosen(r *compare.Result) {
	s := j.schedule
	chosenFor := map[string]string{}
	for _, change := range r.Before.Kernel.Tree.Diff(r.After.Kernel.Tree) {
		for _, object := range r.Evidence.ChosenFor(change.Path) {
			j.noteBuilt(r, change.Path, object)
			if chosenFor[object] == "" && r.After.Compiled(object) {
				j.calls = append(j.calls, newCalls(r, object, change.Path)...)
			}
			chosenFor[object] = cmp.Or(chosenFor[object], change.Path)
		}
		if j.IsOwn() {
			s.noteNoinstr(r, change.Path)
		}
	}
	if j.isUsual() && !s.settings.Quick {
		s.losses = append(s.losses, losses(r, chosenFor)...)
	}
	for _, sample := range r.Samples {
		if !slices.ContainsFunc(s.sampled, func(known locate.Sample) bool { return known.File == sample.File }) {
			s.sampled = append(s.sampled, sample)
		}
	}
}

func (j *Job) noteBuilt(r *compare.Result, file, object string) {
	s := j.schedule
	out := cmp.Or(r.After.Output(object), r.Before.Output(object))
	if out == nil {
		return
	}
	built := s.built[file]
	built.target = cmp.Or(built.target, j.target)
	if built.target == j.target && !out.Failed() && !out.Unit.IsHeaderTest() && !out.Unit.IsScript() {
		built.sources = append(built.sources, out.Unit.Source)
	}
	if out.Failed() {
		built.failed = append(built.failed, object)
	}
	if j.isUsual() && !slices.Contains(built.usual, j.Target.Arch) {
		built.usual = append(built.usual, j.Target.Arch)
	}
	built.beyondX86 = built.beyondX86 || j.Target.Arch.Dir != kbuild.DefaultArch.Dir
	if strings.Contains(j.Kbuild.Compiler(), "clang") {
		built.byClang = true
		s.noteCheck(rules.Clang, "")
	}
	if r.After.Kernel.HasExtraWarnings() && strings.HasSuffix(out.Unit.Source, ".c") {
		s.noteCheck(rules.ExtraWarnings, "")
	}
	s.built[file] = built
}

// Leave lists a file as unchecked.
func (j *Job) Leave(patch int, gap plan.Gap) { cmp.Or(j.lines, j.schedule.lines).Note(patch, gap) }

// Finish takes the job's error, if any, and returns that which fails the review. A further target that the tree or
// the toolchain does not allow only leaves a reason. It adds nothing else, as a later patch might have repaired
// what it has found until then.
func (j *Job) Finish(ctx context.Context, err error) error {
	s := j.schedule
	var broken *kbuild.BrokenError
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return err
	case j.IsOwn() && j.leader == nil:
		return inTarget(j.Target, err)
	case errors.As(err, &broken):
		j.unbuildable = j.latest == nil
		j.leave(whyBroken(broken, s.span.Start))
		return nil
	case errors.Is(err, kbuild.ErrCompilerBug):
		j.leave(err.Error())
		return nil
	case j.Kbuild == nil && j.Target.Check(ctx) != nil:
		j.leave(err.Error())
		return nil //nolint:nilerr // the toolchain's fault is a reason
	default:
		return fmt.Errorf("building for %s: %w", j.Target.Arch.Name, err)
	}
	s.done = append(s.done, j)
	if j.runsChecker() {
		s.left.Add("", j.later...)
	}
	if j.leader != nil || j.Kbuild == nil || j.runsChecker() {
		return nil
	}
	if j.lines == s.lines {
		j.lines.NameTarget(j.name())
	} else {
		s.lines.Adopt(j.lines, j.name())
	}
	isCompiled := func(r evidence.Record) bool { return r.State == evidence.IsCompiled }
	j.hasEvidence = j.hasEvidence || !j.IsOwn() && slices.ContainsFunc(j.lines.Records(), isCompiled)
	s.left.Add(j.wanted.String(), j.later...)
	s.addCalls(j.calls)
	j.noteUnmet()
	s.followWithKCFI(ctx, j)
	return nil
}

func whyBroken(broken *kbuild.BrokenError, base git.Tree) string {
	_, _, message := rules.FirstError(broken.Log)
	if broken.Tree == base {
		return "on the base, " + broken.Stage + " fails: " + message
	}
	return broken.Stage + " fails: " + message
}

// leave says of each file of the job why it was not built.
func (j *Job) leave(why string) {
	why, _, _ = strings.Cut(why, "\n")
	if j.leader != nil {
		j.leader.leaveSuspects(j.leader.suspects, why)
		return
	}
	lines := j.schedule.lines
	if c := j.scope.Checker; c != nil {
		for _, file := range j.files() {
			if reason := "not read by " + c.Title + ", as " + why; !lines.Unread(c, file, reason) {
				lines.Note(lines.PatchesOf(file)[0], plan.Gap{File: file, Reason: reason, Rule: rules.RuleOfCheck(c.Name).Name})
			}
		}
		return
	}
	reason := fmt.Sprintf("not compiled for %s: %.300s", j.wanted, why)
	if j.schedule.span.Only != nil { // the ledger of a backlog may have no lines of these
		for _, file := range j.files() {
			lines.Note(0, plan.Gap{File: file, Reason: reason})
		}
	}
	explained := map[string]bool{}
	for _, u := range lines.Unbuilt() {
		if j.has(u.File) {
			lines.Explain(u, reason)
			explained[u.File] = true
		}
	}
	for _, file := range lines.CodeFiles() {
		for _, patch := range lines.PatchesOf(file) {
			if j.has(file) && !explained[file] {
				lines.Note(patch, plan.Gap{File: file, Reason: reason})
			}
		}
	}
}
