package reach

import (
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// forHeader is for the untouched users of what a header changes.
func (p *riskPlanner) forHeader(e *edit) {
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
			p.forAllUsers(e, name, undeclared)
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

// onlyElsewhere reports whether a condition can hold, and does not in the default target.
func (p *riskPlanner) onlyElsewhere(e *edit, condition *kconfig.Expr) bool {
	return !condition.Never() && !p.holdsByDefault(condition) && p.meet(p.New, e.arch, condition) != nil
}

// forAllUsers is for a name that has lost its declaration or its stub under a condition. Each user that can be
// compiled there may break, be it a source or an inline function that nobody calls.
func (p *riskPlanner) forAllUsers(e *edit, name string, condition *kconfig.Expr) {
	found := e.now.search.Users(p.ctx, csource.Question{Names: []string{name}, Header: e.file, Near: e.file})
	if found.Partial {
		p.leave(&risk{file: e.file}, name+" has more users than were followed, which may break with "+words(condition))
	}
	users := slices.DeleteFunc(found.Sources, func(file string) bool { return !isC(file) })
	for _, header := range found.Headers {
		if e.now.search.Has(header, name) {
			users = append(users, header)
		}
	}
	users = slices.DeleteFunc(users, func(file string) bool { return !e.now.builds(file) })
	for _, user := range p.limit(e.file, users) {
		p.forUser(e, user, name, condition)
	}
}

// forSomeCallers is for a branch that has its own version of a name. What breaks one caller there breaks the
// others too, so a few will do.
func (p *riskPlanner) forSomeCallers(e *edit, name string, condition *kconfig.Expr) {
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
func (p *riskPlanner) forUser(e *edit, user, name string, condition *kconfig.Expr) bool {
	placed := p.throughIncluder(e, user, func(t *translation) *risk {
		if t.built.unnamed {
			return nil
		}
		why := "users of " + name + " with " + words(condition)
		return &risk{terms: []*kconfig.Expr{condition, t.compilesUse(user, name)}, about: condition, why: why}
	})
	if placed && isC(user) {
		p.forCall(Call{Arch: e.arch, Source: user, Symbol: name, File: e.file}, condition)
	}
	return placed
}

// compilesUse returns the condition for the compiler to see a use of the name in a file: the source, or one that it includes.
func (t *translation) compilesUse(file, name string) *kconfig.Expr {
	used := t.anyOf(file, t.words(file)[name]).yes
	if file == t.main {
		used = t.uses(name, mostWrappers)
	}
	return kconfig.And(t.reaches(place{file, 0}), used)
}
