package reach

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// Who changes a prototype, renames a member or drops an export mends the users that their own build breaks. Those
// that stay behind are in a driver for another architecture, or under an #if that allmodconfig does not meet.

// A usersPlanner finds the users that a change has left behind.
type usersPlanner struct{ *riskPlanner }

// A use is a line with a need. It stands for all those under the same conditions.
type use struct {
	place
	need
}

// forUnseenUsers builds the uses of what a changed file takes away that no allmodconfig has compiled, and lists
// those that it cannot.
func (p usersPlanner) forUnseenUsers(changed string, mostConfigs int) {
	arch := cmp.Or(p.BuiltFor[changed], kbuild.ArchOwning(changed), p.Main.Arch)
	needsOf := p.needs(changed, arch)
	if len(needsOf) == 0 {
		return
	}
	e := p.on(&edit{file: changed}, arch, changed)
	if e == nil {
		return
	}
	files := e.now.search.Near(slices.Sorted(maps.Keys(needsOf)), changed)
	mostRead := min(len(files), 4*p.MostSources)
	left := slices.Clone(files[mostRead:])
	built := 0
	for _, file := range files[:mostRead] {
		unseen := slices.DeleteFunc(p.usesIn(e, file, needsOf[file]), func(u use) bool { return p.isSeen(e, u) || !p.isReal(e, u) })
		isLeft := func(u use) bool { return len(p.configs) >= mostConfigs || built >= p.MostSources || !p.placeUse(e, u) }
		switch {
		case slices.ContainsFunc(unseen, isLeft):
			left = append(left, file)
		case len(unseen) > 0:
			built++
		}
	}
	if len(left) > 0 {
		const reason = "what changed may have users in an architecture or a configuration that was not built"
		p.gaps = append(p.gaps, plan.Gap{File: changed, Reason: reason, LeftOut: left, Rule: "build"})
	}
}

// isReal reports false if the file means something else by the name.
func (p usersPlanner) isReal(e *edit, u use) bool {
	if u.definer != "" {
		mentions := e.now.mentions(u.file, u.name)
		isUse := func(m csource.Mention) bool { return m.Role == csource.Uses }
		isOwn := func(m csource.Mention) bool {
			return m.Role == csource.Provides || m.Role == csource.StandsIn && isC(u.file)
		}
		return slices.ContainsFunc(mentions, isUse) && !slices.ContainsFunc(mentions, isOwn)
	}
	own := p.on(e, p.archesFor(e, u.file)[0], u.file)
	if own == nil { // it is of an architecture that kvet does not know
		return isGlobal(e.file)
	}
	return own.now.sees(u.file, e.file)
}

// usesIn leaves out the branches that the change touches, as those have evidence of their own.
func (p usersPlanner) usesIn(e *edit, file string, needs []need) []use {
	f := e.now.cFile(file)
	known := map[*csource.Branch]bool{}
	if slices.Contains(p.Files, file) {
		touched := p.editOf(file)
		if touched == nil { // nothing builds it, and its lines say so
			return nil
		}
		for _, line := range touched.lines() {
			known[f.branchAt(line)] = true
		}
	}
	var uses []use
	for _, n := range needs {
		for _, line := range f.oneForEachBranch(slices.Concat(e.now.words(file)[n.name], f.includes[n.name])) {
			if !known[f.branchAt(line)] {
				uses = append(uses, use{place{file, line}, n})
			}
		}
	}
	return uses
}

// archesFor returns those that may build a file, the likeliest first. nil stands for one that kvet does not know.
func (p usersPlanner) archesFor(e *edit, file string) []*kbuild.Arch {
	owner := kbuild.ArchOwning(file)
	if strings.HasPrefix(file, "arch/") && !e.arch.Owns(file) {
		return append([]*kbuild.Arch{owner}, p.otherArches(file, owner)...)
	}
	others := slices.DeleteFunc(p.otherArches(file, e.arch), func(arch *kbuild.Arch) bool { return !arch.Builds(path.Dir(e.file)) })
	return append([]*kbuild.Arch{e.arch}, others...)
}

// on returns the edit as an architecture sees it from a file, or nil.
func (p usersPlanner) on(e *edit, arch *kbuild.Arch, file string) *edit {
	if arch == nil {
		return nil
	}
	s := p.sourceOf(p.New, arch, file)
	if s == nil {
		return nil
	}
	return &edit{file: e.file, arch: arch, now: s}
}

// isSeen reports whether an allmodconfig that was built for the changed file compiles the use. So it does for one that
// nothing can compile.
func (p usersPlanner) isSeen(e *edit, u use) bool {
	// Only the core of the kernel asks for macros that another architecture may define.
	if !isCore(u.file) && e.now.translation(u.file, nil).active(u.place).yes.Never() {
		return true
	}
	return slices.ContainsFunc(append([]*kbuild.Arch{p.Main.Arch}, p.Usual[e.file]...), func(arch *kbuild.Arch) bool {
		there := p.on(e, arch, u.file)
		usual, err := p.blankOf(p.New, platform{toolchain: toolchain{arch: arch}})
		if there == nil || err != nil || !there.now.builds(u.file) {
			return false
		}
		routes := there.now.routes(u.file)
		// A header that nothing includes cannot break. Of an architecture's headers, others may have includers.
		isUnused := len(routes) == 0 && !strings.HasPrefix(u.file, "arch/") && !strings.Contains(u.file, "/asm-generic/")
		return isUnused || slices.ContainsFunc(routes, func(r route) bool {
			return usual.Holds(there.now.translation(r.main, r.includes).reaches(u.place))
		})
	})
}

// placeUse reports false if it may break where nothing is built. What an architecture's own file offers concerns no other.
func (p usersPlanner) placeUse(e *edit, u use) bool {
	placed := slices.ContainsFunc(p.archesFor(e, u.file), func(arch *kbuild.Arch) bool {
		if arch == nil || p.whyUnusable(arch) != nil {
			return false
		}
		there := p.on(e, arch, u.file)
		// Only a module misses an export.
		return there != nil && (u.definer != "" && p.placeUseOn(there, u, true) || p.placeUseOn(there, u, false))
	})
	return placed || e.arch.Owns(e.file) && p.whyUnusable(e.arch) == nil
}

func (p usersPlanner) placeUseOn(e *edit, u use, asModule bool) bool {
	return p.throughIncluder(e, u.file, func(t *translation) *risk {
		r := &risk{terms: []*kconfig.Expr{t.reaches(u.place)}, why: "users of " + u.name + " that allmodconfig leaves out"}
		if asModule {
			r.terms = slices.Insert(r.terms, 0, t.built.module, kconfig.Not(t.built.builtIn))
		}
		if u.definer != "" {
			r.sources = []string{u.definer}
		}
		return r
	})
}
