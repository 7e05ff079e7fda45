package review

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// DefaultHeaderUsers is the number of objects that a scan with no limit compiles for what changed in headers.
const DefaultHeaderUsers = 500

// mostBroughtIn bounds what the rules may ask for beside one group of suspects, as all of it is in memory at once.
var mostBroughtIn = 256

// largeDay is the number of changed files from which a scan's memory matters more than its own CPU time.
const largeDay = 1000

// Ends are two commits that may be thousands apart.
type Ends struct {
	Old, New *git.Commit
	// Trusted is a commit that is known to be harmless. See kbuild.Builder.
	Trusted *git.Commit
	// Full builds every object of the configuration.
	Full bool
	// Time, if set, is how long to go on compiling.
	Time time.Duration
	// Only, if set, are the files that an earlier scan has left, and Reported the faults that have been
	// told since. See Backlog.
	Only, Reported []string
}

// scanLimits are those of the sweep.
func (rv Reviewer) scanLimits(ends Ends) plan.Limits {
	// A day has the references of hundreds of patches, and nobody waits for it.
	limits := plan.Limits{
		Sources:    plan.Unlimited,
		Users:      DefaultHeaderUsers,
		Includers:  plan.Unlimited,
		Dirs:       plan.Unlimited,
		Symbols:    plan.Unlimited,
		SearchTime: 240 * rv.searchTime(),
	}
	switch half := (rv.Budget + 1) / 2; {
	case ends.Full:
	case rv.Budget > 0:
		limits = plan.Limits{Sources: rv.Budget, Users: half, Includers: half, Dirs: plan.UsualDirs, Symbols: rv.Budget, SearchTime: 10 * rv.searchTime()}
	case ends.Time > 0:
		limits.Users = plan.Unlimited
	case ends.Only != nil:
		limits.Sources = DefaultHeaderUsers
	}
	limits.Batch = 4 * batchSize
	if ends.Time > 0 {
		// The rest of the time is for following references, and for the rules.
		share := ends.Time / time.Duration(len(rv.Targets))
		limits.Deadline = time.Now().Add(share * 8 / 10)
		limits.SearchTime = min(limits.SearchTime, max(share/10, rv.searchTime()))
	}
	return limits
}

// Across compares the ends for each target, and hands what is new to blame before that target's builds end.
func (rv Reviewer) Across(ctx context.Context, ends Ends, blame func(*Span, *Lead) error) (*Report, error) {
	return rv.eachTarget(func(target kbuild.Target) (*Report, error) {
		w := rv.newWorkspace(target, ends.Trusted.Tree, rv.scanLimits(ends))
		defer w.close()
		r := &Report{Findings: []rules.Finding{}, lines: evidence.NewLedger(target.Arch)}
		s := &scanning{workspace: w, ends: ends, report: r, kcfi: newKCFI(w), isRepeat: repeatedWarning(), seen: map[place]bool{}}
		if err := s.compareEnds(ctx); err != nil {
			return nil, err
		}
		if err := s.blameAll(ctx, blame); err != nil {
			return nil, err
		}
		w.describe(r)
		if err := s.kcfi.across(ctx, r, ends.Reported, blame); err != nil {
			return nil, err
		}
		rules.Identify(r.Findings)
		rules.Identify(r.Fixed)
		return r, cmp.Or(ctx.Err(), ends.New.Tree.Repo.Err())
	})
}

// scanning is the comparison of two ends for one target. A sweep picks the suspects, and each group of
// those is then compared as the objects of a patch are.
type scanning struct {
	*workspace
	ends   Ends
	report *Report
	kcfi   *followUp
	// isUnlimited means that a group which brings in too many objects is halved, and nothing is left out.
	isUnlimited bool

	leads      []*Lead
	fixed      []rules.Finding
	shortfalls []plan.Shortfall
	// Two groups may bring in the same object. seen has the findings of those so far, new or gone.
	seen     map[place]bool
	isRepeat func(rules.Finding) bool
}

