package reach

import (
	"cmp"
	"maps"
	"slices"

	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// An edit is the change to one file, on the architecture that builds it.
type edit struct {
	file     string
	arch     *kbuild.Arch
	old, now *source
	hunks    []linediff.Hunk
}

// editOf returns nil for a file that is gone, or that is neither C nor a Makefile.
func (p *riskPlanner) editOf(file string) *edit {
	if e, known := p.edits[file]; known {
		return e
	}
	arch := p.BuiltFor[file]
	if kbuild.IsMakefile(file) && len(p.platforms(file)) > 0 {
		arch = cmp.Or(arch, p.platforms(file)[0].arch)
	}
	isCode := isC(file) || kbuild.IsHeader(file) && !kbuild.IsLinkerScript(file)
	if arch == nil || !isCode && !kbuild.IsMakefile(file) || !p.New.Lookup(file).IsFile() {
		return nil
	}
	e := &edit{file: file, arch: arch, old: p.sourceOf(p.Old, arch, file), now: p.sourceOf(p.New, arch, file)}
	if p.err != nil {
		return nil
	}
	e.hunks = linediff.Hunks(linediff.Split(p.Old.Read(file)), linediff.Split(p.New.Read(file)))
	p.edits[file] = e
	return e
}

func (e *edit) isCode() bool { return !kbuild.IsMakefile(e.file) }

// lines returns one for each branch in which code is added or removed.
func (e *edit) lines() []int {
	f := e.now.cFile(e.file)
	var lines []int
	for _, h := range e.hunks {
		for n := h.New.Start; n < h.New.End; n++ {
			if f.lines[n].Code {
				lines = append(lines, n+1)
			}
		}
		if h.New.Start == h.New.End { // the line above is under the same conditions
			lines = append(lines, h.New.Start)
		}
	}
	return f.oneForEachBranch(lines)
}

// adds reports whether a line is a new one.
func (e *edit) adds(line int) bool {
	return slices.ContainsFunc(e.hunks, func(h linediff.Hunk) bool { return h.New.Start < line && line <= h.New.End })
}

// added returns the identifiers on the added lines, each with one such line for each branch.
func (e *edit) added() map[string][]int {
	return e.wordsIn(e.now, func(h linediff.Hunk) linediff.Span { return h.New })
}

// touched returns those on the added and on the removed lines.
func (e *edit) touched() []string {
	names := e.wordsIn(e.old, func(h linediff.Hunk) linediff.Span { return h.Old })
	maps.Copy(names, e.added())
	return slices.Sorted(maps.Keys(names))
}

func (e *edit) wordsIn(s *source, side func(linediff.Hunk) linediff.Span) map[string][]int {
	changed := map[int]bool{}
	for _, h := range e.hunks {
		for n := side(h).Start; n < side(h).End; n++ {
			changed[n+1] = true
		}
	}
	found := map[string][]int{}
	for name, lines := range s.words(e.file) {
		lines = slices.DeleteFunc(slices.Clone(lines), func(line int) bool { return !changed[line] })
		if len(lines) > 0 {
			found[name] = s.cFile(e.file).oneForEachBranch(lines)
		}
	}
	return found
}

// A keptLine is one that both versions have.
type keptLine struct{ old, now int }

// keptLines returns one for each pair of branches that such lines of code are in, before and after.
func (e *edit) keptLines() []keptLine {
	old, now := e.old.cFile(e.file), e.now.cFile(e.file)
	var all []keptLine
	seen := map[[2]*csource.Branch]bool{}
	from := keptLine{1, 1}
	end := linediff.Hunk{Old: linediff.Span{Start: len(old.lines)}}
	for _, h := range append(slices.Clip(e.hunks), end) {
		for ; from.old <= h.Old.Start; from = (keptLine{from.old + 1, from.now + 1}) {
			pair := [2]*csource.Branch{old.branchAt(from.old), now.branchAt(from.now)}
			if !seen[pair] && old.lines[from.old-1].Code {
				seen[pair] = true
				all = append(all, from)
			}
		}
		from = keptLine{h.Old.End + 1, h.New.End + 1}
	}
	return all
}
