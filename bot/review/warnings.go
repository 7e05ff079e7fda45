package review

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/rules"
)

// refine moves what the tools newly say to the lines that bring it. It drops what only looks new, or only
// shows, because few objects were built.
func (w *workspace) refine(ctx context.Context, v *verdict) error {
	if v.after == nil {
		return nil
	}
	// The report describes the kernel that was reviewed, whatever is built here.
	defer func(latest *kbuild.Kernel) { w.latest = latest }(w.latest)
	edits := editedLines{v.before.Kernel.Tree, v.after.Kernel.Tree, map[string][]linediff.Hunk{}}
	var introduced []rules.Finding
	for _, f := range v.introduced {
		var excused bool
		var err error
		switch rules.Of(f).Scope() {
		case rules.KconfigScope:
			w.kconfigs.locate(&f, edits.before, edits.after)
		case rules.CompilerScope:
			edited := edits.moveToEdit(&f)
			rules.Shorten(&f)
			if !edited {
				excused, err = w.isOldWarning(ctx, v, f)
			}
		case rules.ObjtoolScope:
			excused, err = w.silentOnceLinked(ctx, v.after, f)
			if v.onlyRevealed(f) {
				f.Advice = strings.TrimSpace(f.Advice + " It may be older, as objtool stopped short of it before the patch.")
			}
		}
		if err != nil {
			return err
		}
		if !excused {
			introduced = append(introduced, f)
		}
	}
	v.introduced = introduced
	return nil
}

// editedLines knows which lines of the later of two trees are not in the earlier.
type editedLines struct {
	before, after git.Tree
	hunks         map[string][]linediff.Hunk
}

func (e editedLines) has(at rules.Position) bool {
	hunks, known := e.hunks[at.File]
	if !known && e.before.Lookup(at.File) != e.after.Lookup(at.File) {
		hunks = linediff.Hunks(linediff.Split(e.before.Read(at.File)), linediff.Split(e.after.Read(at.File)))
		e.hunks[at.File] = hunks
	}
	return slices.ContainsFunc(hunks, func(h linediff.Hunk) bool { return h.New.Start < at.Line && at.Line <= h.New.End })
}

// moveToEdit puts a warning on the outermost of its lines that was edited, and reports whether one was.
// So a slip in a macro is found in the macro, and a slip in its use at that use.
func (e editedLines) moveToEdit(f *rules.Finding) bool {
	for _, at := range slices.Backward(rules.Trail(*f)) {
		if e.has(at) {
			f.File = at.File
			f.Line = at.Line
			f.Source = sourceLine(e.after, f.File, f.Line)
			return true
		}
	}
	return false
}

// repeatedWarning returns a test for whether it has seen the same warning of the compiler on the same
// line. Each use of a faulty macro prints one.
func repeatedWarning() func(rules.Finding) bool {
	seen := map[string]bool{}
	return func(f rules.Finding) bool {
		key := fmt.Sprintln(f.Patch, f.FixedBy, f.File, f.Line, f.Message)
		repeated := isCompilerWarning(f) && seen[key]
		seen[key] = true
		return repeated
	}
}

// isOldWarning reports whether the earlier tree has a warning, on lines that were not edited, which its
// own build did not print.
func (w *workspace) isOldWarning(ctx context.Context, v *verdict, f rules.Finding) (bool, error) {
	if f.Object == "" { // make prepare repeats a warning whenever it has to compile that file again
		return v.before.Kernel.Tree.Lookup(f.File) == v.after.Kernel.Tree.Lookup(f.File), nil
	}
	return w.headerHadWarning(ctx, v.before, f)
}

// headerHadWarning reports whether a warning on lines that were not edited shows only because one more
// object includes their header. That is so unless an earlier includer compiles without it.
func (w *workspace) headerHadWarning(ctx context.Context, before *build, f rules.Finding) (bool, error) {
	if !kbuild.IsHeader(f.File) || before.Failed(f.Object) {
		return false, nil
	}
	if before.Compiled(f.Object) && slices.Contains(before.Output(f.Object).Read(), f.File) {
		return false, nil
	}
	includers, err := w.someIncluders(ctx, before.Kernel, f.File)
	if err != nil {
		return false, err
	}
	b, err := w.buildOnly(ctx, before.Kernel.Tree, includers)
	if err != nil {
		return false, err
	}
	warned := slices.ContainsFunc(rules.CheckCompilations(b.compilations), func(old rules.Finding) bool {
		return identityOf(old) == identityOf(f)
	})
	return warned || b.CountReaders(f.File) == 0, nil
}

// someIncluders returns a few objects of the kernel whose sources probably include the header.
func (w *workspace) someIncluders(ctx context.Context, k *kbuild.Kernel, header string) ([]plan.Choice, error) {
	const mostTried, enough = 12, 3
	search, err := w.index.Search(ctx, k.Tree)
	if err != nil {
		return nil, err
	}
	sources := slices.DeleteFunc(search.Includers(header).Sources, func(source string) bool { return path.Ext(source) != ".c" })
	var choices []plan.Choice
	for _, source := range sources[:min(len(sources), mostTried)] {
		directories, err := k.Along(ctx, source)
		var broken *kbuild.BrokenError
		if err != nil && !errors.As(err, &broken) {
			return nil, err
		}
		for _, u := range kbuild.BuiltFrom(directories, source) {
			choices = append(choices, plan.ChoiceOf(u))
		}
		if len(choices) >= enough {
			break
		}
	}
	return choices, nil
}
