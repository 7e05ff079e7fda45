package targets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"kvet/bot/compare"
	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/report"
	"kvet/bot/targets/reach"
	"kvet/rules"
)

// A Span is what a schedule is for.
type Span struct {
	// Trusted is a tree that is known to be harmless. See kbuild.Builder.
	Trusted, Start, Tip git.Tree
	Limits              plan.Limits
	// Only, if set, is what an earlier scan has left of the change.
	Only *report.Leftover
}

// A Schedule hands out one job after the other: the user's own targets, and then those that the change and the
// evidence so far call for.
type Schedule struct {
	Workspace *compare.Workspace
	settings  Settings
	span      Span

	// queue has the jobs that are next. Each of the stages gives more, once all before it are done.
	queue  []*Job
	stages []stage
	done   []*Job

	// targets are in the order of their first jobs. beside is that for i386, if it has had none yet.
	targets []*target
	beside  *target
	// lines has the evidence of the first job, with that of each later one adopted.
	lines *evidence.Ledger
	left  report.Leftover
	// built has the changed files for which something has been compiled.
	built map[string]build
	// portable is the architecture that stands for all others, if there is one.
	portable *kbuild.Arch
	checkers []*kbuild.Checker
	checks   []report.Check
	// calls are the new ones in each source, as the first target that compiled it has them.
	calls []reach.Call
	// losses are those in the user's own configuration, on any architecture.
	losses []reach.Loss
	// noinstr has for each changed file the sources with such code.
	noinstr map[string][]string
	sampled []locate.Sample
}

// A build is what the first target to do so has compiled for a changed file.
type build struct {
	target  *target
	sources []string
	// failed are the objects that did not compile, after some patch.
	failed []string
	// usual are the architectures that have done so with no further setting.
	usual []*kbuild.Arch
	// byClang means that any target has used that, and beyondX86 that one is for another architecture.
	byClang, beyondX86 bool
}

func (s *Schedule) isBuilt(file string) bool { return s.built[file].target != nil }

type stage func(context.Context) ([]*Job, error)

// NewSchedule returns one that must be closed.
func (s Settings) NewSchedule(span Span) *Schedule {
	span.Limits.SearchTime = cmp.Or(s.SearchTime, span.Limits.SearchTime)
	if s.Quick {
		span.Limits = span.Limits.Quick()
	}
	isSelected := func(file string) bool { return span.Only == nil || slices.Contains(span.Only.Files, file) }
	options := s.buildOptions()
	sched := &Schedule{
		Workspace: compare.NewWorkspace(options, span.Trusted),
		settings:  s,
		span:      span,
		lines:     evidence.NewLedger(kbuild.DefaultArch, isSelected, options.Build.Checkers...),
		built:     map[string]build{},
		checkers:  options.Build.Checkers,
		noinstr:   map[string][]string{},
	}
	for _, own := range s.Targets {
		job := &Job{target: sched.newTarget(own, kbuild.Variant{})}
		if span.Only != nil {
			job.scope = &locate.Scope{Files: span.Only.Files}
		}
		sched.targets = append(sched.targets, job.target)
		sched.queue = append(sched.queue, job)
	}
	configs := &configSearch{Schedule: sched, spare: span.Limits.Configs}
	add := func(wanted bool, stages ...stage) {
		if wanted {
			sched.stages = append(sched.stages, stages...)
		}
	}
	add(true, sched.forArches)
	add(!s.Quick, sched.forPortableCode)
	add(s.Further.Configs, sched.forRust, configs.forLines)
	add(true, sched.forCheckers)
	add(!s.Quick && s.Checks.Has(rules.Clang), sched.forClang)
	add(s.Further.Configs, configs.forRisks, configs.forFewerSettings)
	add(s.Further.Configs && !s.Quick, sched.forKASAN)
	return sched
}

// Close ends the builds.
func (s *Schedule) Close() { s.Workspace.Close() }

func (s *Schedule) newTarget(t kbuild.Target, v kbuild.Variant) *target {
	return &target{Builder: s.Workspace.NewBuilder(t, v.String()), variant: v, checked: map[string]bool{}}
}

// Next returns nil once there is no job left. The one before must have been finished.
func (s *Schedule) Next(ctx context.Context) (*Job, error) {
	for len(s.queue)+len(s.stages) > 0 && ctx.Err() == nil {
		if len(s.queue) == 0 {
			next := s.stages[0]
			s.stages = s.stages[1:]
			var err error
			if s.queue, err = next(ctx); err != nil {
				return nil, err
			}
			continue
		}
		job := s.queue[0]
		s.queue = s.queue[1:]
		job.schedule = s
		if job.start(ctx) {
			return job, nil
		}
	}
	return nil, ctx.Err()
}

// derive returns a further target. The text of the error is a reason for lines to be unchecked.
func (s *Schedule) derive(ctx context.Context, v kbuild.Variant) (kbuild.Target, error) {
	if !s.settings.Further.Allows(v.Arch) {
		return kbuild.Target{}, fmt.Errorf("%s is not among the chosen targets", v.Arch.Name)
	}
	return s.settings.Targets[0].For(ctx, v)
}

// open returns the same target for the same variant.
func (s *Schedule) open(ctx context.Context, v kbuild.Variant) (*target, error) {
	if t := s.opened(v); t != nil {
		return t, nil
	}
	derived, err := s.derive(ctx, v)
	if err != nil {
		return nil, err
	}
	t := s.beside
	if t == nil || t.variant.String() != v.String() {
		t = s.newTarget(derived, v)
	}
	s.targets = append(s.targets, t)
	return t, nil
}

func (s *Schedule) opened(v kbuild.Variant) *target {
	for _, t := range s.further() {
		if t.variant.String() == v.String() {
			return t
		}
	}
	return nil
}

func (s *Schedule) own() []*target     { return s.targets[:len(s.settings.Targets)] }
func (s *Schedule) further() []*target { return s.targets[len(s.settings.Targets):] }

// Beside returns the builder that may use the cores which the first job leaves idle, or nil.
func (s *Schedule) Beside() *compare.Builder {
	if len(s.done) > 0 || !s.settings.Further.chooses(kbuild.I386) {
		return nil
	}
	v := kbuild.Variant{Arch: kbuild.I386}
	s.beside = s.newTarget(s.settings.Targets[0].Configured(v), v)
	return s.beside.Builder
}

// Left returns the files that the limits have left for a later scan.
func (s *Schedule) Left() report.Leftover { return s.left }

func (s *Schedule) isOutOfTime() bool {
	return !s.span.Limits.Deadline.IsZero() && time.Now().After(s.span.Limits.Deadline)
}
