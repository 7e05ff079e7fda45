package review

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// further is the step that builds more targets once the user's own are done, each for a part of the change.
// It adds to their report. A target that cannot be built leaves a reason, and never fails the review.
type further struct {
	main   *workspace
	change *Change
	// beside is the workspace for i386, if the default target may have begun on that.
	beside *workspace
	choice TargetChoice
	limits plan.Limits
	// compiledFor has the sources that the default target compiled because of each changed file.
	compiledFor map[string][]string
	// calls are the new ones in seenSources, which are those that any target has compiled.
	calls       []newCall
	seenSources []string
	noFixes     bool
	early       func(*Report)

	report *Report
	lines  *evidence.Ledger
	opened []*furtherTarget
	// found are the findings that the report lacks so far.
	found []rules.Finding
}

type furtherTarget struct {
	variant kbuild.Variant
	*workspace
	// hasEvidence means that it has compiled a changed line, be it only in make prepare.
	hasEvidence bool
}

func (rv Reviewer) newFurther(first *pass, r *Report) *further {
	f := &further{
		main:        first.workspace,
		change:      first.change,
		beside:      first.beside,
		choice:      rv.Further,
		limits:      first.limits,
		compiledFor: first.compiledFor,
		noFixes:     rv.NoFixes,
		early:       rv.Early,
		report:      r,
		lines:       r.lines,
	}
	f.noteCalls(first)
	return f
}

func (f *further) run(ctx context.Context) error {
	for _, r := range f.firstRequests() {
		if err := f.build(ctx, r); err != nil {
			return err
		}
	}
	if f.choice.Configs {
		if err := f.build(ctx, f.forRust()); err != nil {
			return err
		}
		if err := f.otherConfigs(ctx); err != nil {
			return err
		}
	}
	f.describe()
	return nil
}

// target derives one from the default target. The text of the error is a reason for lines to be unchecked.
func (f *further) target(ctx context.Context, v kbuild.Variant) (kbuild.Target, error) {
	if !f.choice.Allows(v.Arch) {
		return kbuild.Target{}, fmt.Errorf("%s is not among the chosen targets", v.Arch.Name)
	}
	return f.main.target.For(ctx, v)
}

// open returns the same target for the same variant.
func (f *further) open(ctx context.Context, v kbuild.Variant) (*furtherTarget, error) {
	for _, t := range f.opened {
		if t.variant.String() == v.String() {
			return t, nil
		}
	}
	target, err := f.target(ctx, v)
	if err != nil {
		return nil, err
	}
	if f.early != nil && len(f.opened) == 0 {
		f.early(f.report)
	}
	w := f.beside
	if w == nil || v.String() != kbuild.I386.Name {
		w = f.main.sibling(target)
	}
	t := &furtherTarget{variant: v, workspace: w}
	f.opened = append(f.opened, t)
	return t, nil
}

// build fails only if the review is called off.
func (f *further) build(ctx context.Context, r request) error {
	if len(r.files)+len(r.sources) == 0 {
		return nil
	}
	err := f.tryToBuild(ctx, &r)
	if err != nil && ctx.Err() == nil {
		f.leave(&r, err)
	}
	return ctx.Err()
}

// tryToBuild adds nothing to the report unless it gets to the end of the series. A later patch might have
// repaired what it has found until then.
func (f *further) tryToBuild(ctx context.Context, r *request) error {
	t, err := f.open(ctx, r.variant)
	if err != nil {
		return err
	}
	w := t.workspace
	w.askedElsewhere = nil
	if len(r.files) == 0 {
		w.askedElsewhere = f.main.asked
	}
	p := newPass(w, f.change, f.lines.Further(r.variant.Arch, r.has))
	p.request = r
	if err := p.run(ctx); err != nil {
		return err
	}
	if w.builder == nil {
		return nil
	}
	if err := p.kcfi.review(ctx, f.change); err != nil {
		return err
	}
	if !f.noFixes {
		open := slices.DeleteFunc(p.faults.open(), func(open *fault) bool { return f.isRepeat(open.Finding) })
		if err := offerFixes(ctx, f.change, w, open, p.kcfi); err != nil {
			return err
		}
	}
	findings := slices.Concat(p.faults.findings(), p.kcfi.findings())
	if r.variant.String() == kbuild.I386.Name && !f.choice.names(r.variant) {
		if err := f.softenOnly64(ctx, findings); err != nil {
			return err
		}
	}
	f.lines.Adopt(p.lines, w.name())
	if slices.ContainsFunc(p.lines.Records(), func(r evidence.Record) bool { return r.State == evidence.IsCompiled }) {
		t.hasEvidence = true
	}
	f.noteCalls(p)
	f.add(w, r.variant, findings)
	p.kcfi.describe(f.report)
	return nil
}