// A scan's lines and findings belong to no patch.
const noPatch = 0

// compareEnds adds to the report the evidence, what was fixed and what is left, and gathers the leads.
func (s *scanning) compareEnds(ctx context.Context) error {
	if s.ends.Only == nil {
		s.report.lines.Open(noPatch, s.ends.Old.Tree, s.ends.New.Tree)
	}
	changes := len(s.codeChanges(s.ends.Old.Tree, s.ends.New.Tree))
	if changes == 0 {
		return nil
	}
	if changes > largeDay || s.ends.Full {
		// Go lets the heap grow to twice what is in use. Half as much garbage costs seconds, beside hours of compiling.
		usual := debug.SetGCPercent(50)
		defer debug.SetGCPercent(usual)
	}
	err := s.attribute(ctx, comparison{before: s.ends.Old.Tree, after: s.ends.New.Tree}, s.sweepAndJudge(ctx))
	var broken *brokenByChange
	if !errors.As(err, &broken) {
		return err
	}
	s.report.lines.Leave(noPatch, "not compiled, as the build breaks before it")
	f := broken.finding()
	s.kconfigs.locate(&f, s.ends.Old.Tree, s.ends.New.Tree)
	s.leads = []*Lead{{Finding: f, Sources: []string{f.File}}}
	s.report.Unbuildable = true
	s.report.Left = s.ends.Only
	return nil
}

func (s *scanning) sweepAndJudge(ctx context.Context) error {
	sweep, err := s.newSweep(ctx, s.ends)
	if err != nil {
		return err
	}
	if err := sweep.run(ctx); err != nil {
		return err
	}
	groups := sweep.suspects()
	sweep.screen = nil // which is large, and has had its say
	for _, shortfall := range sweep.planner.Shortfalls() {
		s.report.Left = append(s.report.Left, shortfall.Later...)
	}
	s.addShortfalls(sweep.planner.Shortfalls())

	s.isUnlimited = s.limits.Symbols == plan.Unlimited
	s.limits.Symbols = min(s.limits.Symbols, mostBroughtIn)
	s.limits.Deadline = time.Time{}
	s.limits.Batch = 0
	s.meter.start("applying the rules", len(groups))
	for _, group := range groups {
		if err := s.judgeGroup(ctx, group); err != nil {
			return err
		}
		s.meter.count(1)
	}
	s.meter.finish()
	s.pairAcrossGroups()
	s.report.Fixed = s.fixed
	s.report.Objects = len(s.checked)
	return s.report.lines.Settle(ctx, noPatch, evidence.Comparison{
		Before:        sweep.before.results,
		After:         sweep.after.results,
		Search:        s.search,
		ChosenFor:     sweep.planner.ChosenFor,
		BrokenAlready: sweep.before.results.Failed,
		Shortfalls:    s.shortfalls,
	})
}

func (s *scanning) addShortfalls(more []plan.Shortfall) {
	type statement struct{ file, reason string }
	known := map[statement]bool{}
	for _, shortfall := range s.shortfalls {
		known[statement{shortfall.File, shortfall.Reason}] = true
	}
	for _, shortfall := range more {
		if !known[statement{shortfall.File, shortfall.Reason}] {
			s.shortfalls = append(s.shortfalls, shortfall)
		}
	}
}

