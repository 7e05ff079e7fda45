package reach

import (
	"path"
	"slices"
	"strings"

	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// forMakefile is for the sources that a Makefile now builds in more configurations, or in fewer.
func (p *riskPlanner) forMakefile(e *edit) {
	if e.isCode() {
		return
	}
	old, now := e.old.makefile(e.file), e.now.makefile(e.file)
	var sources []string
	for _, a := range slices.Concat(old, now) {
		if !slices.ContainsFunc(old, a.equal) || !slices.ContainsFunc(now, a.equal) {
			sources = append(sources, e.now.sourcesOf(path.Dir(e.file), a)...)
		}
	}
	sources = slices.DeleteFunc(sources, func(file string) bool {
		return !p.Old.Lookup(file).IsFile() || e.old.presence(file).equal(e.now.presence(file))
	})
	for _, file := range p.limit(e.file, sources) {
		was, is := e.old.presence(file), e.now.presence(file)
		if was.unnamed || is.unnamed { // which is so in every configuration
			continue
		}
		for _, terms := range [][]*kconfig.Expr{{kconfig.Not(was.any()), is.any()}, {kconfig.Not(was.builtIn), is.builtIn}} {
			p.place(&risk{file: e.file, sources: []string{file}, arch: e.arch, terms: terms, about: terms[0], why: "where " + e.file + " now builds more"})
		}
		p.forLostDefinitions(e, file)
	}
}

func (a assignment) equal(other assignment) bool {
	return a.list == other.list && a.value == other.value && a.asY.Equal(other.asY) && a.asM.Equal(other.asM)
}

// sourcesOf returns the C sources of what an assignment names: objects, the parts of those, and directories.
func (s *source) sourcesOf(dir string, a assignment) []string {
	var sources []string
	seen := map[string]bool{}
	for todo := word.FindAllString(a.value, -1); len(todo) > 0; todo = todo[1:] {
		name := todo[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		if strings.HasSuffix(name, "/") {
			for f := range s.tree.Files(path.Join(dir, name), nil) {
				sources = append(sources, f.Path)
			}
			continue
		}
		list := strings.TrimSuffix(strings.Trim(name, "$()"), ".o")
		sources = append(sources, path.Join(dir, list+".c"))
		for _, part := range s.makefiles(dir) {
			if part.list == listSuffix.ReplaceAllString(list, "") {
				todo = append(todo, word.FindAllString(part.value, -1)...)
			}
		}
	}
	return slices.DeleteFunc(sources, func(file string) bool { return !isC(file) || !s.builds(file) || !s.tree.Lookup(file).IsFile() })
}

// forLostDefinitions builds the users of what a source defines, where it used to and no longer does.
func (p *riskPlanner) forLostDefinitions(e *edit, file string) {
	old, now := e.old.translation(file, nil), e.now.translation(file, nil)
	calls := map[string][]Call{}
	had := map[Call]*kconfig.Expr{}
	var users []string
	for _, item := range csource.Items(p.Old.Read(file)) {
		if item.Kind != csource.Definition || len(item.Names) == 0 {
			continue
		}
		name := item.Names[0]
		was := old.built.provided(old.when(file, name, csource.Provides))
		is := now.built.provided(now.when(file, name, csource.Provides))
		if was.equal(is) || is.any().Never() {
			continue
		}
		for _, user := range e.now.search.SourcesWith(name) {
			if user != file && isC(user) && e.now.builds(user) {
				call := Call{Arch: e.arch, Source: user, Symbol: name, File: e.file}
				calls[user] = append(calls[user], call)
				had[call] = was.any()
				users = append(users, user)
			}
		}
	}
	const mostTried = 3 // as the calls of one user mostly stand or fall together
	for _, user := range p.limit(e.file, users) {
		for _, call := range calls[user][:min(len(calls[user]), mostTried)] {
			if p.forCall(call, had[call]) {
				break
			}
		}
	}
}
