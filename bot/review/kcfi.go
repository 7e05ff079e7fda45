package review

import (
	"bytes"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/rules"
)

// typesHeader is in every tree whose assembly can have kCFI types.
const typesHeader = "include/linux/cfi_types.h"

// newKCFI returns the follow-up that builds with clang and kCFI.
func newKCFI(main *workspace) *followUp {
	return &followUp{main: main, name: "kCFI", target: kbuild.Target.WithKCFI, fits: (*kbuild.Kernel).HasKCFI}
}

// suspectCFI returns the questions that only a build with kCFI can answer, if the comparison was of none.
func suspectCFI(v *verdict) []question {
	if v.after == nil || v.after.Kernel.HasKCFI() || !v.after.Kernel.Tree.Lookup(typesHeader).IsFile() {
		return nil
	}
	var questions []question
	for _, s := range rules.SuspectCFI(&v.before.program, &v.after.program, removals(v)) {
		// What does not compile is listed as unchecked already.
		if slices.ContainsFunc(s.Objects, v.after.Failed) {
			continue
		}
		q := question{rule: s.Rule, file: v.after.Output(s.Objects[0]).Unit.Source, text: "C can call " + s.Function + " through a pointer"}
		for _, object := range s.Objects {
			q.objects = append(q.objects, v.after.choices[object])
		}
		questions = append(questions, q)
	}
	return questions
}

// removals returns what the comparison takes out of each file that an object has read.
func removals(v *verdict) []rules.Removal {
	before, after := v.before.Kernel.Tree, v.after.Kernel.Tree
	var all []rules.Removal
	for _, change := range before.Diff(after) {
		var removal rules.Removal
		for _, out := range v.before.Readers(change.Path) {
			if o := v.after.objects[out.Unit.Object]; o != nil && !out.Unit.Prelinked {
				removal.Objects = append(removal.Objects, o)
			}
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
