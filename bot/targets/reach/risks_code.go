package reach

import (
	"maps"
	"path"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// throughIncluder places a risk of the edit for the first source that can be built with a file. The core of the
// kernel comes first, as that takes the fewest settings.
func (p *riskPlanner) throughIncluder(e *edit, file string, riskOf func(*translation) *risk) (placed bool) {
	const mostTried = 8
	routes := slices.DeleteFunc(slices.Clone(e.now.routes(file)), func(r route) bool { return !isC(r.main) })
	core := slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !isCore(r.main) })
	if !kbuild.IsHeader(file) {
		core = nil
	}
	routes = append(core[:min(len(core), mostTried/2)], routes...)
	for _, way := range routes[:min(len(routes), mostTried)] {
		r := riskOf(e.now.translation(way.main, way.includes))
		if r == nil {
			return false
		}
		r.file, r.arch, r.sources = e.file, e.arch, append(r.sources, way.main)
		if p.place(r) {
			return true
		}
	}
	return false
}

// forSmallest has the changed lines compiled with nothing on that they can do without. That build is the built-in
// one, where it can be.
func (p *riskPlanner) forSmallest(e *edit) {
	if !e.isCode() {
		return
	}
	for _, line := range e.lines() {
		at := place{e.file, line}
		if p.placeSmallest(e, at, true) || p.placeSmallest(e, at, false) {
			continue
		}
		if t := e.now.translation(e.file, nil); e.arch == p.Main.Arch && !t.built.unnamed && p.holdsByDefault(t.reaches(at)) {
			p.leave(&risk{file: e.file}, "no small configuration was found that compiles it")
		}
	}
}

func (p *riskPlanner) placeSmallest(e *edit, at place, builtIn bool) bool {
	return p.throughIncluder(e, e.file, func(t *translation) *risk {
		terms := []*kconfig.Expr{t.reaches(at)}
		if builtIn {
			terms = slices.Insert(terms, 0, t.built.builtIn)
		}
		return &risk{terms: terms, evenIfMet: true, why: "the smallest configuration of " + e.file}
	})
}

// forOtherWay builds as a module a source that the default target has built in.
func (p *riskPlanner) forOtherWay(e *edit) {
	if !isC(e.file) {
		return
	}
	p.throughIncluder(e, e.file, func(t *translation) *risk {
		asModule := kconfig.And(t.built.module, kconfig.Not(t.built.builtIn))
		if usual, err := p.blankOf(p.New, platform{toolchain: toolchain{arch: e.arch}}); err != nil || usual.Holds(asModule) {
			return nil
		}
		return &risk{terms: asModule.Terms(), why: e.file + " as a module"}
	})
}

func (p *riskPlanner) forOtherArch(e *edit) {
	arch := p.Elsewhere[e.file]
	if arch == nil || !isC(e.file) || !arch.Builds(path.Dir(e.file)) {
		return
	}
	if s := p.sourceOf(p.New, arch, e.file); s != nil && !s.presence(e.file).unnamed {
		p.place(&risk{file: e.file, sources: []string{e.file}, arch: arch, terms: []*kconfig.Expr{s.presence(e.file).any()}, why: "portable code"})
	}
}

// forConditions looks at the #ifs around the changed lines, and around the names on them.
func (p *riskPlanner) forConditions(e *edit) {
	if !e.isCode() {
		return
	}
	for _, line := range e.keptLines() {
		p.forMovedCondition(e, line)
	}
	for _, line := range e.lines() {
		if b := e.now.cFile(e.file).branchAt(line); b != nil && e.adds(b.Line) {
			p.where(e, 0, func(t *translation) *kconfig.Expr { return t.active(place{e.file, line}).no })
		}
	}
	added := e.added()
	for _, name := range slices.Sorted(maps.Keys(added)) {
		for _, line := range added[name] {
			p.forName(e, name, line)
		}
	}
	if isC(e.file) {
		for _, name := range e.touched() {
			p.forUnused(e, name)
		}
		p.forLostDefinitions(e, e.file)
	}
}

// where places the risk that a line is compiled under a condition. Line 0 stands for the file.
func (p *riskPlanner) where(e *edit, line int, conditionOf func(*translation) *kconfig.Expr) (placed bool) {
	return p.throughIncluder(e, e.file, func(t *translation) *risk {
		condition := conditionOf(t)
		if condition.Always() || condition.Never() || condition.TooLarge() {
			return nil
		}
		terms := []*kconfig.Expr{condition, t.reaches(place{e.file, line})}
		return &risk{terms: terms, about: condition, why: e.file + " with " + words(condition)}
	})
}

// forMovedCondition is for a line that stays, while an #if around it comes, goes or changes.
func (p *riskPlanner) forMovedCondition(e *edit, line keptLine) {
	was := func(t *translation) test { return e.old.translation(t.main, nil).active(place{e.file, line.old}) }
	is := func(t *translation) test { return t.active(place{e.file, line.now}) }
	if t := e.now.translation(e.file, nil); was(t).yes.Equal(is(t).yes) {
		return
	}
	if p.where(e, line.now, func(t *translation) *kconfig.Expr { return was(t).no }) && isC(e.file) {
		p.forFreedCalls(e, line, was(e.now.translation(e.file, nil)).no)
	}
	p.where(e, 0, func(t *translation) *kconfig.Expr { return kconfig.And(was(t).yes, is(t).no) })
}

// forFreedCalls is for those in a branch that is now compiled under more conditions. To the default target they are not new.
func (p *riskPlanner) forFreedCalls(e *edit, line keptLine, newly *kconfig.Expr) {
	old := e.old.cFile(e.file)
	isInBranch := func(n int) bool { return old.branchAt(n) == old.branchAt(line.old) }
	linesOf := e.old.words(e.file)
	for _, name := range slices.Sorted(maps.Keys(linesOf)) {
		if slices.ContainsFunc(linesOf[name], isInBranch) && len(e.now.translation(e.file, nil).headersNaming(name)) > 0 {
			p.forCall(Call{Arch: e.arch, Source: e.file, Symbol: name, File: e.file}, newly)
		}
	}
}

// forName is for a name on an added line, which an #if may leave undeclared or give a stub.
func (p *riskPlanner) forName(e *edit, name string, line int) {
	p.where(e, line, func(t *translation) *kconfig.Expr { return t.stubbed(name, false) })
	// A file declares a name before it uses it.
	if first := e.now.words(e.file)[name][0]; first < line {
		p.where(e, line, func(t *translation) *kconfig.Expr { return t.anyOf(e.file, []int{first}).no })
	}
	for _, header := range e.now.translation(e.file, nil).headersNaming(name) {
		if header != e.file && e.now.search.Declares(header, name) {
			p.where(e, line, func(t *translation) *kconfig.Expr { return t.anyOf(header, t.words(header)[name]).no })
		}
	}
}

// forUnused is for a static function or variable whose users can all be configured out.
func (p *riskPlanner) forUnused(e *edit, name string) {
	lines := e.now.words(e.file)[name]
	isStatic := func(m csource.Mention) bool { return m.Role == csource.StandsIn }
	if len(lines) > 1 && slices.ContainsFunc(e.now.mentions(e.file, name), isStatic) {
		p.where(e, lines[0], func(t *translation) *kconfig.Expr { return t.anyOf(e.file, lines[1:]).no })
	}
}