// leave says of each file of a request why it was not built.
func (f *further) leave(r *request, err error) {
	reason := whyUnbuilt(r.variant, f.change.Start, err)
	explained := map[string]bool{}
	for _, u := range f.lines.Unbuilt() {
		if r.has(u.File) {
			f.lines.Explain(u, reason)
			explained[u.File] = true
		}
	}
	for _, file := range f.lines.CodeFiles() {
		if r.has(file) && !explained[file] {
			f.report.leaveUnsettled(Unchecked{File: file, Reason: reason, Patches: f.lines.PatchesOf(file)})
		}
	}
}

func whyUnbuilt(v kbuild.Variant, base git.Tree, err error) string {
	why, _, _ := strings.Cut(err.Error(), "\n")
	var broken *kbuild.BrokenError
	if errors.As(err, &broken) {
		_, _, message := rules.FirstError(broken.Log)
		why = broken.Stage + " fails: " + message
		if broken.Tree.Hash == base.Hash {
			why = "on the base, " + why
		}
	}
	return fmt.Sprintf("not compiled for %s: %.300s", v, why)
}

// add takes those of a target's findings that no earlier target has shown, or only as a warning.
func (f *further) add(w *workspace, v kbuild.Variant, findings []rules.Finding) {
	for _, found := range findings {
		f.found = slices.DeleteFunc(f.found, func(earlier rules.Finding) bool {
			return sameFault(earlier, found) && !earlier.Severity.AtLeast(found.Severity)
		})
	}
	for _, found := range slices.DeleteFunc(findings, f.isRepeat) {
		found.Variant = v.String()
		if found.BuiltFor == "" {
			found.BuiltFor = w.builtFor()
		}
		if found.Fix != "" {
			found.FixNote = strings.TrimSpace(found.FixNote + " Only " + w.name() + " was rebuilt.")
		}
		// This keeps its ID apart from those of the default target, whichever further one shows it first.
		found.Detail += " further"
		f.found = append(f.found, found)
	}
}

func (f *further) isRepeat(found rules.Finding) bool {
	same := func(earlier rules.Finding) bool { return sameFault(earlier, found) }
	return slices.ContainsFunc(f.report.Findings, same) || slices.ContainsFunc(f.found, same)
}

// sameFault compares findings of two targets. Their compilers word one fault differently, as types differ.
func sameFault(a, b rules.Finding) bool {
	if a.Rule != b.Rule || a.Patch != b.Patch {
		return false
	}
	if rules.Of(a).Scope().InSource() && !isOfKconfig(a) && a.Line > 0 {
		return a.File == b.File && a.Line == b.Line
	}
	return a.Identity() == b.Identity()
}

// describe adds to the report what was built, and what that has found.
func (f *further) describe() {
	r := f.report
	for _, t := range f.opened {
		if t.latest == nil {
			continue
		}
		r.Compiled += t.builder.Compiled()
		for _, setting := range t.latest.Unapplied() {
			if f.choice.names(t.variant) && !slices.Contains(r.Unapplied, setting) {
				r.Unapplied = append(r.Unapplied, setting)
			}
		}
		hasFinding := slices.ContainsFunc(f.found, func(found rules.Finding) bool { return found.Variant == t.variant.String() })
		if t.log.Len() == 0 && !t.hasEvidence && !hasFinding {
			continue // it builds none of the files
		}
		r.Further = append(r.Further, FurtherTarget{Variant: t.variant.String(), Name: t.name(), Compiler: t.builder.Compiler(), Objects: len(t.checked)})
		r.Objects += len(t.checked)
		r.Log += "# For " + t.builtFor() + "\n\n" + t.log.String()
	}
	if r.Config == "" && len(r.Further) > 0 { // so the default target has not given them
		r.Arguments = f.main.target.Flags()
	}
	sortFindings(f.found)
	rules.Identify(f.found)
	r.Findings = append(r.Findings, f.found...)
	sortFindings(r.Findings)
}
