package evidence

import (
	"context"
	"maps"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A Comparison is what was compiled to tell two kernels apart.
type Comparison struct {
	Before, After *kbuild.Results
	// Search is that of the later tree.
	Search *csource.Search
	// ChosenFor returns the objects that were compiled because of a changed file.
	ChosenFor func(file string) []string
	// BrokenAlready reports whether an object did not compile before, through no patch of the series.
	BrokenAlready func(object string) bool
	// ConfiguredFor reports whether the configuration was made to try what a Kconfig file newly allows.
	ConfiguredFor func(file string) bool
	// Gaps are all reasons why a file was not fully checked, though it may have been compiled.
	Gaps []plan.Gap
}

const noPartOfKernel = "no part of the kernel's objects"

// Settle looks in a comparison for evidence for every line that has none yet. The later kernel must be
// that of the last patch that was opened.
func (l *Ledger) Settle(ctx context.Context, patch int, c Comparison) error {
	changed := map[string]bool{}
	buildChanged := false
	for _, change := range c.Before.Kernel.Tree.Diff(c.After.Kernel.Tree) {
		changed[change.Path] = true
		buildChanged = buildChanged || isBuildFile(change.Path)
	}
	gaps := map[string]*plan.Gap{}
	for n, s := range slices.Backward(c.Gaps) {
		if s.Rule == "" {
			gaps[s.File] = &c.Gaps[n]
		}
	}
	for _, s := range c.Gaps {
		l.Note(patch, s)
	}
	for _, file := range slices.Sorted(maps.Keys(l.pending)) {
		f := newFileCheck(c, file, gaps[file])
		f.further = l.main != nil
		f.changed = changed[file]
		f.retryInactive = f.changed || buildChanged
		if err := f.settle(ctx, l.pending[file]); err != nil {
			return err
		}
		l.pending[file] = slices.DeleteFunc(l.pending[file], func(e *entry) bool { return !e.hasPending() })
		if len(l.pending[file]) == 0 {
			delete(l.pending, file)
		}
	}
	return nil
}

func isBuildFile(file string) bool { return kbuild.IsMakefile(file) || kbuild.IsKconfig(file) }

// A fileCheck finds the outcomes for the lines of one file.
type fileCheck struct {
	Comparison
	file string
	// changed means that the two kernels differ in the file. If not, its lines are an earlier patch's.
	changed       bool
	retryInactive bool
	further       bool
	gap           *plan.Gap
	before, after *version

	// outcomes are those made so far, so that lines with equal grounds share one.
	outcomes map[string]*outcome
	skipped  skippedBranches
}

func newFileCheck(c Comparison, file string, gap *plan.Gap) *fileCheck {
	return &fileCheck{
		Comparison: c,
		file:       file,
		gap:        gap,
		before:     &version{results: c.Before, search: c.Search, file: file},
		after:      &version{results: c.After, search: c.Search, file: file},
		outcomes:   map[string]*outcome{},
	}
}

func (f *fileCheck) settle(ctx context.Context, entries []*entry) error {
	for _, e := range entries {
		// A removed line counts through the objects that used to have it, if there were any.
		askBefore := f.Before.Kernel.Tree.Lookup(f.file) == e.change.Old &&
			(isBuildFile(f.file) || f.Before.CountReaders(f.file) > 0)
		for n := range e.lines {
			l := &e.lines[n]
			if !l.pending() || !f.hasNewsFor(l.outcome) && !f.turnedOn(l.at) {
				continue
			}
			v, at := f.after, l.at
			if l.removed && askBefore {
				v, at = f.before, l.number-1
			}
			if l.known && !isBuildFile(f.file) && !v.surelyActive(v.branchAt(at)) {
				continue // it is not worth a run of the preprocessor
			}
			found, err := f.judge(ctx, v, at, l.failed)
			if err == nil && f.further && !l.known && len(found.failed) > 0 {
				found, err = f.ifReached(ctx, found, l.at)
			}
			if err != nil {
				return err
			}
			l.outcome = found
		}
	}
	f.skipped.explain()
	return nil
}

// hasNewsFor reports whether the comparison can say more of a line than is known.
func (f *fileCheck) hasNewsFor(known *outcome) bool {
	switch {
	case f.changed:
		return true
	case known.inactive && !f.retryInactive:
		return false
	case len(known.failed) > 0:
		return !slices.ContainsFunc(known.failed, func(object string) bool { return !f.After.Compiled(object) })
	}
	return f.After.CountReaders(f.file) > 0
}

// judge returns the outcome for the line with that index in one version of the file. Failed are the
// objects that an earlier patch left it waiting for.
func (f *fileCheck) judge(ctx context.Context, v *version, at int, failed []string) (*outcome, error) {
	if f.gap != nil {
		return f.judgeWithUsersLeftOut(ctx, v, at)
	}
	objects := f.objects(failed)
	if o := f.doesNotCompile(objects); o != nil {
		return o, nil
	}
	if isBuildFile(f.file) {
		return f.judgeBuildLine(v, at, objects), nil
	}
	readers, err := v.readers()
	if err != nil {
		return nil, err
	}
	if len(readers) == 0 {
		return f.unread(), nil
	}
	if kbuild.IsRust(f.file) {
		return f.judgeRustLine(v, at, readers), nil
	}
	branch := v.branchAt(at)
	if v.surelyActive(branch) {
		return f.compiled(readers, max(len(readers), v.results.CountReaders(f.file))), nil
	}
	active, asked, err := v.activeIn(ctx, branch)
	if err != nil {
		return nil, err
	}
	if len(active) > 0 {
		return f.compiled(active, len(active)), nil
	}
	return f.skipped.add(branch, asked, v == f.before), nil
}

// judgeWithUsersLeftOut still tells an inactive line from the others, as more users might not compile that either.
func (f *fileCheck) judgeWithUsersLeftOut(ctx context.Context, v *version, at int) (*outcome, error) {
	if isBuildFile(f.file) || v.results.CountReaders(f.file) == 0 || v.surelyActive(v.branchAt(at)) {
		return f.fellShort(), nil
	}
	active, asked, err := v.activeIn(ctx, v.branchAt(at))
	if err != nil || len(active) > 0 {
		return f.fellShort(), err
	}
	return f.skipped.add(v.branchAt(at), asked, v == f.before), nil
}

// objects returns those that were chosen for the file, now or when they last failed.
func (f *fileCheck) objects(failed []string) []string {
	objects := f.ChosenFor(f.file)
	for _, object := range failed {
		if !slices.Contains(objects, object) {
			objects = append(slices.Clip(objects), object)
		}
	}
	return objects
}

// share returns the outcome that was made under that key, and else keeps o as that.
func (f *fileCheck) share(key string, o outcome) *outcome {
	if f.outcomes[key] == nil {
		f.outcomes[key] = &o
	}
	return f.outcomes[key]
}

func (f *fileCheck) compiled(objects []string, count int) *outcome {
	objects = first(objects)
	return f.share("in "+strings.Join(objects, " "), outcome{state: IsCompiled, objects: objects, compiled: count})
}

func (f *fileCheck) unchecked(reason string) *outcome {
	return f.share(reason, outcome{state: IsUnchecked, reason: reason})
}

// unbuilt is unchecked, for a line that another target might compile.
func (f *fileCheck) unbuilt(reason string) *outcome {
	return f.share(reason, outcome{state: IsUnchecked, reason: reason, unbuilt: true})
}

// fellShort keeps both counts: the objects that were compiled show that the file parses, and say nothing
// of those that were left out.
func (f *fileCheck) fellShort() *outcome {
	var objects []string
	for _, out := range first(f.After.Readers(f.file)) {
		objects = append(objects, out.Unit.Object)
	}
	return f.share(f.gap.Reason, outcome{
		state:    IsUnchecked,
		reason:   f.gap.Reason,
		leftOut:  f.gap.LeftOut,
		objects:  objects,
		compiled: f.After.CountReaders(f.file),
		final:    true,
	})
}

// doesNotCompile returns nil if none of the objects has failed.
func (f *fileCheck) doesNotCompile(objects []string) *outcome {
	var failed []string
	for _, object := range objects {
		if f.After.Failed(object) {
			failed = append(failed, object)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	key := "failed " + strings.Join(failed, " ")
	if f.outcomes[key] != nil {
		return f.outcomes[key]
	}
	reason := "does not compile"
	if f.After.Output(failed[0]).Unit.Source != f.file {
		reason = failed[0] + " " + reason
	}
	if f.BrokenAlready(failed[0]) {
		_, _, message := rules.FirstError(f.Before.Output(failed[0]).Failure)
		reason += " even before the patch: " + message
	}
	return f.share(key, outcome{state: IsUnchecked, reason: reason, failed: failed})
}

// unread is the outcome for a file that no object has read.
func (f *fileCheck) unread() *outcome {
	target := f.After.Kernel.Describe()
	switch {
	case kbuild.IsLinkerScript(f.file):
		return f.unchecked("a linker script, and only a whole link shows where it puts each section")
	case kbuild.IsRust(f.file) && f.After.Kernel.HasRust():
		return f.unchecked("no crate that was compiled has it")
	case kbuild.IsRust(f.file):
		return f.unbuilt("Rust is not compiled in " + target)
	case kbuild.IsDeviceTree(f.file):
		return f.unchecked("no device tree that was compiled includes it")
	case kbuild.IsHeader(f.file):
		return f.unbuilt("no object that was compiled for " + target + " includes it")
	case !kbuild.IsCode(f.file), strings.HasPrefix(f.file, "scripts/"):
		return f.unchecked(noPartOfKernel)
	case f.After.Kernel.TestsAddresses(f.file):
		return f.unchecked("boot code that tests addresses that only a link gives")
	}
	return f.unbuilt("not built into vmlinux or a module by " + target)
}