// judgeGroup compiles some suspects and what the rules want beside them, and keeps what differs.
func (s *scanning) judgeGroup(ctx context.Context, group []suspicion) error {
	clear(s.parsed)
	c := comparison{before: s.ends.Old.Tree, after: s.ends.New.Tree, watched: slices.Concat(group...), only: &plan.Selection{}, extent: goneFaults}
	v, err := s.compareBuilds(ctx, c)
	if err != nil {
		return err
	}
	if v.outOfRoom && s.isUnlimited && len(group) > 1 {
		half := len(group) / 2
		if err := s.judgeGroup(ctx, group[:half]); err != nil {
			return err
		}
		return s.judgeGroup(ctx, group[half:])
	}
	s.addShortfalls(slices.Concat(v.compiled.Shortfalls, v.mended()))
	s.kcfi.add(0, noPatch, v, suspectCFI(v))
	v.dropSeen(s.seen)
	if err := s.refine(ctx, v); err != nil {
		return err
	}
	for _, f := range firstErrors(v.gone) {
		if !v.onlyHidden(f) && (isCompileError(f) || !v.before.anyFailed(f)) {
			v.before.locate(&f)
			s.kconfigs.locate(&f, s.ends.New.Tree, s.ends.Old.Tree)
			s.fixed = append(s.fixed, f)
		}
	}
	introduced := slices.DeleteFunc(firstErrors(v.introduced), s.isRepeat)
	for n, f := range introduced {
		if !isCompileError(f) && v.after.anyFailed(f) {
			continue
		}
		lead := newLead(f, v)
		lead.rank = count(v.old, f) + count(introduced[:n], f)
		if v.onlyRevealed(f) {
			// A bisection would end at the commit that repaired what hid it.
			lead.Unblamed = "it may be older, as objtool stopped short of it in the old state"
		}
		s.leads = append(s.leads, lead)
	}
	return nil
}

// mended lists the objects that compile only in the later tree. Nothing tells which of their symbols have changed.
func (v *verdict) mended() []plan.Shortfall {
	const reason = "did not compile in the old state, so the users and rivals of its symbols were not looked for"
	var all []plan.Shortfall
	for _, failure := range v.before.failures {
		if v.after.objects[failure.Object] != nil && !v.after.Failed(failure.Object) {
			all = append(all, plan.Shortfall{File: failure.Source, Reason: reason, Rule: "link"})
		}
	}
	return all
}

// dropSeen takes out the findings that an earlier comparison of the same trees has had, and adds the rest to seen.
func (d *difference) dropSeen(seen map[place]bool) {
	wasSeen := func(f rules.Finding) bool { return seen[placeOf(f)] }
	d.introduced = slices.DeleteFunc(d.introduced, wasSeen)
	d.gone = slices.DeleteFunc(d.gone, wasSeen)
	for _, f := range slices.Concat(d.introduced, d.gone) {
		seen[placeOf(f)] = true
	}
}

// pairAcrossGroups follows an old fault whose code has moved to an object of another group.
func (s *scanning) pairAcrossGroups() {
	var introduced []rules.Finding
	for _, lead := range s.leads {
		introduced = append(introduced, lead.Finding)
	}
	d := subtract(s.fixed, introduced, func(string, string) bool { return true })
	for _, moved := range d.kept {
		gone := slices.IndexFunc(s.fixed, func(f rules.Finding) bool { return placeOf(f) == placeOf(moved.old) })
		s.fixed = slices.Delete(s.fixed, gone, gone+1)
		lead := slices.IndexFunc(s.leads, func(l *Lead) bool { return placeOf(l.Finding) == placeOf(moved.now) })
		s.leads = slices.Delete(s.leads, lead, lead+1)
	}
}

func (s *scanning) blameAll(ctx context.Context, blame func(*Span, *Lead) error) error {
	if !s.report.Unbuildable { // which must not look clean, however long it lasts
		s.leads = slices.DeleteFunc(s.leads, func(l *Lead) bool { return IsAmong(l.Finding, s.ends.Reported) })
	}
	span := &Span{s.workspace, map[probe][]rules.Finding{}}
	s.meter.start("looking for the commits to blame", len(s.leads))
	defer s.meter.finish()
	for _, lead := range s.leads {
		if lead.Unblamed == "" {
			if err := blame(span, lead); err != nil {
				return err
			}
		}
		s.report.Findings = append(s.report.Findings, lead.Finding)
		s.meter.count(1)
	}
	return ctx.Err()
}
