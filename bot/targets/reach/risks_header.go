package reach

import (
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// A headerPlanner finds the risks of a changed header.
type headerPlanner struct{ *riskPlanner }

// forHeader is for the untouched users of what a header changes.
func (p headerPlanner) forHeader(e *edit) {
	if !kbuild.IsHeader(e.file) || !p.Old.Lookup(e.file).IsFile() {
		return
	}
	change := csource.Changed(p.Old.Read(e.file), p.New.Read(e.file))
	for _, name := range change.Spelled() {
		old, now := e.old.translation(e.file, nil), e.now.translation(e.file, nil)
		lines := e.now.words(e.file)[name]
		declared := old.anyOf(e.file, e.old.words(e.file)[name]).yes
		undeclared := now.anyOf(e.file, lines).no
		lostStub := kconfig.And(old.when(e.file, name, csource.StandsIn), kconfig.Not(now.when(e.file, name, csource.StandsIn)))
		switch {
		case p.onlyElsewhere(e, kconfig.And(undeclared, declared)):
			p.forUndeclared(e, name, undeclared)
		case p.onlyElsewhere(e, lostStub) && p.meet(p.New, e.arch, lostStub, now.declares(e.file, name)) == nil:
			p.forUndeclared(e, name, lostStub)
		case p.onlyElsewhere(e, lostStub):
			p.forAllUsers(e, name, lostStub)
		}
		for _, line := range e.now.cFile(e.file).oneForEachBranch(lines) {
			if branch := now.active(place{e.file, line}).yes; p.onlyElsewhere(e, branch) {
				p.forSomeCallers(e, name, branch)
			}
		}
	}
}

// declares returns the condition for a header to have a prototype of the name, or a definition.
func (t *translation) declares(header, name string) *kconfig.Expr {
	var lines []int
	for _, offset := range t.search.Declarations(header, name) {
		lines = append(lines, t.cFile(header).lineAt(offset))
	}
	return t.anyOf(header, lines).yes
}

// onlyElsewhere reports whether a condition can hold, and does not in the default target.
func (p headerPlanner) onlyElsewhere(e *edit, condition *kconfig.Expr) bool {
	return !condition.Never() && !p.holdsByDefault(condition) && p.meet(p.New, e.arch, condition) != nil
}

// forUndeclared is for a name that has lost its declaration under a condition. An inline function that uses it then
// breaks in any source that includes its header, so one of those does for all of its callers.
func (p headerPlanner) forUndeclared(e *edit, name string, condition *kconfig.Expr) {
	search := e.now.search
	declaresToo := func(header string) bool { return header != e.file && search.Declares(header, name) }
	if slices.ContainsFunc(e.now.translation(e.file, nil).headersNaming(name), declaresToo) {
		p.forAllUsers(e, name, condition)
		return
	}
	found := p.usersOf(e, csource.Question{Names: []string{name}, OnlyMacros: true}, condition)
	for _, header := range append(found.Headers, e.file) {
		var lines []int
		for _, used := range found.Names {
			lines = append(lines, e.now.words(header)[used]...)
		}
		for _, line := range e.now.cFile(header).oneForEachBranch(lines) {
			p.forUse(e, header, name, condition, func(t *translation) *kconfig.Expr { return t.reaches(place{header, line}) })
		}
	}
	for _, source := range p.limit(e.file, found.Sources) {
		p.forUser(e, source, name, condition)
	}
}

// usersOf returns the sources in C and the headers that use one name of the edit, as far as they can be built.
func (p headerPlanner) usersOf(e *edit, q csource.Question, condition *kconfig.Expr) csource.Answer {
	q.Header, q.Near = e.file, e.file
	found := e.now.search.Users(p.ctx, q)
	if found.Partial {
		p.leave(&risk{file: e.file}, q.Names[0]+" has more users than were followed, which may break with "+words(condition))
	}
	found.Sources = slices.DeleteFunc(found.Sources, func(file string) bool { return !isC(file) || !e.now.builds(file) })
	found.Headers = slices.DeleteFunc(found.Headers, func(file string) bool { return !e.now.builds(file) })
	return found
}

// forAllUsers is for a name that has lost its stub under a condition. Each user that can be compiled there may
// break, be it a source or an inline function that nobody calls.
func (p headerPlanner) forAllUsers(e *edit, name string, condition *kconfig.Expr) {
	found := p.usersOf(e, csource.Question{Names: []string{name}}, condition)
	users := found.Sources
	for _, header := range found.Headers {
		if e.now.search.Has(header, name) {
			users = append(users, header)
		}
	}
	for _, user := range p.limit(e.file, users) {
		p.forUser(e, user, name, condition)
	}
}

// forSomeCallers is for a branch that has its own version of a name. What breaks one caller there breaks the
// others too, so a few will do.
func (p headerPlanner) forSomeCallers(e *edit, name string, condition *kconfig.Expr) {
	const enough, mostTried = 3, 64
	callers := slices.DeleteFunc(e.now.search.SourcesWith(name), func(file string) bool { return !isC(file) || !e.now.builds(file) })
	placed := 0
	for _, caller := range callers[:min(len(callers), mostTried)] {
		if p.forUser(e, caller, name, condition) {
			placed++
		}
		if placed == enough {
			return
		}
	}
}

// forUser reports whether a file can use the name under the condition. If so, it is built there, and also
// without the name's definition.
func (p headerPlanner) forUser(e *edit, user, name string, condition *kconfig.Expr) bool {
	placed := p.forUse(e, user, name, condition, func(t *translation) *kconfig.Expr { return t.compilesUse(user, name) })
	if placed && isC(user) {
		p.forCall(Call{Arch: e.arch, Source: user, Symbol: name, File: e.file}, condition)
	}
	return placed
}

// forUse places the risk that a file's use of the name is compiled under the condition.
func (p headerPlanner) forUse(e *edit, user, name string, condition *kconfig.Expr, compiled func(*translation) *kconfig.Expr) bool {
	return p.throughIncluder(e, user, func(t *translation) *risk {
		if t.built.unnamed {
			return nil
		}
		why := "users of " + name + " with " + words(condition)
		return &risk{terms: []*kconfig.Expr{condition, compiled(t)}, about: condition, why: why}
	})
}

// compilesUse returns the condition for the compiler to see a use of the name in a file: the source, or one that it includes.
func (t *translation) compilesUse(file, name string) *kconfig.Expr {
	used := t.anyOf(file, t.words(file)[name]).yes
	if file == t.main {
		used = t.uses(name, mostWrappers)
	}
	return kconfig.And(t.reaches(place{file, 0}), used)
}
